"""Selecting from and splitting the Bunch that a loader returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut._stats import hold_out
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_number, class_codes


def select(data: Bunch, rows: Any) -> Bunch:
    """Keep some rows of ``X``, ``y``, ``groups`` and ``frame``, by position or by a mask."""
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
    """Draw equally many images of each class, shuffled.

    Parameters
    ----------
    data : Bunch
        From any loader.
    per_class : int, default=None
        At most this many; never more than the rarest class has.
    classes : sequence, default=None
        The labels to keep; by default all.
    random_state : int, RandomState or None, default=0
        Seeds the draw.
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
    """Split into training and test images, with no patient in both.

    Parameters
    ----------
    data : Bunch
        From any loader.
    test_fraction : float, default=0.2
        The share of the images to hold out, as nearly as whole patients allow.
    strata : array-like, default=None
        Kept in proportion on both sides; by default the classes.
    random_state : int, RandomState or None, default=0
        Seeds the split.
    """
    check_number("test_fraction", test_fraction, 0.01, 0.99)
    if strata is None:
        strata = data.y
    seed = as_seed(random_state)
    train_rows, test_rows = hold_out(np.asarray(strata), data.groups, test_fraction, seed)
    return select(data, train_rows), select(data, test_rows)
