"""Each group's AUC and rates, beside those of the other groups."""

from dataclasses import dataclass

import numpy as np

from skshortcut._runtime import MIN_CLASS_SIZE
from skshortcut._stats import Gaps, auc_gaps, rate_gaps
from skshortcut._utils.attributes import Attribute
from skshortcut.audit._groupings import BLANK, for_tables
from skshortcut.audit._observations import Observations


@dataclass(frozen=True)
class GroupComparison:
    """Each group against the others, in the AUC or else in the recall of one ``label``."""

    groups: Attribute
    measure: str
    label: int | None
    gaps: Gaps

    @property
    def is_testable(self) -> np.ndarray:
        return self.gaps.n_patients >= MIN_CLASS_SIZE


def compare_groups(observations: Observations, attribute: Attribute) -> list[GroupComparison]:
    """Return a comparison for each measure, the AUC first. The blanks are one more group."""
    labels = observations.cases.codes
    groups = for_tables(attribute)
    if groups.n_missing:
        codes = np.where(groups.is_known, groups.codes, len(groups.values))
        groups = Attribute(codes, [*groups.values, BLANK])

    gaps = auc_gaps(observations.margins, labels, groups.codes, observations.patients)
    comparisons = [GroupComparison(groups, "auc", None, gaps)]
    if observations.predicted is None:
        return comparisons
    for label in np.unique(labels)[::-1]:
        is_correct = observations.is_correct
        gaps = rate_gaps(is_correct, labels == label, groups.codes, observations.patients)
        comparisons.append(GroupComparison(groups, recall_name(observations, label), label, gaps))
    return comparisons


def recall_name(observations: Observations, label: int) -> str:
    """Name the share of a class that is predicted right."""
    if observations.has_positive_class:
        return "sensitivity" if label == 1 else "specificity"
    return f"recall ({observations.cases.classes[label]})"
