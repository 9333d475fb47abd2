"""Reading ``.npz`` archives without unpickling anything."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from skshortcut._utils.limits import check_limit


def read_npz(
    path: Path, is_wanted: Callable[[str], bool] = lambda name: True
) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the names of all arrays in an archive, and the arrays that ``is_wanted`` selects."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")

    # zipfile and numpy raise many kinds of error on a damaged file, so all kinds are caught.
    with path.open("rb") as file:
        try:
            archive: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
        except Exception as error:
            raise ValueError(f"{path} is truncated, or is not an .npz archive.") from error

        unpacked_sizes = {
            member.filename.removesuffix(".npy"): member.file_size
            for member in archive.zip.infolist()
        }
        names = list(unpacked_sizes)
        wanted_names = [name for name in names if is_wanted(name)]
        n_bytes = sum(unpacked_sizes[name] for name in wanted_names)
        check_limit(path, n_bytes, "bytes of arrays or weights", "Keep the images as files.")

        try:
            arrays = {name: np.asarray(archive[name]) for name in wanted_names}
        except Exception as error:
            raise ValueError(
                f"{path} is damaged, too large for memory, or holds Python objects and not numbers "
                f"or text: {error}"
            ) from error
    return names, arrays
