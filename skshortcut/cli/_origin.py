"""Where a command's images come from: a table, or a folder."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from skshortcut.cli._keys import image_keys
from skshortcut.datasets._internal import embedded_files, file_paths


class Origin(NamedTuple):
    """A table or a folder, and how to find the files that it names.

    Attributes
    ----------
    path : Path
        The table or the folder.
    root : Path
        The folder that the file names are relative to.
    suffix : str
        The ending to add to the file names.
    flag : str or None
        The flag that named the table, for error messages.
    listed : DataFrame or None
        For a folder, the table that lists its images.
    """

    path: Path
    root: Path
    suffix: str = ""
    flag: str | None = None
    listed: pd.DataFrame | None = None

    def paths(self, names: pd.Series) -> list[Path]:
        """Return the files that some cells of the images' column name."""
        return file_paths(self.root.resolve(), names + self.suffix)

    def keys(self, names: pd.Series) -> pd.Series:
        """Return the key of each of these images: a hash of its name and of its contents."""
        embedded = embedded_files(self.path, str(names.name))
        if embedded is None:
            return image_keys(names, self.paths(names))
        return image_keys(names, embedded.contents[names.index])
