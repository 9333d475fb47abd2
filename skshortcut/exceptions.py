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
    """Raised when data or a parameter cannot be used. It is a ``ValueError``.

    Parameters
    ----------
    message : str
        What is wrong, and what to do about it.
    *parameters : str
        The names of the parameters that the message mentions. They are kept as ``parameters``.
    """

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message)
        self.parameters = parameters


class Code(StrEnum):
    """The kind of a :class:`Problem`. A program should test this, and not a message's words."""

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
    """A problem with the model or the data that an audit noticed, such as duplicate images.

    Parameters
    ----------
    code : Code
        The kind of problem.
    details : dict
        The counts and names that describe it. The keys depend on the code.
    """

    code: Code
    details: dict[str, Any] = field(default_factory=dict)


class ShortcutWarning(UserWarning):
    """The base class of this library's warnings.

    Parameters
    ----------
    message : str
        What may be wrong, and what to do about it.
    *parameters : str
        The names of the parameters that the message mentions. They are kept as ``parameters``.
    """

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message)
        self.parameters = parameters


class DataWarning(ShortcutWarning):
    """Warns that some images, labels or files may not be what was intended, or were left out."""


class ModelWarning(ShortcutWarning):
    """Warns that a model or its preprocessing may not be set up as intended."""


class ResultWarning(ShortcutWarning):
    """Warns that a result is missing, or may mislead."""


class JobsFailedError(RuntimeError):
    """Raised when some jobs fail. The others' results are kept, so a rerun repeats only these."""


class UnreadableFilesError(InputError):
    """Raised when some image files cannot be read. The message lists the first hundred.

    Parameters
    ----------
    report : DataFrame
        The ``path`` of every file that was checked, and its ``fault``, which is empty if the file
        is readable.
    advice : str, default="Repair or remove them."
        The sentence of the message that says what to do.

    Attributes
    ----------
    faults : DataFrame
        The ``path`` and the ``fault`` of every unreadable file.
    """

    def __init__(self, report: pd.DataFrame, advice: str = "Repair or remove them.") -> None:
        self.args = report, advice
        self.parameters = ("on_error", "root", "suffix", "window", "bit_depth")
        self.faults = report.loc[report["fault"] != "", ["path", "fault"]]

    def __str__(self) -> str:
        report, advice = self.args
        lines = [f"  {path}: {fault}" for path, fault in self.faults.head(100).to_numpy()]
        if len(self.faults) > len(lines):
            lines.append(f"  ... and {len(self.faults) - len(lines)} more")
        heading = f"{len(self.faults)} of {len(report)} image files cannot be read. {advice}"
        return "\n".join([heading, *lines])
