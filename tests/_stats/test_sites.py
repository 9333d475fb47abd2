"""The spread between sites, and the range for a new one, against closed forms and brute force."""

import numpy as np
import pytest
from scipy import special, stats

from skshortcut._stats import new_site_interval, rate_gaps, sample_of_means, sample_of_ratios


def sample_of_counts(n_hits, n_patients, images_per_patient=1):
    codes = np.repeat(np.arange(len(n_hits)), n_patients)
    hits = np.concatenate([np.arange(n) < k for k, n in zip(n_hits, n_patients, strict=True)])
    patients = np.repeat(np.arange(len(codes)), images_per_patient)
    gaps = rate_gaps(hits[patients], np.ones(len(patients), bool), codes[patients], patients)
    return sample_of_ratios(gaps, np.ones(len(n_hits), bool))


def test_rates_give_the_sums_of_squares_of_their_patients():
    sample = sample_of_counts([3, 0, 9, 1], [10, 4, 12, 1])
    assert sample.within_squares == pytest.approx(3 * 7 / 10 + 9 * 3 / 12)
    assert sample.n_patients.tolist() == [10, 4, 12, 1]


def test_sites_differ_where_the_analysis_of_variance_says_so(rng):
    codes = rng.integers(0, 10, 2000)
    values = rng.normal(size=2000) + 0.03 * codes
    p_value = stats.f_oneway(*(values[codes == code] for code in range(10))).pvalue
    sample = sample_of_means(values, codes, None)
    assert sample.sites_differ(1.2 * p_value) and not sample.sites_differ(p_value / 1.2)


def test_the_bound_on_the_spread_is_that_of_the_balanced_design(rng):
    values = rng.normal(size=(20, 50)) + rng.normal(0, 0.3, (20, 1))
    within = values.var(axis=1, ddof=1).mean()
    ratio = 50 * values.mean(axis=1).var(ddof=1) / within
    bound = np.sqrt(within * (ratio / stats.f.ppf(0.05, 19, 980) - 1) / 50)
    sample = sample_of_means(values.ravel(), np.repeat(np.arange(20), 50), None)
    assert sample.spread_is_below(1.01 * bound, 0.05)
    assert not sample.spread_is_below(0.99 * bound, 0.05)


def test_a_spread_at_the_limit_seldom_passes_with_rates_and_unequal_sites(rng):
    passed = []
    for _ in range(300):
        sizes = rng.integers(5, 150, 30)
        hits = rng.binomial(sizes, rng.normal(0.8, 0.06, 30).clip(0, 1))
        passed.append(sample_of_counts(hits, sizes).spread_is_below(0.06, 0.05))
    assert 0.01 < np.mean(passed) < 0.09


@pytest.mark.parametrize(
    ("n_hits", "n_patients"),
    [([2] * 8, [2] * 8), ([4] * 40, [5] * 40), ([1, 1, 1, 0] * 100, [1] * 400)],
    ids=["no error", "too even to be true", "one patient at each"],
)
def test_sites_with_too_few_patients_prove_nothing(n_hits, n_patients):
    assert not sample_of_counts(n_hits, n_patients).spread_is_below(0.06, 0.05)


def test_the_range_is_that_of_sampling_the_posterior(rng):
    n_hits = np.array([9, 20, 3, 40, 12, 0, 28, 5])
    n_patients = np.array([10, 30, 3, 44, 25, 1, 30, 8])
    means = special.logit(rng.beta(0.5, 0.5, 6000))
    spreads = np.abs(rng.normal(size=6000))
    nodes, node_weights = special.roots_hermitenorm(25)
    rates = special.expit(means[:, None] + spreads[:, None] * nodes)
    likelihoods = stats.binom.pmf(n_hits[:, None, None], n_patients[:, None, None], rates)
    weights = (likelihoods @ node_weights).prod(axis=0)
    drawn = rng.choice(6000, 100_000, p=weights / weights.sum())
    new_sites = special.expit(rng.normal(means[drawn], spreads[drawn]))

    interval = new_site_interval(sample_of_counts(n_hits, n_patients))
    assert interval == pytest.approx(np.quantile(new_sites, [0.5, 0.05, 0.95]), abs=0.015)
    # Copies of a patient's image add nothing.
    copied = sample_of_counts(n_hits, n_patients, images_per_patient=3)
    assert new_site_interval(copied) == pytest.approx(interval)


def test_many_large_sites_give_the_quantiles_of_their_rates():
    rates = special.expit(stats.norm.ppf((np.arange(60) + 0.5) / 60, 1.5, 0.5))
    interval = new_site_interval(sample_of_counts((2000 * rates).round(), [2000] * 60))
    expected = special.expit(stats.norm.ppf([0.5, 0.05, 0.95], 1.5, 0.5))
    assert interval == pytest.approx(expected, abs=0.01)
