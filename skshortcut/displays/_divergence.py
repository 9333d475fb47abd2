"""The figure of a localization."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import ALERT, get_axes, label_layers, plain
from skshortcut.displays._depth import DepthDisplay
from skshortcut.probes import ShortcutLocalizer

_MOST_NAMED = 6


class DivergenceDisplay:
    """Both models' depth distributions, above the divergence of each layer.

    Parameters
    ----------
    clean_depths, shortcut_depths : array-like
        Each model's depths on the test images.
    divergence : Series
        The divergence in bits, by layer.
    divergent_layers : sequence of str
        The layers to highlight.

    Attributes
    ----------
    axes_, figure_ : array of two matplotlib Axes, and their Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> divergence = pd.Series({"a": 1.2, "b": -0.3})
    >>> display = DivergenceDisplay([1, 1, 0], [0, 0, 0], divergence, ["a"]).plot()
    """

    def __init__(
        self,
        clean_depths: Any,
        shortcut_depths: Any,
        divergence: pd.Series,
        divergent_layers: Sequence[str],
    ) -> None:
        self.clean_depths = clean_depths
        self.shortcut_depths = shortcut_depths
        self.divergence = divergence
        self.divergent_layers = divergent_layers

    @classmethod
    def from_estimator(cls, localizer: ShortcutLocalizer, *, ax: Any = None) -> Self:
        """Plot a fitted localizer, on two axes or inside one."""
        check_is_fitted(localizer)
        clean, shortcut = map(np.concatenate, (localizer.clean_depths_, localizer.shortcut_depths_))
        return cls(clean, shortcut, localizer.divergence_, localizer.divergent_layers_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw both panels."""
        top, bottom = self.axes_ = get_axes(ax, (8, 6.5), (2, 1)).ravel()
        names = list(self.divergence.index)
        depths = {"clean model": self.clean_depths, "shortcut model": self.shortcut_depths}
        DepthDisplay(depths, names).plot(top)
        undefined = {x: "undefined" for x in top.get_xticks() if x > len(names)}
        top.set(xlabel="", xticklabels=[], title="Prediction depth")
        is_divergent = self.divergence.index.isin(self.divergent_layers)
        bars = bottom.bar(
            range(len(names)), self.divergence, color=np.where(is_divergent, ALERT, "#999999")
        )
        if named := [names.index(name) for name in self.divergent_layers[:_MOST_NAMED]]:
            labels = [f"{i}: {plain(names[i])}" for i in named]
            style = {"title": "Divergent layers", "fontsize": "small", "title_fontsize": "small"}
            bottom.legend([bars[i] for i in named], labels, **style)
        bottom.axhline(0, color="black", linewidth=0.6)
        label_layers(bottom, names, undefined)
        title = f"Divergence from the clean model: {self.divergence.sum():.2f} bits in all"
        bottom.set(ylabel="Bits", title=title)
        self.figure_ = top.figure
        return self
