"""Messages for the command line, which name flags where the library names parameters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_FLAGS = [
    (r"on_error='skip'", "--skip-unreadable"),
    (r"orient=False", "--orient no"),
    (r"orient=True", "--orient yes"),
    (r"window=\(center, width\)", "--window CENTER WIDTH"),
    (r"\bkey=", "--checkpoint-key"),
    (r"\btransform_input=", "--model-args transform_input="),
    (r"such as num_classes\b", "such as --model-args num_classes=2"),
    (
        r"preprocess, such as skshortcut\.images\.Preprocess\(.*?\)(; see also channel_axis)?",
        "--size and --channels, with one --mean and --std for each channel",
    ),
    (r"a preprocess that makes them alike, such as .*?\)", "--size and --channels"),
    (r"Check root and suffix", "Check --root and --suffix"),
    (r"Map them to present and absent first", "Map them to 1 and 0 with --label-map"),
    (r"(?:use )?\bMultiLabelAudit", "use --labels"),
    (r"to the dtype 'category'|mark the column as categories", "name it in --categories"),
    (r"\bgroups_train is compared with groups", "--train-table is compared by --group"),
]
_PARAMETERS = (
    "output|classes|blank|uncertain|label_map|encoding|bit_depth|window|device|batch_size|"
    "threshold|method|layer|lr|max_epochs|n_cues|channels|root|preprocess"
)


def in_flags(message: str) -> str:
    """Rewrite a library's message for someone who has only flags."""
    for pattern, flag in _FLAGS:
        message = re.sub(pattern, flag, message)

    def as_flag(found: re.Match[str]) -> str:
        value = (found["value"] or "").strip("'")
        return f"--{found['name'].replace('_', '-')} {value}".rstrip()

    passed = rf"(?<![-\w'])(?P<name>{_PARAMETERS})"
    value = r"(?P<value>'[^']*'|[-\w]+(?:\.\d+)?)?"
    message = re.sub(rf"{passed}={value}", as_flag, message)
    return re.sub(
        rf"{passed}(?P<value>)(?=(?:, [^,]+,)? (?:must|needs|lacks|names|is given) )",
        as_flag,
        message,
    )


@contextmanager
def blaming(flags: str) -> Iterator[None]:
    """Blame any error on these flags, since a user's code may raise anything."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{flags}: {error}") from error
