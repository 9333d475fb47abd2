"""The trial of the finder's benchmark: search one model, and compare the leads with the true cues.

A lead is a score for each image that a method proposes as a possible cue.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

from skshortcut._stats import auc
from skshortcut.discovery import ShortcutFinder
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Run, columns_of
from skshortcut.experiments.benchmarks._domino import Domino
from skshortcut.experiments.benchmarks._models import encoder_for, last_features

FINDER_WITH_ENCODER = "finder, with an encoder"

_N_LEADS = 5
_PRECISION_AT = 10


def search(tags: Mapping[str, Any], run: Run, searched: Split, test: Split) -> Result:
    """Fit each method on ``searched``, and return how well its leads recover the cues of ``test``.

    The methods are the finder, the model's own score, Domino and, with the tag ``encoder``, the
    finder with an encoder. There is a row for each seed, cue and method. A model with no cue has a
    row for each seed, which says only whether the finder raised an alarm.
    """
    model, preprocess = run.model()
    searched_features = last_features(model, preprocess, searched.X)
    searched_probabilities = special.expit(_head_log_odds(model, searched_features))
    test_features = last_features(model, preprocess, test.X)
    test_cues = np.asarray(test.cue)
    n_cues = test_cues.shape[1]

    rows = []
    for seed in map(int, tags["seeds"].split()):
        finder = ShortcutFinder(
            model, _N_LEADS, preprocess=preprocess, random_state=seed, verbose=False
        )
        finder.fit(searched.X, searched.y, searched.groups)
        alarms = {
            "seed": seed,
            "any_priority": finder.cues_["priority"].any(),
            "any_confirmed": finder.cues_["confirmed"].any(),
        }
        if n_cues == 0:
            rows.append({**alarms, "method": "finder"})
            continue

        domino = Domino(_N_LEADS, seed)
        domino.fit(searched_features, np.asarray(searched.y), searched_probabilities)
        leads_by_method = {
            "finder": finder.transform(test.X).to_numpy(),
            "score": _head_log_odds(model, test_features)[:, np.newaxis],
            "domino": domino.transform(test_features),
        }
        if tags.get("encoder"):
            with_encoder = clone(finder).set_params(encoder=encoder_for(run))
            with_encoder.fit(searched.X, searched.y)
            leads_by_method[FINDER_WITH_ENCODER] = with_encoder.transform(test.X).to_numpy()

        for column in range(n_cues):
            usual_cue = _usual_cue(run.job.train, column)
            for method, leads in leads_by_method.items():
                measures = recovery(leads, test_cues[:, column], np.asarray(test.y), usual_cue)
                rows.append({**alarms, "method": method, **measures})
    return columns_of(rows)


def _head_log_odds(model: Any, features: np.ndarray) -> np.ndarray:
    """Return a ResNet's log odds of class 1 from its last features, without running it again."""
    weight = model.fc.weight.numpy(force=True)
    bias = model.fc.bias.numpy(force=True)
    logits = features @ weight.T + bias
    return logits[:, 1] - logits[:, 0]


def _usual_cue(train: Split, column: int) -> np.ndarray:
    """Return, for each class, whether most of its training images have this column's cue."""
    has_cue = pd.Series(np.asarray(train.cue)[:, column])
    return has_cue.groupby(train.y).mean().to_numpy() > 0.5


def recovery(
    leads: np.ndarray, cue: np.ndarray, y: np.ndarray, usual_cue: np.ndarray
) -> dict[str, float]:
    """Measure how well some leads recover a cue. A lead may point towards the cue or away from it.

    Parameters
    ----------
    leads : ndarray of shape (n_images, n_leads)
        A method's leads, in the order in which it ranks them.
    cue, y : ndarray of shape (n_images,)
        Whether each image has the cue, and its class, both as 0 or 1.
    usual_cue : ndarray of shape (2,)
        Whether most training images of each class have the cue.

    Returns
    -------
    dict
        The best lead's ``auc`` for the cue among images of the same class, its
        ``precision_at_10``, and ``auc_of_first``, the first lead's AUC.
    """
    aucs = np.array([auc(lead, cue == 1, within=y).value for lead in leads.T])
    distances_from_chance = np.abs(aucs - 0.5)
    best = int(distances_from_chance.argmax())
    cue_scores = leads[:, best] * np.sign(aucs[best] - 0.5)
    return {
        "auc": 0.5 + distances_from_chance[best],
        "precision_at_10": _precision(cue_scores, cue, y, usual_cue),
        "auc_of_first": 0.5 + distances_from_chance[0],
    }


def _precision(
    cue_scores: np.ndarray, cue: np.ndarray, y: np.ndarray, usual_cue: np.ndarray
) -> float:
    """Return the share of truly unusual images among the ten that a lead ranks as most unusual.

    An image is unusual if it differs from its class's usual cue. The result is the mean over the
    classes that have ten such images, or NaN if neither has.
    """
    precisions = []
    for label in np.unique(y):
        in_class = y == label
        is_unusual = cue[in_class] != usual_cue[label]
        if is_unusual.sum() < _PRECISION_AT:
            continue
        typicality = cue_scores[in_class] if usual_cue[label] else -cue_scores[in_class]
        least_typical = np.argsort(typicality)[:_PRECISION_AT]
        precisions.append(is_unusual[least_typical].mean())
    return float(np.mean(precisions)) if precisions else np.nan
