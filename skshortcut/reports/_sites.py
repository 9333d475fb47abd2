"""What the report says and shows of an attribute whose many values are a sample of sites."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from skshortcut._stats import NEW_SITE_COVERAGE
from skshortcut._utils.shortening import shorten_names
from skshortcut.displays._internal import draw_forest, forest_height
from skshortcut.reports._english import Summary, capitalised, joined
from skshortcut.reports._figures import Picture, picture
from skshortcut.reports._wording import Wording

_PLACE = re.compile("site|hospital|cent(re|er)|clinic|institution|source|scanner", re.IGNORECASE)
_SITES_ON_A_SHEET = 50
_MAX_NAME_WIDTH = 40  # a longer one would leave too little room for three panels


def shown_attributes(summary: Summary) -> list[dict[str, Any]]:
    """List the attributes whose ranges the report shows, with those named like a place first.

    Repeated numbers may be hospitals or ages. Only the name tells, and nobody asks about a new age.
    """
    places = [row for row in summary["site_samples"] if _PLACE.search(row["attribute"])]
    others = [row for row in summary["site_samples"] if not (row in places or row["is_quantity"])]
    return [row for row in places + others if _ranges(summary, row["attribute"])]


def at_a_new_site(summary: Summary, words: Wording) -> list[str]:
    """Give the ranges of each attribute that is named like a place, or else of the first."""
    attributes = shown_attributes(summary)
    if not attributes or summary["decision"]["status"] == "no_verdict":
        return []
    places = [row for row in attributes if _PLACE.search(row["attribute"])]
    sentences = []
    for shown in places or attributes[:1]:
        name = shown["attribute"]
        ranges = [_range_in_words(row, words) for row in _ranges(summary, name)]
        sentences.append(
            f"At a new {words.cue(name)} like these {shown['sites']}, expect "
            f"{joined(ranges)}, each with {NEW_SITE_COVERAGE:.0%} probability."
        )
    return [f"{' '.join(sentences)} That is optimistic if the model was trained on these sites."]


def forest_plots(summary: Summary, words: Wording) -> list[Picture]:
    """Draw the forest plots of every attribute that is shown."""
    names = [row["attribute"] for row in shown_attributes(summary)]
    return [plot for name in names for plot in _forest_plots_of(summary, name, words)]


def _forest_plots_of(summary: Summary, name: str, words: Wording) -> Iterator[Picture]:
    """Draw the sites from the largest down, on as many sheets as they need."""
    sites = pd.DataFrame([row for row in summary["sites"] if row["attribute"] == name])
    sites["label"] = sites["value"].map(shorten_names(sites["value"], _MAX_NAME_WIDTH))
    sizes = sites.groupby("value")["patients"].sum().sort_values(ascending=False, kind="stable")
    ranges = pd.DataFrame(_ranges(summary, name))
    ranges["title"] = [_title(measure, words) for measure in ranges["measure"]]
    caption = (
        f"Each {words.cue(name)} with its interval; a larger square has more patients. The band is "
        f"the {NEW_SITE_COVERAGE:.0%} range for a new one."
    )
    for start in range(0, len(sizes), _SITES_ON_A_SHEET):
        values = sizes.index[start : start + _SITES_ON_A_SHEET]
        drawn = sites.set_index("value").loc[values].reset_index()
        draw = partial(draw_forest, sites=drawn, ranges=ranges)
        yield picture(draw, forest_height(len(values)), caption)


def _ranges(summary: Summary, name: str) -> list[dict[str, Any]]:
    rows = summary["new_site"]
    return [row for row in rows if row["attribute"] == name and row["typical"] is not None]


def _title(measure: str, words: Wording) -> str:
    return capitalised(words.measure(measure).removeprefix("the "))


def _range_in_words(row: dict[str, Any], words: Wording) -> str:
    if row["measure"] == "auc":
        return f"an AUC within it of {row['low']:.2f} to {row['high']:.2f}"
    return f"{words.measure(row['measure'])} at {row['low']:.0%} to {row['high']:.0%}"
