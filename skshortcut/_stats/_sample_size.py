"""How likely more patients are to rule out a difference between groups that are truly alike.

This is conditional power (Lan and Wittes 1988), by the normal approximation: the patients who are
already there keep their figures, and only the new ones are left to chance. Every group is filled up
to a *quota* of patients.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skshortcut._stats._effects import mean_by_patient

_TINY = 1e-12


@dataclass(frozen=True)
class GroupMeans:
    """The means of some measures, such as a rank or being right, in each of several groups.

    Attributes
    ----------
    n_patients : ndarray of shape (n_groups, 1)
    deviations : ndarray of shape (n_groups, n_measures)
        Each group's mean less that of all patients, or 0 for an empty group.
    variances : ndarray of shape (n_measures,)
        Between patients.
    """

    n_patients: np.ndarray
    deviations: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(
        cls, values: np.ndarray, codes: np.ndarray, patients: np.ndarray | None, n_groups: int
    ) -> "GroupMeans":
        """Average ``values``, of shape ``(n_images, n_measures)``, by patient and then by group.

        The values have a range of one. A few patients may all be alike by chance, so the variance
        counts one more who varies as much as any can.
        """
        clusters = None if patients is None else patients.astype(np.int64) * n_groups + codes
        by_patient = mean_by_patient(np.column_stack([codes, values]), clusters)
        groups = by_patient[:, 0].round().astype(np.intp)
        centred = by_patient[:, 1:] - by_patient[:, 1:].sum(axis=0) / max(len(groups), 1)

        n_patients = np.bincount(groups, minlength=n_groups)[:, None]
        sums = np.zeros((n_groups, values.shape[1]))
        np.add.at(sums, groups, centred)
        variances = ((centred**2).sum(axis=0) + 0.25) / max(len(groups), 1)
        return cls(n_patients, sums / n_patients.clip(1), variances)

    def errors_of_differences(self, quota: int, variances: np.ndarray) -> np.ndarray:
        """Return the standard error of each group's difference from the rest, at the quota."""
        sizes = self.n_patients.clip(quota)
        return np.sqrt(variances * (1 / sizes + 1 / _of_the_rest(sizes)))

    def chance_of_small_differences(self, quota: int, limits: np.ndarray) -> float:
        """Return the probability that every group differs from the rest by less than its limit.

        ``limits`` has shape ``(n_groups, n_measures)``. The differences are taken as independent,
        which errs towards a low probability (Šidák 1967).
        """
        sizes = self.n_patients.clip(quota)
        n_new = sizes - self.n_patients
        sums = self.n_patients * self.deviations
        expected = sums / sizes - _of_the_rest(sums) / _of_the_rest(sizes)

        share_new = n_new / sizes
        share_new_in_rest = _of_the_rest(n_new) / _of_the_rest(sizes)
        from_new_patients = share_new / sizes + share_new_in_rest / _of_the_rest(sizes)
        # The new patients vary about the true mean, which the old ones only estimate.
        from_true_mean = (share_new - share_new_in_rest) ** 2 / max(self.n_patients.sum(), 1)
        errors = np.sqrt(self.variances * (from_new_patients + from_true_mean)).clip(_TINY)

        below_upper_limit = special.ndtr((limits - expected) / errors)
        below_lower_limit = special.ndtr((-limits - expected) / errors)
        chances = (below_upper_limit - below_lower_limit).clip(0)
        if len(chances) == 2:  # the two differences are the same, but for the sign
            chances = chances[:1]
        return float(chances.prod())

    def chance_of_small_spread(self, quota: int, max_spreads: np.ndarray, alpha: float) -> float:
        """Return the probability that ``SiteSample.spread_is_below`` holds for every measure.

        The test's statistic is taken to have the gamma distribution with its mean and variance
        (Satterthwaite 1946). ``max_spreads`` has shape ``(n_measures,)``.
        """
        sizes = self.n_patients.clip(quota)
        n_groups = len(sizes)
        weights = 1 / (self.variances / sizes + max_spreads**2)
        terms = weights * (1 - weights / weights.sum(axis=0)) / (n_groups - 1)

        squared_means = (self.n_patients * self.deviations / sizes) ** 2
        noise = self.variances * (sizes - self.n_patients) / sizes**2
        mean = (terms * (squared_means + noise)).sum(axis=0).clip(_TINY)
        variance = (terms**2 * (2 * noise**2 + 4 * squared_means * noise)).sum(axis=0).clip(_TINY)

        critical = special.fdtri(n_groups - 1, sizes.sum() - n_groups + 1, alpha)
        chances = special.gammainc(mean**2 / variance, critical * mean / variance)
        of_equal_groups = (terms * self.variances / sizes).sum(axis=0)
        return float(np.where(of_equal_groups < critical, chances, 0).prod())


def _of_the_rest(by_group: np.ndarray) -> np.ndarray:
    """For each group, sum the rows of all the others."""
    return by_group.sum(axis=0) - by_group
