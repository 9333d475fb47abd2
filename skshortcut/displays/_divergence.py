"""The figure of a localization."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import (
    ALERT,
    colors,
    get_axes,
    label_layers,
    plain,
    readable,
    short_layer_name,
)
from skshortcut.displays._depth import DepthDisplay

if TYPE_CHECKING:
    from skshortcut.depth import ShortcutLocalizer


class DivergenceDisplay:
    """Both models' depth distributions, above the divergence of each layer.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    clean_depths, shortcut_depths : array-like
        Each model's depths on the test images.
    divergence : Series
        The divergence in bits, by layer.
    divergent_layers : sequence of str
        The layers to highlight.
    interval : DataFrame, default=None
        ``low`` and ``high`` by layer, drawn as whiskers.
    noise_level : Bunch, default=None
        Its ``bits`` are drawn as a band, named after its ``source``.
    verdict : str, default=None
        A second line for the title.

    Attributes
    ----------
    axes_, figure_ : array of two matplotlib Axes, and their Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.ShortcutLocalizer : Computes what is drawn.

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
        *,
        interval: pd.DataFrame | None = None,
        noise_level: Any = None,
        verdict: str | None = None,
    ) -> None:
        self.clean_depths = clean_depths
        self.shortcut_depths = shortcut_depths
        self.divergence = divergence
        self.divergent_layers = divergent_layers
        self.interval = interval
        self.noise_level = noise_level
        self.verdict = verdict

    @classmethod
    def from_estimator(cls, localizer: ShortcutLocalizer, *, ax: Any = None) -> Self:
        """Plot a fitted localizer, on two axes or inside one."""
        check_is_fitted(localizer)
        clean, shortcut = map(np.concatenate, (localizer.clean_depths_, localizer.shortcut_depths_))
        return cls(
            clean,
            shortcut,
            localizer.divergence_,
            localizer.divergent_layers_,
            interval=localizer.divergence_interval_,
            noise_level=localizer.noise_level_,
            verdict=textwrap.fill(localizer.explanation_, 80),
        ).plot(ax)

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
        legend = {}
        if len(self.divergent_layers):
            first, *others = map(names.index, self.divergent_layers)
            more = f", and {len(others)} more" if others else ""
            legend[f"{first}: {plain(short_layer_name(names[first]))}{more}"] = bars[first]
        if self.interval is not None:
            bottom.vlines(
                range(len(names)), *self.interval.to_numpy().T, color="black", linewidth=0.8
            )
        if self.noise_level is not None:
            band = bottom.axhspan(0, self.noise_level.bits, color=colors(1)[0], alpha=0.2, zorder=0)
            legend[f"noise of {self.noise_level.source}"] = band
        if legend:
            low, high = bottom.get_ylim()
            bottom.set_ylim(low, high + 0.17 * (high - low))  # a row for the legend
            bottom.legend(legend.values(), legend, fontsize="small", loc="upper right", ncols=2)
        bottom.axhline(0, color="black", linewidth=0.6)
        label_layers(bottom, names, undefined)
        title = f"Divergence from the clean model: {self.divergence.sum():.2f} bits in all"
        bottom.set(ylabel="Bits", title="\n".join(filter(None, [title, self.verdict])))
        self.figure_ = readable(top.figure)
        return self
