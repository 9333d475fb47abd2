"""Summaries as pages: one file each, with no script and no link to anything outside it."""

from typing import Any

from skshortcut.audit import _figures
from skshortcut.audit._summary import Record
from skshortcut.audit._verdicts import VERDICTS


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
    return render(
        "report.html",
        **summary,
        group_pictures=_figures.by_group(summary, record),
        lead_pictures=_figures.of_leads(summary, record) if thumbnails else {},
        layer_pictures=_figures.of_layers(summary, record, thumbnails=thumbnails),
    )
