import numpy as np
import pytest
from scipy import stats

from skshortcut._stats import (
    depth_counts,
    divergence_terms,
    divergent_positions,
    excess_terms,
    standing_out,
    welch_test,
)


def test_undefined_depths_are_not_counted():
    assert depth_counts(np.array([2, np.nan, 0, 2]), 4).tolist() == [1, 0, 2, 0]


def test_the_terms_sum_to_the_divergence_of_the_smoothed_counts():
    clean = np.array([0, 5, 20])
    shortcut = np.array([30, 9, 1])
    expected = stats.entropy(shortcut + 0.5, clean + 0.5, base=2)
    assert divergence_terms(clean, shortcut).sum() == pytest.approx(expected)


def test_a_layer_that_is_empty_in_both_models_has_no_excess():
    clean = np.array([0, 100, 900])
    shortcut = np.array([0, 8, 2])
    terms = divergence_terms(clean, shortcut)
    assert terms[0] > 0
    assert excess_terms(clean, shortcut).tolist() == [0, terms[1], terms[2]]


def test_layers_are_chosen_largest_first():
    terms = np.array([0.3, -0.1, 0.5, 0.2, 0.0])
    assert divergent_positions(terms) == [2]
    assert divergent_positions(terms, percentile=0) == [2, 0, 3]
    assert standing_out(terms, noise=0.1) == [2, 0]
    assert standing_out(terms, noise=0.9) == [2]
    assert standing_out(-np.abs(terms), noise=0) == []


def test_welchs_test_equals_scipys(rng):
    clean = np.r_[rng.integers(9, size=30), np.nan]
    shortcut = rng.integers(4, size=12).astype(float)
    expected = stats.ttest_ind(shortcut, clean[:-1], equal_var=False)
    result = welch_test(clean, shortcut)
    assert result.statistic == pytest.approx(expected.statistic)
    assert result.pvalue == pytest.approx(expected.pvalue)
