"""What the report says and shows of the regions that carry a model's decision."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from skshortcut.displays._internal import RegionPicture, draw_regions
from skshortcut.reports._figures import Picture, picture
from skshortcut.reports._wording import Wording, joined

Summary = dict[str, Any]

_N_NAMED_REGIONS = 3
_N_DRAWN_IN_A_FIGURE = 10
# In inches.
_HEIGHT_WITHOUT_IMAGES = 2.9
_HEIGHT_WITH_IMAGES = 5.2


def _largest_first(summary: Summary) -> list[dict[str, Any]]:
    """Return the numbered regions whose shares are known."""
    numbered = [row for row in summary["regions"] if row["region"] != "background"]
    measured = [row for row in numbered if row["area"] and row["share"] is not None]
    return sorted(measured, key=lambda row: -row["share"])


def without_attributes(summary: Summary) -> str:
    """Say what an audit with no attributes could show, if it did not flag the model."""
    no_attribute = "No site, scanner or other attribute was named"
    if summary["has_masks"] or not summary["has_pixels"]:
        return f"{no_attribute}, so a shortcut is not ruled out."
    if not summary["regions"]:
        return f"{no_attribute} and regions were not examined, so a shortcut is not ruled out."
    if not _largest_first(summary):
        return f"{no_attribute}, and the regions' shares could not be measured."
    return "A person must judge whether the regions that carry its decision are the anatomy."


def largest_shares(summary: Summary, words: Wording) -> list[str]:
    """Name the regions that carry the most, of those that only a person can judge."""
    rows = _largest_first(summary)[:_N_NAMED_REGIONS]
    if rows:
        shares = joined(f"region {row['region']} ({row['share']:.0%})" for row in rows)
        return [f"The largest shares of its decision are those of {shares}."]

    unjudged = [
        row
        for row in summary["findings"]
        if any(remark["code"] == "may_hold_subject" for remark in row["remarks"])
    ]
    if not unjudged:
        return []
    largest = max(unjudged, key=lambda row: row["effect"])
    return [
        f"Of its decision, {largest['effect']:.0%} comes from {words.cue(largest['cue'])}. "
        "That is a shortcut, unless the disease can show there."
    ]


def steps_for_regions(summary: Summary) -> list[str]:
    """Ask which regions are the anatomy, or say how to have regions examined."""
    if summary["has_masks"] or not summary["has_pixels"]:
        return []
    if summary["regions"]:
        return ["Pick out the regions that can show the disease, and audit again with --anatomy."]
    has_attributes = bool(summary["decision"]["required"])
    if not has_attributes:
        return [
            "To see which regions carry the decision, audit again with an encoder: "
            "--encoder facebook/dinov2-small."
        ]
    return []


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
