"""One model, repaired in every way and judged on other images."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshortcut.discovery import CueDetector
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Run, columns_of
from skshortcut.experiments.benchmarks._dfr import dfr_scores
from skshortcut.experiments.benchmarks._looks import LOOKS
from skshortcut.experiments.benchmarks._models import encoder_for, last_features
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import open_images
from skshortcut.repair import ShortcutRepair
from skshortcut.training._internal import cell_weights

POINTED = "edit, pointed at"
_FEWEST = 5


def _cells(split: Split) -> np.ndarray:
    return 2 * np.unique(np.asarray(split.cue), return_inverse=True)[1] + np.asarray(split.y)


def _judge(scores: Mapping[str, np.ndarray], judged: Split, **about: Any) -> Result:
    """Give a row for each method's log odds."""
    y, cells, rows = np.asarray(judged.y), _cells(judged), []
    weights = cell_weights(y, cells, _FEWEST)
    for method, own in scores.items():
        by_cell = pd.Series((own > 0) == y).groupby(cells)
        accuracy = by_cell.mean()[by_cell.size() >= _FEWEST]
        rows.append(
            {
                "method": method,
                "worst_group": accuracy.min(),
                "mean_of_groups": accuracy.mean(),
                "auc_balanced": roc_auc_score(y, own, sample_weight=weights),
            }
            | about
        )
    return columns_of(rows)


@torch.no_grad()
def _log_odds(model: Any, X: Any) -> np.ndarray:
    outputs = [model(torch.as_tensor(batch.pixels)) for batch in open_images(X).batches()]
    return torch.cat(outputs).diff(dim=1)[:, 0].numpy()


def _probability_ratio(repaired: np.ndarray, original: np.ndarray) -> float:
    return float(special.expit(repaired).mean() / special.expit(original).mean())


def repair_network(
    tags: Mapping[str, Any], run: Run, twin: Run, given: Split, judged: Split
) -> Result:
    """Repair a small network. With no counterexample, the cue's injector points at it."""
    model, seed = run.model()[0], tags["seed"]
    models = {"unchanged": model, "twin": twin.model()[0]}
    repair = ShortcutRepair(model, refit="all", random_state=seed, verbose=False)
    start, is_pointed = time.process_time(), tags["tie"] == 1
    if is_pointed:
        repair.set_params(method="edit", validate=False, prevalence=0.5)
        models[POINTED] = repair.fit(*_given(given), cue=LOOKS[tags["case"]][0][0]).model_
    else:
        models |= repair.fit(*_given(given)).candidates_ | {"auto": repair.model_}
    seconds = time.process_time() - start
    scores = {name: _log_odds(own, judged.X) for name, own in models.items()}
    if is_pointed:
        return _judge(scores, judged, kept="edit", time=seconds)
    features, queries = (last_features(model, None, split.X) for split in (given, judged))
    scores["DFR"] = dfr_scores(features, np.asarray(given.y), _cells(given), queries, seed)
    ratio = _probability_ratio(scores["auto"], scores["unchanged"])
    return _judge(scores, judged, kept=repair.method_, time=seconds, probability_ratio=ratio)


def _given(split: Split) -> tuple[Any, ...]:
    return split.X, split.y, np.asarray(split.cue).astype(str), split.groups


def repair_head(
    tags: Mapping[str, Any], run: Run, train: Split, given: Split, judged: Split
) -> Result:
    """Fit a logistic regression on a frozen network, and repair that Pipeline."""
    (encoder, preprocess), seed = run.model(), tags["seed"]
    extractor = LayerFeatureExtractor(encoder, "fc:input", preprocess=preprocess, verbose=False)
    model = make_pipeline(extractor, StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
    model.fit(train.X, train.y)
    features, queries = (np.asarray(extractor.transform(split.X)) for split in (given, judged))

    def repaired(method: str, cue: Any = None, **settings: Any) -> ShortcutRepair:
        repair = ShortcutRepair(model, method, random_state=seed, verbose=False, **settings)
        return repair.fit(*_given(given), cue=cue)

    start = time.process_time()
    auto = repaired("auto", prevalence=0.5, refit="all")
    seconds = time.process_time() - start
    models: dict[str, Any] = {**auto.candidates_, "unchanged": model, "auto": auto.model_}
    if tags["taught"]:
        detector = CueDetector(encoder_for(run), random_state=seed, verbose=False)
        if detector.fit(given.X, given.cue).has_skill_:
            models[POINTED] = repaired("edit", detector, prevalence=0.5).model_
    scores = {name: own[1:].decision_function(queries) for name, own in models.items()}
    scores["DFR"] = dfr_scores(features, np.asarray(given.y), _cells(given), queries, seed)
    drop_in: Any = model if auto.method_ == "unchanged" else repaired(auto.method_).model_
    ratio = _probability_ratio(drop_in[1:].decision_function(queries), scores["unchanged"])
    return _judge(scores, judged, kept=auto.method_, time=seconds, probability_ratio=ratio)
