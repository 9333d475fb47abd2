"""Run the localizer and the tracer on the models of one random study, whose truth is known.

A study has one architecture and one task. Its *clean* models are trained without a cue, and each of
its *suspects* with a random cue that follows the label. Every model has its own seed and its own
sample of the training images. All are tested on images of which a random half has a suspect's cue.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut._stats import welch_test
from skshortcut.depth import ShortcutTracer
from skshortcut.depth._internal import (
    ModelMeasurements,
    compare_sides,
    measure_model,
    reason_to_refuse,
    sides_look_swapped,
)
from skshortcut.exceptions import InputError
from skshortcut.experiments._job import Result, Split, depth_estimator
from skshortcut.experiments._trial import columns_of
from skshortcut.experiments.benchmarks._audit_rates import MAX_IGNORED_RESPONSE, MIN_HARMFUL_COST
from skshortcut.experiments.benchmarks._audit_trials import measure_truth
from skshortcut.experiments.benchmarks._looks import correlated_mask
from skshortcut.experiments.benchmarks._scenario_models import (
    N_EPOCHS,
    ImagePool,
    fit_network,
    model_outputs,
    plant_cue,
    split_pool,
)
from skshortcut.experiments.benchmarks._scenarios import Scenario, draw_scenario
from skshortcut.features import LayerFeatureExtractor
from skshortcut.injectors import BaseInjector

LOCALIZER = "localizer"
TRACER_WITH_INJECTOR = "tracer, injector"
TRACER_WITH_LEARNED_EDITS = "tracer, learned edits"

# A study uses this many consecutive seeds at most: one for itself, and one for each model.
SEEDS_IN_A_STUDY = 100

N_CLEAN_MODELS = 3
N_OVERFITTED_MODELS = 2
N_TEST_IMAGES = 300
# Each model is trained on its own sample of the study's training images, which is 500 of 800.
TRAINING_SHARE = 0.625
# An overfitted model is trained on half as many images, for this many epochs.
OVERFITTED_EPOCHS = 20
# Half of the suspects have a cue that always follows the label, as in Boland et al. (2024). For the
# others, the share of images in which it does is drawn from this up to 1.
MIN_CORRELATION = 0.9

# Learning edits is slow, so only the first few cues of a study get it. The edits are learned from
# images in which the cue follows the label this often.
N_CUES_WITH_LEARNED_EDITS = 2
LEARNED_EDITS_CORRELATION = 0.75

ALPHA = 0.05
PERCENTILE = 95

Row = dict[str, Any]


@dataclass(frozen=True)
class _TestedModel:
    """A model's probes and its AUC, on the test images with one cue."""

    measurements: ModelMeasurements
    auc: float


class _Model:
    """A network that is trained on a sample of the pool, and its fitted probes."""

    def __init__(
        self, scenario: Scenario, pool: ImagePool, *, with_cue: bool, is_overfitted: bool = False
    ) -> None:
        rng = np.random.default_rng([scenario.seed, 5])
        n_images = int(TRAINING_SHARE * len(pool.images))
        n_epochs = N_EPOCHS
        if is_overfitted:
            n_images //= 2
            n_epochs = OVERFITTED_EPOCHS
        sample = pool.take(rng.permutation(len(pool.images))[:n_images])

        images = sample.images
        labels = sample.is_ill.astype(int)
        if with_cue:
            has_cue = correlated_mask(labels, scenario.correlation, rng)
            images = plant_cue(scenario, images, has_cue, rng)

        self.network = fit_network(scenario, images, labels, n_epochs)
        self._extractor = LayerFeatureExtractor(self.network, channel_axis=1, verbose=False)
        reference = self._extractor.fit(images, labels).reference_
        self._probes = depth_estimator(n_images).fit(reference)
        self.layer_names = self._extractor.layer_names_

    def test(self, images: np.ndarray, is_ill: np.ndarray) -> _TestedModel:
        """Measure what the localizer would, once, so that the model can serve in many pairs."""
        features = self._extractor.transform(images)
        logits = np.asarray(features.outputs)
        return _TestedModel(
            measurements=measure_model(self._probes, features, features.sample_ids),
            auc=roc_auc_score(is_ill, logits[:, 1] - logits[:, 0]),
        )


class _ScenarioInjector(BaseInjector):
    """Plants a scenario's cue."""

    def __init__(self, scenario: Scenario, channel_axis: int | None = 1) -> None:
        super().__init__(channel_axis=channel_axis)
        self.scenario = scenario

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the image with the cue, and a mask of the pixels that changed."""
        (planted,) = plant_cue(self.scenario, image[None], np.array([True]), rng)
        return planted, (planted != image).any(axis=0)


def run_study(tags: Mapping[str, Any], data: Split) -> Result:
    """Train a study's models, and return a row for each use of the localizer or the tracer."""
    seeds = iter(range(tags["seed"], tags["seed"] + SEEDS_IN_A_STUDY))

    def next_scenario() -> Scenario:
        scenario = draw_scenario(next(seeds))
        rng = np.random.default_rng([scenario.seed, 6])
        correlation = float(rng.choice([1.0, rng.uniform(MIN_CORRELATION, 1.0)]))
        return replace(
            scenario, architecture=tags["architecture"], task=tags["task"], correlation=correlation
        )

    training_pool, other_images = split_pool(next_scenario(), data)
    test = other_images.take(np.arange(min(N_TEST_IMAGES, len(other_images.images))))
    clean = [_Model(next_scenario(), training_pool, with_cue=False) for _ in range(N_CLEAN_MODELS)]
    overfitted = []
    if tags["architecture"] != "pretrained head":  # which is not trained by epochs
        for _ in range(N_OVERFITTED_MODELS):
            scenario = next_scenario()
            overfitted.append(_Model(scenario, training_pool, with_cue=False, is_overfitted=True))

    rows = []
    for cue_number in range(tags["n_cues"]):
        scenario = next_scenario()
        suspect = _Model(scenario, training_pool, with_cue=True)
        setting = {
            "cue_seed": scenario.seed,
            "cue": scenario.cue,
            "cue_size": scenario.cue_size,
            "correlation": scenario.correlation,
        }
        cue_rows = _rows_of_cue(scenario, cue_number, clean, overfitted, suspect, test)
        rows += [setting | row for row in cue_rows]
    return columns_of(rows)


