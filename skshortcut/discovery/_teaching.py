"""A linear classifier for a cue, from a few answers among many images that nobody has looked at.

``answers`` has an entry for each image: 1 if it has the cue, 0 if not, and -1 if it is unanswered.
An *example* is any image whose answer is 1. ``label_codes`` holds the index of each image's
diagnosis.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from skshortcut._stats import assign_folds, auc, unit_rows
from skshortcut.discovery._splits import (
    DISTINCT_SEPARATION,
    LabelGroups,
    separation,
    two_means_threshold,
)

UNANSWERED = -1

N_FOLDS = 5

# The fewest answers of one kind, yes or no, that are of use.
MIN_EXAMPLES = 5

# For speed, at most this many unanswered images are learned from.
MAX_UNANSWERED = 1000

# The weight of all unanswered images together, relative to that of all examples of the cue.
UNANSWERED_WEIGHT = 0.3

# An unanswered image or a no keeps a little weight, even if its diagnosis has no example.
MIN_DIAGNOSIS_WEIGHT = 1e-3

# The inverse penalty of the classifier. The sample weights sum to 1, so the penalty is strong, as
# it must be with far more features than examples.
CLASSIFIER_C = 0.3

# The inverse penalty of the calibration. It is weak, but keeps the slope finite where the scores
# separate the answers.
CALIBRATION_C = 10

# The number of examples that a user is expected to pick by hand, before any question is asked.
N_INITIAL_EXAMPLES = 10

# The least weight of a yes in the calibration, where a no has the weight 1.
MIN_POSITIVE_WEIGHT = 0.2

# The classifier has skill if chance is rejected at this level. Held-out scores are not independent,
# so their rank test rejects by chance more often than this.
SKILL_ALPHA = 0.015

# A gap in the scores becomes the threshold only if this share of the examples lies above it.
MIN_RECALL_AT_GAP = 0.9


@dataclass(frozen=True)
class CueClassifier:
    """Takes the cue to be present where ``features @ coefficients`` exceeds ``threshold``.

    ``auc`` is its estimated AUC over all images, and ``has_skill`` says whether it beats chance.
    """

    coefficients: np.ndarray
    threshold: float
    auc: float
    has_skill: bool


def fit_cue_classifier(
    features: np.ndarray,
    answers: np.ndarray,
    label_codes: np.ndarray,
    ids: np.ndarray,
    patients: np.ndarray | None,
    seed: int,
) -> CueClassifier:
    """Fit and cross-validate a classifier on features of shape ``(n_images, n_features)``."""
    folds = assign_folds(ids, answers + 1, patients, N_FOLDS, seed)  # codes start at 0
    coefficients, held_out_scores = _cross_validate(features, answers, label_codes, ids, folds)

    is_example = answers == 1
    has_negatives = (answers == 0).sum() >= MIN_EXAMPLES
    if has_negatives:
        p_value = _rank_sum_test(held_out_scores, answers, label_codes)
        probabilities = _impute_answers(held_out_scores, answers)
    else:
        p_value = _similarity_test(features, is_example, label_codes, seed)
        probabilities = is_example.astype(float)

    threshold = _threshold_at_gap(features @ coefficients, held_out_scores[is_example])
    if threshold is None:
        threshold = _best_threshold(held_out_scores, probabilities, has_negatives)
    expected_auc = _expected_auc(held_out_scores, probabilities)
    return CueClassifier(coefficients, threshold, expected_auc, bool(p_value <= SKILL_ALPHA))


def _cross_validate(
    features: np.ndarray,
    answers: np.ndarray,
    label_codes: np.ndarray,
    ids: np.ndarray,
    folds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a logistic regression for each fold, with unanswered images as weak negatives.

    Return the mean of their coefficients, and each image's held-out score.
    """
    answered_rows = np.flatnonzero(answers != UNANSWERED)
    unanswered_rows = np.flatnonzero(answers == UNANSWERED)
    # The ids are hashes, so this is a random subset that does not depend on the images' order.
    unanswered_rows = unanswered_rows[np.argsort(ids[unanswered_rows])][:MAX_UNANSWERED]
    rows = np.concatenate([answered_rows, unanswered_rows])

    coefficients_by_fold = []
    held_out_scores = np.zeros(len(answers))
    for fold in np.unique(folds):
        train_rows = rows[folds[rows] != fold]
        is_example = answers[train_rows] == 1
        if is_example.all() or not is_example.any():
            raise ValueError("The examples must come from several patients, and so must the rest.")
        sample_weight = _sample_weights(answers[train_rows], label_codes[train_rows])
        model = LogisticRegression(C=CLASSIFIER_C, max_iter=200)
        model.fit(features[train_rows], is_example, sample_weight=sample_weight)

        # Give every fold's scores unit variance, so that they can be pooled.
        coefficients = model.coef_[0]
        coefficients = coefficients / (features @ coefficients).std().clip(min=1e-12)
        coefficients_by_fold.append(coefficients)
        held_out_scores[folds == fold] = features[folds == fold] @ coefficients
    return np.mean(coefficients_by_fold, axis=0), held_out_scores


def _sample_weights(answers: np.ndarray, label_codes: np.ndarray) -> np.ndarray:
    """Weigh the examples and the other images equally within each diagnosis.

    The disease then cannot tell them apart.
    """
    is_example = answers == 1
    is_unanswered = answers == UNANSWERED
    weights = np.ones(len(answers))
    weights[is_unanswered] = UNANSWERED_WEIGHT * is_example.sum() / max(is_unanswered.sum(), 1)

    example_totals = np.bincount(label_codes, np.where(is_example, weights, 0))
    other_totals = np.bincount(label_codes, np.where(is_example, 0, weights))
    diagnosis_factors = (example_totals + MIN_DIAGNOSIS_WEIGHT) / other_totals.clip(min=1e-12)
    weights[~is_example] *= diagnosis_factors[label_codes[~is_example]]
    return weights / weights.sum()


