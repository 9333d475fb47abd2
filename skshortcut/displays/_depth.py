"""Figures of prediction depth: its histogram, its course in training, and its link to entropy.

An image's depth is the index of the layer from which its prediction no longer changes. It is
undefined, and stored as NaN, if the prediction is still uncertain at the last layers.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from skshortcut._stats import depth_counts
from skshortcut._utils.validation import as_column, check_number
from skshortcut.displays._axes import (
    BLUE,
    HIGHLIGHT,
    LEGEND_ROW_INCHES,
    add_legend,
    distinct_colors,
    fit_text,
    get_axes,
    label_layers,
    label_positions,
    undefined_position,
    undefined_width,
)
from skshortcut.displays._pipelines import input_of_last_step, last_step
from skshortcut.displays._text import name_labels

# More bins of depth than this would hold few images each.
MAX_ENTROPY_BINS = 10
# The labels of more bins do not fit side by side in a paper's column, and are turned upright.
MAX_HORIZONTAL_BIN_LABELS = 5

# By default a bin of depth has at least this many layers, which is the number in Murali et al.
MIN_DEFAULT_BIN_SIZE = 4

# The share of a layer's width that its bars fill together.
BARS_WIDTH = 0.85


class DepthDisplay:
    """A histogram of prediction depth, with a dashed line at the mean and a bar for NaN depths.

    Read more in the :doc:`manual </reference/depth>`.

    Parameters
    ----------
    depths : array-like, or dict of them
        Each image's depth, or NaN if it is undefined. A dict gives a histogram for each key.
    layer_names : sequence of str
        The probed layers, in order. A depth is an index into these.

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
            The fitted estimator that computes the depths.
        X : features, or images for a Pipeline
            The samples.
        by : array-like, default=None
            A value for each sample, such as its class or its site. Each value gets a histogram.
        ax : matplotlib Axes, default=None
            Where to draw.
        """
        depths = estimator.score_samples(X)
        if by is not None:
            groups = as_column(by, len(depths), "by")
            depths = {group: depths[groups == group] for group in np.unique(groups).tolist()}
        return cls(depths, last_step(estimator).layer_names_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the histogram."""
        depths_by_group = self._depths_by_group()
        n_groups = len(depths_by_group)
        ax = get_axes(ax, figsize=(8, 4.2 + LEGEND_ROW_INCHES * n_groups))
        n_layers = len(self.layer_names)
        has_undefined = any(np.isnan(depths).any() for depths in depths_by_group.values())
        colors = distinct_colors(n_groups)
        bar_width = BARS_WIDTH / n_groups

        names = name_labels(depths_by_group)
        for index, depths in enumerate(depths_by_group.values()):
            name = names[index]
            color = colors[index]
            offset = (index - (n_groups - 1) / 2) * bar_width  # the groups' bars stand side by side
            mean = _mean_depth(depths)
            label = f"mean {mean:.1f}, n = {len(depths)}"
            if name != "":
                label = f"{name}: {label}"

            shares = _depth_shares(depths, n_layers)
            ax.bar(np.arange(n_layers) + offset, shares, bar_width, color=color, label=label)
            if has_undefined:
                slot_width = undefined_width(n_layers)
                ax.bar(
                    undefined_position(n_layers) + offset * slot_width,
                    np.isnan(depths).mean(),
                    bar_width * slot_width,
                    color=color if n_groups > 1 else HIGHLIGHT,
                    hatch="///",
                    alpha=0.7,
                )
            if np.isfinite(mean):
                ax.axvline(mean, color=color, linestyle="--", linewidth=1.2)

        label_layers(ax, self.layer_names, show_undefined=has_undefined)
        ax.set(xlabel="Prediction depth", ylabel="Share of images")
        add_legend(ax)
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _depths_by_group(self) -> dict[Any, np.ndarray]:
        """Return the depths as arrays by name. A single histogram has an empty name."""
        if isinstance(self.depths, Mapping):
            return {name: np.asarray(depths, dtype=float) for name, depths in self.depths.items()}
        return {"": np.asarray(self.depths, dtype=float)}


