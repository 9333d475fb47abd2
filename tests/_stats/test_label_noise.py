"""The bound for wrong labels, against a large simulation of a model that is blind to the site."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from skshortcut._stats import (
    blind_auc_gap,
    blind_auc_loss,
    blind_rank_shifts,
    blind_recall_gap,
    fit_label_noise,
)

N = 200_000


@pytest.fixture(scope="module")
def blind():
    rng = np.random.default_rng(0)
    site = (rng.random(N) < 0.4).astype(int)
    is_ill = rng.random(N) < np.where(site, 0.7, 0.08)
    y = (is_ill ^ (rng.random(N) < 0.05)).astype(int)
    scores = 2 * is_ill - 1 + rng.normal(size=N)
    noise = fit_label_noise(site, y, np.ones(N), (2, 2), 0.05, 0.05)
    return noise, site, is_ill, y, scores, np.full(2, roc_auc_score(y, scores))


def test_the_truly_ill_share_of_each_cell(blind):
    noise, site, is_ill, y, *_ = blind
    for label, shares in ((1, noise.true_if_labelled), (0, noise.true_if_not_labelled)):
        expected = [is_ill[(site == value) & (y == label)].mean() for value in (0, 1)]
        assert_allclose(shares[:, 1], expected, atol=0.006)


def test_the_auc_between_two_sites_within_a_label(blind):
    noise, site, _, y, scores, aucs = blind
    shifts = blind_rank_shifts(noise, aucs, site, y, np.ones(N, int))
    for rows in (y == 0, y == 1):
        predicted = shifts[rows & (site == 1)].mean() - shifts[rows & (site == 0)].mean()
        assert predicted == pytest.approx(roc_auc_score(site[rows], scores[rows]) - 0.5, abs=0.006)


def test_the_auc_that_balancing_loses(blind):
    noise, site, _, y, scores, aucs = blind
    mix = np.array([0.3, 0.7])
    weights = mix[site] / np.bincount(2 * site + y)[2 * site + y]
    expected = aucs[0] - roc_auc_score(y, scores, sample_weight=weights)
    assert_allclose(blind_auc_loss(noise, aucs, np.c_[mix, mix]).value, expected, atol=0.004)


def test_the_gaps_between_the_sites(blind):
    noise, site, _, y, scores, aucs = blind
    within = [roc_auc_score(y[site == value], scores[site == value]) for value in (0, 1)]
    assert blind_auc_gap(noise, aucs, 0).value == pytest.approx(within[1] - within[0], abs=0.006)
    is_right = (scores > 0) == y
    informedness = np.full(2, is_right[y == 0].mean() + is_right[y == 1].mean() - 1)
    for label in (0, 1):
        recalls = [is_right[(site == value) & (y == label)].mean() for value in (0, 1)]
        gap = blind_recall_gap(noise, informedness, label, 0).value
        assert gap == pytest.approx(recalls[1] - recalls[0], abs=0.01)


def test_an_allowances_error_is_its_spread_over_samples(rng):
    site, skill, allowances = np.arange(1600) % 2, np.full(2, 0.6), []
    for _ in range(200):
        y = (rng.random(1600) < np.where(site, 0.7, 0.12)).astype(int)
        noise = fit_label_noise(site, y, np.ones(1600), (2, 2), 0.05, 0.05)
        aucs, mixes = skill + 0.2, np.ones((2, 2))
        of_gaps = blind_recall_gap(noise, skill, 1, 0), blind_auc_gap(noise, aucs, 0)
        allowances.append(
            [(a.value, a.error) for a in (*of_gaps, blind_auc_loss(noise, aucs, mixes))]
        )
    values, errors = np.array(allowances).T
    assert_allclose(errors.mean(axis=1), values.std(axis=1), rtol=0.15)


def test_a_wrong_label_is_any_other_class(rng):
    site = rng.integers(2, size=N)
    truth = np.where(rng.random(N) < 0.8, site, rng.integers(4, size=N))
    y = (truth + (rng.random(N) < 0.1) * rng.integers(1, 4, N)) % 4
    noise = fit_label_noise(site, y, np.ones(N), (2, 4), 0.1, 0.05)
    expected = [[np.mean(truth[(site == v) & (y == c)] == c) for c in range(4)] for v in (0, 1)]
    assert_allclose(noise.true_if_labelled, expected, atol=0.02)


@pytest.mark.parametrize(("size", "is_capped"), [(20, False), (2000, True)])
def test_only_a_large_site_with_a_rare_label_caps_the_rate(size, is_capped):
    site, y = np.repeat([0, 1], size), np.r_[np.zeros(size, int), np.arange(size) % 2]
    rate = fit_label_noise(site, y, np.ones(2 * size), (2, 2), 0.05, 0.04).rate
    upper_bound = stats.binomtest(0, size, alternative="less").proportion_ci(0.99).high
    assert rate == pytest.approx(upper_bound if is_capped else 0.05)
