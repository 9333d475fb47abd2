"""Where datasets are kept."""

import os
from pathlib import Path

from skshortcut._utils.files import PathLike


def get_data_home(data_home: PathLike | None = None) -> Path:
    """Return the folder in which datasets are kept.

    Parameters
    ----------
    data_home : path, default=None
        The folder to use. By default, it is the environment variable ``SKSHORTCUT_DATA`` if that
        is set, and otherwise ``~/skshortcut_data``.

    Returns
    -------
    Path
        The folder, which need not exist.
    """
    folder = data_home or os.environ.get("SKSHORTCUT_DATA") or "~/skshortcut_data"
    return Path(folder).expanduser()


def find_dataset_file(root: PathLike | None, *patterns: str, default_folder: str, url: str) -> Path:
    """Find a file or a folder of a dataset that the user has downloaded.

    Parameters
    ----------
    root : path or None
        Where to look. Its subfolders are searched too, since archives often unpack into one.
    *patterns : str
        Glob patterns, in order of preference.
    default_folder : str
        The dataset's folder in the data home, used if ``root`` is not given.
    url : str
        Where to get the dataset, for the error message.
    """
    folder = Path(root).expanduser() if root else get_data_home() / default_folder
    subfolder_patterns = [f"*/{pattern}" for pattern in patterns]
    for pattern in [*patterns, *subfolder_patterns]:
        matches = sorted(folder.glob(pattern))
        if len(matches) == 1:
            return matches[0]
        if len(matches) > 1:
            raise ValueError(
                f"Both {matches[0]} and {matches[1]} could be the dataset. Pass root= with the "
                "folder of the one that you mean."
            )
    raise FileNotFoundError(
        f"There is no {patterns[0]} in {folder}. Get the dataset from {url} and unpack it there, "
        "or pass root= with the folder that holds it."
    )
