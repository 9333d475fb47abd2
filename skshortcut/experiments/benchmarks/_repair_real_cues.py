"""Repairs of logistic regressions on a frozen network, which have learned a real cue.

A group is a pairing of a label with a value of the cue, as in work on worst-group accuracy.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skshortcut.discovery import RegionSegmenter
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._standins import load, rank_within_class, resized
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._audit_trials import Row
from skshortcut.experiments.benchmarks._dfr import dfr_scores
from skshortcut.experiments.benchmarks._models import encoder_for, logistic_head
from skshortcut.experiments.benchmarks._repair_trials import FIRST_SEED
from skshortcut.experiments.benchmarks._traps import ARTEFACTS, lesions, trap_rows
from skshortcut.features import LayerFeatureExtractor
from skshortcut.repair import ShortcutRepair
from skshortcut.repair._internal import UNCHANGED, balancing_offsets
from skshortcut.training._internal import cell_weights

# The tables' names for two more repairs of each case.
WITH_LABEL_NOISE = "auto, of embeddings, allowing 5% of wrong labels"
BY_BACKGROUND = "auto, by the background"

_N_SEEDS = 3
_IMAGE_SIZE = 128

# A group with fewer test images is left out of the accuracies.
_MIN_GROUP_SIZE = 5

# Waterbirds' images for the head, for the repair by background, and of each group for the test.
_N_TRAINING_BIRDS = 1000
_N_SEGMENTED_BIRDS = 400
_N_TEST_BIRDS_PER_GROUP = 500


def real_cue_trials(scale: Scale, encoder: Run) -> list[Trial]:
    """Return a trial for each real cue."""
    pools = {artefact: lesions(scale, artefact) for artefact in ARTEFACTS}
    pools["calipers"] = (
        _load(scale, "busi", ["train", "val"], "calipers"),
        _load(scale, "busi", ["test"], "calipers"),
    )
    pools["source"] = (
        _load(scale, "ham10000_melanoma", ["train"], "source"),
        _load(scale, "ham10000_melanoma", ["test"], "source"),
    )
    trials = []
    for case, (pool, test) in pools.items():
        tags = {"part": "real", "case": case, "n_seeds": len(scale.grid(range(_N_SEEDS)))}
        trials.append(Trial(tags, repair_real_cue, {"run": encoder, "pool": pool, "test": test}))

    tags = {"part": "real", "case": "place"}
    trials.append(Trial(tags, repair_waterbirds, {"run": encoder, **_waterbirds(scale)}))
    return trials


def _load(scale: Scale, name: str, splits: list[str], cue: str) -> Split:
    """Join some splits of a dataset's first two classes."""
    parts = [load(scale, name, split, classes=[0, 1]) for split in splits]
    if name != "ham10000_melanoma":  # which is smaller already
        parts = [resized(part, scale.size(_IMAGE_SIZE, _IMAGE_SIZE), channels=3) for part in parts]
    return Split(
        X=np.concatenate([part.X for part in parts]),
        y=np.concatenate([part.y for part in parts]),
        cue=np.concatenate([part.frame[cue].to_numpy().tolist() for part in parts]),
        groups=parts[0].groups if len(parts) == 1 else None,
    )


def _waterbirds(scale: Scale) -> dict[str, Split]:
    rng = np.random.default_rng(FIRST_SEED)
    train, held_out, test = (
        _load(scale, "waterbirds", [split], "place") for split in ("train", "val", "test")
    )
    rows = rng.permutation(len(train.X))
    n_training = min(_N_TRAINING_BIRDS, len(rows) // 2)
    unused = train.take(rows[n_training:])
    on_usual_place = unused.take(np.asarray(unused.y) == unused.cue)
    test = test.take(rng.permutation(len(test.X)))
    return {
        "train": train.take(rows[:n_training]),
        "held_out": held_out,
        "confounded": on_usual_place.take(
            rank_within_class(on_usual_place.y) < _N_SEGMENTED_BIRDS / 2
        ),
        "test": test.take(rank_within_class(_group_codes(test)) < _N_TEST_BIRDS_PER_GROUP),
    }


class _FrozenNetwork:
    """The features of a run's network, and the scores of the test images by any head on them."""

    def __init__(self, run: Run, test: Split) -> None:
        network, preprocess = run.model()
        extractor = LayerFeatureExtractor(network, "fc:input", preprocess=preprocess, verbose=False)
        self.extractor = extractor.fit(test.X[:8])
        self.test = test
        self.test_features = self.features(test)

    def features(self, data: Split) -> np.ndarray:
        """Encode some images."""
        return np.asarray(self.extractor.transform(data.X))

    def with_head(self, features: np.ndarray, y: Any) -> Pipeline:
        """Return a Pipeline of images, whose head is fitted on these features."""
        head = make_pipeline(StandardScaler(), logistic_head()).fit(features, y)
        return Pipeline([("encoder", self.extractor), *head.steps])

    def log_odds(self, model: Pipeline) -> np.ndarray:
        """Score the test images by a Pipeline's last two steps."""
        return model[-2:].decision_function(self.test_features)


def repair_real_cue(tags: Mapping[str, Any], run: Run, pool: Split, test: Split) -> Result:
    """For each seed, train a head on half of the pool, and repair it on the other half."""
    network = _FrozenNetwork(run, test)
    features = network.features(pool)
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + tags["n_seeds"]):
        train, held_out = (
            _halves_by_group(pool, seed) if pool.groups is not None else _traps(pool, seed)
        )
        model = network.with_head(features[train], np.asarray(pool.y)[train])
        rows += _repair_by_attribute(network, model, pool.take(held_out), features[held_out], seed)
    return columns_of(rows)


