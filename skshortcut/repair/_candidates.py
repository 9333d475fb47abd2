"""Each method of repair, fitted on some images and asked about others."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from torch import nn

from skshortcut._runtime import Meaning, SklearnModel, copy_of
from skshortcut._stats import Estimate, assign_folds, auc, mean_over_classes, standard_error
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.repair import _linear, _tuning
from skshortcut.repair._cells import Cells
from skshortcut.repair._dealing import Dealer, DealtImages
from skshortcut.repair._head import Head, Linear, read_head_inputs
from skshortcut.repair._methods import UNCHANGED
from skshortcut.training import TorchClassifier
from skshortcut.training._internal import cell_weights

_FOLDS = 3
_NO_ROOM, _SLIGHT = 0.98, 0.01  # AUCs on edited images


class Shown(NamedTuple):
    """Some images, with what the unchanged model gave and what its head was given."""

    images: Images
    outputs: np.ndarray
    features: np.ndarray


@dataclass
class RepairContext:
    """All that the methods need. ``offsets`` are trained into a model that has no ``head``."""

    reader: ModelReader
    meaning: Meaning
    real: Shown
    ids: np.ndarray
    cells: Cells
    head: Head | None
    find_dealers: Callable[[], list[Dealer] | str]
    trainer: TorchClassifier
    is_rate_stated: bool
    offsets: np.ndarray
    seed: int
    _fitted: dict[tuple[str, bytes], Linear | _tuning.Tuner] = field(
        default_factory=dict, init=False
    )

    @cached_property
    def folds(self) -> np.ndarray:
        return assign_folds(self.ids, self.cells.index, self.cells.patients, _FOLDS, self.seed)

    @cached_property
    def dealers(self) -> list[Dealer] | str:
        """The dealers of the cues, or why there are none."""
        return self.find_dealers()

    @cached_property
    def edited(self) -> Shown:
        """Every image with its cues dealt once, and the same at each reading."""
        images = self._dealt(self.seed, is_fixed=True)
        return Shown(images, *read_head_inputs(self.reader, images, self.head))

    def obstacle(self, method: str) -> str:
        """Say why a method cannot be used here, if it cannot."""
        if isinstance(self.reader.module, SklearnModel) and self.head is None:
            return "the model's scores are not those of a last step that can be replaced"
        if method in ("erase", "edit") and self.cells.attribute is None:
            return "it needs an attribute"
        if method == "edit":
            return self.dealers if isinstance(self.dealers, str) else ""
        if self.cells.is_confounded:
            return "no label has two values of the attribute"
        if isinstance(model := self.reader.module, SklearnModel) and method != "last_layer":
            if method != "erase":
                return "a scikit-learn model has no network to train"
            return "its last step is not linear" * (not hasattr(model.steps[-1], "coef_"))
        if method in ("last_layer", "erase") and self.head is None:
            return "no linear layer gives the model's scores"
        return ""

    def logits(self, method: str, rows: np.ndarray, shown: Shown, held: np.ndarray) -> np.ndarray:
        """Fit on ``rows``, and return the logits of the ``held`` images among those shown."""
        if method == UNCHANGED:
            return special.log_expit(self.meaning.margins(shown.outputs[held]))
        fitted = self.fit(method, rows)
        if isinstance(fitted, tuple):
            return _linear.logits_of(fitted, shown.features[held])
        return fitted.logits(shown.images.take(held))

    def build(self, fitted: Linear | _tuning.Tuner | None) -> nn.Module:
        """Return a new module with any weights that were fitted, frozen where the original is."""
        original = self.reader.module
        if fitted is None:
            made = copy_of(original)
        elif not isinstance(fitted, tuple):
            made = copy_of(fitted.model_)
        elif self.head is not None:
            made = self.head.replaced(original, fitted, self.real.features)
        if isinstance(made, SklearnModel):  # which may share its encoder with the original
            return made
        for own, given in zip(made.parameters(), original.parameters(), strict=True):
            own.requires_grad_(given.requires_grad)
        return made.eval()

    def reader_of(self, model: nn.Module) -> ModelReader:
        """Return a reader of the same layers, with other weights."""
        reader = copy.copy(self.reader)
        reader.description = replace(reader.description, module=model, wrapper=None)
        reader.weights = None
        return reader

    def fit(self, method: str, rows: np.ndarray) -> Linear | _tuning.Tuner:
        """Return a head's weights or a trained network, fitted on ``rows``."""
        if method == "edit":
            method = "edit the head" if self._is_head_enough else "edit the network"
        if (key := (method, rows.tobytes())) not in self._fitted:
            # A network is large, so only those of the latest rows are kept.
            self._fitted = {k: v for k, v in self._fitted.items() if k[1] == key[1]}
            is_linear = method in ("last_layer", "erase", "edit the head")
            fitted = self._linear(method, rows) if is_linear else self._trained(method, rows)
            self._fitted[key] = fitted
        return self._fitted[key]

    @cached_property
    def _is_head_enough(self) -> bool:
        """Try both on one fold's edited images, unless the head alone leaves nothing to gain."""
        if self.head is None or isinstance(self.reader.module, SklearnModel):
            return self.head is not None
        rows, held = (np.flatnonzero(side) for side in (self.folds != 0, self.folds == 0))

        def skill(method: str) -> Estimate:
            logits = self.logits(method, rows, self.edited, held)
            return mean_over_classes(auc, logits - logits.mean(1)[:, None], self.cells.codes[held])

        if (of_head := skill("edit the head")).value >= _NO_ROOM:
            return True
        gain = skill("edit the network") - of_head
        return gain.value <= max(_SLIGHT, standard_error(gain, None)[0])

    def _dealt(self, seed: int, *, is_fixed: bool = False) -> DealtImages:
        dealers = [] if isinstance(self.dealers, str) else self.dealers
        return DealtImages(self.real.images, dealers, seed, is_fixed=is_fixed)

    def _linear(self, method: str, rows: np.ndarray) -> Linear:
        head: Any = self.head
        cells, features = self.cells, self.real.features[rows]
        codes, weights = cells.codes[rows], cells.weights(rows)
        if method == "erase":
            original, values = head.read(self.reader.module), cells.values[rows]
            return _linear.erase(original, features, codes, values, weights, has_bias=head.has_bias)
        if method == "edit the head":
            features, weights = self.edited.features[rows], cell_weights(codes, codes)
        patients = None if cells.patients is None else cells.patients[rows]
        fold = assign_folds(self.ids[rows], cells.index[rows], patients, _FOLDS, self.seed + 1)
        return _linear.refit(
            features, codes, weights, fold, n_outputs=len(head.rows), has_bias=head.has_bias
        )

    def _trained(self, method: str, rows: np.ndarray) -> _tuning.Tuner:
        cells = self.cells
        values = None if cells.attribute is None else cells.values[rows]
        lesson = _tuning.Lesson(
            self.real.images.take(rows),
            cells.codes[rows],
            values,
            cells.weights(rows),
            self.offsets,
        )
        if method == "edit the network":
            lesson = replace(lesson, images=self._dealt(self.seed + 1).take(rows), values=0 * rows)
            return _tuning.tune_on_edits(self.trainer, lesson, is_rate_stated=self.is_rate_stated)
        if method == "fine_tune":
            return _tuning.fine_tune(self.trainer, lesson)
        teacher: Any = self.fit("fine_tune", rows)
        return _tuning.distill(self.trainer, self.reader_of(teacher.model_), lesson)
