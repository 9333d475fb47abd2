"""Saved scores, as the source of an audit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skshortcut._runtime import Classes, scale_of, stated_settings
from skshortcut._utils.validation import as_labels, tensors_to_numpy
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._observations import Task, audited_outputs
from skshortcut.audit._records import Examination, Recording, Subject
from skshortcut.audit._settings import Settings
from skshortcut.exceptions import InputError, Problem
from skshortcut.reports._internal import name_scores

if TYPE_CHECKING:
    from skshortcut.audit._base import ModelAudit


class SavedScores:
    """A ``Source`` of outputs alone, with a row for each image.

    ``files`` and ``training_files`` stand in for the images, in looking for copies and overlap.
    """

    def __init__(
        self, audit: ModelAudit, scores: Any, files: Any = None, training_files: Any = None
    ) -> None:
        self.given = scores
        self.files = files
        self.problems: list[Problem] = []
        self._training_files = training_files
        self._stated = stated_settings(audit)
        self._has_classes = audit._has_classes

        if isinstance(scores, Mapping):
            scores = pd.DataFrame(scores)
        self._outputs = _as_matrix(scores)
        self.n_images, self.n_outputs = self._outputs.shape
        self.output_names = _column_names(scores)
        self.subject = Subject("scores", name_scores(self.output_names))

    def matched(self, values: Any, name: str) -> Any:
        """Return the values as they are, since scores are matched by position."""
        return values

    def labels(self, y: Any) -> np.ndarray:
        """Return one class for each image."""
        return as_labels(y, self.n_images)

    def read_classes(self, labels: np.ndarray) -> Classes:
        """Match the labels to the columns of the scores."""
        return Classes.read(
            labels,
            self.n_outputs,
            stated=self._stated["classes"],
            names=self.output_names,
            pos_label=self._stated["pos_label"],
        )

    def record(self, tasks: Sequence[Task], settings: Settings) -> Recording:
        """Return the scores, with the scale that they are on."""
        stated_scale = self._stated["scale"]
        audited = audited_outputs(self._outputs, tasks)
        return Recording(
            outputs=self._outputs,
            scale=scale_of(audited, stated_scale, are_exclusive=self._has_classes),
            is_scale_stated=stated_scale is not None,
            is_class_order_stated=self._stated["classes"] is not None,
            decisions=None,
            ids=_hash_files(self.files),
            training_ids=_hash_files(self._training_files),
            training_groups=None,
            properties=pd.DataFrame(index=range(self.n_images)),
            problems=tuple(self.problems),
        )

    def examine(self, evidence: Mapping[str, Evidence]) -> Mapping[str, Examination]:
        """Return nothing, since there is no model to examine."""
        return {}


def _as_matrix(scores: Any) -> np.ndarray:
    try:
        outputs = np.array(tensors_to_numpy(scores), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"scores must be numbers, with none missing: {error}", "scores") from error
    if outputs.ndim not in (1, 2) or not outputs.size:
        raise InputError(
            f"scores must have shape (N,) or (N, classes); got {outputs.shape}.", "scores"
        )
    return outputs.reshape(len(outputs), -1)


def _column_names(scores: Any) -> list[Any] | None:
    """Return the names of a DataFrame's columns or of a Series, unless they are only positions."""
    names = list(getattr(scores, "columns", [getattr(scores, "name", None)]))
    if names in ([None], list(range(len(names)))):
        return None
    return names


def _hash_files(files: Any) -> np.ndarray | None:
    if files is None:
        return None
    return pd.util.hash_array(np.asarray(files, dtype=object))
