"""A task that needs no download."""

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.utils import Bunch

from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.datasets._bunch import split_by_group
from skshortcut.images import to_bytes

_CANVAS, _DIGIT, _SQUARE = 20, 10, 4
_PARTS = {"train": (0, 1, 2), "validation": (3, 4), "test": (5, 6)}  # of every seven digits


def load_digits(split: str = "train", *, size: int = 16) -> Bunch:
    """Load scikit-learn's bundled digits as two classes: 0 for 0 to 4, and 1 for 5 to 9.

    The digits are by Alpaydin and Kaynak, from the UCI Machine Learning Repository.

    Parameters
    ----------
    split : {"train", "test"}, default="train"
        Two thirds of the 1,797 images, or the rest.
    size : int, default=16
        They are enlarged from 8 pixels to this.

    Returns
    -------
    Bunch
        With uint8 images, and each one's ``digit`` in ``frame``.

    Examples
    --------
    >>> load_digits("test").X.shape
    (599, 16, 16)
    """
    check_choice("split", split, ("train", "test"))
    digits = datasets.load_digits()
    whole = Bunch(
        X=to_bytes(digits.images / 16, size=size)[..., 0],
        y=(digits.target > 4).astype(int),
        groups=None,
        frame=pd.DataFrame({"digit": digits.target}),
    )
    return split_by_group(whole, 1 / 3)[split == "test"]


def load_marked_digits(
    split: str = "train", *, tie: float = 0.95, random_state: RandomStateLike = 0
) -> Bunch:
    """Load a task that is harder than its cue: a digit anywhere, and a square in one corner.

    The classes are those of :func:`load_digits`. In the validation split, each digit appears in two
    places, as a patient may have two images.

    Parameters
    ----------
    split : {"train", "validation", "test"}, default="train"
        771, 1,028 or 512 images, with no digit in two splits.
    tie : float, default=0.95
        The share of class 1 that has the square, and of class 0 that lacks it.
    random_state : int, RandomState or None, default=0
        Seeds the places and the squares.

    Returns
    -------
    Bunch
        With uint8 images of 20 pixels, the same without squares as ``X_plain``, and the ``digit``
        and the ``square`` in ``frame``.

    Examples
    --------
    >>> data = load_marked_digits("test", tie=1)
    >>> data.X.shape, bool((data.frame["square"] == data.y).all())
    ((512, 20, 20), True)
    """
    check_choice("split", split, _PARTS)
    check_number("tie", tie, 0, 1)
    digits, rng = (
        datasets.load_digits(),
        np.random.default_rng([as_seed(random_state), *_PARTS[split]]),
    )
    turn = np.random.default_rng(0).permutation(len(digits.target)) % 7
    rows = np.tile(np.flatnonzero(np.isin(turn, _PARTS[split])), 2 if split == "validation" else 1)
    plain = np.zeros((len(rows), _CANVAS, _CANVAS), dtype=np.uint8)
    faint = to_bytes(digits.images[rows] / 32, size=_DIGIT)[..., 0]
    for canvas, digit in zip(plain, faint, strict=True):
        top, left = rng.integers(_CANVAS - _DIGIT + 1, size=2)
        canvas[top : top + _DIGIT, left : left + _DIGIT] = digit
    y = (digits.target[rows] > 4).astype(int)
    X, has_square = plain.copy(), (rng.random(len(y)) < tie) == y
    X[has_square, 1 : 1 + _SQUARE, 1 : 1 + _SQUARE] = 255
    frame = pd.DataFrame({"digit": digits.target[rows], "square": has_square})
    return Bunch(X=X, y=y, groups=rows.astype(str), frame=frame, X_plain=plain)
