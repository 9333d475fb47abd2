"""Arrays in one ``.npz`` file, as Keras and MedMNIST save them, or with packed JPEGs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.archives import read_npz
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.validation import as_groups, as_labels, check_choice, check_number, listing
from skshortcut.datasets._bunch import select
from skshortcut.datasets._packed import PACKED_KEYS, unpack
from skshortcut.exceptions import InputError


def load_npz(
    path: PathLike,
    split: str = "train",
    *,
    classes: Sequence[Any] | None = None,
    group: str | None = None,
    finding: int | str | None = None,
) -> Bunch:
    """Load one split of a file with ``x_train`` and ``y_train``, or ``train_images`` and so on.

    A file may also hold JPEGs end to end: image ``i`` is ``jpeg[offsets[i]:offsets[i + 1]]``, and
    ``y``, ``split`` (0 for training, 1 for validation, 2 for the test) and any other arrays have a
    row for each image. Such a file also has the split ``"all"``.

    Parameters
    ----------
    path : path
        Nothing in it is unpickled.
    split : str, default="train"
        Such as ``"val"`` or ``"test"``.
    classes : sequence, default=None
        The classes to keep, by label or by their name in the file's ``class_names``.
    group : str, default=None
        The column of ``frame`` that holds the patients.
    finding : int or str, default=None
        The column to use, or its name, where there are several labels for each image. One-hot rows
        need none. Each of the file's ``class_names`` is then a column of ``frame``.

    Returns
    -------
    Bunch
        ``X``, ``y``, ``groups``, ``class_names`` (or ``None``), and a ``frame`` that has the label
        and a column ``name`` for each further array ``name_<split>``.
    """
    path = Path(path).expanduser()
    keys = read_npz(path, lambda key: False)[0]
    if set(keys) >= PACKED_KEYS:
        found = unpack(path, read_npz(path)[1], split)
    else:
        found = read_npz(path, lambda key: split in key.lower().split("_") or key == "class_names")[
            1
        ]
    arrays = {key.lower(): values for key, values in found.items()}
    names = arrays.pop("class_names").astype(str).tolist() if "class_names" in arrays else None
    styles = [(f"x_{split}", f"y_{split}"), (f"{split}_images", f"{split}_labels")]
    style = next((pair for pair in styles if set(pair) <= set(arrays)), None)
    if style is None:
        raise ValueError(
            f"{path} needs the arrays {' and '.join(styles[0])}, or {' and '.join(styles[1])}; it "
            f"has {listing(keys, 20)}."
        )
    X, y = arrays.pop(style[0]), arrays.pop(style[1])
    if style == styles[1] and X.ndim == 4 and min(X.shape[1:]) > 4:
        X = X[:, None]  # MedMNIST's volumes have no channel axis
    if y.ndim == 2 and y.shape[1] > 1 and finding is None and _is_one_hot(y):
        y = y.argmax(axis=1)
    findings = {}
    if y.ndim == 2 and y.shape[1] > 1:
        if names is not None and len(names) == y.shape[1]:
            findings = dict(zip(names, y.T, strict=True))
        if isinstance(finding, str):
            check_choice("finding", finding, findings or range(y.shape[1]))
            finding = list(findings).index(finding)
        if finding is None:
            raise ValueError(f"{path} has {y.shape[1]} labels for each image. Pick one: finding=0.")
        check_number("finding", finding, 0, y.shape[1] - 1, integer=True)
        y = y[:, finding]
    y = as_labels(y.astype(np.int64) if y.dtype.kind == "u" else y, len(X))
    if classes is None and -1 in (found_classes := set(y.tolist())) and found_classes != {-1, 1}:
        raise InputError(
            f"{path} has the label -1, which often means uncertain. Pass classes= with those to "
            f"keep, from {listing(sorted(found_classes))}.",
            "classes",
        )
    extras = {key.removesuffix(f"_{split}"): a for key, a in arrays.items() if a.shape == y.shape}
    if group is not None and group not in extras:
        raise ValueError(
            f"{path} has no {group}_{split}; group may be {listing(extras) or 'None'}."
        )
    data = Bunch(
        X=X,
        y=y,
        groups=None if group is None else as_groups(extras[group], len(y)),
        frame=pd.DataFrame({"label": y} | extras | findings),
        class_names=names,
    )
    return data if classes is None else select(data, np.isin(y, _labels_of(classes, data)))


def _is_one_hot(y: np.ndarray) -> bool:
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def _labels_of(classes: Sequence[Any], data: Bunch) -> list[Any]:
    present = np.unique(data.y).tolist()
    by_label = {str(label): label for label in present}
    by_name = {name.casefold(): i for i, name in enumerate(data.class_names or []) if i in present}
    found = [by_label.get(str(item), by_name.get(str(item).casefold())) for item in classes]
    if None in found:
        named = f", named {listing(data.class_names, 20)}" if data.class_names else ""
        raise ValueError(
            f"There is no class {classes[found.index(None)]!r}; there are "
            f"{listing(present, 20)}{named}."
        )
    return found
