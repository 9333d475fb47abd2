"""The one reader of ``.npz`` files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from skshortcut._utils.limits import check_limit


def read_npz(
    path: Path, is_wanted: Callable[[str], bool] = bool
) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the names of all arrays, and the wanted arrays. Nothing is unpickled."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    with path.open("rb") as handle:
        try:
            file: Any = np.lib.npyio.NpzFile(handle, allow_pickle=False)
        except Exception as error:  # zipfile and numpy raise all kinds on a damaged file
            raise ValueError(f"{path} is truncated, or is not an .npz archive.") from error
        members = {info.filename.removesuffix(".npy"): info for info in file.zip.infolist()}
        wanted = list(filter(is_wanted, members))
        size = sum(members[name].file_size for name in wanted)
        check_limit(path, size, "bytes of arrays or weights", "Keep the images as files.")
        try:
            return list(members), {name: np.asarray(file[name]) for name in wanted}
        except Exception as error:
            raise ValueError(
                f"{path} is damaged, too large for memory, or holds Python objects and not numbers "
                f"or text: {error}"
            ) from error
