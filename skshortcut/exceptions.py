"""The warnings and errors of this library, so that a program can filter or catch each kind."""

import pandas as pd

__all__ = [
    "DataWarning",
    "JobsFailedError",
    "ModelWarning",
    "ResultWarning",
    "ShortcutWarning",
    "UnreadableFilesError",
]


class ShortcutWarning(UserWarning):
    """The base of every warning from this library."""


class DataWarning(ShortcutWarning):
    """Images, labels or files look other than they were meant to."""


class ModelWarning(ShortcutWarning):
    """A model or its preprocessing looks other than it was meant to."""


class ResultWarning(ShortcutWarning):
    """A result is missing, or may mislead."""


class JobsFailedError(RuntimeError):
    """Some jobs failed. The others' results are kept, and running again repeats only these."""


class UnreadableFilesError(ValueError):
    """Some image files cannot be read. ``faults`` has them all; the message, the first hundred."""

    def __init__(self, report: pd.DataFrame, advice: str = "Repair or remove them.") -> None:
        super().__init__(report, advice)
        self.faults = report.loc[report["fault"] != "", ["path", "fault"]]

    def __str__(self) -> str:
        report, advice = self.args
        lines = [f"  {path}: {fault}" for path, fault in self.faults.head(100).to_numpy()]
        if len(self.faults) > len(lines):
            lines.append("  ... and more, all in this error's faults attribute")
        heading = f"{len(self.faults)} of {len(report)} image files cannot be read. {advice}"
        return "\n".join([heading, *lines])
