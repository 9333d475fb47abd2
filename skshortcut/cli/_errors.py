"""Messages for the command line, which name flags where the library names parameters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from skshortcut.exceptions import InputError

# By parameter and value, or by parameter alone. The others' flags are their names.
_FLAGS = {
    "on_error='skip'": "--skip-unreadable",
    "orient=False": "--orient no",
    "orient=True": "--orient yes",
    "window=(center, width)": "--window CENTER WIDTH",
    "dtype='category'": "one of --categories",
    "key": "--checkpoint-key",
    "pos_label": "--positive",
    "groups": "--group",
    "groups_train": "--train-table",
    "X_train": "--train-table",
}
_MODEL_ARGUMENTS = ("transform_input", "num_classes", "pretrained")
_VALUE = r"'[^']*'|\w*\([^)]*\)|[^\s,;:]*[^\s,;:.]|"


def in_flags(problem: BaseException) -> str:
    """Spell the parameters that an error or a warning carries as flags."""

    def as_flag(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"] or ""
        if name in _MODEL_ARGUMENTS:
            return f"--model-args {found[0]}"
        if value.startswith("Preprocess("):
            return "--size and --channels, with --mean and --std"
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        return _FLAGS.get(found[0], " ".join([flag, value.strip("'")]).rstrip())

    message = str(problem)
    for name in filter(str.isidentifier, getattr(problem, "parameters", ())):
        # A parameter is named with an equals sign, or opens the message.
        message = re.sub(
            rf"(?<![-\w'])(?P<name>{name}(?==)|^{name}\b)(?:=(?P<value>{_VALUE}))?",
            as_flag,
            message,
        )
    return message


@contextmanager
def prefix_errors(flags: str) -> Iterator[None]:
    """Name these flags in any error, since a user's code may raise anything."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{flags}: {in_flags(error)}") from error
