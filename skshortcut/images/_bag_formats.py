"""Reading one slide's tile embeddings from a file, as CLAM and TRIDENT write them.

Both write HDF5 files with the datasets ``features``, of shape ``(n_tiles, n_features)``, and
``coords``. Both also write the features alone with ``torch.save``: CLAM as a tensor, and TRIDENT as
a numpy array.
"""

import pickle
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from skshortcut._utils.limits import check_limit
from skshortcut._utils.threads import SharedSetting
from skshortcut._utils.validation import import_extra, listing

FEATURES_KEY = "features"


def is_bag_file(path: Path) -> bool:
    """Say whether a file's name is that of a format that holds a bag."""
    return path.suffix.lower() in READERS


def read_bag_file(path: Path) -> np.ndarray | torch.Tensor:
    """Return the array in a file, without unpickling arbitrary objects.

    An error's message calls the file "it", since the caller puts the file's name before it.
    """
    if not is_bag_file(path):
        raise ValueError(f"its name ends in none of {listing(READERS)}")
    return READERS[path.suffix.lower()](path)


def _read_hdf5(path: Path) -> np.ndarray:
    h5py = import_extra("h5py", "Reading .h5 files")
    with h5py.File(path, "r") as file:
        features = _features_in(file)
        _check_size(features)
        return features[()]


def _read_numpy(path: Path) -> np.ndarray:
    features = np.load(path, mmap_mode="r", allow_pickle=False)
    _check_size(features)
    return features


def _read_torch(path: Path) -> np.ndarray | torch.Tensor:
    try:
        with _NUMPY_ARRAYS_ALLOWED:
            contents = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:  # torch's own message advises running the file's code
        raise ValueError("it is damaged, or holds more than tensors and arrays") from error
    return _features_in(contents) if isinstance(contents, dict) else contents


def _features_in(contents: Any) -> Any:
    if FEATURES_KEY not in contents:
        raise ValueError(f"it has no {FEATURES_KEY!r}, only {listing(contents)}")
    return contents[FEATURES_KEY]


def _check_size(features: Any) -> None:
    check_limit("it", features.size, "values in an image", "Save fewer of its tiles.")


def _allow_numpy_arrays() -> AbstractContextManager[Any]:
    """Let ``torch.load`` rebuild arrays of floats that were saved with numpy 1 or numpy 2."""
    rebuild_array = np.empty(0).__reduce__()[0]
    needed: list[Any] = [
        (rebuild_array, "numpy.core.multiarray._reconstruct"),
        (rebuild_array, "numpy._core.multiarray._reconstruct"),
        np.ndarray,
        np.dtype,
        np.dtypes.Float16DType,
        np.dtypes.Float32DType,
        np.dtypes.Float64DType,
    ]
    # What is listed here is forbidden again afterwards, so leave out what the user has allowed.
    allowed = torch.serialization.get_safe_globals()
    return torch.serialization.safe_globals([item for item in needed if item not in allowed])


_NUMPY_ARRAYS_ALLOWED = SharedSetting(_allow_numpy_arrays)

READERS = {
    ".h5": _read_hdf5,
    ".hdf5": _read_hdf5,
    ".npy": _read_numpy,
    ".pt": _read_torch,
    ".pth": _read_torch,
}
