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
    root : Path
        The folder from which the file names start.
    suffix : str
        The ending that the file names lack.
    flag : str or None
        The flag that named a table, for errors.
    listed : DataFrame or None
        Of a folder, the table of its images.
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
        """Return the key of each of these images."""
        embedded = embedded_files(self.path, str(names.name))
        if embedded is None:
            return image_keys(names, self.paths(names))
        return image_keys(names, embedded.contents[names.index])
