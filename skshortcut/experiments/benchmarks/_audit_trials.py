"""Audits of random scenarios, each beside the truth about its model."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import special
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut.audit import ShortcutAudit, compare_audits
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Trial, columns_of
from skshortcut.experiments.benchmarks._scenario_models import (
    ImagePool,
    draw_images,
    load_task,
    log_odds_of_illness,
    plant_cue,
    split_pool,
    train_model,
)
from skshortcut.experiments.benchmarks._scenarios import (
    FIRST_REPORTED_SEED,
    Cohort,
    Scenario,
    add_reliance,
    draw_scenario,
    simulate_scores,
)
from skshortcut.interventions._internal import ASPECTS

N_SIMULATED = 3000
N_COMPARED = 300
N_TRAINED = 130
SEEDS_IN_A_TRIAL = 100
# Each trained model is audited twice: on this many images, and on its scenario's number of them.
STANDARD_SIZE = 600
MAX_AUDITED_IMAGES = 1200
# The images on which the truth is measured, with and without the cue.
N_SIMULATED_FOR_TRUTH = 20_000
N_IMAGES_FOR_TRUTH = 600

Row = dict[str, Any]


def audit_trials(scale: Scale, first_seed: int = FIRST_REPORTED_SEED) -> list[Trial]:
    """Return the trials on simulated scores, and one for each trained model."""
    n_seeds = 10 if scale.is_smoke else SEEDS_IN_A_TRIAL
    trials = []
    for part, total in (("scores", N_SIMULATED), ("comparison", N_COMPARED)):
        for start in scale.grid(range(first_seed, first_seed + total, n_seeds)):
            tags = {"part": part, "first_seed": start, "n_seeds": n_seeds}
            trials.append(Trial(tags, run_simulations))

    for seed in scale.grid(range(first_seed, first_seed + N_TRAINED)):
        tags = {"part": "trained", "first_seed": seed, "may_download": not scale.is_smoke}
        data = load_task(scale, draw_scenario(seed).task)
        trials.append(Trial(tags, train_and_audit, {"data": data}))
    return trials


def run_simulations(tags: Mapping[str, Any]) -> Result:
    """Return a row for each of a range of seeds."""
    simulate = audit_simulated_scores if tags["part"] == "scores" else compare_simulated_scores
    seeds = range(tags["first_seed"], tags["first_seed"] + tags["n_seeds"])
    return columns_of([simulate(draw_scenario(seed)) for seed in seeds])


def audit_simulated_scores(scenario: Scenario) -> Row:
    """Audit one scenario from its scores alone."""
    rng = np.random.default_rng([scenario.seed, 2])
    cohort, logits = simulate_scores(scenario, scenario.n_images, rng)
    audit = _audit_scores(add_reliance(scenario, logits, cohort.has_cue), cohort)

    population, logits = simulate_scores(scenario, N_SIMULATED_FOR_TRUTH, rng)
    without_cue = add_reliance(scenario, logits, False)
    with_cue = add_reliance(scenario, logits, True)
    truth = measure_truth(scenario, population.is_ill, without_cue, with_cue)
    return asdict(scenario) | truth | _outcome(audit)


def compare_simulated_scores(scenario: Scenario) -> Row:
    """Compare a scenario's model with an equally good one and with its repair.

    Also ask whether ``estimate`` covers the sensitivity at a place where half of the patients are
    at marked sites, whatever their label. Labels are right here, as that estimate assumes.
    """
    rng = np.random.default_rng([scenario.seed, 3])
    scenario = replace(scenario, label_noise=0.0)
    cohort, logits = simulate_scores(scenario, scenario.n_images, rng)
    scores = add_reliance(scenario, logits, cohort.has_cue)
    noisy_scores = scores + rng.normal(0, 0.5, (2, len(scores)))  # of two equally good models
    audit = _audit_scores(scores, cohort)

    population, population_logits = simulate_scores(scenario, 10 * N_SIMULATED_FOR_TRUTH, rng)
    without_cue = add_reliance(scenario, population_logits, False)
    with_cue = add_reliance(scenario, population_logits, True)
    is_detected = np.where(population.has_cue, with_cue, without_cue) >= 0
    cells = [population.is_ill & (population.is_marked_site == side) for side in (False, True)]
    sensitivity = np.mean([is_detected[cell].mean() for cell in cells])
    first_audit = _audit_scores(noisy_scores[0], cohort)
    second_audit = _audit_scores(noisy_scores[1], cohort)
    return {
        **asdict(scenario),
        **measure_truth(scenario, population.is_ill, without_cue, with_cue),
        "equal": compare_audits(first_audit, second_audit).outcome_,
        "repair": compare_audits(audit, _audit_scores(logits, cohort)).outcome_,
        "covers": _estimate_covers(scores, cohort, sensitivity),
    }


def _estimate_covers(scores: np.ndarray, cohort: Cohort, sensitivity: float) -> float:
    """Return 1 if the interval covers the true sensitivity, 0 if not, and NaN if it is refused."""
    audit = _audit_scores(scores, replace(cohort, sites=cohort.is_marked_site))
    try:
        estimate = audit.estimate({"site": {False: 0.5, True: 0.5}}, prevalence=0.2)
    except ValueError:  # a cell is empty
        return np.nan
    return float(estimate["sensitivity_low"] <= sensitivity <= estimate["sensitivity_high"])


def _audit_scores(logits: np.ndarray, cohort: Cohort) -> ShortcutAudit:
    return ShortcutAudit.from_predictions(
        special.expit(logits), cohort.labels, {"site": cohort.sites}, cohort.patients
    )


def train_and_audit(tags: Mapping[str, Any], data: Split) -> Result:
    """Train a scenario's model, and return a row for each of its two audits."""
    scenario = draw_scenario(tags["first_seed"])
    if scenario.architecture == "pretrained head" and not tags["may_download"]:
        scenario = replace(scenario, architecture="plain")
    training_pool, pool = split_pool(scenario, data)
    return columns_of(audit_trained_model(scenario, train_model(scenario, training_pool), pool))


