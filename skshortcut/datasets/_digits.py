"""A task that needs no download."""

import pandas as pd
from sklearn import datasets
from sklearn.utils import Bunch

from skshortcut._utils.validation import check_choice
from skshortcut.datasets._bunch import split_by_group
from skshortcut.images import to_bytes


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
