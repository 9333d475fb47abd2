"""Saved scores, as the source of an audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._runtime import Classes, scale_of, stated_settings
from skshortcut._utils.validation import as_labels, without_tensors
from skshortcut.audit._observations import Subject, Task
from skshortcut.exceptions import InputError, Problem
from skshortcut.reports._internal import name_scores


class SavedScores:
    """Outputs with a row for each image. :class:`Recording` offers the same, from a model.

    ``files`` and ``training_files`` stand in for the images in looking for copies and overlap.
    """

    def __init__(
        self, audit: Any, scores: Any, files: Any = None, training_files: Any = None
    ) -> None:
        self.given, self.settings = scores, stated_settings(audit)
        scores = pd.DataFrame(scores) if isinstance(scores, Mapping) else scores
        self.outputs = _as_matrix(scores)
        self.n_images, self.n_outputs = self.outputs.shape
        names = list(getattr(scores, "columns", [getattr(scores, "name", None)]))
        self.names = None if names in ([None], list(range(self.n_outputs))) else names
        self.subject = Subject("scores", name_scores(self.names))
        self.ids, self.training_ids = (
            None if column is None else pd.util.hash_array(np.asarray(column, dtype=object))
            for column in (files, training_files)
        )
        self.files, self.properties = files, pd.DataFrame(index=range(self.n_images))
        self.problems: list[Problem] = []

    def labels(self, y: Any) -> np.ndarray:
        """Return one class for each image."""
        return as_labels(y, self.n_images)

    def matched(self, values: Any, name: str) -> Any:
        """Return values that are matched to the images by position."""
        return values

    def read_classes(self, y: np.ndarray) -> Classes:
        """Match the labels to the outputs."""
        stated, positive = self.settings["classes"], self.settings["pos_label"]
        return Classes.read(y, self.n_outputs, stated=stated, names=self.names, pos_label=positive)

    def score(self, tasks: Sequence[Task], seed: int) -> None:
        """Do nothing, since the outputs are there."""

    def scale_of(self, outputs: np.ndarray, *, are_exclusive: bool) -> str:
        """Decide the scale of the audited outputs."""
        return scale_of(outputs, self.settings["scale"], are_exclusive=are_exclusive)

    def examine(self, results: Sequence[Any]) -> None:
        """Do nothing, since there is no model to look into."""


def _as_matrix(scores: Any) -> np.ndarray:
    try:
        outputs = np.array(without_tensors(scores), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"scores must be numbers, with none missing: {error}", "scores") from error
    if outputs.ndim not in (1, 2) or not outputs.size:
        raise InputError(
            f"scores must have shape (N,) or (N, classes); got {outputs.shape}.", "scores"
        )
    return outputs.reshape(len(outputs), -1)
