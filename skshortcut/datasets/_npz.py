"""Loading an ``.npz`` archive: arrays as Keras and MedMNIST save them, or packed JPEG files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image
from sklearn.utils import Bunch

from skshortcut._utils.archives import read_npz
from skshortcut._utils.files import PathLike
from skshortcut._utils.validation import as_groups, as_labels, check_choice, check_number, listing
from skshortcut.datasets._bunch import select
from skshortcut.datasets._labels import may_have_uncertain
from skshortcut.exceptions import InputError
from skshortcut.images import read_image

PACKED_KEYS = {"jpeg", "offsets", "split", "y"}
PACKED_SPLIT_CODES = {"train": [0], "val": [1], "validation": [1], "test": [2], "all": [0, 1, 2]}

# RGBA has the most channels. A longer axis is one of space.
MAX_CHANNELS = 4


@dataclass(frozen=True)
class SplitArrays:
    """One split of an archive. ``metadata`` holds its further arrays, by name."""

    images: np.ndarray
    labels: np.ndarray
    metadata: dict[str, np.ndarray]
    class_names: list[str] | None


def load_npz(
    path: PathLike,
    split: str = "train",
    *,
    classes: Sequence[Any] | None = None,
    group: str | None = None,
    finding: int | str | None = None,
) -> Bunch:
    """Load one split of a dataset from an ``.npz`` archive.

    Three layouts are read:

    - Keras's, with ``x_train`` and ``y_train``, and likewise for other splits.
    - MedMNIST's, with ``train_images`` and ``train_labels``, and likewise for other splits.
    - JPEG files end to end, where image ``i`` is ``jpeg[offsets[i]:offsets[i + 1]]``. The arrays
      ``y``, ``split`` (0 for training, 1 for validation, 2 for test) and any others have a row for
      each image. This layout also has the split ``"all"``.

    Parameters
    ----------
    path : path
        The archive. Nothing in it is unpickled.
    split : str, default="train"
        The split to load, such as ``"val"`` or ``"test"``.
    classes : sequence, default=None
        The classes to keep, by label or by their name in the archive's ``class_names``. By default,
        all are kept.
    group : str, default=None
        The column of ``frame`` that holds the patients.
    finding : int or str, default=None
        If each image has several labels, the position or the name of the one to use as ``y``. The
        labels then become columns of ``frame``, if the archive names them. One-hot labels do not
        need this.

    Returns
    -------
    Bunch
        The entries ``X``, ``y``, ``groups``, ``frame`` and ``class_names``, which may be ``None``.
        ``frame`` has the label, and a column ``name`` for each further array ``name_<split>``.
    """
    path = Path(path).expanduser()
    keys, _ = read_npz(path, is_wanted=lambda key: False)  # only list them
    if PACKED_KEYS.issubset(keys):
        arrays = _read_packed_split(path, split)
    else:
        arrays = _read_plain_split(path, split)

    y, finding_columns = _one_label_per_image(path, arrays, finding)
    if y.dtype.kind == "u":  # arithmetic on unsigned labels would wrap around
        y = y.astype(np.int64)
    y = as_labels(y, len(arrays.images))
    labels = set(y.tolist())
    if classes is None and may_have_uncertain(labels):
        raise InputError(
            f"{path} has the label -1, which often means uncertain. Pass classes= with those to "
            f"keep, from {listing(sorted(labels))}.",
            "classes",
        )

    columns = {name: values for name, values in arrays.metadata.items() if values.shape == y.shape}
    groups = None
    if group is not None:
        if group not in columns:
            choices = listing(columns) or "None"
            raise ValueError(f"{path} has no array {group}_{split}. group may be {choices}.")
        groups = as_groups(columns[group], len(y))

    frame = pd.DataFrame({"label": y, **columns, **finding_columns})
    data = Bunch(X=arrays.images, y=y, groups=groups, frame=frame, class_names=arrays.class_names)
    if classes is None:
        return data
    selected_labels = _labels_of_classes(classes, y, arrays.class_names)
    return select(data, np.isin(y, selected_labels))


def _read_plain_split(path: Path, split: str) -> SplitArrays:
    """Read the arrays that have the split in their names."""

    def is_needed(key: str) -> bool:
        return key == "class_names" or split in key.lower().split("_")

    keys, arrays = read_npz(path, is_needed)
    arrays = {key.lower(): values for key, values in arrays.items()}
    class_names = _pop_class_names(arrays)

    if f"x_{split}" in arrays and f"y_{split}" in arrays:  # Keras
        images = arrays.pop(f"x_{split}")
        labels = arrays.pop(f"y_{split}")
    elif f"{split}_images" in arrays and f"{split}_labels" in arrays:  # MedMNIST
        images = arrays.pop(f"{split}_images")
        labels = arrays.pop(f"{split}_labels")
        are_volumes = images.ndim == 4 and min(images.shape[1:]) > MAX_CHANNELS
        if are_volumes:
            images = images[:, np.newaxis]  # they are stored without a channel axis
    else:
        raise ValueError(
            f"{path} needs the arrays x_{split} and y_{split}, or {split}_images and "
            f"{split}_labels; it has {listing(keys, 20)}."
        )
    metadata = {key.removesuffix(f"_{split}"): values for key, values in arrays.items()}
    return SplitArrays(images, labels, metadata, class_names)


def _read_packed_split(path: Path, split: str) -> SplitArrays:
    """Read one split of an archive that holds JPEG files end to end."""
    check_choice("split", split, PACKED_SPLIT_CODES)
    _, arrays = read_npz(path)
    class_names = _pop_class_names(arrays)
    jpeg_bytes = arrays.pop("jpeg")
    offsets = arrays.pop("offsets")
    n_images = len(arrays["split"])
    if offsets.shape != (n_images + 1,) or offsets.dtype.kind not in "iu":
        raise ValueError(f"{path} needs {n_images + 1} integer offsets for its {n_images} images.")
    if arrays["y"].shape[:1] != (n_images,):
        raise ValueError(f"{path} needs a row of y for each of its {n_images} images.")

    rows = np.flatnonzero(np.isin(arrays["split"], PACKED_SPLIT_CODES[split]))
    if len(rows) == 0:
        raise ValueError(f"{path} has no image in the split {split!r}.")
    images = _decode_jpegs(path, jpeg_bytes, offsets, rows)
    labels = arrays.pop("y")[rows]
    metadata = {
        key.lower(): values[rows] for key, values in arrays.items() if values.shape == (n_images,)
    }
    return SplitArrays(images, labels, metadata, class_names)


def _pop_class_names(arrays: dict[str, np.ndarray]) -> list[str] | None:
    if "class_names" not in arrays:
        return None
    return arrays.pop("class_names").astype(str).tolist()


def _decode_jpegs(
    path: Path, jpeg_bytes: np.ndarray, offsets: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Decode some files to uint8, of shape (n_rows, height, width), with 3 channels if any has."""
    images = []
    for row in rows:
        file = io.BytesIO(jpeg_bytes[offsets[row] : offsets[row + 1]].tobytes())
        try:
            pixels = read_image(PIL.Image.open(file))
        except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
            raise ValueError(f"Image {row} of {path} cannot be decoded.") from error
        image = (255 * pixels).round().astype(np.uint8)
        images.append(image.transpose(1, 2, 0))  # channels last

    sizes = {image.shape[:2] for image in images}
    if len(sizes) > 1:
        raise ValueError(f"The images in {path} differ in size. Keep them as files.")
    # If some images are in colour, broadcasting repeats the grey ones' channel.
    stacked = np.stack(np.broadcast_arrays(*images))
    is_grey = stacked.shape[-1] == 1
    return stacked[..., 0] if is_grey else stacked


