"""The paired tests of an edit, against scipy and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skshortcut._stats import excess_movement, mean_by_patient, paired_t_test


def test_the_paired_test_is_scipys(rng):
    differences = rng.normal(0.3, 1, 25)
    effect, expected = paired_t_test(differences, 0.1, 0.01, 0), stats.ttest_1samp(differences, 0)
    assert effect.p_value == pytest.approx(expected.pvalue)
    assert_allclose([effect.low, effect.high], expected.confidence_interval(0.9))


def test_the_detectable_effect_is_found_four_times_in_five(rng):
    noise = rng.normal(size=(1000, 60))
    detectable = paired_t_test(stats.zscore(noise[0], ddof=1), 0.05, 0.01, 0).detectable
    p_values = stats.ttest_1samp(noise + detectable, 0, axis=1).pvalue
    assert np.mean(p_values < 0.01) == pytest.approx(0.8, abs=0.04)


def test_the_interval_of_an_excess_movement_covers_the_truth(rng):
    draws = [
        excess_movement(*rng.normal(0, [[1.5], [0.5]], (2, 200)) ** 2, 0.1, 0.05, 0)
        for _ in range(200)
    ]
    assert np.mean([draw.low < 1 < draw.high for draw in draws]) == pytest.approx(0.9, abs=0.05)


def test_two_images_that_move_far_are_no_proof():
    squares = np.r_[100.0, 100.0, np.zeros(98)]
    assert excess_movement(squares, 0 * squares, 0.05, 0.05, 0).p_value > 0.1


def test_a_patient_counts_once():
    values = np.array([[1.0], [2], [3], [10]])
    assert mean_by_patient(values, np.array([5, 5, 5, 7])).tolist() == [[2], [10]]
