"""Where attributes can be decoded."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import get_axes, label_layers, plain, readable

if TYPE_CHECKING:
    from skshortcut.probes import AttributeProbe


class EncodingDisplay:
    """The AUROC of decoding each attribute from each layer, as colours.

    Read more in the :doc:`user guide </audit>`.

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
    def from_estimator(
        cls, probe: AttributeProbe, *, name: str = "attribute", ax: Any = None
    ) -> Self:
        """Plot a fitted probe."""
        check_is_fitted(probe, "auroc_")
        return cls(probe.auroc_.to_frame(name)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a row of colours for each attribute."""
        ax = get_axes(ax, (8, 2.4 + 0.25 * self.auroc.shape[1])).item()
        style = {"cmap": "Blues", "vmin": 0.5, "vmax": 1, "aspect": "auto", "interpolation": "none"}
        image = ax.imshow(self.auroc.to_numpy().T, **style)
        ax.set_yticks(range(self.auroc.shape[1]), [plain(name) for name in self.auroc])
        label_layers(ax, list(self.auroc.index))
        ax.set_xlim(-0.5, len(self.auroc) - 0.5)
        ax.figure.colorbar(image, ax=ax, label="AUROC")
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self
