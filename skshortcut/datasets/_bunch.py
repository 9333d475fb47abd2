"""Selecting from and splitting what a loader returns."""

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
    kept = {
        "X": data.X[rows],
        "y": data.y[rows],
        "groups": None if data.groups is None else data.groups[rows],
        "frame": data.frame.iloc[rows].reset_index(drop=True),
    }
    kept |= {name: data[name][rows] for name in ("masks", "X_plain") if name in data}
    kept |= {"text": data.text.iloc[rows]} if "text" in data else {}  # a table's cells as typed
    return Bunch(**{**data, **kept})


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
    present = np.unique(data.y)
    wanted = present if classes is None else present[class_codes(classes, present, "classes")]
    pools = [np.flatnonzero(data.y == label) for label in wanted]
    count = min(per_class or len(data.y), *map(len, pools))
    return draw(data, pools, [count] * len(pools), as_seed(random_state))


def draw(data: Bunch, pools: Sequence[np.ndarray], counts: Sequence[int], seed: int) -> Bunch:
    """Draw so many rows from each pool, without replacement, and shuffle them."""
    rng = np.random.default_rng(seed)
    parts = [rng.permutation(pool)[:count] for pool, count in zip(pools, counts, strict=True)]
    return select(data, rng.permutation(np.concatenate(parts)))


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
    kinds = np.asarray(data.y if strata is None else strata)
    train, test = hold_out(kinds, data.groups, test_fraction, as_seed(random_state))
    return select(data, train), select(data, test)
