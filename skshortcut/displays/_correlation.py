"""A matrix of correlations between measures."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skshortcut.displays._axes import fit_text, get_axes
from skshortcut.displays._text import name_labels

# The cell of a stronger correlation is too dark for black text.
MAX_CORRELATION_FOR_BLACK_TEXT = 0.6


class CorrelationDisplay:
    """A correlation matrix, such as that of depth, divergence and AUC over trained models.

    Read more in the :doc:`manual </reference/reproductions>`.

    Parameters
    ----------
    correlation : DataFrame
        Square, from -1 to 1. A constant measure has no correlation, and is shown as "n/a".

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
        from skshortcut.displays._fitted_text import FittedText

        ax = get_axes(ax, figsize=(5, 4.5))
        values = self.correlation.to_numpy()
        ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        for (row, column), value in np.ndenumerate(values):
            text = FittedText(ax, share=1 / len(values), x=column, y=row, ha="center", va="center")
            text.set_text("n/a" if np.isnan(value) else f"{value:.2f}")
            text.set_color("white" if abs(value) > MAX_CORRELATION_FOR_BLACK_TEXT else "black")
            text.set_fontsize("small")
            ax.add_artist(text)

        names = name_labels(self.correlation.columns)
        ax.tick_params(labelsize="small")
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(len(names)), names)
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
