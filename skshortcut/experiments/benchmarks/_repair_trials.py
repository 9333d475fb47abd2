"""Repairs of random scenarios, each beside the truth about its model.

The repair is told each image's site, and not whether the image has the cue.
"""

import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from torch import nn

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Trial, columns_of
from skshortcut.experiments.benchmarks._audit_rates import MIN_HARMFUL_COST
from skshortcut.experiments.benchmarks._audit_trials import Row, measure_truth
from skshortcut.experiments.benchmarks._scenario_models import (
    ImagePool,
    draw_images,
    load_task,
    model_outputs,
    plant_cue,
    split_pool,
    train_model,
)
from skshortcut.experiments.benchmarks._scenarios import (
    Cohort,
    Scenario,
    draw_cohort,
    draw_scenario,
    simulate_scores,
)
from skshortcut.repair import ShortcutRepair

FIRST_SEED = 3_000_000
N_SIMULATED = 150
SEEDS_IN_A_TRIAL = 25

# Networks that were trained with the cue correlated with the label, and networks that were not.
N_EXPOSED = 24
N_SOUND = 6

# An exposed network's cue is at least this correlated with the label, since few others are harmed.
MIN_CORRELATION = 0.85

# A sound network's sites have at least this much case mix.
MIN_CASE_MIX = 0.5

N_REPAIR_IMAGES = 1000
N_TEST_IMAGES = 800
N_SIMULATED_FOR_TRUTH = 20_000

# Each test image stands for this many patients, who are sent to sites independently.
N_PATIENTS_PER_TEST_IMAGE = 20


def random_trials(scale: Scale, first_seed: int = FIRST_SEED) -> list[Trial]:
    """Return the trials on simulated features, and one for each trained model."""
    n_seeds = 2 if scale.is_smoke else SEEDS_IN_A_TRIAL
    trials = []
    for start in scale.grid(range(first_seed, first_seed + N_SIMULATED, n_seeds)):
        tags: dict[str, Any] = {"part": "simulated", "first_seed": start, "n_seeds": n_seeds}
        trials.append(Trial(tags, repair_simulations))

    for part, is_wanted, n_trials in (
        ("sound", _is_sound_with_case_mix, N_SOUND),
        ("trained", _is_likely_harmful, N_EXPOSED),
    ):
        scenarios = filter(is_wanted, map(draw_scenario, count(first_seed)))
        for scenario in scale.grid(list(islice(scenarios, n_trials))):
            tags = {"part": part, "first_seed": scenario.seed, "is_smoke": scale.is_smoke}
            trials.append(Trial(tags, train_and_repair, {"data": load_task(scale, scenario.task)}))
    return trials


def _is_likely_harmful(scenario: Scenario) -> bool:
    return scenario.exposure == "correlated" and scenario.correlation >= MIN_CORRELATION


def _is_sound_with_case_mix(scenario: Scenario) -> bool:
    """Ask that the network met the cue in training, since a new cue can upset it."""
    return scenario.exposure == "uncorrelated" and scenario.case_mix >= MIN_CASE_MIX


def repair_simulations(tags: Mapping[str, Any]) -> Result:
    """Return a row for each of a range of seeds."""
    seeds = range(tags["first_seed"], tags["first_seed"] + tags["n_seeds"])
    return columns_of([_repair_simulation(draw_scenario(seed)) for seed in seeds])


def _repair_simulation(scenario: Scenario) -> Row:
    """Repair a logistic regression of two features: a sound model's logit, and the cue."""
    rng = np.random.default_rng([scenario.seed, 5])

    def draw(n_images: int) -> tuple[Cohort, np.ndarray]:
        cohort, logits = simulate_scores(scenario, n_images, rng)
        return cohort, np.column_stack([logits, cohort.has_cue - scenario.cue_frequency / 2])

    model = LogisticRegression().fit(np.eye(2), [0, 1])
    model.coef_ = np.array([[1.0, scenario.reliance]])
    model.intercept_ = np.zeros(1)
    cohort, features = draw(N_REPAIR_IMAGES)
    repair = ShortcutRepair(model, verbose=False)
    repair.fit(features, cohort.labels, pd.Categorical(cohort.sites), cohort.patients)

    population, features = draw(N_SIMULATED_FOR_TRUTH)
    positives = features[population.labels == 1]
    weight_of_logit, weight_of_cue = repair.model_.coef_[0]
    return {
        **asdict(scenario),
        "kept": repair.method_,
        "reliance_after": weight_of_cue / weight_of_logit,
        "sensitivity_before": model.predict(positives).mean(),
        "sensitivity_after": repair.model_.predict(positives).mean(),
    }


