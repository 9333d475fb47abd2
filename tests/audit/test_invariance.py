"""What must not change an audit's result, tried on seeded random scenarios."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from looks import pictures, reader, with_looks
from scipy import special

from skshortcut import DatasetAudit, MultiLabelAudit, ShortcutAudit, compare_audits
from skshortcut.experiments.benchmarks._scenarios import (
    add_reliance,
    draw_scenario,
    simulate_scores,
)

pytestmark = pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ResultWarning")
seeds = pytest.mark.parametrize("seed", range(8))
ATTRIBUTES = ["site", "age"]


def random_table(seed):
    """Small and often weak, with tied scores and blanks, where a detail could tip the balance."""
    rng = np.random.default_rng(seed)
    scenario = replace(draw_scenario(seed), separation=rng.uniform(0.3, 2))
    cohort, logits = simulate_scores(scenario, rng.integers(150, 700), rng)
    age = rng.normal(60, 9, len(logits)).round()[cohort.patients]
    return pd.DataFrame(
        {
            "score": add_reliance(scenario, logits, cohort.has_cue).round(1),
            "y": cohort.labels,
            "site": [f"s{number}" for number in cohort.sites],
            "age": np.where(rng.random(len(age)) < 0.05, np.nan, age),
            "patient": cohort.patients,
        }
    )


def audit_of(table, **params):
    params = {"scale": "logit"} | params
    return ShortcutAudit.from_predictions(
        table["score"], table["y"], table[ATTRIBUTES], table["patient"], **params
    )


@cache
def plain_audit(seed):
    return audit_of(random_table(seed))


def assert_same(first, second, *tables):
    assert first.decision_ == second.decision_
    for name in tables:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), atol=1e-9)


@seeds
def test_the_order_of_the_rows(seed):
    table = random_table(seed)
    shuffled = table.sample(frac=1, random_state=seed)
    tables = ["findings_", "harm_", "gaps_", "group_performance_", "operating_points_"]
    assert_same(plain_audit(seed), audit_of(shuffled), *tables)
    first, second = (
        DatasetAudit().fit(None, t["y"], t[ATTRIBUTES], t["patient"]) for t in (table, shuffled)
    )
    assert_same(first, second, "risks_", "cells_")


def test_the_order_of_the_images(rng):
    X, y, site = pictures(rng, 200)
    X, order = with_looks(X, site, rng, "noise"), rng.permutation(200)
    first, second = (
        ShortcutAudit(reader("noise"), scale="logit").fit(X[rows], y[rows], {"site": site[rows]})
        for rows in (np.arange(200), order)
    )
    assert first.explained_["share"].max() > 0.5
    assert_same(first, second, "findings_", "explained_", "harm_")


@seeds
def test_the_names_of_values_patients_and_classes(seed):
    table = random_table(seed)
    renamed = table.assign(
        site=[f"{hash((seed, int(site[1:])))}x" for site in table["site"]],
        patient=[f"p{9999 - patient}" for patient in table["patient"]],
        y=np.where(table["y"], "ill", "well"),
    ).astype({"site": "category"})
    first, second = plain_audit(seed), audit_of(renamed, pos_label="ill")
    assert first.decision_ == second.decision_
    columns = ["verdict", "p_value", "explained_by"]
    pd.testing.assert_frame_equal(first.findings_[columns], second.findings_[columns])
    pd.testing.assert_series_equal(
        first.harm_["auc_balanced_low"], second.harm_["auc_balanced_low"]
    )
    assert sorted(first.gaps_["outcome"]) == sorted(second.gaps_["outcome"])


@seeds
def test_the_scale_of_the_scores(seed):
    table = random_table(seed)
    expected = plain_audit(seed)
    for scores, params in (
        (7 * table["score"], {}),
        (special.expit(table["score"]), {"scale": None}),
        (np.exp(table["score"]) + 20, {"scale": "score", "threshold": 21}),
    ):
        rescaled = audit_of(table.assign(score=scores), **params)
        assert_same(expected, rescaled, "findings_", "harm_", "gaps_")


def spoil(value):
    """Edit a fitted attribute in place, as far as it can be."""
    if isinstance(value, pd.DataFrame):
        value.iloc[:, :] = value.iloc[::-1].to_numpy()
        value.columns = [f"spoilt {i}" for i in range(value.shape[1])]
    elif isinstance(value, np.ndarray):
        value[:] = value[::-1].copy()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            spoil(item)
        value.clear()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", ["audit", "findings", "dataset", "comparison"])
def test_nothing_that_is_done_after_fit(kind):
    table = random_table(1)
    scores, y, patients = (table[name].to_numpy(copy=True) for name in ("score", "y", "patient"))
    require, attributes = ["site"], table[ATTRIBUTES].copy()
    audit = {
        "audit": lambda: ShortcutAudit.from_predictions(
            scores, y, attributes, patients, require=require
        ),
        "findings": lambda: MultiLabelAudit.from_predictions(
            scores[:, None], y[:, None], attributes, patients, require=require
        ),
        "dataset": lambda: DatasetAudit(require=require).fit(None, y, attributes, patients),
        "comparison": lambda: compare_audits(audit_of(table), audit_of(table, threshold=0.3)),
    }[kind]()

    def said(fitted):
        summary = fitted.summary()
        for part in (summary, *summary.get("audits", {}).values()):
            part["written"] = ""
        return summary

    before = said(audit)
    for name in dir(audit):
        if name.endswith("_") and not name.startswith("_"):
            spoil(getattr(audit, name))
    for value in (audit.summary(), scores, y, patients, attributes, require):
        spoil(value)
    if kind != "comparison":
        changes = {"max_gap": 0.01, "label_noise": 0, "threshold": 0.9} if kind != "dataset" else {}
        audit.set_params(alpha=0.3, random_state=1, **changes)
    assert said(audit) == before == said(pickle.loads(pickle.dumps(audit)))
