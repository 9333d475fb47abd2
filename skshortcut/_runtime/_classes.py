"""Matching a model's outputs to the classes, and checking that order against the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from skshortcut._stats import auc, bounded_interval, interval, mean_of
from skshortcut._utils.attributes import MAX_NUMBERS_AS_CATEGORIES
from skshortcut._utils.names import find_mentioned_name, match_columns
from skshortcut._utils.validation import (
    CONTINUOUS_TARGET_MESSAGE,
    as_column,
    class_codes,
    encode_classes,
    listing,
    tensors_to_numpy,
)
from skshortcut.exceptions import InputError

# Pairs of labels, in lower case, of which the second is positive by convention.
CONVENTIONAL_LABELS = (("0", "1"), ("-1", "1"), ("false", "true"))

# A class with fewer images is too small to be judged.
MIN_CLASS_SIZE = 5

# Two classes count as swapped if the interval of the AUC, at this level, lies below 0.5.
SWAP_ALPHA = 0.05

# More classes count as misordered if another order gains this much AUC. The level is strict, since
# that order is the best of many.
MIN_REORDERING_GAIN = 0.1
REORDERING_ALPHA = 1e-3

MAX_CLASSES_IN_MESSAGE = 8


@dataclass(frozen=True)
class Classes:
    """The labels in the order of a model's outputs. A single output is for the second of two.

    Attributes
    ----------
    labels : ndarray of shape (n_classes,)
        The label of each output.
    positive : int or None
        The position of the positive class, if there are two and it is known.
    is_assumed : bool
        Whether the order is unknown, and was assumed to be that of the sorted labels.
    """

    labels: np.ndarray
    positive: int | None = None
    is_assumed: bool = False

    @classmethod
    def read(
        cls,
        y: np.ndarray,
        n_outputs: int,
        *,
        stated: Any = None,
        fitted: Any = None,
        names: Sequence[Any] | None = None,
        pos_label: Any = None,
    ) -> "Classes":
        """Put the labels of ``y`` in the order of the outputs.

        The first of these that is available gives the order: the outputs' ``names``, if they match
        the labels; the order that the user ``stated``; a classifier's ``fitted`` classes; and the
        sorted labels.
        """
        labels, _ = encode_classes(y)
        ordered = fitted if stated is None else stated
        if ordered is not None:
            labels = as_column(ordered, len(ordered), "classes")
            if len(set(labels.tolist())) < len(labels):
                raise InputError(f"classes names a class twice: {listing(labels)}.", "classes")
            class_codes(y, labels)  # refuses a label that is not among them
        _check_class_count(n_outputs, labels)
        positive = _find_positive(labels, pos_label, stated is not None, n_outputs)

        order = None if names is None else _order_by_names(names, labels, n_outputs)
        if order is None and n_outputs == 1 and ordered is None and positive is not None:
            order = np.array([1 - positive, positive])  # the one output is the positive class's
        if order is None:
            return cls(labels, positive, is_assumed=ordered is None and positive is None)

        if positive is not None:
            positive = order.tolist().index(positive)
        return cls(labels[order], positive)

    @property
    def positive_last(self) -> np.ndarray:
        """The positions in the order of every report: sorted, but with a positive class second."""
        if self.positive is None:
            return np.argsort(self.labels)
        return np.array([1 - self.positive, self.positive])

    def check_threshold(self, threshold: Any) -> None:
        """Refuse a threshold that is not a number, or has no positive class to apply to."""
        threshold = tensors_to_numpy(threshold)
        if threshold is None:
            return
        if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
            raise InputError(f"threshold must be a number; got {threshold!r}.", "threshold")
        if len(self.labels) > 2:
            raise InputError(f"threshold needs two classes, not {len(self.labels)}.", "threshold")
        if self.positive is None:
            raise InputError(
                "threshold needs a positive class. Say with pos_label= which of "
                f"{listing(self.labels)} it is.",
                "threshold",
                "pos_label",
            )


def _order_by_names(names: Sequence[Any], labels: np.ndarray, n_outputs: int) -> np.ndarray | None:
    """Return the labels' positions in the order of the outputs, if their names tell it."""
    if n_outputs > 1:
        columns = match_columns(names, labels.tolist())
        return None if columns is None else np.argsort(columns)

    scored_class = find_mentioned_name(names[0], labels.tolist())
    return None if scored_class is None else np.array([1 - scored_class, scored_class])


