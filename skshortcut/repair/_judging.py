"""Whether a repair succeeds: its reliance on the cue clearly falls, and its ranking does not."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from skshortcut._stats import (
    MIN_PATIENTS,
    Estimate,
    auc,
    bounded_interval,
    interval,
    mean_over_classes,
    weighted_auc,
)
from skshortcut.repair._cells import MIN_CELL_SIZE
from skshortcut.repair._problem import RepairProblem, ScoredImages, margins_of
from skshortcut.repair._reliance import ALPHA, RelianceMeter
from skshortcut.training._internal import cell_weights, cells_of

# An AUC has clearly changed only if its whole interval lies beyond this. A model that is fitted on
# two thirds of a few images loses about as much by that alone.
NEGLIGIBLE_AUC = 0.01


@dataclass(frozen=True)
class Judgement:
    """How a repair compares with the original, on one set of held-out images.

    Attributes
    ----------
    auc_balanced : float
        With all cells of equal weight.
    auc_within : float
        Among images of one value.
    reliance : float
        The greatest, if there are several cues; NaN if there is none.
    weakened, strengthened : list of str
        The cues on which the reliance clearly fell, and those on which it clearly rose.
    ranks_better, ranks_worse : bool
        Whether ``auc_balanced`` clearly rose, and whether the AUC within a value clearly fell.
    beats_chance : bool
        Whether ``auc_balanced`` clearly exceeds one half.
    """

    auc_balanced: float
    auc_within: float
    reliance: float
    weakened: list[str]
    strengthened: list[str]
    ranks_better: bool
    ranks_worse: bool
    beats_chance: bool


class Judge:
    """Compares any logits of some images with the original's.

    ``label_noise`` is the share of wrong labels that could make a blind model seem to rely on the
    cue. They cannot in edited images, whose cue is drawn at random.
    """

    def __init__(self, problem: RepairProblem, images: ScoredImages, label_noise: float) -> None:
        self.images = images
        self.label_noise = label_noise
        self.labels = problem.cells.labels[images.rows]
        patients = problem.cells.patients_of(images.rows)
        self.patients = images.rows if patients is None else patients

        # Each combination of the cues' values counts as one value.
        # The column of zeros gives all images one value if there is no cue.
        columns = np.column_stack([np.zeros_like(self.labels), *images.values.values()])
        self.values = np.unique(columns, axis=0, return_inverse=True)[1].ravel()
        self.cells = cells_of(self.labels, self.values)
        self.weights = cell_weights(self.labels, self.cells, MIN_CELL_SIZE)

        self._meters: dict[str, tuple[RelianceMeter, np.ndarray]] = {}
        for name, values in images.values.items():
            has_value = values >= 0
            meter = problem.reliance_meter(images.rows[has_value], values[has_value])
            self._meters[name] = (meter, has_value)

    def shows_reliance(self, logits: np.ndarray, label_noise: float | None = None) -> bool:
        """Say whether a model clearly relies on any cue, beyond what wrong labels explain."""
        if label_noise is None:
            label_noise = self.label_noise
        margins = margins_of(logits)
        return any(
            meter.is_shown(margins[has_value], label_noise)
            for meter, has_value in self._meters.values()
        )

    def judge(self, logits: np.ndarray) -> Judgement:
        """Compare a repair with the original."""
        before = margins_of(self.images.logits)
        after = margins_of(logits)
        reliances = []
        weakened = []
        strengthened = []
        for name, (meter, has_value) in self._meters.items():
            reliance_before = meter.measure(before[has_value])
            reliance_after = meter.measure(after[has_value])
            reliances.append(reliance_after.value)
            if meter.clearly_exceeds(reliance_before, reliance_after):
                weakened.append(name)
            if meter.clearly_exceeds(reliance_after, reliance_before):
                strengthened.append(name)

        balanced = self.balanced_auc(logits)
        return Judgement(
            auc_balanced=balanced.value,
            auc_within=self._auc_within_values(after, np.arange(len(after))).value,
            reliance=float(np.fmax.reduce(reliances, initial=np.nan)),
            weakened=weakened,
            strengthened=strengthened,
            ranks_better=self.clearly_exceeds(balanced, self.balanced_auc(self.images.logits)),
            ranks_worse=self._ranks_worse(before, after),
            beats_chance=bool(bounded_interval(balanced, self.patients, 2 * ALPHA).low > 0.5),
        )

    def balanced_auc(self, logits: np.ndarray, is_counted: np.ndarray | bool = True) -> Estimate:
        """Estimate the AUC with all cells of equal weight, of all images or of some."""
        area = partial(weighted_auc, cell=self.cells, weight=self.weights * is_counted)
        return mean_over_classes(area, margins_of(logits), self.labels)

    def clearly_exceeds(self, first: Estimate, second: Estimate) -> bool:
        """Say whether one AUC of all these images is clearly above another."""
        return bool(interval(first - second, self.patients, 2 * ALPHA).low > NEGLIGIBLE_AUC)

    def _ranks_worse(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Test for a fall within all values together, and within each, by Bonferroni's rule."""
        subsets = [np.arange(len(before))]
        subsets += [np.flatnonzero(self.values == value) for value in np.unique(self.values)]
        for rows in subsets:
            fall = self._auc_within_values(before, rows) - self._auc_within_values(after, rows)
            lower_bound = interval(fall, self.patients[rows], 2 * ALPHA / len(subsets)).low
            if fall.n_patients >= MIN_PATIENTS and lower_bound > NEGLIGIBLE_AUC:
                return True
        return False

    def _auc_within_values(self, margins: np.ndarray, rows: np.ndarray) -> Estimate:
        area = partial(auc, patients=self.patients[rows], within=self.values[rows])
        return mean_over_classes(area, margins[rows], self.labels[rows])
