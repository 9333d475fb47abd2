"""The one progress bar."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

Verbose = bool | int | str


def progress(
    iterable: Iterable[Any] | None = None,
    *,
    label: str,
    verbose: Verbose,
    total: int | None = None,
    unit: str = "it",
) -> tqdm:
    """Make a bar. With ``verbose="auto"`` it appears once the work has taken three seconds."""
    automatic = verbose == "auto"
    return tqdm(
        iterable,
        desc=label,
        total=total,
        unit=unit,
        disable=not verbose,
        delay=3 if automatic else 0,
        leave=not automatic,
        mininterval=0.5,
    )
