"""The figure of the regions that carry a model's decision."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from skshortcut.displays._internal import RegionPicture, draw_regions
from skshortcut.reports._english import Summary
from skshortcut.reports._figures import Picture, picture

_N_DRAWN_IN_A_FIGURE = 10
# In inches.
_HEIGHT_WITHOUT_IMAGES = 2.9
_HEIGHT_WITH_IMAGES = 5.2


def of_regions(
    summary: Summary, pictures: Mapping[Any, RegionPicture], *, thumbnails: bool
) -> list[Picture]:
    """Draw every region that some image has: the largest share first, and the background last."""
    if not summary["regions"]:
        return []
    table = pd.DataFrame(summary["regions"]).set_index("region").astype(float)
    numbered = table.drop("background").sort_values("share", ascending=False, kind="stable")
    names = [name for name in (*numbered.index, "background") if name in pictures]

    caption = (
        "Each region's share of the decision, with its interval. Below it, in blue, is where the "
        "region usually lies"
    )
    if thumbnails:
        caption += ", and then one swap, with the region outlined in yellow."
    else:
        caption += ". No patient's image is shown; add --thumbnails to see some."
    height = _HEIGHT_WITH_IMAGES if thumbnails else _HEIGHT_WITHOUT_IMAGES

    def figure_of(shares: pd.DataFrame) -> Picture:
        return picture(
            lambda figure: draw_regions(figure, shares, pictures, show_images=thumbnails),
            height,
            caption,
        )

    starts = range(0, len(names), _N_DRAWN_IN_A_FIGURE)
    return [figure_of(table.loc[names[start : start + _N_DRAWN_IN_A_FIGURE]]) for start in starts]
