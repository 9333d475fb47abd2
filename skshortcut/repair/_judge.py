"""How well a repair ranks held-out images, and whether that is clearly better."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from skshortcut._stats import (
    auc,
    bootstrap_weights,
    change,
    interval,
    paired_cells,
    resampled_auc,
    resampled_group_aucs,
)
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.repair._candidates import RepairContext
from skshortcut.repair._cells import FEWEST_TO_JUDGE
from skshortcut.repair._scale import evening_offsets
from skshortcut.training._internal import cell_weights

_ALPHA, _RESAMPLES, _MOST_CLASSES = 0.05, 400, 20
_LEAST_GAIN, _LEAST_STRENGTHENING = 0.01, 0.05  # as AUCs


class Judge:
    """Sets a method's logits, on real images and on any edited ones, against the unchanged ones.

    ``decisive`` says which of the two can show a gain.
    """

    def __init__(
        self,
        context: RepairContext,
        rows: np.ndarray,
        unchanged: np.ndarray,
        attributes: Mapping[str, Attribute],
        n_methods: int,
    ) -> None:
        self.cells, self.seed, self.level = context.cells, context.seed, 2 * _ALPHA / n_methods
        self.rows, self.codes = rows, self.cells.codes[rows]
        self.patients = None if self.cells.patients is None else self.cells.patients[rows]
        self.present, self.cell = np.unique(self.cells.index[rows], return_inverse=True)
        self.weights = cell_weights(self.codes, self.cell, FEWEST_TO_JUDGE)
        self.draws = bootstrap_weights(len(rows), self.patients, self.seed, _RESAMPLES)
        self.values = {name: own.codes[rows] for name, own in attributes.items()}
        # Without counterexamples, only edited images can show a gain.
        self.decisive = 0 if self.cells.has_counterexamples else len(unchanged) - 1
        self.unchanged, self.before = unchanged[0], self._aucs(unchanged)
        self.worst_before = self._worst_auc(self.unchanged)

    def __call__(self, logits: np.ndarray) -> dict[str, Any]:
        hits = [self._is_right(own) for own in (self.unchanged, logits[0])]
        paired = paired_cells(hits[0], hits[1], self.cell, self.patients, self.seed)
        worst = change(*paired.worst(FEWEST_TO_JUDGE), _ALPHA)
        real, *edited = (
            change(*pair, self.level) for pair in zip(self.before, self._aucs(logits), strict=True)
        )
        proof = (real, *edited)[self.decisive]
        # A cue costs the worst group far more than the mean, so few images show a gain there first.
        ranked_worst = change(self.worst_before, self._worst_auc(logits[0]), self.level)
        helps_worst = self.cells.has_counterexamples and _is_clear_gain(ranked_worst)
        is_better = _is_clear_gain(proof) or (helps_worst and real["difference"] >= 0)
        strengthened = self._strengthened(logits[0]) if len(self.values) > 1 else []
        return {
            "auc_balanced": real["after"],
            "auc_worst_group": ranked_worst["after"],
            "auc_edited": edited[0]["after"] if edited else np.nan,
            "worst_group": worst["after"],
            "gain_low": worst["difference_low"],
            "gain_high": worst["difference_high"],
            "mean_of_groups": paired.after[0].mean(),
            "accuracy": hits[1].mean(),
            "clearly_better": bool(is_better and not strengthened),
            "strengthens": ", ".join(strengthened),
        } | {self.cells.names[i]: v for i, v in zip(self.present, paired.after[0], strict=True)}

    def shortfall(self, logits: np.ndarray, expected: np.ndarray) -> tuple[float, float] | None:
        """Return the AUCs of two logits of the decisive images, if the first is clearly lower."""
        own, wanted = (self._auc(side, self.decisive, self.draws) for side in (logits, expected))
        found = change(own, wanted, _ALPHA)
        return (found["before"], found["after"]) if _is_clear_gain(found) else None

    def auc_of_some(self, logits: np.ndarray, is_counted: np.ndarray) -> float:
        """Return the AUC of some of the decisive images."""
        return float(self._auc(logits, self.decisive, is_counted[None].astype(float))[0])

    def _is_right(self, logits: np.ndarray) -> np.ndarray:
        evened = logits + evening_offsets(logits, self.codes, self.weights)
        return evened.argmax(axis=1) == self.codes

    def _aucs(self, versions: np.ndarray) -> list[np.ndarray]:
        return [self._auc(logits, version, self.draws) for version, logits in enumerate(versions)]

    def _auc(self, logits: np.ndarray, version: int, draws: np.ndarray) -> np.ndarray:
        """Return each draw's AUC: of real images (0), with the cells evened out, or of edited."""
        scored = [1] if logits.shape[1] == 2 else np.unique(self.codes)[:_MOST_CLASSES]
        scores, weights = _class_scores(logits), draws * (self.weights, 1)[version]
        areas = [resampled_auc(scores[:, c], self.codes == c, weights) for c in scored]
        return np.nan_to_num(np.mean(areas, axis=0), nan=0.5)

    def _worst_auc(self, logits: np.ndarray) -> np.ndarray:
        """Return the least AUC of a cell that is large enough, against the other classes."""
        scores, draws = _class_scores(logits), self.draws * self.weights
        is_large = self.cells.n_patients(self.rows)[self.present] >= FEWEST_TO_JUDGE
        areas = []
        for code in np.unique(self.codes)[:_MOST_CLASSES]:
            is_own = self.codes == code
            by_cell = resampled_group_aucs(scores[:, code], is_own, self.cell, draws)
            areas.append(by_cell[:, is_large[np.unique(self.cell[is_own])]])
        return np.fmin.reduce(np.hstack(areas), axis=1, initial=1.0)

    def _strengthened(self, logits: np.ndarray) -> list[str]:
        """Name the attributes with a value that the score tells from the rest clearly better."""
        column = 1 if logits.shape[1] == 2 else self.codes
        scores = [
            (own - own.mean(axis=1, keepdims=True))[np.arange(len(own)), column]
            for own in (self.unchanged, logits)
        ]
        found = []
        for name, codes in self.values.items():
            for value in np.setdiff1d(codes, [MISSING]):
                before, after = (auc(s, codes == value, self.patients, self.codes) for s in scores)
                rise = abs(after.value - 0.5) - abs(before.value - 0.5)
                ends = interval(after - before, self.patients, _ALPHA / len(self.values))
                if rise >= _LEAST_STRENGTHENING and not ends.low <= 0 <= ends.high:
                    found.append(name)
        return list(dict.fromkeys(found))


def _class_scores(logits: np.ndarray) -> np.ndarray:
    """Return a column that ranks the images for each class. Log odds never round to a tie."""
    if logits.shape[1] == 2:
        return logits - logits[:, ::-1]
    return special.log_softmax(logits, axis=1)


def _is_clear_gain(found: Mapping[str, float]) -> bool:
    return found["difference_low"] > 0 and found["difference"] >= _LEAST_GAIN
