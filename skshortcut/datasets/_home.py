"""Where datasets are kept."""

import os
from pathlib import Path

from skshortcut._utils.atomic import PathLike


def get_data_home(data_home: PathLike | None = None) -> Path:
    """Return ``data_home``, or else ``$SKSHORTCUT_DATA``, or else ``~/skshortcut_data``."""
    return Path(data_home or os.environ.get("SKSHORTCUT_DATA") or "~/skshortcut_data").expanduser()


def locate(root: PathLike | None, folder: str, source: str, *patterns: str) -> Path:
    """Find one of a dataset's files, in its folder or one level down, or say how to get it."""
    base = Path(root).expanduser() if root else get_data_home() / folder
    for pattern in (*patterns, *(f"*/{pattern}" for pattern in patterns)):
        found = sorted(base.glob(pattern))
        if len(found) > 1:
            raise ValueError(f"Both {found[0]} and {found[1]} fit. Pass root= with one's folder.")
        if found:
            return found[0]
    raise FileNotFoundError(
        f"There is no {patterns[0]} in {base}. Get the dataset from {source} and unpack it there, "
        "or pass root= with the folder that holds it."
    )
