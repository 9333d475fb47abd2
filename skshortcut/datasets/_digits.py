"""Tasks made from scikit-learn's bundled digits, which need no download."""

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.utils import Bunch

from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.datasets._bunch import split_by_group
from skshortcut.images import to_bytes

# The value of a white pixel in scikit-learn's digits.
MAX_INTENSITY = 16

# Sides in load_marked_digits, in pixels.
CANVAS_SIZE = 20
DIGIT_SIZE = 10
SQUARE_SIZE = 4
# The square's distance from the top and from the left edge, in pixels.
SQUARE_MARGIN = 1

# load_marked_digits puts every digit in one fold, and gives each split some of the folds.
N_FOLDS = 7
FOLDS_OF_SPLIT = {"train": (0, 1, 2), "validation": (3, 4), "test": (5, 6)}


def load_digits(split: str = "train", *, size: int = 16) -> Bunch:
    """Load scikit-learn's bundled digits as two classes: 0 for 0 to 4, and 1 for 5 to 9.

    The digits are by Alpaydin and Kaynak, from the UCI Machine Learning Repository.

    Parameters
    ----------
    split : {"train", "test"}, default="train"
        The split to load. The training split has two thirds of the 1,797 images.
    size : int, default=16
        The side, in pixels, to which the 8 x 8 images are enlarged.

    Returns
    -------
    Bunch
        A dataset of uint8 images. ``frame["digit"]`` has the digit that each one shows.

    Examples
    --------
    >>> load_digits("test").X.shape
    (599, 16, 16)
    """
    check_choice("split", split, ("train", "test"))
    digits = datasets.load_digits()
    data = Bunch(
        X=to_bytes(digits.images / MAX_INTENSITY, size=size)[..., 0],
        y=(digits.target >= 5).astype(int),
        groups=None,
        frame=pd.DataFrame({"digit": digits.target}),
    )
    train, test = split_by_group(data, test_fraction=1 / 3)
    return train if split == "train" else test


def load_marked_digits(
    split: str = "train", *, tie: float = 0.95, random_state: RandomStateLike = 0
) -> Bunch:
    """Load digits with a planted shortcut: a square in one corner that predicts the class.

    Each digit lies at a random position, so the square is easier to learn than the task. The
    classes are those of :func:`load_digits`. In the validation split, each digit appears in two
    images, as a patient may.

    Parameters
    ----------
    split : {"train", "validation", "test"}, default="train"
        The split to load. They have 771, 1,028 and 512 images, and no digit is in two of them.
    tie : float, default=0.95
        The strength of the square's correlation with the label: the probability that an image of
        class 1 has the square, and that an image of class 0 lacks it. At 0.5, there is none.
    random_state : int, RandomState or None, default=0
        Seeds the digits' positions, and the choice of the images that get a square.

    Returns
    -------
    Bunch
        A dataset of 20 x 20 uint8 images. ``X_plain`` has the same images without squares, and
        ``frame`` has the columns ``digit`` and ``square``.

    Examples
    --------
    >>> data = load_marked_digits("test", tie=1)
    >>> data.X.shape, bool((data.frame["square"] == data.y).all())
    ((512, 20, 20), True)
    """
    check_choice("split", split, FOLDS_OF_SPLIT)
    check_number("tie", tie, 0, 1)
    digits = datasets.load_digits()

    # The folds do not depend on random_state, so that splits with different seeds never overlap.
    fold_of_digit = np.random.default_rng(0).permutation(len(digits.target)) % N_FOLDS
    folds = FOLDS_OF_SPLIT[split]
    rows = np.flatnonzero(np.isin(fold_of_digit, folds))
    if split == "validation":
        rows = np.tile(rows, 2)
    y = (digits.target[rows] >= 5).astype(int)

    rng = np.random.default_rng([as_seed(random_state), *folds])  # another stream for each split
    half_bright = digits.images[rows] / (2 * MAX_INTENSITY)  # so that the square stands out
    X_plain = _place_at_random(to_bytes(half_bright, size=DIGIT_SIZE)[..., 0], rng)

    follows_label = rng.random(len(y)) < tie
    has_square = np.where(follows_label, y == 1, y == 0)
    X = X_plain.copy()
    square = slice(SQUARE_MARGIN, SQUARE_MARGIN + SQUARE_SIZE)
    X[has_square, square, square] = 255

    frame = pd.DataFrame({"digit": digits.target[rows], "square": has_square})
    return Bunch(X=X, y=y, groups=rows.astype(str), frame=frame, X_plain=X_plain)


def _place_at_random(digits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Paste each of (n_digits, DIGIT_SIZE, DIGIT_SIZE) images somewhere on a black canvas."""
    canvases = np.zeros((len(digits), CANVAS_SIZE, CANVAS_SIZE), dtype=np.uint8)
    for canvas, digit in zip(canvases, digits, strict=True):
        top, left = rng.integers(CANVAS_SIZE - DIGIT_SIZE + 1, size=2)
        canvas[top : top + DIGIT_SIZE, left : left + DIGIT_SIZE] = digit
    return canvases
