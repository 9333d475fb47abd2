"""Messages for the command line, which name flags where the library names parameters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

from skshortcut.exceptions import InputError

# The library raises these for faults in what it was given. Others are bugs, and keep a traceback.
INPUT_ERRORS = (ValueError, TypeError, OSError, ImportError, MemoryError)

# Most parameters have a flag of their own name. These are the exceptions.
FLAG_BY_ASSIGNMENT = {
    "on_error='skip'": "--skip-unreadable",
    "bags=True": "--bags",
    "silhouettes=True": "--silhouettes",
    "orient=False": "--orient no",
    "orient=True": "--orient yes",
    "window=(center, width)": "--window CENTER WIDTH",
    "dtype='category'": "one of --categories",
}
FLAG_BY_PARAMETER = {
    "cue": "--remove",
    "key": "--checkpoint-key",
    "pos_label": "--positive",
    "groups": "--group",
    "groups_train": "--train-table",
    "X_train": "--train-table",
    # These two may come from a folder, so no flag fits. They only ever open a message.
    "X": "The input",
    "y": "The label column",
}
MODEL_ARGUMENTS = ("transform_input", "num_classes", "pretrained", "prompts")

# What follows the equals sign of a parameter in a message.
VALUE_PATTERN = r"""
    '[^']*'                 # a string,
    | \w*\([^)]*\)          # a tuple or a call,
    | [^\s,;:]*[^\s,;:.]    # a word, without the punctuation after it,
    |                       # or nothing
"""


def flag_of(name: str) -> str:
    """Spell a name such as ``batch_size`` as its flag, ``--batch-size``."""
    return "--" + name.replace("_", "-")


def _mention_as_flag(mention: re.Match[str]) -> str:
    """Turn a mention such as ``blank='drop'`` into what is typed: ``--blank drop``."""
    assignment = mention[0]
    name = mention["name"]
    value = mention["value"] or ""
    if assignment in FLAG_BY_ASSIGNMENT:
        return FLAG_BY_ASSIGNMENT[assignment]
    if name in MODEL_ARGUMENTS:
        return f"--model-args {assignment}"
    if value.startswith("Preprocess("):
        return "--size and --channels, with --mean and --std"
    flag = FLAG_BY_PARAMETER.get(name, flag_of(name))
    unquoted = value.strip("'")
    return f"{flag} {unquoted}".rstrip()


def in_flags(problem: BaseException) -> str:
    """Return the message of an error or a warning, with its ``parameters`` spelled as flags."""
    message = str(problem)
    for name in getattr(problem, "parameters", ()):
        if not name.isidentifier():  # It goes into a pattern, and no flag has such a name.
            continue
        pattern = rf"""
            (?<![-\w'])                         # Not within a flag, a longer word or a string,
            (?P<name> {name}(?==) | ^{name}\b)  # the name has an equals sign or opens the message.
            (?: =(?P<value> {VALUE_PATTERN}))?
        """
        message = re.sub(pattern, _mention_as_flag, message, flags=re.VERBOSE)
    return message


@contextmanager
def prefix_errors(flags: str) -> Iterator[None]:
    """Start the message of any error in the block with these flags.

    Every kind of error is caught, since the block may run a user's code.
    """
    try:
        yield
    except Exception as error:
        raise InputError(f"{flags}: {in_flags(error)}") from error


class SeveralFaultsError(InputError):
    """Several things are wrong with the flags. ``messages`` has one for each."""

    def __init__(self, messages: list[str]) -> None:
        lines = [f"- {message}" for message in messages]
        super().__init__("\n".join([f"{len(messages)} things are wrong.", *lines]))
        self.messages = messages


class Faults:
    """Collects what is wrong with the flags, so that one message can say all of it.

    Each ``with faults:`` block runs as far as its first fault, and the program then goes on after
    the block. So call :meth:`raise_any` before using what the blocks were to make.
    """

    def __init__(self) -> None:
        self._messages: list[str] = []

    def add(self, message: str) -> None:
        """Record a fault, unless the same one is recorded already."""
        if message not in self._messages:
            self._messages.append(message)

    def raise_any(self) -> None:
        """Raise one error for all the faults so far, if there are any."""
        if len(self._messages) > 1:
            raise SeveralFaultsError(self._messages)
        if self._messages:
            raise InputError(self._messages[0])

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if not isinstance(error, INPUT_ERRORS):
            return False
        messages = error.messages if isinstance(error, SeveralFaultsError) else [in_flags(error)]
        for message in messages:
            self.add(message)
        return True