def _rows_of_cue(
    scenario: Scenario,
    cue_number: int,
    clean: list[_Model],
    overfitted: list[_Model],
    suspect: _Model,
    test: ImagePool,
) -> Iterator[Row]:
    """Yield the localizer's answer for every pair, and the tracer's for two of the models."""
    rng = np.random.default_rng([scenario.seed, 7])
    images = plant_cue(scenario, test.images, rng.random(len(test.images)) < 0.5, rng)
    tested_clean = [model.test(images, test.is_ill) for model in clean]
    tested_overfitted = [model.test(images, test.is_ill) for model in overfitted]
    tested_suspect = suspect.test(images, test.is_ill)
    layer_names = suspect.layer_names

    for pair in permutations(tested_clean, 2):
        yield {"truth": "clean", **_localize(*pair, layer_names=layer_names)}
    for pair in permutations(tested_overfitted, 2):
        yield {"truth": "clean, overfitted", **_localize(*pair, layer_names=layer_names)}
    for tested in tested_clean:
        truth = _truth_of_suspect(tested.auc - tested_suspect.auc)
        yield {"truth": truth, **_localize(tested, tested_suspect, layer_names=layer_names)}

    learns_edits = cue_number < N_CUES_WITH_LEARNED_EDITS
    auc_cost = float(np.mean([tested.auc for tested in tested_clean])) - tested_suspect.auc
    for row in _trace(suspect, scenario, test, learns_edits):
        yield {"truth": _truth_of_suspect(auc_cost), **row, "auc_cost": auc_cost}

    traced_clean = clean[cue_number % len(clean)]
    truth = _truth_of_clean(traced_clean.network, scenario, test)
    for row in _trace(traced_clean, scenario, test, learns_edits):
        yield {"truth": truth, **row}


def _truth_of_suspect(auc_cost: float) -> str:
    return "harmful" if auc_cost >= MIN_HARMFUL_COST else "less harmful"


def _truth_of_clean(network: nn.Module, scenario: Scenario, test: ImagePool) -> str:
    """Say whether a cue moves the score of a model that has never seen it, as noise or blur may."""
    rng = np.random.default_rng([scenario.seed, 8])
    cued_images = plant_cue(scenario, test.images, np.ones(len(test.images), dtype=bool), rng)
    without_cue = np.diff(model_outputs(network, test.images))[:, 0]
    with_cue = np.diff(model_outputs(network, cued_images))[:, 0]
    response = measure_truth(scenario, test.is_ill, without_cue, with_cue)["response"]
    if response < MAX_IGNORED_RESPONSE:
        return "clean, ignores the cue"
    return "clean, responds to the cue"


def _localize(clean: _TestedModel, suspect: _TestedModel, *, layer_names: list[str]) -> Row:
    """Give the answer of ``ShortcutLocalizer()``, by the steps that follow its measurements."""
    comparison = compare_sides([clean.measurements], [suspect.measurements], layer_names, ALPHA)
    is_refused = reason_to_refuse(comparison) is not None
    papers_layers = comparison.most_divergent_layers(PERCENTILE)
    is_named = comparison.significance.significant and not is_refused
    welch = welch_test(clean.measurements.results.depths, suspect.measurements.results.depths)
    return {
        "method": LOCALIZER,
        "is_refused": is_refused,
        "position": layer_names.index(papers_layers[0]) if is_named else np.nan,
        "auc_cost": clean.auc - suspect.auc,
        "pvalue": comparison.significance.pvalue,
        "total_divergence": comparison.divergence.sum(),
        "by_papers_rule": float(bool(papers_layers)),
        "by_welchs_test": float(welch.pvalue < ALPHA),
        "warns_of_swap": float(is_named and sides_look_swapped(comparison)),
    }


def _trace(model: _Model, scenario: Scenario, test: ImagePool, learns_edits: bool) -> Iterator[Row]:
    """Trace a cue with its injector and, on request, with edits that are learned from images."""
    attempts: dict[str, tuple[np.ndarray, Any]] = {
        TRACER_WITH_INJECTOR: (test.images, _ScenarioInjector(scenario))
    }
    if learns_edits:
        rng = np.random.default_rng([scenario.seed, 9])
        has_cue = correlated_mask(test.is_ill, LEARNED_EDITS_CORRELATION, rng)
        images = plant_cue(scenario, test.images, has_cue, rng)
        attempts[TRACER_WITH_LEARNED_EDITS] = (images, has_cue)

    tracer = ShortcutTracer(model.network, channel_axis=1, verbose=False)
    for method, (images, attribute) in attempts.items():
        try:
            layer = tracer.fit(images, test.is_ill.astype(int), attribute).deciding_layer_
        except InputError:
            yield {"method": method, "is_refused": True, "position": np.nan}
            continue
        position = np.nan if layer is None else model.layer_names.index(layer)
        yield {"method": method, "is_refused": False, "position": position}
