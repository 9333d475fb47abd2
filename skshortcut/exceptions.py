"""The warnings and errors of this library, so that a program can filter or catch each kind."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

import pandas as pd

__all__ = [
    "Code",
    "DataWarning",
    "InputError",
    "ModelWarning",
    "Problem",
    "ResultWarning",
    "ShortcutWarning",
]


class InputError(ValueError):
    """What was given cannot be used. ``parameters`` has those that the message names."""

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message)
        self.parameters = parameters


class Code(StrEnum):
    """The kinds of :class:`Problem`."""

    CONSTANT_OUTPUT = auto()
    SMALL_CLASS = auto()
    WORSE_THAN_CHANCE = auto()
    NO_BETTER_THAN_CHANCE = auto()
    TOO_FEW_IMAGES = auto()
    NO_LABELS = auto()
    INPUT_SPREAD = auto()
    BLANK_IMAGES = auto()
    LABEL_MISSED = auto()
    CLASS_ORDER = auto()
    COPIES = auto()
    CONFLICTING_COPIES = auto()
    TRAINING_OVERLAP = auto()
    FILES_SKIPPED = auto()
    NO_GROUPS = auto()
    OVERLAP_UNCHECKED = auto()
    UNNAMED_LEADS = auto()


@dataclass(frozen=True)
class Problem:
    """Something that an audit noticed: its ``code``, and the figures that describe it."""

    code: Code
    details: dict[str, Any] = field(default_factory=dict)


class ShortcutWarning(UserWarning):
    """The base of every warning from this library. ``parameters`` has those that it names."""

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message)
        self.parameters = parameters


class DataWarning(ShortcutWarning):
    """Images, labels or files look other than they were meant to."""


class ModelWarning(ShortcutWarning):
    """A model or its preprocessing looks other than it was meant to."""


class ResultWarning(ShortcutWarning):
    """A result is missing, or may mislead."""


class JobsFailedError(RuntimeError):
    """Some jobs failed. The others' results are kept, and running again repeats only these."""


class UnreadableFilesError(InputError):
    """Some image files cannot be read. ``faults`` has them all; the message, the first hundred."""

    def __init__(self, report: pd.DataFrame, advice: str = "Repair or remove them.") -> None:
        self.args = report, advice
        self.parameters = ("on_error", "root", "suffix", "window", "bit_depth")
        self.faults = report.loc[report["fault"] != "", ["path", "fault"]]

    def __str__(self) -> str:
        report, advice = self.args
        lines = [f"  {path}: {fault}" for path, fault in self.faults.head(100).to_numpy()]
        if len(self.faults) > len(lines):
            lines.append("  ... and more, all in this error's faults attribute")
        heading = f"{len(self.faults)} of {len(report)} image files cannot be read. {advice}"
        return "\n".join([heading, *lines])
