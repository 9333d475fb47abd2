"""Splits that hold out whole sites, and ways to make an attribute independent of the label."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, GroupKFold

from skshortcut._utils.columns import read_attribute
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import as_groups, as_labels, check_aligned, check_number
from skshortcut.exceptions import DataWarning, InputError


class LeaveSitesOut(BaseCrossValidator):
    """Cross-validation that holds out whole sites, with no patient in both training and test.

    It is scikit-learn's ``GroupKFold`` over the sites, except that a patient who also has images at
    a held-out site is dropped from training. To split by patient alone, use scikit-learn's
    ``StratifiedGroupKFold``.

    Read more in the :doc:`user guide </guide/before-training>`.

    Parameters
    ----------
    sites : array-like of shape (n_samples,)
        Each image's site.
    n_splits : int, default=None
        The number of folds. By default, there is one for each site.

    See Also
    --------
    skshortcut.DatasetAudit : Says which attributes to hold out.

    Examples
    --------
    >>> splitter = LeaveSitesOut(["a", "a", "b", "b"])
    >>> sorted(train.tolist() for train, _ in splitter.split(np.zeros(4), groups=[1, 2, 2, 3]))
    [[0], [3]]
    """

    # With metadata routing on, this asks scikit-learn to pass ``groups`` to ``split``.
    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, sites: Any, n_splits: int | None = None) -> None:
        self.sites = sites
        self.n_splits = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds. The arguments are ignored."""
        n_sites = len(np.unique(self._site_codes(len(self.sites))))
        n_splits = n_sites if self.n_splits is None else self.n_splits
        check_number(f"n_splits, of {n_sites} sites,", n_splits, 2, n_sites, integer=True)
        return n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of the training images and of the held-out images, for each fold.

        Parameters
        ----------
        X : images
            The images, of which only the number is used.
        y : array-like, default=None
            The labels, which do not affect the folds.
        groups : array-like of shape (n_samples,), default=None
            Each image's patient.
        """
        check_aligned(X=X, y=y, groups=groups, sites=self.sites)
        sites = self._site_codes(len(X))
        patients = as_groups(groups, len(X))
        for train, test in GroupKFold(self.get_n_splits()).split(sites, groups=sites):
            if patients is not None:
                train = train[~pd.Index(patients[train]).isin(patients[test])]
            yield train, test

    def _site_codes(self, n_images: int) -> np.ndarray:
        sites = read_attribute(pd.Categorical(np.ravel(self.sites)), n_images, "sites")
        if sites.n_missing:
            raise InputError(f"sites is blank for {sites.n_missing} images.", "sites")
        return sites.codes


def _contingency_table(y: Any, attribute: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each image's value and class, and the number of images of each value and class.

    Blanks count as one more value. The counts are set to 0 for a value that lacks some class.
    """
    check_aligned(y=y, attribute=attribute)
    classes = np.unique(as_labels(y, len(y)), return_inverse=True)[1]
    categories = read_attribute(attribute, len(classes)).grouped(classes)
    codes = np.where(categories.is_known, categories.codes, len(categories.values))
    counts = np.zeros((codes.max() + 1, classes.max() + 1))
    np.add.at(counts, (codes, classes), 1)
    counts[~counts.all(axis=1)] = 0
    if not counts.any():
        raise InputError(
            "No value has every label, so the attribute cannot be made independent of the label.",
            "attribute",
        )
    n_left_out = len(codes) - int(counts.sum())
    if n_left_out:
        message = (
            f"{n_left_out} images are left out, because their value of the attribute does not "
            "occur with every label."
        )
        warnings.warn(message, DataWarning, stacklevel=3)
    return codes, classes, counts


def untying_weights(y: Any, attribute: Any) -> np.ndarray:
    """Compute sample weights under which an attribute is independent of the label.

    With these weights, every value of the attribute has the same share of each label. A value that
    does not occur with every label cannot be balanced, so its images get a weight of 0, with a
    warning. The other values and the labels keep their shares of the total.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Each image's class.
    attribute : array-like of shape (n_samples,)
        Each image's value of the attribute, such as its site.

    Returns
    -------
    ndarray of shape (n_samples,)
        Weights with a mean of 1, to pass as ``sample_weight``.

    Examples
    --------
    >>> untying_weights([0, 0, 1, 0, 1, 1], ["a", "a", "a", "b", "b", "b"]).tolist()
    [0.75, 0.75, 1.5, 1.5, 0.75, 0.75]
    """
    codes, classes, counts = _contingency_table(y, attribute)
    # In proportion to the counts under independence. It is 0 wherever the count is 0.
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0))
    weights = (expected / counts.clip(min=1))[codes, classes]
    return weights / weights.mean()


def untying_subsample(y: Any, attribute: Any, *, random_state: RandomStateLike = 0) -> np.ndarray:
    """Draw a subsample in which an attribute is independent of the label.

    Every value of the attribute keeps as many images as it can while having the overall share of
    each label, up to rounding. A value that does not occur with every label is left out, with a
    warning.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Each image's class.
    attribute : array-like of shape (n_samples,)
        Each image's value of the attribute, such as its site.
    random_state : int, RandomState or None, default=0
        Seeds the draw.

    Returns
    -------
    ndarray of int
        The positions of the images to keep, in increasing order.

    Examples
    --------
    >>> len(untying_subsample([0, 0, 1, 0, 1, 1], ["a", "a", "a", "b", "b", "b"]))
    4
    """
    codes, classes, counts = _contingency_table(y, attribute)
    class_shares = counts.sum(axis=0) / counts.sum()
    # A value can keep as many images as its scarcest class allows.
    value_sizes = (counts / class_shares).min(axis=1)
    n_wanted = np.rint(np.outer(value_sizes, class_shares))
    order = np.random.default_rng(as_seed(random_state)).permutation(len(codes))
    place_in_cell = pd.Series(order).groupby([codes[order], classes[order]]).cumcount().to_numpy()
    return np.sort(order[place_in_cell < n_wanted[codes[order], classes[order]]])
