"""Figures of prediction depth: its histogram, its course in training, and its link to entropy."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from skshortcut._stats import depth_counts
from skshortcut._utils.validation import as_column, check_number
from skshortcut.displays._axes import ALERT, colors, get_axes, label_layers, plain, readable

if TYPE_CHECKING:
    from skshortcut.depth import DepthMonitor
    from skshortcut.probes import UsableInformation


def _layer_names(estimator: Any) -> list[str]:
    return (estimator[-1] if isinstance(estimator, Pipeline) else estimator).layer_names_


class DepthDisplay:
    """A histogram of prediction depth, with a dashed line at the mean and a bar for undefined.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    depths : array-like, or dict of them
        One histogram, or one for each name, side by side.
    layer_names : sequence of str
        The layers that the depths count.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.PredictionDepth : Computes what is drawn.

    Examples
    --------
    >>> display = DepthDisplay([0, 0, 2, np.nan], ["a", "b", "c"]).plot()
    >>> [float(bar.get_height()) for bar in display.ax_.patches]
    [0.5, 0.0, 0.25, 0.25]
    """

    def __init__(self, depths: Any, layer_names: Sequence[str]) -> None:
        self.depths = depths
        self.layer_names = layer_names

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, by: Any = None, ax: Any = None) -> Self:
        """Plot the depths of ``X``.

        Parameters
        ----------
        estimator : PredictionDepth, or a Pipeline that ends in one
            Fitted.
        X : features, or images for a Pipeline
            The samples.
        by : array-like, default=None
            Split the samples by this: their cue or their class, say.
        ax : matplotlib Axes, default=None
            Where to draw.
        """
        depths = estimator.score_samples(X)
        if by is not None:
            kinds = as_column(by, len(depths), "by")
            depths = {kind: depths[kinds == kind] for kind in np.unique(kinds).tolist()}
        return cls(depths, _layer_names(estimator)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the histogram."""
        ax = get_axes(ax, (8, 4.5)).item()
        named = self.depths if isinstance(self.depths, Mapping) else {"": self.depths}
        series = {name: np.asarray(values, dtype=float) for name, values in named.items()}
        n_layers, width = len(self.layer_names), 0.85 / len(series)
        stretch = max(1, n_layers / 30)
        apart = n_layers - 1 + 2 * stretch
        any_undefined = any(np.isnan(depths).any() for depths in series.values())
        for i, (color, (name, depths)) in enumerate(
            zip(colors(len(series)), series.items(), strict=True)
        ):
            shift = (i - (len(series) - 1) / 2) * width
            mean = pd.Series(depths).mean()
            label = f"{plain(name)}{': ' * (name != '')}mean {mean:.1f}, n = {len(depths)}"
            shares = depth_counts(depths, n_layers) / len(depths)
            ax.bar(np.arange(n_layers) + shift, shares, width, color=color, label=label)
            if any_undefined:
                style = {"color": color if len(series) > 1 else ALERT, "hatch": "///", "alpha": 0.7}
                ax.bar(apart + shift * stretch, np.isnan(depths).mean(), width * stretch, **style)
            if np.isfinite(mean):
                ax.axvline(mean, color=color, linestyle="--", linewidth=1.2)
        label_layers(ax, self.layer_names, {apart: "undefined"} if any_undefined else None)
        ax.set(xlabel="Prediction depth", ylabel="Share of images")
        ax.legend(fontsize="small", ncols=math.ceil(len(series) / 6))
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self


