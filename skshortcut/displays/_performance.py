"""Figures of performance: ROC curves by subgroup, and how measures move together."""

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
from skshortcut.displays._axes import colors, get_axes, plain, readable

_DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 4)))


class SubgroupRocDisplay:
    """One ROC curve for each subgroup.

    Read more in the :doc:`user guide </reports>`.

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
        classes, codes = encode_classes(as_labels(y, len(y)))
        wanted = classes[-1] if pos_label is None else pos_label
        positive = codes == class_codes([wanted], classes, "pos_label")[0]
        score, subgroup = as_column(score, len(y), "score"), as_column(subgroup, len(y), "subgroup")
        curves = {}
        for name in np.unique(subgroup).tolist():
            rows = (subgroup == name) | (~positive & (negatives == "all"))
            has_both = positive[rows].any() and not positive[rows].all()
            curves[name] = roc_curve(positive[rows], score[rows])[:2] if has_both else None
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
        """Plot a fitted classifier's probabilities; see :meth:`from_predictions`."""
        wanted = classifier.classes_[-1] if pos_label is None else pos_label
        column = class_codes([wanted], classifier.classes_, "pos_label")[0]
        score = classifier.predict_proba(X)[:, column]
        return cls.from_predictions(
            y, score, subgroup, pos_label=wanted, negatives=negatives, ax=ax
        )

    @property
    def auc_(self) -> pd.Series:
        return pd.Series({name: auc(*c) if c else np.nan for name, c in self.curves.items()})

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves."""
        ax = get_axes(ax, (5, 5)).item()
        styles = zip(colors(len(self.curves)), cycle(_DASHES), strict=False)
        for (color, dashes), (name, curve) in zip(styles, self.curves.items(), strict=True):
            note = f"AUC {auc(*curve):.2f}" if curve else "one class only"
            ax.plot(*(curve or ([], [])), color=color, ls=dashes, label=f"{plain(name)}: {note}")
        ax.plot([0, 1], [0, 1], ":", color="gray", linewidth=1)
        ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
        ax.legend(loc="lower right", fontsize="small")
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self


class CorrelationDisplay:
    """A correlation matrix, such as that of depth, divergence and AUC over trained models.

    Read more in the :doc:`user guide </reproductions>`.

    Parameters
    ----------
    correlation : DataFrame
        Square, from -1 to 1.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.experiments.reproduce : Computes what is drawn.

    Examples
    --------
    >>> runs = pd.DataFrame({"AUC": [0.5, 0.6, 0.7], "divergence": [3, 2, 1]})
    >>> float(CorrelationDisplay.from_results(runs).correlation.iloc[0, 1].round(6))
    -1.0
    """

    def __init__(self, correlation: pd.DataFrame) -> None:
        self.correlation = correlation

    @classmethod
    def from_results(
        cls, results: pd.DataFrame, *, method: str = "pearson", ax: Any = None
    ) -> Self:
        """Plot the correlations between the numeric columns of a table with a row per model."""
        return cls(results.corr(method, numeric_only=True)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the matrix, with its values."""
        ax = get_axes(ax, (5.5, 4.5)).item()
        values = self.correlation.to_numpy()
        image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1)
        for (row, column), value in np.ndenumerate(values):
            text = "constant" if np.isnan(value) else f"{value:.2f}"
            ink = "white" if abs(value) > 0.6 else "black"
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize="small")
        names = [plain(name) for name in self.correlation.columns]
        ax.set_xticks(range(len(names)), names, rotation=30, ha="right")
        ax.set_yticks(range(len(names)), names)
        ax.figure.colorbar(image, ax=ax, label="Correlation", shrink=0.8)
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self