def audit_trained_model(scenario: Scenario, model: nn.Module, pool: ImagePool) -> list[Row]:
    """Audit a model as a function, which gives a module's verdicts without reading its layers."""
    rng = np.random.default_rng([scenario.seed, 4])

    def score(images: np.ndarray) -> np.ndarray:
        return log_odds_of_illness(model, images)

    sample = pool.take(np.arange(min(N_IMAGES_FOR_TRUTH, len(pool.images))))
    cued = plant_cue(scenario, sample.images, np.ones(len(sample.images), dtype=bool), rng)
    truth = measure_truth(scenario, sample.is_ill, score(sample.images), score(cued))

    rows = []
    scenario_size = min(scenario.n_images, MAX_AUDITED_IMAGES)
    for n_images, is_standard_size in ((STANDARD_SIZE, True), (scenario_size, False)):
        cohort, images = draw_images(scenario, pool, n_images, rng)
        images = plant_cue(scenario, images, cohort.has_cue, rng)
        audit = ShortcutAudit(score, scale="logit", channel_axis=1, verbose=False)
        audit.fit(images, cohort.labels, {"site": cohort.sites})
        size = {"n_images": len(images), "is_standard_size": is_standard_size}
        rows.append(asdict(scenario) | size | truth | _outcome(audit))
    return rows


def measure_truth(
    scenario: Scenario, is_ill: np.ndarray, without_cue: np.ndarray, with_cue: np.ndarray
) -> Row:
    """Measure what a model does with the cue, from the same images' scores without it and with it.

    ``response`` is the cue's mean move of the score, in standard deviations within a label.
    ``auc_cost`` is the AUC where the cue correlates with the label as in the scenario, minus the
    AUC where it is independent of the label.
    """

    def auc(correlation: float) -> float:
        at_marked_site = np.where(is_ill, correlation, 1 - correlation)
        has_cue = at_marked_site * scenario.cue_frequency
        return roc_auc_score(
            np.concatenate([is_ill, is_ill]),
            np.concatenate([without_cue, with_cue]),
            sample_weight=np.concatenate([1 - has_cue, has_cue]),
        )

    spread = np.mean([without_cue[is_ill].std(), without_cue[~is_ill].std()])
    return {
        "response": abs(np.mean(with_cue - without_cue)) / spread,
        "auc_cost": auc(scenario.correlation) - auc(0.5),
    }


def _outcome(audit: ShortcutAudit) -> Row:
    findings = audit.findings_
    reasons = audit.summary()["decision"]
    shares = audit.explained_["share"].droplevel("attribute").reindex(ASPECTS).fillna(0)
    return {
        "decision": audit.decision_,
        "verdict": str(findings["verdict"].get("site", "none")),
        "any_evidence_of_use": (findings["verdict"] == "evidence_of_use").any(),
        "shows_harm": bool(reasons["rests"] or reasons["worse"]),
        "first_aspect": str(shares.idxmax()) if shares.max() > 0 else "none",
    }