class DepthHistoryDisplay:
    """Prediction depth across epochs: one row for each, with its mean and its undefined share.

    Read more in the :doc:`user guide </monitoring>`.

    Parameters
    ----------
    depths : dict of array-like
        The depths, by epoch.
    layer_names : sequence of str
        The layers that the depths count.
    alarm_epoch : int, default=None
        Marked on the axis.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.DepthMonitor : Computes what is drawn.

    Examples
    --------
    >>> display = DepthHistoryDisplay({1: [0, np.nan], 2: [0, 1]}, ["a", "b"]).plot()
    """

    def __init__(
        self, depths: Mapping[int, Any], layer_names: Sequence[str], alarm_epoch: int | None = None
    ) -> None:
        self.depths = depths
        self.layer_names = layer_names
        self.alarm_epoch = alarm_epoch

    @classmethod
    def from_estimator(cls, monitor: DepthMonitor, *, ax: Any = None) -> Self:
        """Plot what a monitor has recorded."""
        if not hasattr(monitor, "depths_"):
            raise ValueError("The monitor has recorded nothing. Call update, or train with it.")
        return cls(monitor.depths_, monitor.layer_names_, monitor.alarm_epoch_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the shares as colours."""
        from matplotlib.colors import PowerNorm

        ax = get_axes(ax, (8, 4.5)).item()
        rows = [np.asarray(depths, dtype=float) for depths in self.depths.values()]
        n_layers, places = len(self.layer_names), np.arange(len(rows))
        shares = np.array([depth_counts(depths, n_layers) / len(depths) for depths in rows])
        undefined = 1 - shares.sum(axis=1, keepdims=True)
        stretch = max(1, n_layers / 30)
        apart = n_layers - 1 + 2 * stretch
        # The square root keeps small shares visible beside a peak.
        style = {"cmap": "Blues", "norm": PowerNorm(0.5, 0, 1)}
        edges = np.arange(len(rows) + 1) - 0.5
        mesh = ax.pcolormesh(np.arange(n_layers + 1) - 0.5, edges, shares, **style)
        ax.pcolormesh([apart - stretch / 2, apart + stretch / 2], edges, undefined.clip(0), **style)
        means = [pd.Series(depths).mean() for depths in rows]
        ax.plot(means, places, "o--", color=ALERT, markersize=4, label="mean depth")
        step = math.ceil(len(rows) / 15)
        anchor = next((i for i, epoch in enumerate(self.depths) if epoch == self.alarm_epoch), 0)
        ticks = {
            place: f"alarm: {epoch}" if epoch == self.alarm_epoch else str(epoch)
            for place, epoch in enumerate(self.depths)
            if place % step == anchor % step
        }
        ax.set_yticks(list(ticks), list(ticks.values()))
        label_layers(ax, self.layer_names, {apart: "undefined"})
        ax.set(xlabel="Prediction depth", ylabel="Epoch", ylim=(len(rows) - 0.5, -0.5))
        ax.legend(fontsize="small", loc="lower right", bbox_to_anchor=(0.88, 0))
        ax.figure.colorbar(mesh, ax=ax, label="Share of images")
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self


class DepthEntropyDisplay:
    """Mean conditional V-entropy in bins of depth, with standard errors and counts.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    depths, entropy : array-like
        Each sample's depth, and its ``-log2 g(y | x)``.
    n_layers : int
        The number of probed layers.
    bin_size : int, default=None
        Layers in a bin; by default 4, as in Murali et al., or more to make at most ten bins.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.UsableInformation : Computes what is drawn.

    Examples
    --------
    >>> display = DepthEntropyDisplay([0, 1, 5], [0.25, 0.75, 2.0], n_layers=8).plot()
    >>> [float(bar.get_height()) for bar in display.ax_.patches]
    [0.5, 2.0]
    """

    def __init__(
        self, depths: Any, entropy: Any, n_layers: int, bin_size: int | None = None
    ) -> None:
        self.depths = depths
        self.entropy = entropy
        self.n_layers = n_layers
        self.bin_size = bin_size

    @classmethod
    def from_estimator(
        cls,
        depth: Any,
        information: UsableInformation,
        X: Any,
        y: Any = None,
        *,
        bin_size: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted depth estimator against a fitted ``UsableInformation``; both take ``X``."""
        entropy = information.pointwise_entropy(X, y)
        return cls(depth.score_samples(X), entropy, len(_layer_names(depth)), bin_size).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the bars."""
        size = self.bin_size or max(4, math.ceil(self.n_layers / 10))
        check_number("bin_size", size, 1, integer=True)
        ax = get_axes(ax, (7, 4)).item()
        bins = np.asarray(self.depths, dtype=float) // size
        starts = range(0, self.n_layers, size)
        grouped = pd.Series(np.asarray(self.entropy)).groupby(bins)
        table = grouped.agg(["mean", "sem", "size"]).reindex(range(len(starts))).fillna(0)
        ax.bar(table.index, table["mean"], yerr=table["sem"], color=colors(1)[0], capsize=3)
        names = []
        for start, count in zip(starts, table["size"], strict=True):
            last = min(start + size, self.n_layers) - 1
            depths = f"{start}-{last}" if last > start else str(start)
            names.append(f"{depths}\nn = {count:.0f}")
        ax.set_xticks(table.index, names, fontsize="small", rotation=90 * (len(names) > 6))
        ax.set(xlabel="Prediction depth", ylabel="Conditional V-entropy (bits)")
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self
