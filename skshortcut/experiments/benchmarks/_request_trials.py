"""Whether collecting the patients that a report asks for clears a sound model.

A random scenario's model ignores the cue. It is audited; the patients that the report asks for are
drawn from the same population and added; and it is audited again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._utils.attributes import RARE
from skshortcut.audit import ShortcutAudit
from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale
from skshortcut.experiments._job import Job, Result
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._scenarios import Scenario, draw_scenario, simulate_scores

FIRST_SEED = 3_000_000  # the request was developed on seeds below 1,000,000
N_STUDIES = 400
SEEDS_IN_A_TRIAL = 50
SHARE_WOMEN = 0.3  # in the half of the studies that record the sex
_MIN_CLEARED = 0.75
_MAX_CLEARED = 0.95  # a higher share would mean that too many patients are asked for


def collect_and_audit_again(seed: int) -> dict[str, Any]:
    """Return the decisions on one study before and after, and how many patients were added."""
    rng = np.random.default_rng([seed, 5])
    scenario = replace(draw_scenario(seed), reliance=0.0, case_mix=0.0, label_noise=0.0)
    attributes = ["site", "sex"] if rng.random() < 0.5 else ["site"]
    cohort, logits = simulate_scores(scenario, scenario.n_images, rng)
    is_woman = rng.random(cohort.patients.max() + 1) < SHARE_WOMEN
    study = pd.DataFrame(
        {
            "patient": cohort.patients,
            "label": cohort.labels,
            "site": [f"site {number}" for number in cohort.sites],
            "sex": np.where(is_woman, "F", "M")[cohort.patients],
            "logit": logits,
        }
    )
    decision = _audit(study, attributes).summary()["decision"]
    row = {
        "n_sites": scenario.n_sites,
        "n_attributes": len(attributes),
        "n_patients": study["patient"].nunique(),
        "before": decision["status"],
        "is_asked": decision["status"] == "open" and bool(decision["requests"]),
    }
    for request in decision["requests"]:
        study = _fill_cells(study, request, scenario, rng)
    n_added = study["patient"].nunique() - row["n_patients"]
    return row | {"n_added": n_added, "after": _audit(study, attributes).decision_}


def _audit(study: pd.DataFrame, attributes: Sequence[str]) -> ShortcutAudit:
    probabilities = special.expit(study["logit"])
    columns = study[list(attributes)]
    return ShortcutAudit.from_predictions(probabilities, study["label"], columns, study["patient"])


def _fill_cells(
    study: pd.DataFrame, request: Mapping[str, Any], scenario: Scenario, rng: np.random.Generator
) -> pd.DataFrame:
    """Add patients until each cell that the request lists has its quota.

    A new patient's other attribute is that of a random patient with the same label.
    """
    name = request["attribute"]
    patients = study.drop_duplicates("patient")
    listed_values = {cell["value"] for cell in request["cells"]}
    values = patients[name].unique() if RARE in listed_values else sorted(listed_values)
    new_patients = []
    for label, of_label in patients.groupby("label"):
        for value in values:
            n_missing = max(0, request["quota"] - (of_label[name] == value).sum())
            drawn = of_label.sample(n_missing, replace=True, random_state=rng)
            new_patients.append(drawn.assign(**{name: value, "label": label}))
    new = pd.concat(new_patients, ignore_index=True)
    new["patient"] = study["patient"].max() + 1 + np.arange(len(new))

    # The scores are those of ``simulate_scores``.
    severity = rng.normal(size=len(new))
    rows = np.repeat(np.arange(len(new)), scenario.images_per_patient)
    images = new.iloc[rows].copy()
    variation = (severity[rows] + rng.normal(size=len(rows))) / np.sqrt(2)
    images["logit"] = scenario.separation * (images["label"] - 0.5) + variation
    return pd.concat([study, images], ignore_index=True)


def _run(tags: Mapping[str, Any]) -> Result:
    seeds = range(tags["first_seed"], tags["first_seed"] + tags["n_seeds"])
    return columns_of([collect_and_audit_again(seed) for seed in seeds])


def _jobs(scale: Scale) -> list[Job]:
    """Return no jobs, since no model is trained."""
    return []


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    n_seeds = 3 if scale.is_smoke else SEEDS_IN_A_TRIAL
    starts = scale.grid(range(FIRST_SEED, FIRST_SEED + N_STUDIES, n_seeds))
    return [Trial({"first_seed": start, "n_seeds": n_seeds}, _run) for start in starts]


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    asked = rows[rows["is_asked"].astype(bool)]
    subsets = {
        "all": asked,
        "2 sites": asked[asked["n_sites"] == 2],
        "3 to 7 sites": asked[asked["n_sites"].between(3, 7)],
        "8 to 40 sites": asked[asked["n_sites"] >= 8],
        "the site alone": asked[asked["n_attributes"] == 1],
        "site and sex": asked[asked["n_attributes"] == 2],
    }
    table = pd.DataFrame(
        {
            "studies": name,
            "asked": len(subset),
            "median_added": subset["n_added"].median(),
            "clear": (subset["after"] == "clear").mean(),
            "flagged": (subset["after"] == "flagged").mean(),
        }
        for name, subset in subsets.items()
    )
    claim = "A sound model is clear once the patients that were asked for are added"
    cleared = table.loc[table["studies"] == "all", "clear"]
    claims = [
        Claim.at_least(claim, cleared, _MIN_CLEARED),
        Claim.at_most(claim, cleared, _MAX_CLEARED),
    ]
    return Report(table, claims)


EXPERIMENTS = {"requests": Benchmark(_jobs, _trials, _report)}
