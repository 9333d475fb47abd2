"""The error budget: how ``alpha`` is shared among an audit's tests, by Bonferroni's rule.

Every significance level in an audit comes from here. The shares are fixed in advance, so what the
scores show is the same with and without the images. Confidence intervals are not corrected: each
has coverage ``1 - alpha``.
"""

from dataclasses import dataclass

# The four ways in which a model can be flagged. Their shares add up to 1, so a sound model that
# serves all groups alike is flagged with probability at most alpha.
REGION_AND_CUE_EDITS = 1 / 4
ATTRIBUTE_EDITS = 1 / 4
AUC_LOSSES = 1 / 4
GROUP_GAPS = 1 / 4

# The verdict "associated" flags nothing by default, so its three kinds share a second alpha.
ATTRIBUTE_ASSOCIATIONS = 1 / 2
PAIR_ASSOCIATIONS = 1 / 4
PROPERTY_ASSOCIATIONS = 1 / 4

# So does the verdict "encoded_only".
DECODING = 1

# The two tests that can flag a dataset. A leak across its split is counted, and not tested.
DATASET_RISKS = 1 / 2
DATASET_BASELINES = 1 / 2


@dataclass(frozen=True)
class ErrorBudget:
    """``alpha``, and the number of tasks, such as a model's findings, that share it equally."""

    alpha: float
    n_tasks: int

    def level(self, share: float, n_tests: int = 1) -> float:
        """Return the significance level of each of the tests that have one of the shares above."""
        return self.alpha * share / self.n_tasks / max(n_tests, 1)