class DepthHistoryDisplay:
    """Prediction depth during training, as a heat map with a row for each epoch.

    A cell's colour is the share of images at that depth, and a line joins the mean depths.

    Read more in the :doc:`user guide </guide/monitoring>`.

    Parameters
    ----------
    depths : dict of array-like
        For each epoch, each image's depth, or NaN if it is undefined.
    layer_names : sequence of str
        The probed layers, in order. A depth is an index into these.
    alarm_epoch : int, default=None
        The epoch at which the monitor warned of a peak at early layers. It is labelled "alarm".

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
    def from_estimator(cls, monitor: Any, *, ax: Any = None) -> Self:
        """Plot what a ``DepthMonitor`` has recorded. It may be the last step of a Pipeline."""
        monitor = last_step(monitor)
        if not hasattr(monitor, "depths_"):
            raise ValueError("The monitor has recorded nothing. Call update, or train with it.")
        return cls(monitor.depths_, monitor.layer_names_, monitor.alarm_epoch_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the shares as colours."""
        ax = get_axes(ax, figsize=(8, 4.5))
        depths_by_epoch = [np.asarray(depths, dtype=float) for depths in self.depths.values()]
        n_epochs = len(depths_by_epoch)

        mesh = self._draw_shares(ax, depths_by_epoch)
        means = [_mean_depth(depths) for depths in depths_by_epoch]
        rows = np.arange(n_epochs)
        ax.plot(means, rows, "o--", color=HIGHLIGHT, markersize=4, label="mean depth")

        self._label_epochs(ax)
        label_layers(ax, self.layer_names, show_undefined=True)
        ax.set(xlabel="Prediction depth", ylabel="Epoch")
        ax.set_ylim(n_epochs - 0.5, -0.5)  # the first epoch is at the top
        colorbar = ax.figure.colorbar(mesh, ax=ax, label="Share of images")
        add_legend(ax)
        fit_text(ax, colorbar.ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw_shares(self, ax: Any, depths_by_epoch: list[np.ndarray]) -> Any:
        """Colour a cell for each epoch and depth, and return the mesh for the colour bar."""
        from matplotlib.colors import PowerNorm

        n_layers = len(self.layer_names)
        shares = np.array([_depth_shares(depths, n_layers) for depths in depths_by_epoch])
        undefined_shares = (1 - shares.sum(axis=1, keepdims=True)).clip(min=0)

        row_edges = np.arange(len(depths_by_epoch) + 1) - 0.5
        layer_edges = np.arange(n_layers + 1) - 0.5
        center = undefined_position(n_layers)
        half_width = undefined_width(n_layers) / 2
        undefined_edges = [center - half_width, center + half_width]

        # The square root keeps small shares visible beside a peak.
        norm = PowerNorm(gamma=0.5, vmin=0, vmax=1)
        mesh = ax.pcolormesh(layer_edges, row_edges, shares, cmap="Blues", norm=norm)
        ax.pcolormesh(undefined_edges, row_edges, undefined_shares, cmap="Blues", norm=norm)
        return mesh

    def _label_epochs(self, ax: Any) -> None:
        """Label evenly spaced rows, chosen so that the alarm's row is among them."""
        epochs = list(self.depths)
        labels = [str(epoch) for epoch in epochs]
        alarm_row = 0
        if self.alarm_epoch is not None and self.alarm_epoch in epochs:
            alarm_row = epochs.index(self.alarm_epoch)
            labels[alarm_row] = f"alarm: {labels[alarm_row]}"
        ax.tick_params(axis="y", labelsize="small")
        label_positions(ax.yaxis, labels, always_shown=alarm_row)


class DepthEntropyDisplay:
    """The mean conditional V-entropy in each bin of depth, with its standard error and count.

    The entropy says how hard an image's label is to predict. Undefined depths are left out.

    Read more in the :doc:`manual </reference/depth>`.

    Parameters
    ----------
    depths, entropy : array-like
        Each sample's depth, and ``-log2`` of the probability that was predicted for its label.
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
        information: Any,
        X: Any,
        y: Any = None,
        *,
        bin_size: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the entropies of ``X`` against its depths.

        Parameters
        ----------
        depth : PredictionDepth, or a Pipeline that ends in one
            The fitted estimator that computes the depths.
        information : UsableInformation, or a Pipeline that ends in one
            The fitted estimator that computes the entropies.
        X : features or images
            The samples, in a form that both estimators take.
        y : array-like of shape (n_samples,), default=None
            Their labels; by default those inside ``X``.
        bin_size : int, default=None
            The number of layers in a bin, as for the class.
        ax : matplotlib Axes, default=None
            Where to draw.
        """
        entropy = last_step(information).pointwise_entropy(input_of_last_step(information, X), y)
        depths = depth.score_samples(X)
        n_layers = len(last_step(depth).layer_names_)
        return cls(depths, entropy, n_layers, bin_size).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the bars."""
        default_bin_size = max(MIN_DEFAULT_BIN_SIZE, math.ceil(self.n_layers / MAX_ENTROPY_BINS))
        bin_size = default_bin_size if self.bin_size is None else self.bin_size
        check_number("bin_size", bin_size, 1, integer=True)
        ax = get_axes(ax, figsize=(7, 4))

        n_bins = math.ceil(self.n_layers / bin_size)
        bin_indices = np.asarray(self.depths, dtype=float) // bin_size
        entropy = pd.Series(np.asarray(self.entropy))
        bins = entropy.groupby(bin_indices).agg(["mean", "sem", "size"])
        # An empty bin gets no bar, and a bin of one image gets no whisker.
        bins = bins.reindex(range(n_bins)).fillna(0)
        ax.bar(bins.index, bins["mean"], yerr=bins["sem"], color=BLUE, capsize=3)

        self._label_bins(ax, bin_size, bins["size"].tolist())

        ax.set(xlabel="Prediction depth", ylabel="Conditional V-entropy (bits)")
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _label_bins(self, ax: Any, bin_size: int, counts: list[float]) -> None:
        """Label each bin with its range of depths and its number of images."""
        depth_ranges = []
        for first in range(0, self.n_layers, bin_size):
            last = min(first + bin_size, self.n_layers) - 1
            depth_ranges.append(f"{first}-{last}" if last > first else str(first))

        if len(counts) <= MAX_HORIZONTAL_BIN_LABELS:
            template = "{}\nn = {:.0f}"
            rotation = 0
        else:
            template = "{} (n = {:.0f})"
            rotation = 90
        ax.tick_params(axis="x", labelsize="x-small", labelrotation=rotation)
        label_positions(ax.xaxis, list(map(template.format, depth_ranges, counts)))


def _depth_shares(depths: np.ndarray, n_layers: int) -> np.ndarray:
    """Return the share of all images at each depth, of shape (n_layers,)."""
    return depth_counts(depths, n_layers) / len(depths)


def _mean_depth(depths: np.ndarray) -> float:
    """Return the mean of the defined depths, or NaN. ``np.nanmean`` would warn if none is."""
    return pd.Series(depths).mean()