def train_and_repair(tags: Mapping[str, Any], data: Split) -> Result:
    """Train a scenario's network, and repair it unless it was exposed to a cue without harm."""
    # The other architectures take several times as long to repair.
    scenario = replace(draw_scenario(tags["first_seed"]), architecture="max pooling")
    if tags["is_smoke"]:  # which has too few images for a rare cell
        scenario = replace(scenario, correlation=0.7, prevalence=0.5)
    rng = np.random.default_rng([scenario.seed, 6])
    training_pool, pool = split_pool(scenario, data)
    n_test_images = min(N_TEST_IMAGES, len(pool.images) // 2)
    test = pool.take(np.arange(n_test_images))
    pool = pool.take(np.arange(n_test_images, len(pool.images)))
    # Every test image without the cue, and then with it.
    with_cue = plant_cue(scenario, test.images, np.ones(n_test_images, dtype=bool), rng)
    test_images = np.concatenate([test.images, with_cue])

    def log_odds_of(network: nn.Module) -> np.ndarray:
        return np.diff(model_outputs(network, test_images)).reshape(2, -1)

    model = train_model(scenario, training_pool)
    before = log_odds_of(model)
    row = asdict(scenario) | measure_truth(scenario, test.is_ill, *before)
    is_exposed = scenario.exposure == "correlated"
    if is_exposed and row["auc_cost"] < MIN_HARMFUL_COST and not tags["is_smoke"]:
        return columns_of([row])

    cohort, images = draw_images(scenario, pool, min(N_REPAIR_IMAGES, len(pool.images)), rng)
    images = plant_cue(scenario, images, cohort.has_cue, rng)
    repair = ShortcutRepair(model, channel_axis=1, verbose=False)
    start = time.process_time()
    repair.fit(images, cohort.labels, pd.Categorical(cohort.sites))
    seconds = time.process_time() - start

    after = log_odds_of(repair.model_)
    # Without its offset, the repair is the one that prevalence=0.5 gives.
    offset = repair.results_.loc[repair.method_, "offset"]
    row |= {
        "kept": repair.method_,
        "is_located": "edit" in repair.results_.index,
        "time": seconds,
        "response_after": measure_truth(scenario, test.is_ill, *after)["response"],
        "sensitivity_before": _sensitivity(scenario, test, before),
        "sensitivity_after": _sensitivity(scenario, test, after),
        "worst_before": _worst_group(test, before),
        "worst_after": _worst_group(test, after - offset),
    }
    if is_exposed:
        twin = train_model(replace(scenario, exposure="absent"), training_pool)
        row["worst_of_twin"] = _worst_group(test, log_odds_of(twin))
    return columns_of([row])


def _sensitivity(scenario: Scenario, test: ImagePool, log_odds: np.ndarray) -> float:
    """Return the sensitivity by the recorded labels, among patients like those of the repair.

    ``log_odds`` has a row for the images without the cue, and one for them with it.
    """
    rows = np.tile(np.arange(len(test.images)), N_PATIENTS_PER_TEST_IMAGE)
    is_ill = test.is_ill[rows]
    cohort = draw_cohort(scenario, is_ill, test.severity[rows], np.random.default_rng(0))
    ill_weight = scenario.prevalence / is_ill.mean()
    healthy_weight = (1 - scenario.prevalence) / (1 - is_ill.mean())
    weights = np.where(is_ill, ill_weight, healthy_weight) * cohort.labels
    return float(np.average(log_odds[cohort.has_cue.astype(int), rows] > 0, weights=weights))


def _worst_group(test: ImagePool, log_odds: np.ndarray) -> float:
    """Return the lowest accuracy of a true class, with the cue or without it."""
    is_correct = (log_odds > 0) == test.is_ill
    by_class = [is_correct[:, test.is_ill == is_ill].mean(axis=1) for is_ill in (False, True)]
    return float(np.min(by_class))
