"""ROC curves by subgroup."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import auc, roc_curve

from skshortcut._utils.validation import (
    as_column,
    as_labels,
    check_choice,
    class_codes,
    encode_classes,
)
from skshortcut.displays._axes import (
    LEGEND_ROW_INCHES,
    add_legend,
    distinct_colors,
    fit_text,
    get_axes,
)
from skshortcut.displays._text import name_labels

# The last two are dash-dot-dot and long dashes.
LINE_STYLES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 4)))


class SubgroupRocDisplay:
    """One ROC curve for each subgroup.

    Read more in the :doc:`manual </reference/audit>`.

    Parameters
    ----------
    curves : dict
        For each subgroup, its false and true positive rates; ``None`` if it lacks a class.

    Attributes
    ----------
    auc_ : Series
        By subgroup; NaN where there is no curve.
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.ShortcutAudit : Computes what is drawn.

    Examples
    --------
    >>> y, score, drain = [0, 0, 1, 1], [0.2, 0.6, 0.4, 0.9], ["no", "no", "no", "yes"]
    >>> SubgroupRocDisplay.from_predictions(y, score, drain, negatives="all").auc_.to_dict()
    {'no': 0.5, 'yes': 1.0}
    """

    def __init__(self, curves: Mapping[Any, tuple[Any, Any] | None]) -> None:
        self.curves = curves

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        score: Any,
        subgroup: Any,
        *,
        pos_label: Any = None,
        negatives: str = "own",
        ax: Any = None,
    ) -> Self:
        """Plot scores by subgroup.

        Parameters
        ----------
        y, score, subgroup : array-like
            Each sample's class, its score for the positive class, and its subgroup.
        pos_label : label, default=None
            The positive class; by default the last.
        negatives : {"own", "all"}, default="own"
            Compare a subgroup's positives with its own negatives, or with all negatives, as Murali
            et al. do for chest drains.
        ax : matplotlib Axes, default=None
            Where to draw.
        """
        check_choice("negatives", negatives, ("own", "all"))
        n_samples = len(y)
        classes, class_indices = encode_classes(as_labels(y, n_samples))
        is_positive = class_indices == _positive_index(classes, pos_label)
        score = as_column(score, n_samples, "score")
        subgroup = as_column(subgroup, n_samples, "subgroup")

        curves: dict[Any, tuple[Any, Any] | None] = {}
        for name in np.unique(subgroup).tolist():
            rows = subgroup == name
            if negatives == "all":
                rows |= ~is_positive
            has_both_classes = is_positive[rows].any() and not is_positive[rows].all()
            if has_both_classes:
                fpr, tpr, _ = roc_curve(is_positive[rows], score[rows])
                curves[name] = (fpr, tpr)
            else:
                curves[name] = None
        return cls(curves).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        classifier: Any,
        X: Any,
        y: Any,
        subgroup: Any,
        *,
        pos_label: Any = None,
        negatives: str = "own",
        ax: Any = None,
    ) -> Self:
        """Plot the probabilities of a classifier or Pipeline, as in :meth:`from_predictions`."""
        column = _positive_index(classifier.classes_, pos_label)
        score = classifier.predict_proba(X)[:, column]
        return cls.from_predictions(
            y, score, subgroup, pos_label=classifier.classes_[column], negatives=negatives, ax=ax
        )

    @property
    def auc_(self) -> pd.Series:
        """The area under each subgroup's curve."""
        areas = {name: auc(*curve) if curve else np.nan for name, curve in self.curves.items()}
        return pd.Series(areas)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves."""
        ax = get_axes(ax, figsize=(5, 5 + LEGEND_ROW_INCHES * len(self.curves)))
        colors = distinct_colors(len(self.curves))
        names = name_labels(self.curves)
        curves = self.curves.values()
        for name, curve, color, linestyle in zip(names, curves, colors, cycle(LINE_STYLES)):
            if curve:
                fpr, tpr = curve
                label = f"{name}: AUC {auc(fpr, tpr):.2f}"
                ax.plot(fpr, tpr, color=color, linestyle=linestyle, label=label)
            else:  # an empty line, for its entry in the legend
                label = f"{name}: one class only"
                ax.plot([], [], color=color, linestyle=linestyle, label=label)
        ax.plot([0, 1], [0, 1], ":", color="gray", linewidth=1)

        ax.set(xlabel="False positive rate", ylabel="True positive rate")
        # With the square next to its labels, the layout sees how much room they need.
        ax.set_aspect("equal", anchor="SW")
        add_legend(ax)
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _positive_index(classes: np.ndarray, pos_label: Any) -> int:
    """Return the position of the positive class, which is the last by default."""
    if pos_label is None:
        return len(classes) - 1
    return class_codes([pos_label], classes, "pos_label")[0]
