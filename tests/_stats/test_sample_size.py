"""Conditional power, against drawing the new patients."""

import numpy as np
import pytest

from skshortcut._stats import GroupMeans, sample_of_means


def filled_up(values, codes, quota, rng):
    """Add patients from a population with a variance of 0.09, about a mean that is estimated."""
    n_new = (quota - np.bincount(codes)).clip(0)
    mean = rng.normal(values.mean(), 0.3 / np.sqrt(len(values)))
    new_codes = np.repeat(np.arange(len(n_new)), n_new)
    return np.r_[values, rng.normal(mean, 0.3, len(new_codes))], np.r_[codes, new_codes]


def standardised(rng, n):
    values = rng.normal(size=n)
    return 0.3 * values / values.std()


@pytest.mark.parametrize("head_start", [0, 0.1])
def test_the_chance_of_a_small_difference(head_start, rng):
    codes = np.repeat([0, 1], [40, 400])
    values = standardised(rng, 440) + head_start * (codes == 0)
    means = GroupMeans.of(values[:, None], codes, None, 2)
    differences = []
    for _ in range(1000):
        all_values, all_codes = filled_up(values, codes, 120, rng)
        differences.append(all_values[all_codes == 0].mean() - all_values[all_codes == 1].mean())
    chance = means.chance_of_small_differences(120, np.full((2, 1), 0.04))
    assert chance == pytest.approx(np.mean(np.abs(differences) < 0.04), abs=0.04)


def test_the_chance_of_a_small_spread(rng):
    codes = np.repeat(np.arange(20), 15)
    values = standardised(rng, 300)
    means = GroupMeans.of(values[:, None], codes, None, 20)
    passed = [
        sample_of_means(*filled_up(values, codes, 32, rng), None).spread_is_below(0.06, 0.05)
        for _ in range(200)
    ]
    assert 0.4 < np.mean(passed) < 0.95
    chance = means.chance_of_small_spread(32, np.array([0.06]), 0.05)
    assert chance == pytest.approx(np.mean(passed), abs=0.08)


def test_a_patient_with_many_images_counts_once(rng):
    codes, values = np.arange(30) % 3, rng.random((30, 2))
    patients = np.repeat(np.arange(30), rng.integers(1, 5, 30))
    once = GroupMeans.of(values, codes, None, 4)
    repeated = GroupMeans.of(values[patients], codes[patients], patients, 4)
    assert repeated.n_patients.ravel().tolist() == [10, 10, 10, 0]
    np.testing.assert_allclose(repeated.deviations, once.deviations)
