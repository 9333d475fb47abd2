"""How much many sites truly differ, by the one-way random-effects analysis of variance.

A small site cannot show on its own that it is like the others. Many of them together can, if they
differ by little more than their patients' noise explains.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats._gaps import Gaps

MAX_VARIANCE = 0.25  # of anything that has a range of one


@dataclass(frozen=True)
class SiteSample:
    """One figure, such as the sensitivity or a mean rank, at each site that has patients for it.

    Attributes
    ----------
    estimates, n_patients : ndarray of shape (n_sites,)
    within_squares : float
        The sum of squares of the patients' values about their own sites' estimates.
    """

    estimates: np.ndarray
    n_patients: np.ndarray
    within_squares: float

    @property
    def n_sites(self) -> int:
        return len(self.estimates)

    @property
    def within_df(self) -> float:
        """The degrees of freedom of :attr:`within_variance`."""
        return float(self.n_patients.sum() - self.n_sites + 1)

    @property
    def within_variance(self) -> float:
        """The variance between one site's patients.

        A few patients may all be alike by chance, so it counts one more who varies as much as any
        can.
        """
        return (self.within_squares + MAX_VARIANCE) / self.within_df

    def spread_is_below(self, max_spread: float, alpha: float) -> bool:
        """Test that the sites' true figures have a standard deviation below ``max_spread``.

        This is Wald's (1940) F test for groups of unequal size, one-sided at the level ``alpha``.
        """
        # Sites that are more alike than chance would make them prove no more.
        statistic = max(self._statistic(max_spread), self._statistic_of_equal_sites(max_spread))
        return bool(statistic < self._quantile(alpha))

    def sites_differ(self, alpha: float) -> bool:
        """Test that the spread is above zero, by the usual F test."""
        return self._statistic(spread=0) > self._quantile(1 - alpha)

    def _weights(self, spread: float) -> np.ndarray:
        """Return one over the variance of each site's estimate, if the sites have this spread."""
        return 1 / (self.within_variance / self.n_patients + spread**2)

    def _statistic(self, spread: float) -> float:
        """Return the statistic that has an F distribution if the sites have this spread."""
        weights = self._weights(spread)
        mean = np.average(self.estimates, weights=weights)
        return float(weights @ (self.estimates - mean) ** 2 / (self.n_sites - 1))

    def _statistic_of_equal_sites(self, max_spread: float) -> float:
        """Return the mean of the test's statistic where the sites do not differ at all."""
        weights = self._weights(max_spread)
        noise = self.within_variance / self.n_patients
        leverage = weights / weights.sum()
        return float((weights * noise) @ (1 - leverage) / (self.n_sites - 1))

    def _quantile(self, probability: float) -> float:
        return float(special.fdtri(self.n_sites - 1, self.within_df, probability))


def sample_of_means(
    values: np.ndarray, codes: np.ndarray, patients: np.ndarray | None
) -> SiteSample:
    """Average the images' values by patient, and then by site.

    All arguments have shape ``(n_images,)``. ``codes`` numbers the sites.
    """
    if patients is None:
        patients = np.arange(len(values))
    by_patient = pd.Series(values).groupby([codes, patients]).mean()
    by_site = by_patient.groupby(level=0)
    deviations = by_patient - by_site.transform("mean")
    return SiteSample(by_site.mean().to_numpy(), by_site.size().to_numpy(), (deviations**2).sum())


def sample_of_ratios(gaps: Gaps, is_site: np.ndarray) -> SiteSample:
    """Take the rate or the AUC of the values that ``is_site``, of shape ``(n_values,)``, marks."""
    has_estimate = is_site & (gaps.n_patients > 0)
    estimates = gaps.own.values[has_estimate]
    n_patients = gaps.n_patients[has_estimate]
    # An estimate's variance is the sum of squares of its n patients, divided by n (n - 1).
    variances = gaps.own.variances[has_estimate]
    return SiteSample(estimates, n_patients, float(variances @ (n_patients * (n_patients - 1))))
