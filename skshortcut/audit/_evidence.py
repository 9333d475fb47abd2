"""Estimates on the audited images. Every interval resamples patients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut._utils.splits import bootstrap_weights
from skshortcut.probes import MIN_UNITS, Contrast, count_units, find_contrasts, resampled_auc

_POWER = 0.8
_FEWEST_TO_RESAMPLE = 30


@dataclass(frozen=True)
class Effect:
    """An effect and its uncertainty."""

    value: float
    low: float
    high: float
    p_value: float
    critical: float  # the least estimate that is significant
    slack: float  # how far above a threshold a true effect must be, to pass it four times in five
    where: str = ""

    def sensitivity(self, least: float) -> float:
        """The true effect that would be both significant and at least ``least``."""
        return max(self.critical, least) + self.slack


@dataclass
class Evidence:
    """The model's margins on labelled images, and the patients or copies that link them."""

    margins: np.ndarray
    codes: np.ndarray
    classes: np.ndarray
    units: np.ndarray | None
    alpha: float
    seed: int

    @cached_property
    def weights(self) -> np.ndarray:
        return bootstrap_weights(len(self.codes), self.units, self.seed, 500)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.classes[self.codes]

    @cached_property
    def score(self) -> np.ndarray:
        return self.score_of(self.margins, np.arange(len(self.codes)))

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.margins.argmax(axis=1)

    def score_of(self, margins: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The margin of the positive class or, with more than two, of each image's own class."""
        column = 1 if len(self.classes) == 2 else self.codes[rows]
        return margins[np.arange(len(rows)), column]

    def _interval(self, resampled: np.ndarray) -> dict[str, float]:
        low, high = pd.Series(resampled[1:]).quantile([self.alpha / 2, 1 - self.alpha / 2])
        return {"value": float(resampled[0]), "low": low, "high": high}

    def auc(self, rows: np.ndarray) -> dict[str, float]:
        """The mean AUC of each class that is present against the rest."""
        present, weights = np.unique(self.codes[rows]), self.weights[:, rows]
        each = [
            resampled_auc(self.margins[rows, c], self.codes[rows] == c, weights) for c in present
        ]
        return self._interval(np.mean(each, axis=0))

    def _share(self, rows: np.ndarray, correct: np.ndarray) -> dict[str, float]:
        weights, n = self.weights[:, rows].astype(float), count_units(self.units, rows)
        with np.errstate(invalid="ignore"):
            share = self._interval(weights @ correct / weights.sum(axis=1))
        if n and (n < _FEWEST_TO_RESAMPLE or share["value"] in (0, 1)):
            # Resampling would show too little doubt; this is Clopper and Pearson's, by patient.
            k = share["value"] * n
            share["low"] = stats.beta.ppf(self.alpha / 2, k, n - k + 1) if k else 0.0
            share["high"] = stats.beta.isf(self.alpha / 2, k + 1, n - k) if k < n else 1.0
        return share

    def by_group(self, values: np.ndarray) -> pd.DataFrame:
        """For each value and label, the counts and the share classified correctly."""
        table = []
        for value in np.unique(values[values != ""]).tolist():
            auc = self.auc(np.flatnonzero(values == value))
            for code in np.unique(self.codes):
                rows = np.flatnonzero((values == value) & (self.codes == code))
                share = self._share(rows, self.predicted[rows] == code)
                table.append(
                    {
                        "value": value,
                        "label": self.classes[code].item(),
                        "images": len(rows),
                        "groups": count_units(self.units, rows),
                    }
                    | dict(
                        zip(("correct", "correct_low", "correct_high"), share.values(), strict=True)
                    )
                    | dict(zip(("auc", "auc_low", "auc_high"), auc.values(), strict=True))
                )
        return pd.DataFrame(table)

    def tie_to_label(self, values: np.ndarray) -> float:
        """Cramér's V: 0 where the values say nothing of the label, 1 where they give it away."""
        counts = pd.crosstab(values[values != ""], self.codes[values != ""]).to_numpy()
        return float(stats.contingency.association(counts)) if min(counts.shape) > 1 else np.nan

    def _test(
        self, resampled: np.ndarray, floor: float, n_units: int, n_tests: int, where: str = ""
    ) -> Effect:
        """Test an effect against zero, with Bonferroni's correction for ``n_tests``."""
        error = max(float(np.nanstd(resampled[1:])), floor, 1e-12)
        law = stats.t(max(n_units - 1, 1))
        p_value = min(1.0, 2 * law.sf(abs(resampled[0]) / error) * n_tests)
        critical, slack = law.isf(self.alpha / n_tests / 2) * error, law.ppf(_POWER) * error
        interval = self._interval(resampled)
        return Effect(
            interval["value"], interval["low"], interval["high"], p_value, critical, slack, where
        )

    def associations(self, values: np.ndarray, n_cues: int) -> list[Effect]:
        """How well the score separates each value from the rest within each label: AUC less 0.5."""
        contrasts = find_contrasts(values, self.labels, self.units)
        return [self._association(contrast, n_cues * len(contrasts)) for contrast in contrasts]

    def _association(self, contrast: Contrast, n_tests: int) -> Effect:
        rows, inside = contrast.rows, contrast.inside
        resampled = resampled_auc(self.score[rows], inside, self.weights[:, rows]) - 0.5
        # Near an AUC of 1 resampling shows no spread, so never go below the spread under chance.
        floor = np.sqrt((len(rows) + 1) / (12 * inside.sum() * (~inside).sum()))
        n_units = min(count_units(self.units, rows[side]) for side in (inside, ~inside))
        towards = self.classes[1].item() if len(self.classes) == 2 else contrast.label
        where = (
            f"Among images of label {contrast.label!r}, those that are {contrast.value!r} score "
            f"{'more' if resampled[0] > 0 else 'less'} like {towards!r} than the rest."
        )
        return self._test(resampled, floor, n_units, n_tests, where)

    def shift(
        self, margins: np.ndarray, rows: np.ndarray, n_cues: int, *, signed: bool
    ) -> Effect | None:
        """How much further a change moves the score than its control, in standard deviations."""
        if (n_units := count_units(self.units, rows)) < 2 * MIN_UNITS:
            return None
        if signed:  # a cue pulls towards one class, whatever an image's own; try each
            excess = (margins[0] - margins[1]).T[1 if len(self.classes) == 2 else 0 :]
        else:
            cue, control = (self.score_of(part, rows) - self.score[rows] for part in margins)
            excess = (np.abs(cue) - np.abs(control))[None]
        weights = self.weights[:, rows].astype(float)
        means = excess @ weights.T / weights.sum(axis=1) / self._spread()
        effects = [self._test(mean, 0, n_units, n_cues * len(means)) for mean in means]
        return max(effects, key=lambda effect: (effect.p_value < self.alpha, abs(effect.value)))

    def _spread(self) -> Any:
        """A margin's standard deviation were the classes equally common."""
        shares = 1 / np.bincount(self.codes)[self.codes]
        return np.sqrt(np.cov(self.margins.T, aweights=shares).diagonal().mean())
