"""A legend below the x axis, where it covers neither the data nor a title."""

from typing import Any

from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, IdentityTransform


class LegendBelow(Legend):
    """A legend that stays below the labels of the x axis, however much room they take."""

    def __init__(self, ax: Any, handles: list[Any], labels: list[str], n_columns: int) -> None:
        super().__init__(
            ax,
            handles,
            labels,
            loc="upper left",
            ncols=n_columns,
            fontsize="small",
            frameon=False,
            borderpad=0,
            borderaxespad=0.3,
            labelspacing=0.3,
            columnspacing=1,
            handletextpad=0.5,
        )
        self._ax = ax

    def draw(self, renderer: Any) -> None:
        self._move_below_labels(renderer)
        super().draw(renderer)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        self._move_below_labels(renderer)
        return super().get_window_extent(renderer)

    def get_tightbbox(self, renderer: Any = None) -> Bbox:
        return self.get_window_extent(renderer)

    def remove(self) -> None:
        self._ax.legend_ = None

    def _move_below_labels(self, renderer: Any) -> None:
        """Start at the left of the y labels, so that the legend has the figure's whole width."""
        ax = self._ax
        label_boxes = [ax.xaxis.get_tightbbox(renderer), ax.yaxis.get_tightbbox(renderer)]
        outline = Bbox.union([ax.bbox, *(box for box in label_boxes if box is not None)])
        self.set_bbox_to_anchor((outline.x0, outline.y0), IdentityTransform())
