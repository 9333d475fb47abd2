"""An ``.npz`` file of JPEG images laid end to end, with one array for each column."""

import io
from pathlib import Path

import numpy as np
import PIL.Image

from skshortcut._utils.validation import check_choice
from skshortcut.images import read_image

PACKED_KEYS = {"jpeg", "offsets", "split", "y"}
_SPLITS = {"train": [0], "val": [1], "validation": [1], "test": [2], "all": [0, 1, 2]}


def unpack(path: Path, arrays: dict[str, np.ndarray], split: str) -> dict[str, np.ndarray]:
    """Return one split as ``x_<split>``, ``y_<split>`` and so on, with the images decoded."""
    check_choice("split", split, _SPLITS)
    data, offsets, n_images = arrays["jpeg"], arrays["offsets"], len(arrays["split"])
    if offsets.shape != (n_images + 1,) or offsets.dtype.kind not in "iu":
        raise ValueError(f"{path} needs {n_images + 1} whole offsets for its {n_images} images.")
    rows = np.flatnonzero(np.isin(arrays["split"], _SPLITS[split]))
    if not len(rows):
        raise ValueError(f"{path} has no image in the split {split!r}.")
    images = []
    for row in rows:
        try:
            file = io.BytesIO(data[offsets[row] : offsets[row + 1]].tobytes())
            pixels = read_image(PIL.Image.open(file))
        except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
            raise ValueError(f"Image {row} of {path} cannot be decoded.") from error
        images.append((255 * pixels).round().astype(np.uint8).transpose(1, 2, 0))
    if len({image.shape[:2] for image in images}) > 1:
        raise ValueError(f"The images in {path} differ in size. Keep them as files.")
    shape = max(
        image.shape for image in images
    )  # grey images among coloured ones get three channels
    X = np.stack([np.broadcast_to(image, shape) for image in images])
    columns = {
        f"{name}_{split}": values[rows]
        for name, values in arrays.items()
        if values.shape[:1] == (n_images,) and name != "class_names"
    }
    names = {"class_names": arrays["class_names"]} if "class_names" in arrays else {}
    return columns | names | {f"x_{split}": X[..., 0] if shape[-1] == 1 else X}
