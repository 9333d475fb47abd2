"""Selecting from and splitting the Bunch that a loader returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut._stats import hold_out
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_number, class_codes


def select(data: Bunch, rows: Any) -> Bunch:
    """Select some images of a dataset, with their labels, patients and metadata.

    Parameters
    ----------
    data : Bunch
        A dataset, as any loader returns it.
    rows : array-like of int or bool, or slice
        The images to keep, by position or as a boolean mask.

    Returns
    -------
    Bunch
        The same entries as ``data``, for those images.
    """
    rows = np.arange(len(data.y))[rows]
    subset = Bunch(**data)
    subset.X = data.X[rows]
    subset.y = data.y[rows]
    subset.frame = data.frame.iloc[rows].reset_index(drop=True)
    if data.groups is not None:
        subset.groups = data.groups[rows]

    # Entries that only some loaders add.
    if "masks" in data:
        subset.masks = data.masks[rows]
    if "X_plain" in data:
        subset.X_plain = data.X_plain[rows]
    if "text" in data:  # a table's cells as they were typed, indexed by line
        subset.text = data.text.iloc[rows]
    return subset


def sample_classes(
    data: Bunch,
    per_class: int | None = None,
    *,
    classes: Sequence[Any] | None = None,
    random_state: RandomStateLike = 0,
) -> Bunch:
    """Draw the same number of images from each class, and shuffle them.

    Parameters
    ----------
    data : Bunch
        A dataset, as any loader returns it.
    per_class : int, default=None
        The largest number of images to draw from each class. The size of the smallest class is
        always a limit too.
    classes : sequence, default=None
        The classes to keep. By default, all are kept.
    random_state : int, RandomState or None, default=0
        Seeds the draw.

    Returns
    -------
    Bunch
        The same entries as ``data``, for the images that were drawn.
    """
    if per_class is not None:
        check_number("per_class", per_class, 1, integer=True)
    labels = np.unique(data.y)
    if classes is not None:
        labels = labels[class_codes(classes, labels, "classes")]

    strata = [np.flatnonzero(data.y == label) for label in labels]
    count = min(len(rows) for rows in strata)
    if per_class is not None:
        count = min(count, per_class)
    return sample_strata(data, strata, [count] * len(strata), as_seed(random_state))


def sample_strata(
    data: Bunch, strata: Sequence[np.ndarray], counts: Sequence[int], seed: int
) -> Bunch:
    """Draw ``counts[i]`` of the rows in ``strata[i]`` without replacement, and shuffle them all."""
    rng = np.random.default_rng(seed)
    samples = [rng.permutation(rows)[:count] for rows, count in zip(strata, counts, strict=True)]
    return select(data, rng.permutation(np.concatenate(samples)))


def split_by_group(
    data: Bunch,
    test_fraction: float = 0.2,
    *,
    strata: Any = None,
    random_state: RandomStateLike = 0,
) -> tuple[Bunch, Bunch]:
    """Split a dataset into training and test images, with no patient in both.

    Parameters
    ----------
    data : Bunch
        A dataset, as any loader returns it. Its ``groups`` are the patients.
    test_fraction : float, default=0.2
        The share of the images to hold out, as nearly as whole patients allow.
    strata : array-like of shape (n_samples,), default=None
        A value for each image. The two sets get about the same share of each value. By default,
        the values are the classes.
    random_state : int, RandomState or None, default=0
        Seeds the split.

    Returns
    -------
    train, test : Bunch
        The two sets, each with the same entries as ``data``.
    """
    check_number("test_fraction", test_fraction, 0.01, 0.99)
    if strata is None:
        strata = data.y
    seed = as_seed(random_state)
    train_rows, test_rows = hold_out(np.asarray(strata), data.groups, test_fraction, seed)
    return select(data, train_rows), select(data, test_rows)
