"""Trying the methods on held-out patients, and choosing among them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skshortcut._utils.progress import progress
from skshortcut.repair._judging import Judge, Judgement
from skshortcut.repair._linear import usable_folds
from skshortcut.repair._methods import RepairMethod
from skshortcut.repair._methods._base import Candidate, NewHead
from skshortcut.repair._operating_point import balancing_offsets
from skshortcut.repair._problem import RepairProblem

UNCHANGED = "unchanged"

# The two sets of images that may judge a repair.
REAL = "real"
EDITED = "edited"


@dataclass(frozen=True)
class Trial:
    """A method's logits for images that it was not fitted on, and the judgements of them.

    ``logits`` and ``judgements`` have an entry for ``REAL``, and may have one for ``EDITED``.
    ``best_fold`` is the fold that was ranked best, with the candidate that ranked it.
    """

    logits: dict[str, np.ndarray]
    judgements: dict[str, Judgement]
    seconds: float = 0.0
    best_fold: tuple[int, Candidate] | None = None
    trains_network: bool = False


class CrossValidation:
    """Holds out each fold of patients in turn.

    With ``uses_edits``, edited copies of the held-out images are judged beside the real ones.
    ``judges`` has one for each set of images, under the name ``REAL`` or ``EDITED``.
    """

    def __init__(self, problem: RepairProblem, *, uses_edits: bool) -> None:
        self.problem = problem
        self.folds = usable_folds(problem.folds, problem.cells.labels)
        self.rows = np.flatnonzero(np.isin(problem.folds, self.folds))
        if len(np.unique(problem.cells.labels[self.rows])) < 2:
            raise ValueError("A class has only one patient, so none can be held out. Collect more.")

        self.judges = {REAL: Judge(problem, problem.real.of_rows(self.rows), problem.label_noise)}
        if uses_edits:
            self.judges[EDITED] = Judge(problem, problem.edited.of_rows(self.rows), label_noise=0)

    @cached_property
    def deciding(self) -> list[str]:
        """The sets of images that decide. Real ones cannot, if all of them go with the cue."""
        if EDITED in self.judges and not self.problem.cells.has_counterexamples:
            return [EDITED]
        return list(self.judges)

    @cached_property
    def original(self) -> Trial:
        """The trial of the model as it is."""
        logits = {name: judge.images.logits for name, judge in self.judges.items()}
        return Trial(logits, self._judge(logits))

    @cached_property
    def showing_reliance(self) -> list[str]:
        """The sets of images that show the original to rely on a cue."""
        names = []
        for name in self.deciding:
            judge = self.judges[name]
            if not judge.shows_reliance(judge.images.logits):
                continue
            if name == EDITED or not self.problem.case_mix.may_explain_gap:
                names.append(name)
        return names

    @property
    def needs_repair(self) -> bool:
        """Whether the original is shown to rely on a cue. If none is named, that is not asked."""
        return bool(self.showing_reliance) or not self._has_cue

    def run(self, method: RepairMethod) -> Trial:
        """Fit a method without each fold, and score that fold."""
        start = time.monotonic()
        problem = self.problem
        no_offsets = np.zeros(len(problem.cells.classes))
        logits = {name: np.zeros_like(judge.images.logits) for name, judge in self.judges.items()}
        best_auc = -np.inf
        best_fold = None
        for fold in progress(self.folds, label=method.name, verbose=problem.reader.verbose):
            training_rows = np.flatnonzero(problem.folds != fold)
            candidate = method.fit(training_rows, no_offsets)
            centre = self.centre(candidate, training_rows)
            held_out_rows = np.flatnonzero(problem.folds == fold)
            for name, judge in self.judges.items():
                is_held_out = self.is_in_fold(name, fold)
                held_out = judge.images.of_rows(held_out_rows)
                logits[name][is_held_out] = candidate.logits(held_out) - centre

            ranked = self.deciding[0]  # the real images, unless they cannot decide
            is_counted = self.is_in_fold(ranked, fold)
            fold_auc = self.judges[ranked].balanced_auc(logits[ranked], is_counted)
            if fold_auc.value > best_auc:
                best_auc = fold_auc.value
                best_fold = (fold, candidate)
        seconds = time.monotonic() - start
        return Trial(logits, self._judge(logits), seconds, best_fold, method.trains_network)

    def centre(self, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
        """Return a network's mean logits for the real images that it was trained on.

        Each training ends with another bias. Only measured from this point does the threshold of
        the folds' networks suit the last one. A head's fit sets its own bias, and a network without
        a head cannot be shifted.
        """
        cells = self.problem.cells
        if isinstance(candidate, NewHead) or self.problem.head is None:
            return np.zeros(len(cells.classes))
        logits = candidate.logits(self.problem.real.of_rows(rows))
        return np.average(logits, axis=0, weights=cells.weights(rows))

    def is_in_fold(self, image_set: str, fold: int) -> np.ndarray:
        """Mark the images of one set that belong to a fold."""
        return self.problem.folds[self.judges[image_set].images.rows] == fold

    def fault(self, trial: Trial) -> str | None:
        """Say why a method does not succeed, in words that can follow its name."""
        judgements = [trial.judgements[name] for name in self.deciding]
        if not self._has_cue:
            return None if judgements[0].ranks_better else "does not clearly rank images better"
        strengthened = self.strengthened(trial)
        if strengthened:
            return f"strengthens {strengthened}"
        # A network can learn to ignore an edit and still read the real cue, so both must agree.
        if not all(trial.judgements[name].weakened for name in self.showing_reliance):
            return "does not clearly lower the reliance"
        if any(judgement.ranks_worse for judgement in judgements):
            return "clearly lowers the AUC within a value"
        if REAL not in self.deciding and not trial.judgements[EDITED].beats_chance:
            return "is no better than chance without the cue"
        return None

    def strengthened(self, trial: Trial) -> str:
        """Name the cues on which a method makes the model rely more."""
        names = [cue for name in self.deciding for cue in trial.judgements[name].strengthened]
        return ", ".join(dict.fromkeys(names))

    def succeeds(self, trial: Trial) -> bool:
        """Say whether a method may be kept."""
        return self.needs_repair and self.fault(trial) is None

    def merit(self, trial: Trial) -> float:
        """Return the balanced AUC: the mean of the real and the edited images', if both decide."""
        return float(np.mean([trial.judgements[name].auc_balanced for name in self.deciding]))

    def offsets(self, trial: Trial, fold: int | None = None) -> np.ndarray:
        """Return what to add to a method's logits, as measured on all folds or on one."""
        operating_point = self.problem.operating_point
        if operating_point.prior is not None:
            return self.even_offsets(trial, fold) + np.log(operating_point.prior)
        return operating_point.matching_offsets(*self._held_out(trial, fold))

    def even_offsets(self, trial: Trial, fold: int | None = None) -> np.ndarray:
        """Return the offsets with which a method treats the classes as equally common."""
        cells = self.problem.cells
        if not trial.trains_network:  # a head's fit has seen to that
            return np.zeros(len(cells.classes))
        logits, rows = self._held_out(trial, fold)
        return balancing_offsets(logits, cells.labels[rows], cells.weights(rows))

    def _held_out(self, trial: Trial, fold: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits and the rows of the real images of all folds, or of one."""
        is_used = slice(None) if fold is None else self.is_in_fold(REAL, fold)
        return trial.logits[REAL][is_used], self.rows[is_used]

    @property
    def _has_cue(self) -> bool:
        return any(judge.images.values for judge in self.judges.values())

    def _judge(self, logits: dict[str, np.ndarray]) -> dict[str, Judgement]:
        return {name: judge.judge(logits[name]) for name, judge in self.judges.items()}


def try_methods(
    validation: CrossValidation, methods: Sequence[RepairMethod], *, is_automatic: bool
) -> tuple[dict[str, Trial], dict[str, str]]:
    """Return the trial of each method, and the reason for each that ``"auto"`` passes over."""
    trials: dict[str, Trial] = {}
    passed_over = {}
    for method in methods:
        succeeded = [name for name, trial in trials.items() if validation.succeeds(trial)]
        reason = method.reason_to_pass_over(succeeded)
        if not validation.needs_repair:
            reason = "the model is not shown to rely on the cue"
        if is_automatic and reason:
            passed_over[method.name] = reason
        else:
            trials[method.name] = validation.run(method)
    return trials, passed_over


def best_method(validation: CrossValidation, trials: dict[str, Trial]) -> str:
    """Name the best of the methods that succeed, or else the unchanged model."""
    merits = {
        name: validation.merit(trial)
        for name, trial in trials.items()
        if validation.succeeds(trial)
    }
    return max(merits, key=merits.__getitem__, default=UNCHANGED)
