"""A matrix of correlations between measures."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skshortcut.displays._axes import get_axes
from skshortcut.displays._text import add_fallback_fonts, escape_text

# The cell of a stronger correlation is too dark for black text.
MAX_CORRELATION_FOR_BLACK_TEXT = 0.6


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
        ax = get_axes(ax, figsize=(5.5, 4.5))
        values = self.correlation.to_numpy()
        image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1)
        for (row, column), value in np.ndenumerate(values):
            text = "constant" if np.isnan(value) else f"{value:.2f}"
            color = "white" if abs(value) > MAX_CORRELATION_FOR_BLACK_TEXT else "black"
            ax.text(column, row, text, ha="center", va="center", color=color, fontsize="small")

        names = [escape_text(name) for name in self.correlation.columns]
        ax.set_xticks(range(len(names)), names, rotation=30, ha="right")
        ax.set_yticks(range(len(names)), names)
        ax.figure.colorbar(image, ax=ax, label="Correlation", shrink=0.8)
        self.ax_ = ax
        self.figure_ = ax.figure
        add_fallback_fonts(self.figure_)
        return self
