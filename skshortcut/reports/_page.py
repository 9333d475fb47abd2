"""Summaries as pages: one file each, with no script and no link to anything outside it."""

from typing import Any

from skshortcut.reports import _figures
from skshortcut.reports._notes import MEANINGS
from skshortcut.reports._regions import of_regions
from skshortcut.reports._sites import forest_plots
from skshortcut.reports._wording import Wording


def _number(value: float | None, spec: str = ".2f") -> str:
    return "" if value is None else format(value, spec)


def render(template: str, **values: Any) -> str:
    """Fill a template. All values are escaped, so a user's text stays text."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skshortcut.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    return environment.get_template(template).render(**values, meanings=MEANINGS)


def report(
    summary: dict[str, Any], exhibits: _figures.Exhibits, words: Wording, *, thumbnails: bool
) -> str:
    """Return one audit's report."""
    galleries = exhibits.layers.galleries if thumbnails and exhibits.layers else {}
    return render(
        "report.html",
        **summary,
        region_pictures=of_regions(summary, exhibits.regions, thumbnails=thumbnails),
        group_pictures=_figures.by_group(summary, exhibits, words),
        site_pictures=forest_plots(summary, words),
        transfer_pictures=_figures.of_transfers(
            summary, exhibits.examples if thumbnails else {}, words
        ),
        lead_pictures=_figures.of_leads(galleries, words),
        layer_pictures=_figures.of_layers(summary, exhibits.layers, thumbnails=thumbnails),
    )


def findings_report(summary: dict[str, Any], regions: Any, *, thumbnails: bool) -> str:
    """Return the report of several findings. ``regions`` has the pictures that they share."""
    region_pictures = {
        name: of_regions(audit, regions, thumbnails=thumbnails)
        for name, audit in summary["audits"].items()
    }
    return render("findings.html", **summary, region_pictures=region_pictures)


def leads_page(summary: dict[str, Any], galleries: Any, words: Wording, title: str | None) -> str:
    """Return a report of a finder's leads alone."""
    pictures, title = _figures.of_leads(galleries, words), title or "What the score follows"
    return render("leads.html", **summary, title=title, names=words.attributes, pictures=pictures)
