"""Summaries as pages: one file each, with no script and no link to anything outside it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from skshortcut.reports import _figures
from skshortcut.reports._auc_loss import largest_loss
from skshortcut.reports._change import comparison_page, rate_name, trend
from skshortcut.reports._data import class_of
from skshortcut.reports._english import (
    Row,
    Summary,
    at_least,
    at_most,
    capitalised,
    counted,
    difference,
    figure,
)
from skshortcut.reports._first_page import name_threshold
from skshortcut.reports._grid import STATUS_NAMES
from skshortcut.reports._group_gaps import gap_table, gap_that_counts
from skshortcut.reports._narration import cautions_of
from skshortcut.reports._notes import MEANINGS
from skshortcut.reports._regions import of_regions
from skshortcut.reports._sites import forest_plots
from skshortcut.reports._wording import Wording


def _or_blank(write: Callable[..., str]) -> Callable[..., str]:
    """Make a filter that leaves a table's cell empty where a figure is not known."""
    return lambda value, *options: "" if value is None else write(value, *options)


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skshortcut.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_or_blank(lambda value, spec=".2f": format(value, spec)),
        figure=_or_blank(figure),
        difference=_or_blank(difference),
        at_least=_or_blank(at_least),
        at_most=_or_blank(at_most),
        capitalised=capitalised,
        counted=counted,
    )
    environment.globals.update(
        meanings=MEANINGS,
        status_names=STATUS_NAMES,
        cautions_of=cautions_of,
        class_of=class_of,
        gap_table=gap_table,
        gap_that_counts=gap_that_counts,
        largest_loss=largest_loss,
        name_threshold=name_threshold,
        rate_name=rate_name,
        trend=trend,
    )
    return environment


def render(template: str, **values: Any) -> str:
    """Fill a template. All values are escaped, so a user's text stays text."""
    return _environment().get_template(template).render(**values)


def report(
    summary: Summary, exhibits: _figures.Exhibits, words: Wording, *, thumbnails: bool
) -> str:
    """Return one audit's report."""
    galleries = exhibits.layers.galleries if thumbnails and exhibits.layers else {}
    examples = exhibits.examples if thumbnails else {}
    pictures = {
        "regions": of_regions(summary, exhibits.regions, thumbnails=thumbnails),
        "groups": _figures.by_group(summary, exhibits, words),
        "sites": forest_plots(summary, words),
        "transfers": _figures.of_transfers(summary, examples, words),
        "leads": _figures.of_leads(galleries, words),
        "layers": _figures.of_layers(summary, exhibits.layers, words, thumbnails=thumbnails),
    }
    return render("report.html", summary=summary, words=words, pictures=pictures)


def findings_report(
    summary: Summary, words: Mapping[str, Wording], regions: Any, *, thumbnails: bool
) -> str:
    """Return the report of several findings, given each one's words and their regions' pictures."""
    region_pictures = {
        name: of_regions(audit, regions, thumbnails=thumbnails)
        for name, audit in summary["audits"].items()
    }
    return render(
        "findings.html", summary=summary, words_by_finding=words, region_pictures=region_pictures
    )


def comparison_report(summary: Summary, words: Wording) -> str:
    """Return the report of a comparison."""
    return render("comparison.html", summary=summary, words=words, page=comparison_page(summary))


def data_report(summary: Summary, words: Wording, copies: Sequence[Row]) -> str:
    """Return the report of a dataset, which lists the pairs of ``copies``."""
    return render("data.html", summary=summary, words=words, copies=copies)


def leads_page(summary: Summary, galleries: Any, words: Wording, title: str | None) -> str:
    """Return a report of a finder's leads alone."""
    summary = summary | {"title": title or "What the score follows"}
    pictures = _figures.of_leads(galleries, words)
    return render("leads.html", summary=summary, words=words, pictures=pictures)
