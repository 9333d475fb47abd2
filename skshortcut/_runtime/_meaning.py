"""Converting a model's outputs, on any scale, to the log odds of each class."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skshortcut._runtime._classes import Classes
from skshortcut._runtime._scale import check_finite, row_total
from skshortcut._utils.validation import tensors_to_numpy
from skshortcut.exceptions import InputError

# Beyond these logits, float32 can no longer tell a probability from 0 and from 1.
MIN_FLOAT32_LOGIT = -87.5
MAX_FLOAT32_LOGIT = 17.3

# If scores exceed this, a threshold in 0..1 was probably meant as a probability: 0.3 for 30%.
MAX_SCORE_FOR_FRACTIONAL_THRESHOLD = 10


@dataclass(frozen=True)
class Meaning:
    """Turns outputs into margins: the log odds of each class against the others.

    Attributes
    ----------
    scale : {"probability", "logit", "score"}
        The kind of the outputs. A ``"score"`` is in arbitrary units.
    total : float or None
        What each row adds up to, such as 1 or 100, if the outputs are shares of a total.
    knots : tuple of two ndarrays, or None
        For a single score in arbitrary units, its sorted values and the margin of each. Such a
        score has no odds, so its margin is the normal quantile of its rank. No increasing
        transformation of the score then changes a result.
    """

    scale: str
    total: float | None = None
    knots: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of(cls, outputs: np.ndarray, scale: str) -> "Meaning":
        """Read all images' outputs, of shape ``(n_samples, n_outputs)``, on a known scale."""
        if scale == "logit":
            return cls(scale)
        if scale == "score" and outputs.shape[1] == 1:
            values, counts = np.unique(outputs, return_counts=True)
            mid_ranks = counts.cumsum() - counts / 2
            return cls(scale, knots=(values, special.ndtri(mid_ranks / counts.sum())))
        return cls(scale, row_total(outputs))

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs of shape ``(..., n_outputs)`` into margins of shape ``(..., n_classes)``."""
        check_finite(outputs)
        logits = self._logits(outputs.astype(np.float64))
        if logits.shape[-1] == 1:
            return np.concatenate([-logits, logits], axis=-1)
        if logits.shape[-1] == 2:
            return logits - logits[..., ::-1]
        return logits - _logsumexp_of_others(logits)

    def _logits(self, outputs: np.ndarray) -> np.ndarray:
        if self.knots is not None:
            return np.interp(outputs, *self.knots)
        if self.total is None and self.scale != "probability":
            return outputs

        with np.errstate(divide="ignore"):
            if self.total is None:
                logits = special.logit(outputs.clip(0, 1))
            else:
                logits = np.log((outputs / self.total).clip(0, 1))

        # Probabilities of 0 and 1 get finite logits, just beyond all others.
        finite = logits[np.isfinite(logits)]
        lowest = finite.min(initial=MIN_FLOAT32_LOGIT)
        highest = finite.max(initial=MAX_FLOAT32_LOGIT)
        return logits.clip(lowest - 1, highest + 1)

    def cut(self, threshold: float | None, classes: Classes, *, is_stated: bool) -> float | None:
        """Return the margin from which the positive class is predicted.

        Without a threshold that is 0, or ``None`` for a score in arbitrary units. ``is_stated``
        says that the user gave the scale.
        """
        threshold = tensors_to_numpy(threshold)
        if threshold is None:
            return 0.0 if self.knots is None else None

        is_score_of_positive_class = classes.positive == 1  # a single score is the second class's
        if self.knots is not None and is_score_of_positive_class:
            values, margins = self.knots
            low = values[0]
            high = values[-1]
            may_be_probability = (
                0 < threshold < 1 and high > MAX_SCORE_FOR_FRACTIONAL_THRESHOLD and not is_stated
            )
            if low < threshold <= high and not may_be_probability:
                return float(margins[np.searchsorted(values, threshold)])
            raise _unsuitable_threshold(
                threshold,
                f"run from {low:.4g} to {high:.4g}, in arbitrary units. Give it in those units",
            )

        if self.scale == "score" and self.total is None:
            raise _unsuitable_threshold(
                threshold,
                "are not probabilities of the positive class. Pass that class's score alone",
            )

        total = self.total or 1
        if not 0 < threshold < total:
            raise _unsuitable_threshold(
                threshold, f"were read as {self.scale} values. Give it between 0 and {total:g}"
            )
        return float(special.logit(threshold / total))


def _logsumexp_of_others(logits: np.ndarray) -> np.ndarray:
    """Return, for each position on the last axis, the log-sum-exp of all other positions."""
    from_left = np.logaddexp.accumulate(logits, axis=-1)
    from_right = np.logaddexp.accumulate(logits[..., ::-1], axis=-1)[..., ::-1]
    empty_sum = np.full((*logits.shape[:-1], 1), -np.inf)
    before = np.concatenate([empty_sum, from_left[..., :-1]], axis=-1)
    after = np.concatenate([from_right[..., 1:], empty_sum], axis=-1)
    return np.logaddexp(before, after)


def _unsuitable_threshold(threshold: float, advice: str) -> InputError:
    return InputError(
        f"threshold must be on the scale of the scores, and {threshold:g} does not seem to be. "
        f"The scores {advice}, or say what they are with scale='logit' or scale='score'.",
        "threshold",
        "scale",
    )
