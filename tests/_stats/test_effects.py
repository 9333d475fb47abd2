"""The paired tests of an edit, against scipy and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skshortcut._stats import mean_by_patient, paired_t_test, ratio_of_means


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


def test_the_interval_and_the_test_of_a_ratio_hold_their_level(rng):
    effects, without_effect = [], []
    for _ in range(300):
        denominators = rng.normal(2, 1, 40)
        numerators = 0.3 * denominators + rng.normal(0, 0.5, 40)
        without_effect.append(ratio_of_means(rng.normal(size=40), denominators, 0.1, 0.05, 0))
        effects.append(ratio_of_means(numerators, denominators, 0.1, 0.05, 0))
    assert np.mean([e.low < 0.3 < e.high for e in effects]) == pytest.approx(0.9, abs=0.05)
    assert np.mean([e.p_value < 0.1 for e in without_effect]) == pytest.approx(0.1, abs=0.05)


def test_a_ratio_is_not_given_where_the_denominator_may_be_zero():
    assert ratio_of_means(np.ones(10), np.arange(10.0) - 4, 0.05, 0.05, 0) is None


def test_a_patient_counts_once():
    values = np.array([[1.0], [2], [3], [10]])
    assert mean_by_patient(values, np.array([5, 5, 5, 7])).tolist() == [[2], [10]]
