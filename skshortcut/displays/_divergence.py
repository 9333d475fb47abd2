"""The layers at which a shortcut model's prediction depths diverge from a clean model's."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import BLUE, GRAY, HIGHLIGHT, get_axes_grid, label_layers
from skshortcut.displays._depth import DepthDisplay
from skshortcut.displays._text import add_fallback_fonts, escape_text, shorten_layer_name

if TYPE_CHECKING:
    from skshortcut.depth import ShortcutLocalizer

# The y axis is extended by this share of its range, so that the legend covers no bar.
LEGEND_HEADROOM = 0.17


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
        display = cls(
            np.concatenate(localizer.clean_depths_),
            np.concatenate(localizer.shortcut_depths_),
            localizer.divergence_,
            localizer.divergent_layers_,
            interval=localizer.divergence_interval_,
            noise_level=localizer.noise_level_,
            verdict=textwrap.fill(localizer.explanation_, width=80),
        )
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw both panels."""
        self.axes_ = get_axes_grid(ax, figsize=(8, 6.5), n_rows=2, n_columns=1).ravel()
        top, bottom = self.axes_
        layer_names = list(self.divergence.index)

        depths = {"clean model": self.clean_depths, "shortcut model": self.shortcut_depths}
        DepthDisplay(depths, layer_names).plot(top)
        top.set(xlabel="", xticklabels=[], title="Prediction depth")

        self._draw_divergence(bottom, layer_names)
        # The lower panel's labels serve both, so both need the slot for undefined depths.
        has_undefined = any(pd.isna(np.asarray(values)).any() for values in depths.values())
        label_layers(bottom, layer_names, show_undefined=has_undefined)
        title = f"Divergence from the clean model: {self.divergence.sum():.2f} bits in all"
        if self.verdict:
            title += f"\n{self.verdict}"
        bottom.set(ylabel="Bits", title=title)

        self.figure_ = top.figure
        add_fallback_fonts(self.figure_)
        return self

    def _draw_divergence(self, ax: Any, layer_names: list[str]) -> None:
        """Draw a bar for each layer, with the intervals, the noise level and their legend."""
        positions = range(len(layer_names))
        is_divergent = self.divergence.index.isin(self.divergent_layers)
        bars = ax.bar(positions, self.divergence, color=np.where(is_divergent, HIGHLIGHT, GRAY))

        handles = []
        labels = []
        if len(self.divergent_layers) > 0:
            first_layer, *other_layers = self.divergent_layers
            position = layer_names.index(first_layer)
            label = f"{position}: {escape_text(shorten_layer_name(first_layer))}"
            if other_layers:
                label += f", and {len(other_layers)} more"
            handles.append(bars[position])
            labels.append(label)

        if self.interval is not None:
            low, high = self.interval.to_numpy().T
            ax.vlines(positions, low, high, color="black", linewidth=0.8)

        if self.noise_level is not None:
            band = ax.axhspan(0, self.noise_level.bits, color=BLUE, alpha=0.2, zorder=0)
            handles.append(band)
            labels.append(f"noise of {self.noise_level.source}")

        if handles:
            y_min, y_max = ax.get_ylim()
            ax.set_ylim(y_min, y_max + LEGEND_HEADROOM * (y_max - y_min))
            ax.legend(handles, labels, fontsize="small", loc="upper right", ncols=2)
        ax.axhline(0, color="black", linewidth=0.6)