def _rank_sum_test(scores: np.ndarray, answers: np.ndarray, label_codes: np.ndarray) -> float:
    """Return the p-value of a one-sided Mann-Whitney test of yes against no.

    Only images of one diagnosis are compared, and the diagnoses' U statistics are added up.
    """
    is_answered = answers != UNANSWERED
    is_example = answers == 1
    answered_auc = auc(
        scores[is_answered], is_example[is_answered], within=label_codes[is_answered]
    )
    n_yes = np.bincount(label_codes, weights=is_example)
    n_no = np.bincount(label_codes, weights=answers == 0)
    n_pairs = n_yes * n_no
    if not n_pairs.any():
        return 1.0

    # The variance of each diagnosis's U statistic, if the scores say nothing about the answers.
    null_variances = n_pairs * (n_yes + n_no + 1) / 12
    null_standard_error = np.sqrt(null_variances.sum()) / n_pairs.sum()
    return float(special.ndtr((0.5 - answered_auc.value) / null_standard_error))


def _similarity_test(
    features: np.ndarray, is_example: np.ndarray, label_codes: np.ndarray, seed: int
) -> float:
    """Return the p-value of a permutation test of whether the examples resemble each other.

    They are compared with random sets that have as many images of each diagnosis.
    """
    unit_features = unit_rows(LabelGroups(label_codes).centre(features))

    def similarity(rows: np.ndarray) -> float:
        return float(np.linalg.norm(unit_features[rows].sum(axis=0)))

    rows_by_label = [np.flatnonzero(label_codes == code) for code in range(label_codes.max() + 1)]
    examples_by_label = np.bincount(label_codes[is_example], minlength=len(rows_by_label))
    observed = similarity(np.flatnonzero(is_example))

    rng = np.random.default_rng(seed)
    n_permutations = 999
    n_as_similar = 0
    for _ in range(n_permutations):
        random_rows = [
            rng.choice(rows, n_examples, replace=False)
            for rows, n_examples in zip(rows_by_label, examples_by_label, strict=True)
        ]
        if similarity(np.concatenate(random_rows)) >= observed:
            n_as_similar += 1
    return (n_as_similar + 1) / (n_permutations + 1)


def _impute_answers(scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Return the answers, with the probability of a yes in place of each missing one.

    Questions are chosen by their score, so the AUC among the answered images is biased. The
    probability of a yes at a given score is not, and Platt scaling estimates that.
    """
    is_answered = answers != UNANSWERED
    given_answers = answers[is_answered]

    # The first examples were picked for having the cue, which inflates the share of yeses. Their
    # number is taken off the positives' total weight, less so as more of the images are answered.
    share_unanswered = 1 - is_answered.mean()
    n_positives = (answers == 1).sum()
    n_discounted = N_INITIAL_EXAMPLES * share_unanswered
    positive_weight = np.clip(1 - n_discounted / n_positives, MIN_POSITIVE_WEIGHT, 1)
    sample_weight = np.where(given_answers == 1, positive_weight, 1)

    calibration = LogisticRegression(C=CALIBRATION_C)
    calibration.fit(scores[is_answered, None], given_answers, sample_weight=sample_weight)
    probabilities = calibration.predict_proba(scores[:, None])[:, 1]
    return np.where(is_answered, answers, probabilities)


def _threshold_at_gap(scores: np.ndarray, example_scores: np.ndarray) -> float | None:
    """Return the middle of the gap, if the scores form two groups with the examples in the top."""
    column = scores[:, None]
    threshold = two_means_threshold(column)
    one_group = LabelGroups(np.zeros(len(scores)))  # the diagnoses play no part here
    cohens_d = separation(column - threshold, one_group)[0]  # between scores above and below
    is_distinct = cohens_d >= DISTINCT_SEPARATION
    recall = np.mean(example_scores > threshold)
    if is_distinct and recall >= MIN_RECALL_AT_GAP:
        return float(threshold[0])
    return None


def _best_threshold(scores: np.ndarray, probabilities: np.ndarray, has_negatives: bool) -> float:
    """Return the threshold with the best expected F1, given each image's probability of the cue."""
    order = np.argsort(-scores, kind="stable")
    true_positives = probabilities[order].cumsum()
    n_flagged = np.arange(1, len(order) + 1)
    if has_negatives:
        n_positives = true_positives[-1]
        quality = true_positives / (n_flagged + n_positives)  # half of F1
    else:
        # With positives only, the precision is known up to a constant factor. That would move the
        # maximum of F1, but not that of precision times recall.
        quality = true_positives**2 / n_flagged
    # The threshold lies midway between two scores, so at least one image is left below it.
    last_flagged = quality[:-1].argmax()
    return float(scores[order[last_flagged : last_flagged + 2]].mean())


def _expected_auc(scores: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the AUC, counting each image as positive and as negative by its probability."""
    positives = probabilities[np.argsort(-scores, kind="stable")]
    negatives = 1 - positives
    cumulative_positives = positives.cumsum()
    positives_ranked_higher = cumulative_positives - positives / 2
    n_positives = cumulative_positives[-1]
    return float(negatives @ positives_ranked_higher / negatives.sum() / n_positives)
