"""Messages for the command line, which name flags where the library names parameters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from skshortcut.exceptions import InputError

# Most parameters have a flag of their own name. These are the exceptions.
FLAG_BY_ASSIGNMENT = {
    "on_error='skip'": "--skip-unreadable",
    "orient=False": "--orient no",
    "orient=True": "--orient yes",
    "window=(center, width)": "--window CENTER WIDTH",
    "dtype='category'": "one of --categories",
}
FLAG_BY_PARAMETER = {
    "key": "--checkpoint-key",
    "pos_label": "--positive",
    "groups": "--group",
    "groups_train": "--train-table",
    "X_train": "--train-table",
}
MODEL_ARGUMENTS = ("transform_input", "num_classes", "pretrained")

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
        if not name.isidentifier():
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
    """Blame these flags for any error in the block, since a user's code may raise anything."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{flags}: {in_flags(error)}") from error
