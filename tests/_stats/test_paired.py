import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skshortcut._stats import change, paired_cells


def test_the_first_row_is_as_observed_and_small_cells_cannot_be_the_worst():
    cell = np.repeat([0, 1, 2], [4, 4, 2])
    before = np.array([1, 1, 1, 0, 1, 1, 0, 0, 0, 0], dtype=bool)
    after = np.array([1, 0, 0, 0, 1, 1, 1, 1, 0, 0], dtype=bool)
    cells = paired_cells(before, after, cell, np.arange(10) // 2, seed=0)
    assert_allclose(cells.before[0], [0.75, 0.5, 0])
    assert_allclose(cells.after[0], [0.25, 1, 0])
    assert cells.n_patients.tolist() == [2, 2, 1]
    assert [accuracies[0] for accuracies in cells.worst(2)] == [0.5, 0.25]
    assert np.isnan(cells.worst(3)).all()


def test_the_draws_follow_the_posterior_under_jeffreys_prior():
    before = np.arange(6) < 5
    after = np.arange(6) < 2
    cells = paired_cells(before, after, np.zeros(6, dtype=int), None, seed=0)
    assert stats.kstest(cells.before[1:, 0], stats.beta(5.5, 1.5).cdf).pvalue > 0.001
    assert stats.kstest(cells.after[1:, 0], stats.beta(2.5, 4.5).cdf).pvalue > 0.001


def test_a_difference_has_the_spread_of_the_patients_paired_differences(rng):
    before = rng.random(300) < 0.6
    after = before ^ (rng.random(300) < 0.15)
    patients = np.repeat(np.arange(300), 4)
    cells = paired_cells(before[patients], after[patients], np.zeros_like(patients), patients, 0)
    expected = stats.sem(after.astype(int) - before)
    assert np.std(cells.after - cells.before) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("has_patients", [False, True])
def test_the_draws_depend_on_neither_the_rows_order_nor_the_patients_names(has_patients, rng):
    before, after = rng.random((2, 90)) < 0.7
    cell = rng.integers(3, size=90)
    patients = rng.integers(40, size=90)
    order = rng.permutation(90)
    first = paired_cells(before, after, cell, patients if has_patients else None, seed=0)
    renamed = 99 - patients[order] if has_patients else None
    second = paired_cells(before[order], after[order], cell[order], renamed, seed=0)
    assert_array_equal(first.before, second.before)
    assert_array_equal(first.after, second.after)


@pytest.mark.parametrize(("after", "low", "high"), [(0.5, 0.05, 0.95), (1, 0.05, 1), (0, 0, 0.95)])
def test_a_change_has_the_percentile_interval_widened_to_hold_it(after, low, high):
    result = change(np.zeros(102), np.r_[after, np.linspace(0, 1, 101)], alpha=0.1)
    assert list(result.values()) == pytest.approx([0, after, after, low, high])
