"""The layers at which a shortcut model's prediction depths diverge from a clean model's."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import (
    GRAY,
    HIGHLIGHT,
    PALETTE,
    add_legend,
    fit_text,
    get_axes_grid,
    label_layers,
)
from skshortcut.displays._depth import DepthDisplay
from skshortcut.displays._pipelines import last_step
from skshortcut.displays._text import layer_labels

# Not a colour of the two models, which the upper panel shows.
NOISE_COLOR = PALETTE[2]


class DivergenceDisplay:
    """Both models' depth distributions, above the divergence of each layer.

    Read more in the :doc:`manual </reference/depth>`.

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
        A sentence for the lower panel's title.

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
    def from_estimator(cls, localizer: Any, *, ax: Any = None) -> Self:
        """Plot a fitted ``ShortcutLocalizer``, or a Pipeline that ends in one.

        ``ax`` is two axes, or one that is divided into two.
        """
        localizer = last_step(localizer)
        check_is_fitted(localizer)
        display = cls(
            np.concatenate(localizer.clean_depths_),
            np.concatenate(localizer.shortcut_depths_),
            localizer.divergence_,
            localizer.divergent_layers_,
            interval=localizer.divergence_interval_,
            noise_level=localizer.noise_level_,
            verdict=localizer.explanation_,
        )
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw both panels."""
        self.axes_ = get_axes_grid(ax, figsize=(8, 6.5), n_rows=2, n_columns=1).ravel()
        top, bottom = self.axes_
        layer_names = list(self.divergence.index)

        depths = {"clean model": self.clean_depths, "shortcut model": self.shortcut_depths}
        DepthDisplay(depths, layer_names).plot(top)
        top.set_xlabel("")
        top.tick_params(which="both", labelbottom=False)

        self._draw_divergence(bottom, layer_names)
        # The lower panel's labels serve both, so both need the slot for undefined depths.
        has_undefined = any(pd.isna(np.asarray(values)).any() for values in depths.values())
        label_layers(bottom, layer_names, show_undefined=has_undefined)
        title = f"Divergence: {self.divergence.sum():.2f} bits in all"
        if self.verdict:
            title += f"\n{self.verdict}"
        bottom.set_title(title, fontsize="small")
        bottom.set(xlabel="Layer (prediction depth)", ylabel="Bits")
        add_legend(bottom)

        fit_text(bottom)
        self.figure_ = top.figure
        return self

    def _draw_divergence(self, ax: Any, layer_names: list[str]) -> None:
        """Draw a bar for each layer, with the intervals and the noise level."""
        positions = range(len(layer_names))
        is_divergent = self.divergence.index.isin(self.divergent_layers)
        bars = ax.bar(positions, self.divergence, color=np.where(is_divergent, HIGHLIGHT, GRAY))

        if len(self.divergent_layers) > 0:
            # One entry in the legend stands for all highlighted bars.
            first_layer, *other_layers = self.divergent_layers
            position = layer_names.index(first_layer)
            label = f"{layer_labels(layer_names)[position]} ({position})"
            if other_layers:
                label += f", and {len(other_layers)} more"
            bars[position].set_label(label)

        if self.interval is not None:
            low, high = self.interval.to_numpy().T
            ax.vlines(positions, low, high, color="black", linewidth=0.8)

        if self.noise_level is not None:
            label = f"noise of {self.noise_level.source}"
            ax.axhspan(
                0, self.noise_level.bits, color=NOISE_COLOR, alpha=0.25, zorder=0, label=label
            )
        ax.axhline(0, color="black", linewidth=0.6)
