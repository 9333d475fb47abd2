"""The error budget: how ``alpha`` is shared among an audit's tests, by Bonferroni's rule.

Every test that can flag a model, or give a cue the verdict "associated" or "encoded_only", takes
its significance level from here. The shares are fixed in advance, so what the scores show is the
same with and without the images.

The rest use ``alpha`` as it is, because they accuse nobody: confidence intervals, the bounds that
rule an effect out, and the tests that can only withhold a verdict or keep the decision open.
"""

from dataclasses import dataclass

from skshortcut._stats import Effect

# The four ways in which a model can be flagged...
REGION_AND_CUE_EDITS = 0.24
ATTRIBUTE_EDITS = 0.24
AUC_LOSSES = 0.24
GROUP_GAPS = 0.24
# ...and the upper bound on the rate of wrong labels, on which the last two rely. These five add up
# to 1, so a sound model that serves all groups alike is flagged with probability at most alpha.
WRONG_LABEL_RATE = 0.04

# The verdict "associated" flags nothing unless ``fail_on`` names it. Its three kinds share a second
# alpha.
ATTRIBUTE_ASSOCIATIONS = 0.5
PAIR_ASSOCIATIONS = 0.25
PROPERTY_ASSOCIATIONS = 0.25

# The verdict "encoded_only" has a third.
DECODING = 1

# The three tests that can flag a dataset share the alpha of its own audit. A leak across its split
# is counted, and not tested.
DATASET_RISKS = 0.5
DATASET_PAIRS = 0.25
DATASET_BASELINES = 0.25


@dataclass(frozen=True)
class ErrorBudget:
    """``alpha``, and the number of tasks, such as a model's findings, that share it equally."""

    alpha: float
    n_tasks: int

    def level(self, share: float, n_tests: int = 1) -> float:
        """Return the significance level of each of the tests that have one of the shares above."""
        return self.alpha * share / self.n_tasks / max(n_tests, 1)

    def corrected(self, effect: Effect, level: float) -> Effect:
        """Rescale the p-value of a test at ``level``, to be compared with ``alpha``."""
        return effect.corrected(self.alpha / level)
