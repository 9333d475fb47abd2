"""Repairs of random scenarios, each beside the truth about its model.

The repair is told each image's site, and not whether the image has the cue.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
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
from skshortcut.features import LayerFeatureExtractor
from skshortcut.repair import ShortcutRepair

FIRST_SEED = 2_000_000
N_SIMULATED = 100
N_TRAINED = 12
SEEDS_IN_A_TRIAL = 25

# A model is trained only if its cue is this correlated with the label, since few others are harmed.
MIN_CORRELATION = 0.85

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

    for scenario in scale.grid(list(islice(_scenarios_to_train(first_seed), N_TRAINED))):
        tags = {"part": "trained", "first_seed": scenario.seed, "is_smoke": scale.is_smoke}
        trials.append(Trial(tags, train_and_repair, {"data": load_task(scale, scenario.task)}))
    return trials


def _scenarios_to_train(first_seed: int) -> Iterator[Scenario]:
    """Yield those that are likely to be harmful. The residual network is too slow to repair."""
    for scenario in map(draw_scenario, count(first_seed)):
        is_exposed = scenario.exposure == "correlated" and scenario.correlation >= MIN_CORRELATION
        if is_exposed and scenario.architecture != "residual":
            yield scenario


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

    model = _logistic_regression(np.array([1, scenario.reliance]), intercept=0.0)
    cohort, features = draw(N_REPAIR_IMAGES)
    repair = ShortcutRepair(model, verbose=False)
    repair.fit(features, cohort.labels, pd.Categorical(cohort.sites), cohort.patients)

    population, features = draw(N_SIMULATED_FOR_TRUTH)
    positives = features[population.labels == 1]
    return {
        **asdict(scenario),
        "kept": repair.method_,
        "sensitivity_before": model.predict(positives).mean(),
        "sensitivity_after": repair.model_.predict(positives).mean(),
    }


def train_and_repair(tags: Mapping[str, Any], data: Split) -> Result:
    """Train a scenario's model and, if its cue is harmful, repair it and train its clean twin."""
    scenario = draw_scenario(tags["first_seed"])
    if tags["is_smoke"]:  # which downloads nothing, and has too few images for a rare cell
        scenario = replace(scenario, architecture="max pooling", correlation=0.7, prevalence=0.5)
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
    if row["auc_cost"] < MIN_HARMFUL_COST and not tags["is_smoke"]:
        return columns_of([row])

    cohort, images = draw_images(scenario, pool, min(N_REPAIR_IMAGES, len(pool.images)), rng)
    images = plant_cue(scenario, images, cohort.has_cue, rng)
    is_frozen = scenario.architecture == "pretrained head"
    repair = ShortcutRepair(
        _as_pipeline(model, images) if is_frozen else model, channel_axis=1, verbose=False
    )
    start = time.process_time()
    repair.fit(images, cohort.labels, pd.Categorical(cohort.sites))
    seconds = time.process_time() - start

    after = special.logit(repair.predict_proba(test_images)[:, 1]).reshape(2, -1)
    # Without its offset, the repair is the one that prevalence=0.5 gives.
    offset = repair.results_.loc[repair.method_, "offset"]
    twin = log_odds_of(train_model(replace(scenario, exposure="absent"), training_pool))
    row |= {
        "kept": repair.method_,
        "is_located": "edit" in repair.results_.index,
        "time": seconds,
        "sensitivity_before": _sensitivity(scenario, test, before),
        "sensitivity_after": _sensitivity(scenario, test, after),
        "worst_before": _worst_group(test, before),
        "worst_after": _worst_group(test, after - offset),
        "worst_of_twin": _worst_group(test, twin),
    }
    return columns_of([row])


def _logistic_regression(weights: np.ndarray, intercept: float) -> LogisticRegression:
    regression = LogisticRegression().fit(np.eye(2, len(weights)), [0, 1])
    regression.coef_ = weights[None].astype(float)
    regression.intercept_ = np.array([intercept])
    return regression


def _as_pipeline(model: nn.Module, images: np.ndarray) -> Any:
    """Return a frozen network with its head as the Pipeline in which a user would hold them."""
    extractor = LayerFeatureExtractor(model, "network.fc:input", channel_axis=1, verbose=False)
    head: Any = model.get_submodule("network.fc")
    weights = head.weight.diff(dim=0)[0].numpy(force=True)
    regression = _logistic_regression(weights, head.bias.diff().item())
    return make_pipeline(extractor.fit(images[:8]), regression)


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