def _one_label_per_image(
    path: Path, arrays: SplitArrays, finding: int | str | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Reduce one-hot rows, or a column for each finding, to one column of labels.

    Also returns the column of every finding by its name, if the archive names them.
    """
    labels = arrays.labels
    if labels.ndim != 2 or labels.shape[1] <= 1:
        return labels, {}

    n_findings = labels.shape[1]
    if finding is None:
        is_one_hot = np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()
        if is_one_hot:
            return labels.argmax(axis=1), {}
        raise ValueError(
            f"{path} has {n_findings} labels for each image. Pick one, as with finding=0."
        )

    finding_columns = {}
    names = arrays.class_names or []
    if len(names) == n_findings:
        finding_columns = dict(zip(names, labels.T, strict=True))
    if isinstance(finding, str):
        check_choice("finding", finding, finding_columns or range(n_findings))
        finding = names.index(finding)
    check_number("finding", finding, 0, n_findings - 1, integer=True)
    return labels[:, finding], finding_columns


def _labels_of_classes(
    classes: Sequence[Any], y: np.ndarray, class_names: list[str] | None
) -> list[Any]:
    """Return the label in ``y`` of each class, which is given by its label or by its name."""
    labels = np.unique(y).tolist()
    label_of_text = {str(label): label for label in labels}
    label_of_name = {
        name.casefold(): label for label, name in enumerate(class_names or []) if label in labels
    }
    selected_labels = []
    for requested in classes:
        text = str(requested)
        if text in label_of_text:
            selected_labels.append(label_of_text[text])
        elif text.casefold() in label_of_name:
            selected_labels.append(label_of_name[text.casefold()])
        else:
            choices = listing(labels, 20)
            if class_names:
                choices += f", named {listing(class_names, 20)}"
            raise ValueError(f"There is no class {requested!r}; there are {choices}.")
    return selected_labels
