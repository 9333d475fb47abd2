"""Summaries as pages: one file each, with no script and no link to anything outside it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.files import plain
from skshortcut._utils.validation import class_codes
from skshortcut.audit import _figures
from skshortcut.audit._inputs import read_columns
from skshortcut.audit._leads import with_matches
from skshortcut.audit._summary import Record, provenance, records
from skshortcut.audit._verdicts import VERDICTS
from skshortcut.audit._wording import Wording
from skshortcut.discovery import ShortcutFinder
from skshortcut.discovery._maps import Gallery


def _number(value: float | None, spec: str = ".2f") -> str:
    return "" if value is None else format(value, spec)


def render(template: str, **values: Any) -> str:
    """Fill a template. All values are escaped, so a user's text stays text."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skshortcut.audit"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    return environment.get_template(template).render(**values, meanings=VERDICTS)


def report(summary: dict[str, Any], record: Record, *, thumbnails: bool) -> str:
    """Return one audit's report."""
    inside = record.seen.inside
    return render(
        "report.html",
        **summary,
        group_pictures=_figures.by_group(summary, record),
        lead_pictures=_figures.of_leads(
            inside.galleries if thumbnails and inside else {}, summary["class_names"]
        ),
        layer_pictures=_figures.of_layers(summary, record, thumbnails=thumbnails),
    )


def leads_page(
    finder: ShortcutFinder,
    strengths: pd.DataFrame,
    y: np.ndarray,
    attributes: Any,
    galleries: Mapping[str, Gallery],
    *,
    title: str | None = None,
    **names: Any,
) -> tuple[str, pd.DataFrame]:
    """Return a report of a finder's leads alone, and their table."""
    words = Wording(finder.classes_, **names)
    named = {
        n: v.in_bands(3).codes for n, v in read_columns(attributes, len(y), "attribute").items()
    }
    leads = with_matches(finder.cues_, strengths.to_numpy(), named, class_codes(y, finder.classes_))
    page = render(
        "leads.html",
        **provenance(),
        title=title or "What the score follows",
        leads=plain(records(leads)),
        names=words.attributes,
        pictures=_figures.of_leads(galleries, words.classes),
    )
    return page, leads
