"""Progress bars."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

Verbose = bool | int | str

# With verbose="auto", work that is quicker than this shows no bar.
AUTO_DELAY_SECONDS = 3


def progress(
    iterable: Iterable[Any] | None = None,
    *,
    label: str,
    verbose: Verbose,
    total: int | None = None,
    unit: str = "it",
) -> tqdm:
    """Return a tqdm bar. With ``verbose="auto"``, it is shown only while slow work is running."""
    is_auto = verbose == "auto"
    return tqdm(
        iterable,
        desc=label,
        total=total,
        unit=unit,
        disable=not verbose,
        delay=AUTO_DELAY_SECONDS if is_auto else 0,
        leave=not is_auto,
        mininterval=0.5,
    )
