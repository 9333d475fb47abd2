"""How much of a model's score moves with a region, when that is swapped between images.

Two donors' scores differ by some amount. Giving their regions to one image reproduces a part of
that difference, and the part is the region's share. It is measured in two ways:

- The *decision share* is of the mean difference between the classes.
- The *variation share* is of all differences between images; it is Sobol's first-order index, by
  Saltelli's estimator (2010). It also sees a cue that, in these images, says nothing of the label.
"""

from dataclasses import dataclass

import numpy as np

from skshortcut._stats import Effect, ratio_of_means
from skshortcut.audit._records import SwappedScores

MIN_BLOCKS = 5  # of four patients each: the 20 that a planted cue or a look needs too

# Any model varies a little with its background, so variation alone counts only if it is most of it.
MIN_VARIATION_SHARE = 0.5
N_TESTS_OF_A_REGION = 2  # one for each share


@dataclass(frozen=True)
class RegionEffect:
    """A region's two shares, either of which is ``None`` if these images cannot show it."""

    decision: Effect | None
    variation: Effect | None
    carries_decision: bool
    carries_variation: bool
    is_ruled_out: bool

    @property
    def shown_share(self) -> Effect | None:
        """The share that shows the model to read the region, if either does."""
        if self.carries_decision:
            return self.decision
        if self.carries_variation:
            return self.variation
        return None


def measure_region(swaps: SwappedScores, alpha: float, min_share: float) -> RegionEffect:
    """Test whether the model reads a region. It is never compared with another region.

    Intervals have coverage ``1 - alpha``. The two tests share the stricter ``swaps.level``.
    """
    level = swaps.level / N_TESTS_OF_A_REGION
    decision = decision_share(swaps, alpha, min_share)
    variation = _share(swaps, swaps.donor_gaps, alpha, MIN_VARIATION_SHARE)

    def exceeds(share: Effect | None, minimum: float) -> bool:
        if not swaps.is_outside_subject:  # a sound model may well read such a region
            return False
        return share is not None and share.p_value < level and share.value >= minimum

    def is_small(share: Effect | None) -> bool:
        # A model that compares the subject with a region gives that region a negative share.
        return share is not None and -min_share < share.low and share.high < min_share

    return RegionEffect(
        decision=decision,
        variation=variation,
        carries_decision=exceeds(decision, min_share),
        carries_variation=exceeds(variation, max(MIN_VARIATION_SHARE, min_share)),
        is_ruled_out=is_small(decision) and is_small(variation),
    )


def decision_share(swaps: SwappedScores, alpha: float, min_share: float = 0) -> Effect | None:
    """Estimate the part of the gap in score between the classes that moves with the region.

    ``min_share``, the share that counts, only sets the result's ``detectable`` effect.
    """
    return _share(swaps, swaps.directions, alpha, min_share)


def _share(
    swaps: SwappedScores, weights: np.ndarray, alpha: float, min_share: float
) -> Effect | None:
    """Divide the weighted moves by the donors' weighted gaps, with the blocks as the samples."""
    is_informative = (weights != 0).any(axis=1)
    if is_informative.sum() < MIN_BLOCKS:
        return None
    moves = (weights * swaps.moves).sum(axis=1)[is_informative]
    gaps = (weights * swaps.donor_gaps).sum(axis=1)[is_informative]
    level = swaps.level / N_TESTS_OF_A_REGION
    return ratio_of_means(moves, gaps, alpha, level, min_share)
