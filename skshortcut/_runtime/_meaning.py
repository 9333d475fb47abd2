"""What a model's outputs mean: which class each is for, which is positive, and on what scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._runtime._scale import check_finite, row_total
from skshortcut._utils.attributes import MOST_AS_CATEGORIES
from skshortcut._utils.names import match_columns, mentioned
from skshortcut._utils.validation import (
    CONTINUOUS,
    as_column,
    class_codes,
    encode_classes,
    listing,
    without_tensors,
)
from skshortcut.exceptions import InputError

_POSITIVE_OF = {("0", "1"): "1", ("-1", "1"): "1", ("false", "true"): "true"}
_LEAST_LOG, _MOST_LOGIT = -87.5, 17.3  # where float32 can no longer tell a chance from 0 and 1


@dataclass(frozen=True)
class Classes:
    """The labels in the order of the outputs; one output is for the second of two.

    ``positive`` is a position among them, or ``None`` where nobody has said which it is.
    ``is_assumed`` says that the order is only that of the sorted labels.
    """

    labels: np.ndarray
    positive: int | None = None
    is_assumed: bool = False

    @classmethod
    def read(
        cls,
        y: np.ndarray,
        n_outputs: int,
        *,
        stated: Any = None,
        own: Any = None,
        names: Sequence[Any] | None = None,
        pos_label: Any = None,
    ) -> "Classes":
        """Order them by outputs' ``names``, as ``stated``, or as a classifier's ``own``."""
        labels, given = encode_classes(y)[0], own if stated is None else stated
        if given is not None:
            labels = as_column(given, len(given), "classes")
            if len(set(labels.tolist())) < len(labels):
                raise InputError(f"classes names a class twice: {listing(labels)}.", "classes")
            class_codes(y, labels)
        _check_count(n_outputs, labels)
        positive = _positive(labels, pos_label, stated is not None, n_outputs)
        order = None
        if names is not None and n_outputs > 1:
            columns = match_columns(names, labels.tolist())
            order = None if columns is None else np.argsort(columns)
        elif names is not None and (scored := mentioned(names[0], labels.tolist())) is not None:
            order = np.array([1 - scored, scored])
        elif n_outputs == 1 and given is None and positive is not None:
            order = np.array([1 - positive, positive])
        if order is None:
            return cls(labels, positive, is_assumed=given is None and positive is None)
        return cls(labels[order], None if positive is None else order.tolist().index(positive))

    @property
    def positive_last(self) -> np.ndarray:
        """The order that every report uses: sorted, but with a positive class second."""
        if self.positive is None:
            return np.argsort(self.labels)
        return np.array([1 - self.positive, self.positive])

    def check_threshold(self, threshold: Any) -> None:
        """Refuse a threshold that has no positive class to apply to."""
        if (threshold := without_tensors(threshold)) is None:
            return
        if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
            raise InputError(f"threshold must be a number; got {threshold!r}.", "threshold")
        if len(self.labels) > 2:
            raise InputError(f"threshold needs two classes, not {len(self.labels)}.", "threshold")
        if self.positive is None:
            raise InputError(
                f"threshold needs a positive class. Say with pos_label= which of "
                f"{listing(self.labels)} it is.",
                "threshold",
                "pos_label",
            )


def _positive(labels: np.ndarray, pos_label: Any, is_stated: bool, n_outputs: int) -> int | None:
    if pos_label is not None:
        if len(labels) > 2:
            raise InputError(f"pos_label needs two classes, not {len(labels)}.", "pos_label")
        return int(class_codes([pos_label], labels, "pos_label")[0])
    words = [str(label).casefold().removesuffix(".0") for label in labels.tolist()]
    if len(words) == 2 and not (is_stated and n_outputs == 1):
        one = _POSITIVE_OF.get((min(words), max(words)))
        return words.index(one) if one else 1 if is_stated else None
    return 1 if len(words) == 2 else None


def _check_count(n_outputs: int, labels: np.ndarray) -> None:
    is_numeric = pd.to_numeric(pd.Series(labels), errors="coerce").notna().all()
    if n_outputs == 1 and len(labels) > MOST_AS_CATEGORIES and is_numeric:
        raise InputError(f"The labels are {len(labels)} different numbers. {CONTINUOUS}", "y")
    if n_outputs == 1 and len(labels) > 2:
        raise InputError(
            f"There is one score for each image, and the classes are {listing(labels)}. A "
            "predicted class is not enough: pass a score for each class. If the score is for one "
            "finding, "
            "make the labels present and absent, as label_map= does for a table.",
            "label_map",
        )
    if n_outputs not in (1, len(labels)):
        raise InputError(
            f"The model has {n_outputs} outputs, and there are {len(labels)} classes. If the "
            "outputs are independent findings, pass output= with the position of this one, or "
            "audit them as findings; if the labels lack some classes, pass classes= with all of "
            "them, in output order.",
            "output",
            "classes",
        )


@dataclass(frozen=True)
class Meaning:
    """Turns outputs into margins: each class's log odds against the others.

    One score in its own units has no odds. It becomes the normal score of its rank, through
    ``knots``, so that no rising rescaling changes a result. ``total`` is what shares add up to.
    """

    scale: str
    total: float | None = None
    knots: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of(cls, outputs: np.ndarray, scale: str) -> "Meaning":
        """Read all images' outputs on a scale from :func:`scale_of`."""
        if scale == "score" and outputs.shape[1] == 1:
            values, counts = np.unique(outputs, return_counts=True)
            return cls(
                scale, knots=(values, special.ndtri((counts.cumsum() - counts / 2) / counts.sum()))
            )
        return cls(scale, None if scale == "logit" else row_total(outputs))

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        """Return a margin for each class, along the last axis."""
        check_finite(outputs)
        logits = outputs.astype(np.float64)
        if self.knots is not None:
            logits = np.interp(logits, *self.knots)
        elif self.total or self.scale == "probability":
            chances = (logits / (self.total or 1)).clip(0, 1)
            with np.errstate(divide="ignore"):
                logits = np.log(chances) if self.total else special.logit(chances)
            finite = logits[np.isfinite(logits)]
            logits = logits.clip(
                finite.min(initial=_LEAST_LOG) - 1, finite.max(initial=_MOST_LOGIT) + 1
            )
        if logits.shape[-1] == 1:
            return np.concatenate([-logits, logits], axis=-1)
        if logits.shape[-1] == 2:
            return logits - logits[..., ::-1]
        before = np.logaddexp.accumulate(logits, axis=-1)
        after = np.logaddexp.accumulate(logits[..., ::-1], axis=-1)[..., ::-1]
        nothing = np.full((*logits.shape[:-1], 1), -np.inf)
        others = np.logaddexp(
            np.concatenate([nothing, before[..., :-1]], axis=-1),
            np.concatenate([after[..., 1:], nothing], axis=-1),
        )
        return logits - others

    def cut(self, threshold: float | None, classes: Classes, *, is_stated: bool) -> float | None:
        """Return the margin from which the positive class is predicted, if there is one.

        ``is_stated`` says that the user gave the scale.
        """
        if (threshold := without_tensors(threshold)) is None:
            return None if self.knots is not None else 0.0
        if self.knots is not None and classes.positive == 1:
            low, high = self.knots[0][[0, -1]]
            # A threshold of 0.3 on percentages was more likely meant as 30.
            if low < threshold <= high and (is_stated or high <= 10 or not 0 < threshold < 1):
                return float(self.knots[1][np.searchsorted(self.knots[0], threshold)])
            advice = f"run from {low:.4g} to {high:.4g}, in units of their own. Give it in those"
        elif self.scale == "score" and not self.total:
            advice = "are no probabilities of the positive class. Pass that class's score alone"
        elif 0 < threshold < (self.total or 1):
            return float(special.logit(threshold / (self.total or 1)))
        else:
            advice = f"were read as {self.scale} values. Give it between 0 and {self.total or 1:g}"
        raise InputError(
            f"threshold must suit the scores, and {threshold:g} may not: they {advice}, or say "
            "what they are with scale='logit' or scale='score'.",
            "threshold",
            "scale",
        )