def repair_waterbirds(
    tags: Mapping[str, Any], run: Run, train: Split, held_out: Split, confounded: Split, test: Split
) -> Result:
    """Repair by the recorded place, and by the background of birds that are all on their own."""
    network = _FrozenNetwork(run, test)
    model = network.with_head(network.features(train), train.y)
    rows = _repair_by_attribute(network, model, held_out, network.features(held_out), FIRST_SEED)

    regions = RegionSegmenter(encoder_for(run), verbose=False).fit(confounded.X, confounded.y)
    if regions.has_background_:
        repair = ShortcutRepair(model, verbose=False)
        repair.fit(confounded.X, confounded.y, cue=regions.background(confounded.X))
        offset = repair.results_.loc[repair.method_, "offset"]
        log_odds = network.log_odds(repair.model_)
        rows.append(_evaluate(BY_BACKGROUND, log_odds, offset, test, FIRST_SEED, repair.method_))
    return columns_of(rows)


def _traps(pool: Split, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of two halves of a trap set, which share each group equally."""
    rows = trap_rows(pool, seed)
    rows = rows[np.argsort(_group_codes(pool)[rows], kind="stable")]
    return rows[::2], rows[1::2]


def _halves_by_group(pool: Split, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of half of the lesions, each with all of its images, and the other rows."""
    lesion_codes, lesion_ids = pd.factorize(np.asarray(pool.groups))
    is_held_out = np.random.default_rng(seed).permutation(len(lesion_ids))[lesion_codes] % 2 == 1
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def _repair_by_attribute(
    network: _FrozenNetwork, model: Pipeline, held_out: Split, features: np.ndarray, seed: int
) -> list[Row]:
    """Return a row for the original, for DFR, and for each repair.

    The labels of all these datasets are confirmed, so none is taken to be wrong.
    """
    test = network.test
    y = np.asarray(held_out.y)
    groups = _group_codes(held_out)
    logits = np.column_stack([np.zeros(len(y)), model[1:].decision_function(features)])
    weights = cell_weights(y, groups, _MIN_GROUP_SIZE)
    original_offset = -np.diff(balancing_offsets(logits, y, weights)).item()

    def evaluate(name: str, repair: ShortcutRepair) -> Row:
        method = repair.method_
        offset = original_offset if method == UNCHANGED else repair.results_.loc[method, "offset"]
        return _evaluate(name, network.log_odds(repair.model_), offset, test, seed, method)

    options: dict[str, Any] = {"random_state": seed, "verbose": False}
    arguments = (y, np.asarray(held_out.cue).astype(str), held_out.groups)
    auto = ShortcutRepair(model, label_noise=0, **options).fit(held_out.X, *arguments)
    named = ShortcutRepair(model[1:], "last_layer", **options).fit(features, *arguments)
    cautious = ShortcutRepair(model[1:], **options).fit(features, *arguments)
    dfr_log_odds = dfr_scores(features, y, groups, network.test_features, seed)
    return [
        _evaluate(UNCHANGED, network.log_odds(model), original_offset, test, seed, UNCHANGED),
        _evaluate("DFR", dfr_log_odds, 0.0, test, seed, "DFR"),
        evaluate("last_layer", named),
        evaluate("auto", auto),
        evaluate(WITH_LABEL_NOISE, cautious),
    ]


def _group_codes(data: Split) -> np.ndarray:
    _, cue_codes = np.unique(np.asarray(data.cue), return_inverse=True)
    return 2 * cue_codes + np.asarray(data.y)


def _evaluate(
    method: str, log_odds: np.ndarray, offset: float, test: Split, seed: int, kept: str
) -> Row:
    """Measure a model as it is handed over, and without its offset, as with prevalence=0.5."""
    y = np.asarray(test.y)
    groups = _group_codes(test)
    by_group = pd.Series((log_odds > offset) == y).groupby(groups)
    accuracies = by_group.mean()[by_group.size() >= _MIN_GROUP_SIZE]
    weights = cell_weights(y, groups, _MIN_GROUP_SIZE)
    return {
        "seed": seed,
        "method": method,
        "kept": kept,
        "worst_group": accuracies.min(),
        "mean_of_groups": accuracies.mean(),
        "auc_balanced": roc_auc_score(y, log_odds, sample_weight=weights),
        "sensitivity": np.mean(log_odds[y == 1] > 0),
        "specificity": np.mean(log_odds[y == 0] <= 0),
    }
