"""Whether an attribute predicts the label: over all images, or through one value of its own."""

from dataclasses import dataclass

import numpy as np

from skshortcut._stats import Interval, bounded_interval, odds_ratios
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._attribute_auc import attribute_alone_auc
from skshortcut.audit._data_checks._evidence import DataEvidence

# An AUC counts from here, as an association does in a model's audit by default.
MIN_AUC = 0.6
# A single value counts from here, which turns a share of 50% into one of 83%. A value that half
# of the images have reaches ``MIN_AUC`` sooner, at 2.25.
MIN_ODDS_RATIO = 5


@dataclass(frozen=True)
class AucTest:
    """An AUC, and whether it clearly beats chance. It ``is_met`` if it is also large enough."""

    auc: Interval
    is_significant: bool

    @property
    def is_met(self) -> bool:
        return self.is_significant and self.auc.value >= MIN_AUC

    @property
    def is_ruled_out(self) -> bool:
        return self.auc.high < MIN_AUC


@dataclass(frozen=True)
class TellingValue:
    """A value that changes the odds of a label, perhaps by ``MIN_ODDS_RATIO`` or more.

    ``code`` and ``label`` are indices. It ``is_met`` if that much is shown.
    """

    code: int
    label: int
    is_met: bool


def _codes_with_blanks(attribute: Attribute) -> np.ndarray:
    """Shift the codes up, so that a blank is the value 0. Adding ``MISSING`` undoes that."""
    return attribute.codes - MISSING


def auc_alone(evidence: DataEvidence, attribute: Attribute, level: float) -> AucTest:
    """Of many classes, the one that is given away most counts. A blank is a value of its own."""
    labels = evidence.cases.codes
    patients = evidence.patients
    codes = _codes_with_blanks(attribute)
    classes = np.unique(labels)
    if len(classes) == 2:
        classes = classes[1:]
    estimates = [attribute_alone_auc(codes, labels == c, patients, evidence.seed) for c in classes]
    lower_bounds = [bounded_interval(e, patients, level / len(classes)).low for e in estimates]
    best = int(np.argmax(np.nan_to_num(lower_bounds)))
    auc = bounded_interval(estimates[best], patients, evidence.budget.alpha)
    return AucTest(auc, lower_bounds[best] > 0.5)


def most_telling_value(
    evidence: DataEvidence, attribute: Attribute, level: float
) -> TellingValue | None:
    """Find a value that gives a label away, or rules one out, however few images have it.

    A chest drain on a tenth of the ill, and on nobody else, has an AUC of only 0.55. A value whose
    labels clearly differ is returned, unless its odds ratio is shown to be small.
    """
    classes, labels = np.unique(evidence.cases.codes, return_inverse=True)
    codes = _codes_with_blanks(attribute)
    alpha = evidence.budget.alpha
    odds = odds_ratios(codes, labels, evidence.patients, alpha)

    # A value that most images have is what the others are set against, so it is not tested.
    sizes = np.bincount(codes)
    is_minority = (sizes > 0) & (2 * sizes <= len(codes))
    is_tested = np.repeat(is_minority[:, None], len(classes), axis=1)
    if len(classes) == 2:
        is_tested &= odds.log_ratio > 0  # The other label says the same.
    # The p-values are one-sided. Double them, and apply Bonferroni's correction.
    corrected_p = 2 * is_tested.sum() * odds.p_value

    size = np.abs(odds.log_ratio)
    is_met = is_tested & (corrected_p < level) & (size >= np.log(MIN_ODDS_RATIO))
    is_open = is_tested & (corrected_p < alpha) & (size + odds.margin >= np.log(MIN_ODDS_RATIO))
    candidates = is_met if is_met.any() else is_open
    if not candidates.any():
        return None
    surest = np.where(candidates, size - odds.margin, -np.inf).argmax()
    code, label = np.unravel_index(surest, size.shape)
    return TellingValue(int(code) + MISSING, int(classes[label]), bool(is_met.any()))
