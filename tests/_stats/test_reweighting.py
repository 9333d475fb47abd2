import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import precision_score, roc_auc_score

from skshortcut._stats import Interval, mixed_rate, standard_error, weighted_auc, weighted_share

CELL = np.repeat(np.arange(4), [80, 30, 40, 90])
POSITIVE = CELL % 2 == 1
WEIGHT = np.array([1.0, 6.0, 3.0, 0.5])[CELL]


def draw_scores(rng):
    return rng.normal(size=len(CELL)) + np.array([0, 0.5, -1, 2])[CELL]


def estimate_auc(score):
    return weighted_auc(score, POSITIVE, CELL, WEIGHT)


def estimate_precision(score):
    return weighted_share(POSITIVE, score > 0, CELL, WEIGHT)


def test_the_values_equal_scikit_learns(rng):
    score = draw_scores(rng).round()
    expected_auc = roc_auc_score(POSITIVE, score, sample_weight=WEIGHT)
    assert estimate_auc(score).value == pytest.approx(expected_auc)
    expected_precision = precision_score(POSITIVE, score > 0, sample_weight=WEIGHT)
    assert estimate_precision(score).value == pytest.approx(expected_precision)


@pytest.mark.parametrize("estimator", [estimate_auc, estimate_precision])
def test_the_error_is_the_spread_over_new_samples(estimator, rng):
    estimates = [estimator(draw_scores(rng)) for _ in range(500)]
    errors = [standard_error(estimate, None)[0] for estimate in estimates]
    spread = np.std([estimate.value for estimate in estimates])
    assert np.mean(errors) == pytest.approx(spread, rel=0.1)


def test_differences_between_cells_add_no_error():
    estimate = estimate_auc(np.array([0, 1, 2, 3])[CELL])
    assert 0 < estimate.value < 1
    assert standard_error(estimate, None)[0] == 0


def test_a_cell_of_one_image_adds_doubt_only_if_it_is_counted():
    hits = np.array([True, True, True, False])
    among = np.array([True, True, True, False])
    estimate = weighted_share(hits, among, np.array([0, 0, 1, 2]), np.array([1.0, 1.0, 2.0, 5.0]))
    assert_allclose(estimate.influence, [0, 0, 0.25, 0])
    assert estimate.n_patients == pytest.approx(16 / 6)


def test_a_class_without_weight_leaves_the_figures_undefined(rng):
    weight = WEIGHT * POSITIVE
    assert np.isnan(weighted_auc(draw_scores(rng), POSITIVE, CELL, weight).value)
    assert np.isnan(weighted_share(POSITIVE, ~POSITIVE, CELL, weight).value)


def test_a_mixed_rate_squares_and_adds_what_each_bound_does():
    cells = [Interval(0.8, 0.5, 0.9), Interval(0.2, 0.1, 0.6)]
    result = mixed_rate(lambda shares: shares[0] - shares[1], cells)
    assert_allclose(result, [0.6, 0.6 - np.hypot(0.3, 0.4), 0.6 + np.hypot(0.1, 0.1)])
