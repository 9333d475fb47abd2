import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skshortcut._stats import (
    Estimate,
    bounded_interval,
    count_patients,
    interval,
    mean_of,
    share_interval,
    standard_error,
)
from skshortcut._stats._estimates import deviations_in_cells, share, undefined


def estimate_mean(values):
    return Estimate(values.mean(), (values - values.mean()) / len(values), len(values))


def test_the_error_of_a_mean_is_the_textbook_one(rng):
    values = rng.normal(size=30)
    error, _ = standard_error(estimate_mean(values), None)
    assert error == pytest.approx(stats.sem(values))


def test_the_clustered_interval_of_a_mean_is_the_t_interval_of_the_patients_means(rng):
    patient_means = np.tile([-1.0, 3.0], 6)
    patients = np.repeat(np.arange(12) * 7, 2)
    values = np.repeat(patient_means, 2) + np.tile([-0.5, 0.5], 12)
    order = rng.permutation(24)
    result = interval(estimate_mean(values[order]), patients[order], 0.1)
    assert_allclose(result[1:], stats.ttest_1samp(patient_means, 0).confidence_interval(0.9))


def test_one_patient_with_most_of_the_variance_leaves_two_degrees_of_freedom():
    values = np.r_[100.0, np.zeros(199)]
    _, dof = standard_error(estimate_mean(values), None)
    assert dof == pytest.approx(2, abs=0.05)


def test_one_patient_gives_no_precision(rng):
    error, _ = standard_error(estimate_mean(rng.normal(size=9)), np.zeros(9, dtype=int))
    assert error == np.inf


def test_differences_and_means_of_estimates_are_paired(rng):
    first, second = rng.normal(size=(2, 20))
    difference = estimate_mean(first) - estimate_mean(second)
    assert_allclose(interval(difference, None, 0.05).value, np.mean(first - second))
    assert standard_error(difference, None)[0] == pytest.approx(stats.sem(first - second))

    mean = mean_of([estimate_mean(first), undefined(20), estimate_mean(second)])
    assert mean.value == pytest.approx(np.mean([first, second]))
    assert standard_error(mean, None)[0] == pytest.approx(stats.sem((first + second) / 2))
    assert mean.n_patients == pytest.approx(40)


@pytest.mark.parametrize("n_hits", [0, 1, 13, 20])
def test_the_interval_of_independent_hits_is_clopper_and_pearsons(n_hits):
    expected = stats.binomtest(n_hits, 20).proportion_ci(0.9, method="exact")
    assert_allclose(share_interval(np.arange(20) < n_hits, None, 0.1)[1:], expected, atol=1e-9)


@pytest.mark.parametrize(("n_hits", "n_patients"), [(0, 15), (15, 15), (600, 2000)])
def test_the_bounded_interval_is_wilsons_for_the_patients(n_hits, n_patients):
    patients = np.repeat(np.arange(n_patients), 3)
    result = bounded_interval(share(patients < n_hits, patients), patients, 0.05)
    expected = stats.binomtest(n_hits, n_patients).proportion_ci(method="wilson")
    assert_allclose(result[1:], expected, atol=1e-4)


def test_the_interval_of_clustered_hits_is_korn_and_graubards():
    patient = np.repeat(np.arange(20), 3)
    hits = (patient < 10) | (np.arange(60) % 3 == 0)
    error = stats.sem(np.repeat([1, 1 / 3], 10))
    n_trials = (2 / 9) / error**2 * (stats.norm.ppf(0.975) / stats.t.ppf(0.975, 19)) ** 2
    low = stats.beta.ppf(0.025, n_trials * 2 / 3, n_trials / 3 + 1)
    high = stats.beta.ppf(0.975, n_trials * 2 / 3 + 1, n_trials / 3)
    assert_allclose(share_interval(hits, patient, 0.05), [2 / 3, low, high])


def test_a_tiny_error_counts_as_no_more_than_three_trials_a_patient():
    estimate = Estimate(0.9, np.tile([-1e-6, 1e-6], 5), n_patients=10)
    expected = stats.binomtest(27, 30).proportion_ci(method="wilson")
    assert_allclose(bounded_interval(estimate, None, 0.05)[1:], expected)


def test_the_interval_of_a_share_covers_with_unequal_and_correlated_patients(rng):
    patients = np.repeat(np.arange(30), rng.geometric(0.15, size=30))
    results = []
    for _ in range(400):
        patient_rates = rng.beta(0.7, 0.3, size=30)
        hits = rng.random(len(patients)) < patient_rates[patients]
        results.append(share_interval(hits, patients, 0.1))
    _, lows, highs = np.transpose(results)
    assert 0.88 < np.mean((lows < 0.7) & (highs > 0.7)) < 0.98


def test_no_images_give_no_interval():
    nothing = np.zeros(0, dtype=bool)
    assert np.isnan(share_interval(nothing, None, 0.05)).all()
    assert np.isnan(interval(share(nothing, None), None, 0.05)).all()
    assert np.isnan(bounded_interval(share(nothing, None), None, 0.05)).all()


def test_patients_are_counted_once():
    rows = np.array([0, 1, 3])
    assert count_patients(np.array([4, 4, 5, 6]), rows) == 2
    assert count_patients(None, rows) == 3


def test_a_cell_of_one_image_is_measured_from_one_half():
    deviations = deviations_in_cells(np.array([0.9, 0.2, 0.4, 0.3]), np.array([0, 1, 1, 2]))
    assert_allclose(deviations, [0.4, -0.1 * 2**0.5, 0.1 * 2**0.5, -0.2])
