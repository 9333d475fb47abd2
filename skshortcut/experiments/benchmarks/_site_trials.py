"""Audits of simulated scores from many sites, each beside the truth about those sites.

Within a site and a label, scores are normal with a standard deviation of one, and the threshold is
zero. So each site's true sensitivity, specificity and AUC have a closed form.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from skshortcut.audit import ShortcutAudit
from skshortcut.experiments._job import Result
from skshortcut.experiments._trial import columns_of

N_NEW_SITES = 2000  # on which one study's coverage is measured
SHAPES = ("normal", "two kinds", "heavy tails")


@dataclass(frozen=True)
class Network:
    """A network of hospitals: how the sites of one study are drawn.

    Attributes
    ----------
    separation : float
        The distance between the two labels' mean scores, at the average site.
    spread : float
        The standard deviation between sites of a shift of all scores, and of the separation.
    shape : str
        The distribution of both.
    """

    separation: float
    spread: float
    shape: str

    def draw_sites(self, n_sites: int, rng: np.random.Generator) -> np.ndarray:
        """Return the mean scores of the healthy and of the ill, of shape ``(2, n_sites)``."""
        size = (2, n_sites)
        # Every shape is scaled to a variance of one.
        if self.shape == "normal":
            deviations = rng.normal(size=size)
        elif self.shape == "two kinds":
            deviations = 0.9 * rng.choice([-1, 1], size) + np.sqrt(0.19) * rng.normal(size=size)
        else:
            deviations = rng.standard_t(4, size) / np.sqrt(2)
        shifts = self.spread * deviations[0]
        separations = self.separation + self.spread * deviations[1]
        return np.array([shifts - separations / 2, shifts + separations / 2])


def measure_coverage(tags: Mapping[str, Any]) -> Result:
    """Return a row for each seed and measure, with the share of new sites in ``new_site_``."""
    return columns_of([row for seed in _seeds(tags) for row in _coverage_of_a_study(seed)])


def _coverage_of_a_study(seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    network = Network(rng.uniform(1, 3), rng.uniform(0, 0.6), str(rng.choice(SHAPES)))
    n_sites = round(np.exp(rng.uniform(np.log(8), np.log(100))))
    median_size = np.exp(rng.uniform(np.log(20), np.log(200)))
    sizes = rng.lognormal(np.log(median_size), 0.8, n_sites).astype(int).clip(3)
    prevalences = special.expit(rng.normal(special.logit(rng.uniform(0.15, 0.5)), 0.7, n_sites))
    images_per_patient = rng.choice([1, 1, 2, 3])

    site_of_patient = np.repeat(np.arange(n_sites), sizes)
    is_ill = rng.random(len(site_of_patient)) < prevalences[site_of_patient]
    severity = rng.normal(size=len(is_ill))
    patients = np.repeat(np.arange(len(is_ill)), images_per_patient)
    sites = site_of_patient[patients]
    labels = is_ill[patients].astype(int)
    variation = (severity[patients] + rng.normal(size=len(patients))) / np.sqrt(2)
    scores = network.draw_sites(n_sites, rng)[labels, sites] + variation
    audit = ShortcutAudit.from_predictions(scores, labels, {"site": sites.astype(str)}, patients)

    healthy, ill = network.draw_sites(N_NEW_SITES, rng)
    truths = {
        "auc": special.ndtr((ill - healthy) / np.sqrt(2)),
        "sensitivity": special.ndtr(ill),
        "specificity": special.ndtr(-healthy),
    }
    study = {"n_sites": n_sites, "spread": network.spread, "shape": network.shape}
    rows = []
    for measure, expected in audit.new_site_.loc["site"].iterrows():
        is_covered = (expected["low"] <= truths[measure]) & (truths[measure] <= expected["high"])
        rows.append({**study, "measure": measure, "coverage": is_covered.mean()})
    return rows


@dataclass(frozen=True)
class Design:
    """A study of equally large sites, of which ``n_worse`` have a sensitivity that is 0.2 lower.

    There, all scores of the ill are lower or, if ``misses_are_narrow``, only some that then fall
    just short of the threshold.
    """

    n_worse: int = 0
    n_sites: int = 40
    site_size: int = 120
    prevalence: float = 0.5
    separation: float = 2
    misses_are_narrow: bool = False
    sites_are_numbered: bool = False


SENSITIVITY_LOST = 0.2
SOUND = "sound"
FOUR_WORSE = "four sites worse"
DESIGNS = {
    SOUND: Design(),
    "sound, with a prevalence of 30%": Design(prevalence=0.3),
    "sound, with an AUC of 0.76": Design(separation=1),
    "sound, with 60 images a site": Design(site_size=60),
    FOUR_WORSE: Design(n_worse=4),
    "four sites worse, with a prevalence of 30%": Design(n_worse=4, prevalence=0.3),
    "four sites worse, by narrow misses": Design(n_worse=4, misses_are_narrow=True),
    "four sites worse, numbered": Design(n_worse=4, sites_are_numbered=True),
    "one site worse": Design(n_worse=1),
}


def measure_clearing(tags: Mapping[str, Any]) -> Result:
    """Return a row for each seed, with the decision on a study of the tag ``design``."""
    design = DESIGNS[tags["design"]]
    return columns_of([{"decision": _decide(design, seed)} for seed in _seeds(tags)])


def _decide(design: Design, seed: int) -> str:
    rng = np.random.default_rng(seed)
    sites = np.repeat(np.arange(design.n_sites), design.site_size)
    is_ill = rng.random(len(sites)) < design.prevalence
    scores = design.separation * (is_ill - 0.5) + rng.normal(size=len(sites))

    worse_sites = rng.choice(design.n_sites, design.n_worse, replace=False)
    is_affected = is_ill & np.isin(sites, worse_sites)
    mean = design.separation / 2
    shift = mean - special.ndtri(special.ndtr(mean) - SENSITIVITY_LOST)
    if design.misses_are_narrow:
        is_affected &= (scores > 0) & (scores < shift)
    scores[is_affected] -= shift

    attributes = {"site": sites if design.sites_are_numbered else sites.astype(str)}
    return ShortcutAudit.from_predictions(scores, is_ill, attributes).decision_


def _seeds(tags: Mapping[str, Any]) -> range:
    return range(tags["first_seed"], tags["first_seed"] + tags["n_seeds"])
