"""The rate to expect at a new site, from a binomial model with a random effect for each site.

The sites' true log odds are normal, with an unknown mean and standard deviation, here called the
spread (Riley, Higgins and Deeks 2011). The mean has Jeffreys' prior, and the spread a half-normal
one. The posterior is summed on a grid. So a site with three patients, or with no errors, can be
used, although a normal approximation would fail for it.
"""

import numpy as np
from scipy import linalg, special

from skshortcut._stats._estimates import UNKNOWN, Interval
from skshortcut._stats._sites import MAX_VARIANCE, SiteSample

NEW_SITE_COVERAGE = 0.9

# At a spread of 1, a typical rate of 85% runs from 52% to 97% over nine sites in ten. Few models
# vary more, and if a dozen sites do, they outweigh the prior.
SPREAD_PRIOR_SCALE = 1

# Rates from 0.1% to 99.9%, in steps of about a point at most.
LOG_ODDS = np.linspace(-7, 7, 281)
LOG_ODDS_STEP = LOG_ODDS[1] - LOG_ODDS[0]
# The spreads lie closer together near zero, where large sites can tell them apart.
SPREADS = np.linspace(0.025, 2, 40) ** 2

# Smaller probabilities are raised to this, so that their products do not underflow.
MIN_LOG_PROBABILITY = -300


def new_site_interval(sample: SiteSample) -> Interval:
    """Return the median and the prediction interval of a new site's true rate or AUC."""
    if sample.n_sites < 2:
        return UNKNOWN
    cumulative = new_site_distribution(sample).cumsum()
    tail = (1 - NEW_SITE_COVERAGE) / 2
    upper_edges = LOG_ODDS + LOG_ODDS_STEP / 2
    quantiles = np.interp([0.5, tail, 1 - tail], cumulative, upper_edges)
    return Interval(*special.expit(quantiles).tolist())


def new_site_distribution(sample: SiteSample) -> np.ndarray:
    """Return the posterior probability that a new site has each of ``LOG_ODDS``."""
    likelihoods = _likelihoods(sample)
    log_prior_of_mean = (special.log_expit(LOG_ODDS) + special.log_expit(-LOG_ODDS)) / 2

    log_distributions = []
    for spread, width in zip(SPREADS, np.gradient(SPREADS), strict=True):
        site_given_mean = _normal_rows(spread)
        log_prior_of_spread = np.log(width) - (spread / SPREAD_PRIOR_SCALE) ** 2 / 2
        log_likelihood = np.log(site_given_mean @ likelihoods).sum(axis=1)
        log_posterior = log_likelihood + log_prior_of_mean + log_prior_of_spread
        distribution = _relative_exp(log_posterior) @ site_given_mean
        # Adding the maximum back puts all spreads on one scale.
        log_distributions.append(np.log(distribution) + log_posterior.max())
    return special.softmax(log_distributions).sum(axis=0)


def _likelihoods(sample: SiteSample) -> np.ndarray:
    """Return the binomial likelihoods, of shape ``(len(LOG_ODDS), n_sites)``."""
    n_trials = sample.n_patients * _trials_per_patient(sample)
    n_hits = sample.estimates * n_trials
    log_likelihoods = np.outer(special.log_expit(LOG_ODDS), n_hits)
    log_likelihoods += np.outer(special.log_expit(-LOG_ODDS), n_trials - n_hits)
    return _relative_exp(log_likelihoods)


def _trials_per_patient(sample: SiteSample) -> float:
    """Return how many binomial trials a patient is worth, from how much patients vary within sites.

    That is 1 for a rate with one image for each patient. It is more for an AUC, or where patients
    have several images (Rao and Scott 1992).
    """
    n_patients = sample.n_patients
    binomial_squares = n_patients @ (sample.estimates * (1 - sample.estimates))
    # One imaginary patient in both sums gives a ratio of 1 where no patients vary.
    return float((binomial_squares + MAX_VARIANCE) / (sample.within_squares + MAX_VARIANCE))


def _normal_rows(spread: float) -> np.ndarray:
    """Return a square matrix, whose rows are normal distributions about each of ``LOG_ODDS``."""
    distances = LOG_ODDS - LOG_ODDS[0]
    densities = linalg.toeplitz(_relative_exp(-((distances / spread) ** 2) / 2))
    return densities / densities.sum(axis=1, keepdims=True)


def _relative_exp(log_values: np.ndarray) -> np.ndarray:
    """Exponentiate, scaling each column so that its largest value is 1."""
    relative = log_values - log_values.max(axis=0)
    return np.exp(relative.clip(MIN_LOG_PROBABILITY))
