"""Audits and comparisons of simulated scores, drawn at random or made to have much to say."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from skshortcut import ShortcutAudit, compare_audits
from skshortcut.exceptions import ResultWarning
from skshortcut.experiments.benchmarks._scenarios import (
    add_reliance,
    draw_scenario,
    simulate_scores,
)
from skshortcut.experiments.benchmarks._site_trials import SHAPES, Network

CLASS_NAMES = ["well", "ill"]
# They differ only in the middle, which is what a shortened name loses first.
LONG_NAMES = [
    f"The University Teaching Hospital of the North, campus {number:02}, Department of Radiology"
    for number in range(41)
]


def audit_quietly(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResultWarning)
        return ShortcutAudit.from_predictions(*arguments, **options)


def _site_names(sites, rng):
    names = LONG_NAMES if rng.random() < 0.3 else [f"S{number}" for number in range(41)]
    return np.array(names)[sites]


def random_audit(seed, max_images=6000):
    """Audit a random scenario's model, with the threshold and the attributes also at random."""
    rng = np.random.default_rng([seed, 6])
    scenario = draw_scenario(seed)
    if rng.random() < 0.3:
        scenario = replace(scenario, reliance=0.0, case_mix=0.0, n_images=max_images)
    cohort, logits = simulate_scores(scenario, min(scenario.n_images, max_images), rng)
    logits = add_reliance(scenario, logits, cohort.has_cue)

    n_patients = cohort.patients.max() + 1
    attributes = {"site": _site_names(cohort.sites, rng)}
    if rng.random() < 0.4:
        attributes["sex"] = rng.choice(["F", "M"], n_patients)[cohort.patients]
    if rng.random() < 0.2:
        attributes["age"] = rng.normal(60, 9, n_patients)[cohort.patients]
    scores, options = [
        (special.expit(logits), {}),
        (special.expit(logits), {"threshold": rng.uniform(0.1, 0.9)}),
        (50 + logits, {}),
    ][rng.choice(3, p=[0.5, 0.35, 0.15])]
    return audit_quietly(scores, cohort.labels, attributes, cohort.patients, **options)


def random_comparison(seed, max_images=6000):
    """Compare a scenario's model with its repair, or two models whose sites differ at random."""
    rng = np.random.default_rng([seed, 7])
    if seed % 2:
        scenario = draw_scenario(seed)
        cohort, sound = simulate_scores(scenario, min(scenario.n_images, max_images), rng)
        labels, sites = cohort.labels, cohort.sites
        logits = [add_reliance(scenario, sound, cohort.has_cue), sound]
    else:
        n_sites = rng.integers(2, 21)
        sites = rng.integers(n_sites, size=rng.integers(600, max_images))
        labels = rng.integers(2, size=len(sites))
        shared_noise = rng.normal(size=len(sites))
        logits = []
        for _ in range(2):
            network = Network(rng.uniform(1.2, 2.4), rng.uniform(0, 0.6), rng.choice(SHAPES))
            noise = (shared_noise + rng.normal(size=len(sites))) / np.sqrt(2)
            logits.append(network.draw_sites(n_sites, rng)[labels, sites] + noise)

    attributes = {"site": _site_names(sites, rng)}
    audits = []
    for name, position in zip(("old", "new"), rng.permutation(2), strict=True):
        threshold = rng.choice([None, None, 0.3, 0.6])
        scores = pd.Series(special.expit(logits[position]), name=name)
        audits.append(audit_quietly(scores, labels, attributes, threshold=threshold))
    return compare_audits(*audits)
