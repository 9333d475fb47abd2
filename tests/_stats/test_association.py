"""The rank tests, against scikit-learn, scipy, least squares and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from skshortcut._stats import (
    association_test,
    fit_ranks,
    indicator_columns,
    patient_weights,
    ranks_within_labels,
    spline_columns,
)


def run(scores, labels, codes, patients=None, confounders=(), level=0.05, min_effect=0.0):
    weights = patient_weights(patients, len(labels))
    ranks = ranks_within_labels(scores.reshape(len(labels), -1), labels, weights)
    fits = fit_ranks(ranks, labels, weights, codes, codes.max() + 1, confounders)
    return association_test(fits, 0.05, level, min_effect)


def test_ranks_are_weighted_counts_of_the_lower_less_the_higher(rng):
    scores, labels, weights = rng.integers(6, size=(40, 2)), np.arange(40) % 3, rng.random(40)
    expected = np.empty((40, 2))
    for row in range(40):
        same = labels == labels[row]
        balance = weights[same] @ np.sign(scores[row] - scores[same])
        expected[row] = balance / 2 / (weights[same].sum() + 1)
    assert_allclose(ranks_within_labels(scores, labels, weights), expected, atol=1e-12)


def test_two_values_give_the_auc_and_mann_and_whitneys_p_value(rng):
    codes = (rng.random(500) < 0.3).astype(int)
    scores = rng.normal(size=500) + 0.2 * codes
    effect = run(scores, 0 * codes, codes).contrast.effect
    assert effect.value * 501 / 500 == pytest.approx(roc_auc_score(codes, scores) - 0.5)
    expected = stats.mannwhitneyu(scores[codes == 1], scores[codes == 0], use_continuity=False)
    assert effect.p_value == pytest.approx(expected.pvalue, rel=0.02)


def test_many_values_give_kruskal_and_wallis_and_twice_the_deviation_of_their_ranks(rng):
    codes = np.arange(6000) % 10
    scores = rng.normal(size=6000) + 0.15 * (codes % 2)
    effect = run(scores, 0 * codes, codes).contrast.effect
    expected = stats.kruskal(*(scores[codes == code] for code in range(10)))
    assert effect.p_value / 2 == pytest.approx(expected.pvalue, rel=0.02)  # it has half the level
    assert effect.low < stats.norm.cdf(0.15 / np.sqrt(2)) - 0.5 < effect.high < effect.low + 0.05


def test_an_adjusted_effect_is_a_weighted_least_squares_coefficient(rng):
    labels, patients, age = np.zeros(300, int), rng.integers(120, size=300), rng.normal(size=300)
    ward = rng.integers(4, size=300)
    codes = (rng.random(300) < 0.2 + ward / 6).astype(int)
    scores = rng.normal(size=300) + codes + ward + age
    columns = [indicator_columns(ward), spline_columns(age, labels)]
    effect = run(scores, labels, codes, patients, columns).contrast.effect

    weights = patient_weights(patients, 300)
    design = np.column_stack([codes, *(block.toarray() for block in columns)])
    ranks = ranks_within_labels(scores[:, None], labels, weights)
    root = np.sqrt(weights)[:, None]
    assert effect.value == pytest.approx(np.linalg.lstsq(design * root, ranks * root)[0][0, 0])


def test_a_comparison_in_one_label_is_repeated_in_that_label(rng):
    labels, codes = np.arange(800) % 2, rng.integers(2, size=800)
    scores = rng.normal(size=800) + codes * (2 * labels - 1.2)
    shown, pooled = (run(scores, labels, codes, level=level) for level in (1e-9, 1e-300))
    (label,) = shown.contrast.labels
    expected = roc_auc_score(codes[labels == label], scores[labels == label]) - 0.5
    assert pooled.contrast.labels == (0, 1)
    assert pooled.effect_of(shown.contrast) == pytest.approx(expected, abs=0.002)


def test_a_value_that_the_label_or_a_confounder_determines_cannot_be_tested(rng):
    labels, codes, scores = np.arange(200) % 2, np.arange(200) // 100, rng.normal(size=200)
    assert run(scores, labels, labels) is None
    assert run(scores, labels, codes, confounders=[indicator_columns(1 - codes)]) is None


@pytest.mark.parametrize("n_values", [2, 12])
@pytest.mark.slow
def test_without_an_effect_the_level_holds_for_patients_with_many_images(n_values, rng):
    patients = np.repeat(np.arange(80), rng.geometric(0.25, 80))
    hits = np.zeros(2)
    for _ in range(100):
        labels, codes = (
            rng.integers(2, size=80)[patients],
            rng.integers(n_values, size=80)[patients],
        )
        scores = rng.normal(size=(80, 2))[patients]
        hits += [run(scores, labels, codes, given).is_shown for given in (patients, None)]
    assert hits[0] <= 8 and hits[1] >= 50
