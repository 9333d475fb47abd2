"""A linear score for a cue, from a few answers among many images that nobody has looked at."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from skshortcut._stats import auc, deal_units, unit_rows
from skshortcut.discovery._directions import Labels, two_means_cut
from skshortcut.discovery._leads import separation

UNKNOWN, FEWEST_EXAMPLES = -1, 5
_FOLDS, _STRENGTH, _MOST_UNKNOWN = 5, 0.3, 1000
_UNKNOWN_WEIGHT = 0.3  # of all images without an answer, against all examples
_USUAL_EXAMPLES = 10
_BY_CHANCE, _DRAWS, _DISTINCT = 0.015, 999, 4


@dataclass(frozen=True)
class Taught:
    """Its ``weights`` and ``cut``, its ``auc`` over all images, and whether it beats chance."""

    weights: np.ndarray
    cut: float
    auc: float
    has_skill: bool


def teach(
    features: np.ndarray,
    answers: np.ndarray,
    classes: np.ndarray,
    ids: np.ndarray,
    units: np.ndarray | None,
    seed: int,
) -> Taught:
    """Average the fits of five folds. Images without an answer are weak examples of no cue."""
    fold = deal_units(ids, answers + 1, units, _FOLDS, seed)
    unknown = np.flatnonzero(answers == UNKNOWN)
    used = np.r_[
        np.flatnonzero(answers != UNKNOWN), unknown[np.argsort(ids[unknown])][:_MOST_UNKNOWN]
    ]
    weights, held_out = [], np.zeros(len(answers))
    for number in np.unique(fold):
        rows = used[fold[used] != number]
        if len(set(answers[rows] == 1)) < 2:
            raise ValueError("The examples must come from several patients, and so must the rest.")
        model = LogisticRegression(C=_STRENGTH, max_iter=200)
        model.fit(features[rows], answers[rows] == 1, _weights(answers[rows], classes[rows]))
        # Each fold's scores get one scale, so that they can be pooled.
        weights.append(model.coef_[0] / (features @ model.coef_[0]).std().clip(1e-12))
        held_out[fold == number] = features[fold == number] @ weights[-1]
    is_yes, is_known = answers == 1, answers != UNKNOWN
    has_noes = (answers == 0).sum() >= FEWEST_EXAMPLES
    if has_noes:
        area = auc(held_out[is_known], is_yes[is_known], within=classes[is_known]).value
        error = np.sqrt((1 / is_yes.sum() + 1 / (answers == 0).sum()) / 12)
        chance = special.ndtr((0.5 - area) / error)
    else:
        chance = _chance_of_likeness(features, is_yes, classes, seed)
    mean = np.mean(weights, axis=0)
    cut, area = _cut_and_auc(
        held_out, _chances(held_out, answers) if has_noes else 1.0 * is_yes, has_noes
    )
    # Where the images fall into two clear groups, the gap between them is the better cut.
    scores = (features @ mean)[:, None]
    middle = two_means_cut(scores)
    if (
        separation(scores - middle, Labels(0 * classes))[0] >= _DISTINCT
        and np.mean(held_out[is_yes] > middle) >= 0.9
    ):
        cut = float(middle[0])
    return Taught(mean, cut, area, bool(chance <= _BY_CHANCE))


def _chance_of_likeness(
    features: np.ndarray, is_example: np.ndarray, classes: np.ndarray, seed: int
) -> float:
    """Say how often as many images of the same classes, drawn at random, are as alike."""
    rng, within = np.random.default_rng(seed), unit_rows(Labels(classes).residuals(features))
    members = [np.flatnonzero(classes == code) for code in range(classes.max() + 1)]
    counts = np.bincount(classes[is_example], minlength=len(members))
    sets = [np.flatnonzero(is_example)] + [
        np.concatenate(
            [rng.choice(own, n, replace=False) for own, n in zip(members, counts, strict=True)]
        )
        for _ in range(_DRAWS)
    ]
    likeness = np.array([np.linalg.norm(within[rows].sum(axis=0)) for rows in sets])
    return float(np.mean(likeness >= likeness[0]))


def _weights(answers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give both sides one weight in each class, so that the disease does not tell them apart."""
    is_yes, is_unknown = answers == 1, answers == UNKNOWN
    weights = np.where(is_unknown, _UNKNOWN_WEIGHT * is_yes.sum() / max(is_unknown.sum(), 1), 1.0)
    yes, others = (np.bincount(classes, weights * side) for side in (is_yes, ~is_yes))
    weights[~is_yes] *= ((yes + 1e-3) / others.clip(1e-12))[classes[~is_yes]]
    return weights / weights.sum()


def _chances(scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Return the answers, with the chance of a yes in place of those that are missing.

    Questions are chosen by the score, so the answers' AUC misleads, but their rise with the score
    does not. The first examples were chosen for having the cue, and are discounted.
    """
    is_known, n_yes = answers != UNKNOWN, (answers == 1).sum()
    discount = np.clip(1 - _USUAL_EXAMPLES * (1 - is_known.mean()) / n_yes, 0.2, 1)
    curve = LogisticRegression(C=10).fit(
        scores[is_known, None], answers[is_known], np.where(answers[is_known], discount, 1)
    )
    return np.where(is_known, answers, curve.predict_proba(scores[:, None])[:, 1])


def _cut_and_auc(scores: np.ndarray, chances: np.ndarray, has_noes: bool) -> tuple[float, float]:
    """Return the cut with the best F1 and the AUC, were each image marked with its chance."""
    order = np.argsort(-scores, kind="stable")
    found, flagged = chances[order].cumsum(), np.arange(1, len(order) + 1)
    # Without a no, the precision is known up to a factor, which its product with recall allows.
    best = (found / (flagged + found[-1]) if has_noes else found**2 / flagged)[:-1].argmax()
    others = 1 - chances[order]
    area = others @ (found - chances[order] / 2) / others.sum() / found[-1]
    return float(scores[order[best : best + 2]].mean()), float(area)
