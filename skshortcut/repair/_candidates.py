"""Each method of repair, fitted on some images and asked about others."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from skshortcut._runtime import copy_of
from skshortcut._stats import deal_units
from skshortcut.features._reader import ModelReader
from skshortcut.images import Images
from skshortcut.repair import _linear, _tuning
from skshortcut.repair._cells import Cells
from skshortcut.repair._head import Head, Linear
from skshortcut.training import TorchClassifier

UNCHANGED = "unchanged"
_INNER_FOLDS = 3


@dataclass
class RepairContext:
    """All that the methods need. ``features`` are what the ``head`` is given, if there is one."""

    reader: ModelReader
    images: Images
    ids: np.ndarray
    cells: Cells
    head: Head | None
    features: np.ndarray
    trainer: TorchClassifier
    seed: int
    _last_tuned: tuple[bytes, Any] = field(default=(b"", None), init=False)

    def obstacle(self, method: str) -> str:
        """Say why a method cannot be used here, if it cannot."""
        if method in ("last_layer", "erase") and self.head is None:
            return "no linear layer gives the model's scores"
        if method == "erase" and self.cells.attribute is None:
            return "it needs an attribute"
        return ""

    def predict(self, method: str, rows: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Fit on ``rows``, and return the predicted codes of the ``held`` images."""
        if method in ("last_layer", "erase"):
            return _linear.logits_of(self._linear(method, rows), self.features[held]).argmax(axis=1)
        return self._trained(method, rows).predict(self.images.take(held))

    def build(self, method: str) -> nn.Module:
        """Fit on all images, and return a new module, frozen where the original is."""
        original, rows = self.reader.module, np.arange(len(self.ids))
        if method == UNCHANGED:
            made = copy_of(original)
        elif method in ("last_layer", "erase") and self.head is not None:
            made = self.head.replaced(original, self._linear(method, rows))
        else:
            made = self._trained(method, rows).model_
        for own, given in zip(made.parameters(), original.parameters(), strict=True):
            own.requires_grad_(given.requires_grad)
        return made.eval()

    def _linear(self, method: str, rows: np.ndarray) -> Linear:
        head: Any = self.head
        cells, features = self.cells, self.features[rows]
        codes, weights = cells.codes[rows], cells.weights(rows)
        if method == "erase":
            original = head.read(self.reader.module)
            return _linear.erase(
                original, features, codes, cells.values[rows], weights, has_bias=head.has_bias
            )
        units = None if cells.units is None else cells.units[rows]
        fold = deal_units(self.ids[rows], cells.index[rows], units, _INNER_FOLDS, self.seed + 1)
        return _linear.refit(
            features, codes, weights, fold, n_outputs=len(head.rows), has_bias=head.has_bias
        )

    def _trained(self, method: str, rows: np.ndarray) -> TorchClassifier:
        cells = self.cells
        values = None if cells.attribute is None else cells.values[rows]
        lesson = _tuning.Lesson(
            self.images.take(rows), cells.codes[rows], values, cells.weights(rows)
        )
        if self._last_tuned[0] != rows.tobytes():  # it is also the teacher, so keep it
            self._last_tuned = rows.tobytes(), _tuning.fine_tune(self.trainer, lesson)
        tuned = self._last_tuned[1]
        if method == "fine_tune":
            return tuned
        teacher = copy.copy(self.reader)  # the same layers, with other weights
        teacher.description, teacher.weights = tuned._description, None
        return _tuning.distill(self.trainer, teacher, lesson)
