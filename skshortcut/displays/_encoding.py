"""How well each attribute can be decoded from each layer."""

from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import fit_text, get_axes, label_layers
from skshortcut.displays._pipelines import last_step
from skshortcut.displays._text import name_labels


class EncodingDisplay:
    """The AUROC of decoding each attribute from each layer, as colours.

    Read more in the :doc:`user guide </guide/sites>`.

    Parameters
    ----------
    auroc : DataFrame
        A row for each layer and a column for each attribute.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.AttributeProbe : Computes what is drawn.

    Examples
    --------
    >>> display = EncodingDisplay(pd.DataFrame({"site": [0.9, 0.6]}, ["a", "b"])).plot()
    """

    def __init__(self, auroc: pd.DataFrame) -> None:
        self.auroc = auroc

    @classmethod
    def from_estimator(cls, probe: Any, *, name: str = "attribute", ax: Any = None) -> Self:
        """Plot a fitted ``AttributeProbe``, or a Pipeline that ends in one."""
        probe = last_step(probe)
        check_is_fitted(probe, "auroc_")
        return cls(probe.auroc_.to_frame(name)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a row of colours for each attribute."""
        n_layers, n_attributes = self.auroc.shape
        ax = get_axes(ax, figsize=(8, 2.4 + 0.25 * n_attributes))
        image = ax.imshow(
            self.auroc.to_numpy().T,
            cmap="Blues",
            vmin=0.5,  # chance
            vmax=1,
            aspect="auto",
            interpolation="none",
        )

        ax.set_yticks(range(n_attributes), name_labels(self.auroc.columns), fontsize="small")
        label_layers(ax, list(self.auroc.index))
        ax.set_xlim(-0.5, n_layers - 0.5)
        ax.figure.colorbar(image, ax=ax, label="AUROC")
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