def _find_positive(
    labels: np.ndarray, pos_label: Any, is_order_stated: bool, n_outputs: int
) -> int | None:
    """Return the position of the positive class, or ``None`` if nothing says which it is."""
    if pos_label is not None:
        if len(labels) > 2:
            raise InputError(f"pos_label needs two classes, not {len(labels)}.", "pos_label")
        return int(class_codes([pos_label], labels, "pos_label")[0])
    if len(labels) != 2:
        return None
    if is_order_stated and n_outputs == 1:
        return 1  # the class that the output is for, even against the conventions below

    words = [str(label).casefold().removesuffix(".0") for label in labels.tolist()]
    for negative, positive in CONVENTIONAL_LABELS:
        if set(words) == {negative, positive}:
            return words.index(positive)
    return 1 if is_order_stated else None


def _check_class_count(n_outputs: int, labels: np.ndarray) -> None:
    are_numbers = pd.to_numeric(pd.Series(labels), errors="coerce").notna().all()
    if n_outputs == 1 and len(labels) > MAX_NUMBERS_AS_CATEGORIES and are_numbers:
        raise InputError(
            f"The labels are {len(labels)} different numbers. {CONTINUOUS_TARGET_MESSAGE}", "y"
        )
    if n_outputs == 1 and len(labels) > 2:
        raise InputError(
            f"There is one score for each image, but the classes are {listing(labels)}. A "
            "predicted class is not enough: pass a score for each class. If the score is for one "
            "finding, reduce the labels to present and absent, as label_map= does for a table.",
            "label_map",
        )
    if n_outputs not in (1, len(labels)):
        raise InputError(
            f"The model has {n_outputs} outputs, but there are {len(labels)} classes. If the "
            "outputs are independent findings, pass output= with the position of this one, or "
            "audit them as findings. If the labels lack some of the model's classes, pass classes= "
            "with all of them, in the order of the outputs.",
            "output",
            "classes",
        )


def better_order(
    margins: np.ndarray, codes: np.ndarray, patients: np.ndarray | None
) -> dict[int, int]:
    """Find the classes that another output predicts clearly better than their assigned output.

    Parameters
    ----------
    margins : ndarray of shape (n_samples, n_classes)
        The log odds of each class.
    codes : ndarray of shape (n_samples,)
        Each image's class, as a column of ``margins``.
    patients : ndarray of shape (n_samples,) or None
        Each image's patient. The images of one patient are not independent.

    Returns
    -------
    dict
        From each such class to the column that fits it. Empty if the order is not in doubt.
    """
    if margins.shape[1] == 2:
        auc_interval = bounded_interval(
            auc(margins[:, 1], codes == 1, patients), patients, SWAP_ALPHA
        )
        return {0: 1, 1: 0} if auc_interval.high < 0.5 else {}

    # Pair each class with the output that it raises most above that output's mean over the classes.
    class_means = pd.DataFrame(margins).groupby(codes).mean()
    rows, columns = linear_sum_assignment(class_means - class_means.mean(), maximize=True)

    moved = {}
    gains = []
    for code, column in zip(class_means.index[rows], columns, strict=True):
        is_in_class = codes == code
        if code != column and is_in_class.sum() >= MIN_CLASS_SIZE:
            moved[int(code)] = int(column)
            gains.append(auc(margins[:, column], is_in_class) - auc(margins[:, code], is_in_class))

    if gains and interval(mean_of(gains), patients, REORDERING_ALPHA).low > MIN_REORDERING_GAIN:
        return moved
    return {}


def wrong_order(labels: np.ndarray, moved: dict[int, int]) -> InputError:
    """Return the error that says how to state the order that :func:`better_order` found."""
    pairs = [
        f"{labels[code].item()!r} fits that of {labels[column].item()!r}"
        for code, column in moved.items()
    ]
    return InputError(
        f"With its outputs read as {listing(labels)}, the model is worse than chance: "
        f"{', '.join(pairs[:MAX_CLASSES_IN_MESSAGE])}. Pass classes= in the order of the outputs "
        "or, for one score, pos_label= with the class that it is for. If the order is right, check "
        "the preprocessing.",
        "classes",
        "pos_label",
    )
