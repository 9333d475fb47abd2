"""What to expect at a site that was not audited: ``new_site_``, and the sites that it rests on."""

from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import new_site_interval
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._group_comparisons import GroupComparison
from skshortcut.audit._result import CheckResult
from skshortcut.audit._sites import is_sample_of_sites, is_site, site_figures

_NEW_SITE_COLUMNS = ["attribute", "measure", "typical", "low", "high"]


def tabulate_new_site(evidence: Evidence) -> CheckResult:
    """Give each attribute with many values its ranges, its sites' own figures, and their count."""
    observations = evidence.observations
    ranges = []
    sites = []
    samples = []
    for grouping, comparisons in evidence.group_comparisons:
        name = grouping.cue
        if name not in evidence.attributes or not is_sample_of_sites(grouping.attribute):
            continue
        if not observations.cases.is_binary:
            comparisons = comparisons[:1]  # the AUC alone
        for comparison in comparisons:
            ranges.append((name, comparison.measure, *new_site_interval(site_figures(comparison))))
            sites += _rows_of_sites(name, comparison, evidence.settings.alpha)

        samples.append(
            {
                "attribute": name,
                "sites": int(is_site(comparisons[0].groups).sum()),
                # Exact numbers are the main grouping only where they behave as codes.
                "is_quantity": not grouping.is_main,
            }
        )

    new_site = pd.DataFrame(ranges, columns=_NEW_SITE_COLUMNS).set_index(["attribute", "measure"])
    tables = {
        "new_site": new_site.astype(float),
        "sites": pd.DataFrame(sites),
        "site_samples": pd.DataFrame(samples),
    }
    return CheckResult(tables=tables)


def _rows_of_sites(name: str, comparison: GroupComparison, alpha: float) -> list[dict[str, Any]]:
    gaps = comparison.gaps
    low, high = gaps.own.bounds(alpha / 2)
    return [
        {
            "attribute": name,
            "value": comparison.groups.values[code],
            "measure": comparison.measure,
            "patients": gaps.n_patients[code],
            "estimate": gaps.own.values[code],
            "low": low[code],
            "high": high[code],
        }
        for code in np.flatnonzero(is_site(comparison.groups) & (gaps.n_patients > 0))
    ]
