"""The trials of the repair's benchmark: repair one model in every way, and test each result.

A group is a pairing of a label with a value of the cue, as in work on worst-group accuracy.
"""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshortcut.discovery import CueDetector
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Run, columns_of
from skshortcut.experiments.benchmarks._dfr import dfr_scores
from skshortcut.experiments.benchmarks._looks import LOOKS
from skshortcut.experiments.benchmarks._models import (
    encoder_for,
    last_features,
    log_odds,
    logistic_head,
)
from skshortcut.features import LayerFeatureExtractor
from skshortcut.repair import ShortcutRepair
from skshortcut.training._internal import cell_weights

# The tables' name for method="edit" when it is given the cue's injector or detector.
EDIT_WITH_KNOWN_CUE = "edit, pointed at"
# A group with fewer test images is left out of the accuracies.
_MIN_GROUP_SIZE = 5


def repair_network(
    tags: Mapping[str, Any], run: Run, twin: Run, held_out: Split, test: Split
) -> Result:
    """Repair a small network with ``held_out``. ``twin`` is the same one, trained with no cue."""
    model, _ = run.model()
    twin_model, _ = twin.model()
    scores = {"unchanged": log_odds(model, test.X), "twin": log_odds(twin_model, test.X)}
    repair = ShortcutRepair(model, refit="all", random_state=tags["seed"], verbose=False)

    if tags["tie"] == 1:
        # No image contradicts the cue, so the repair must be told what the cue is.
        repair.set_params(method="edit", validate=False, prevalence=0.5)
        seconds = _fit_repair(repair, held_out, cue=LOOKS[tags["case"]].injectors[0])
        scores[EDIT_WITH_KNOWN_CUE] = log_odds(repair.model_, test.X)
        return _evaluate(scores, test, kept="edit", time=seconds)

    seconds = _fit_repair(repair, held_out)
    for method, candidate in repair.candidates_.items():
        scores[method] = log_odds(candidate, test.X)
    scores["auto"] = log_odds(repair.model_, test.X)
    scores["DFR"] = dfr_scores(
        last_features(model, None, held_out.X),
        np.asarray(held_out.y),
        _group_codes(held_out),
        last_features(model, None, test.X),
        tags["seed"],
    )
    ratio = _probability_ratio(scores["auto"], scores["unchanged"])
    return _evaluate(scores, test, kept=repair.method_, time=seconds, probability_ratio=ratio)


def repair_head(
    tags: Mapping[str, Any], run: Run, train: Split, held_out: Split, test: Split
) -> Result:
    """Fit a logistic regression on the run's frozen network, and repair that Pipeline."""
    seed = tags["seed"]
    options: dict[str, Any] = {"random_state": seed, "verbose": False}
    network, preprocess = run.model()
    extractor = LayerFeatureExtractor(network, "fc:input", preprocess=preprocess, verbose=False)
    model = make_pipeline(extractor, StandardScaler(), logistic_head()).fit(train.X, train.y)
    held_out_features = np.asarray(extractor.transform(held_out.X))
    test_features = np.asarray(extractor.transform(test.X))

    def test_scores(pipeline: Any) -> np.ndarray:
        # Every Pipeline starts with the same frozen network, which need not run again.
        return pipeline[1:].decision_function(test_features)

    auto = ShortcutRepair(model, "auto", prevalence=0.5, refit="all", **options)
    seconds = _fit_repair(auto, held_out)
    scores = {method: test_scores(candidate) for method, candidate in auto.candidates_.items()}
    scores["unchanged"] = test_scores(model)
    scores["auto"] = test_scores(auto.model_)

    if tags["taught"]:
        detector = CueDetector(encoder_for(run), **options).fit(held_out.X, held_out.cue)
        if detector.has_skill_:
            edit = ShortcutRepair(model, "edit", prevalence=0.5, **options)
            _fit_repair(edit, held_out, cue=detector)
            scores[EDIT_WITH_KNOWN_CUE] = test_scores(edit.model_)
    scores["DFR"] = dfr_scores(
        held_out_features, np.asarray(held_out.y), _group_codes(held_out), test_features, seed
    )

    # prevalence=0.5 shifts the probabilities on purpose, so their ratio is measured without it.
    default_scores = scores["unchanged"]
    if auto.method_ != "unchanged":
        default_repair = ShortcutRepair(model, auto.method_, **options)
        _fit_repair(default_repair, held_out)
        default_scores = test_scores(default_repair.model_)
    ratio = _probability_ratio(default_scores, scores["unchanged"])
    return _evaluate(scores, test, kept=auto.method_, time=seconds, probability_ratio=ratio)


def _fit_repair(repair: ShortcutRepair, data: Split, cue: Any = None) -> float:
    """Fit the repair, and return the seconds of CPU time that it took."""
    attribute = np.asarray(data.cue).astype(str)
    start = time.process_time()
    repair.fit(data.X, data.y, attribute, data.groups, cue=cue)
    return time.process_time() - start


def _group_codes(data: Split) -> np.ndarray:
    _, cue_codes = np.unique(np.asarray(data.cue), return_inverse=True)
    return 2 * cue_codes + np.asarray(data.y)


def _probability_ratio(repaired_scores: np.ndarray, original_scores: np.ndarray) -> float:
    """Return the repaired model's mean probability of class 1, over the original model's."""
    return float(special.expit(repaired_scores).mean() / special.expit(original_scores).mean())


def _evaluate(scores: Mapping[str, np.ndarray], test: Split, **shared_columns: Any) -> Result:
    """Return a row of accuracies for each method, from its log odds of the test images."""
    y = np.asarray(test.y)
    groups = _group_codes(test)
    weights = cell_weights(y, groups, _MIN_GROUP_SIZE)
    rows = []
    for method, method_scores in scores.items():
        predicted = method_scores > 0
        by_group = pd.Series(predicted == y).groupby(groups)
        accuracies = by_group.mean()[by_group.size() >= _MIN_GROUP_SIZE]
        rows.append(
            {
                "method": method,
                "worst_group": accuracies.min(),
                "mean_of_groups": accuracies.mean(),
                "auc_balanced": roc_auc_score(y, method_scores, sample_weight=weights),
                **shared_columns,
            }
        )
    return columns_of(rows)
