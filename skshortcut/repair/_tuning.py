"""Repairs that train the network."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from scipy import special
from sklearn.base import clone
from torch import nn
from torch.nn import functional as F

from skshortcut._runtime import copy_of, run_tapped
from skshortcut.features._internal import Layer, ModelReader
from skshortcut.images import Images
from skshortcut.repair._linear import logistic
from skshortcut.training import TorchClassifier
from skshortcut.training._internal import TrainingSet

_FEWEST_STEPS = 100
_EDITING_STEPS, _EDITING_RATE = (
    300,
    3,
)  # edited images never repeat, so they are not learned by heart
_N_PROBES, _PROBE_STRENGTH = 3, 0.01
_TEMPERATURE, _OWN_LABELS = 2.0, 0.1
T = TypeVar("T", bound="Tuner")


@dataclass(frozen=True)
class Lesson:
    """Images with their classes, and either their values or weights that stand in for them.

    The model learns logits that exceed those of equally common classes by ``offsets``.
    """

    images: Images
    codes: np.ndarray
    values: np.ndarray | None
    weights: np.ndarray
    offsets: np.ndarray


def usual_rate(model: nn.Module) -> float:
    """Choose Adam's learning rate: 0.001 for a small network, and a tenth of it for a ResNet-18."""
    n_weights = sum(weights.numel() for weights in model.parameters())
    return float(np.clip(0.4 / math.sqrt(n_weights or 1), 2e-5, 1e-3))


def only_trainable(model: nn.Module, paths: list[str] | None) -> nn.Module:
    """Return a copy in which all weights train, or only some modules or parameters."""
    twin = copy_of(model).requires_grad_(paths is None)
    for name, weights in twin.named_parameters() if paths else ():
        weights.requires_grad_(any(f"{name}.".startswith(f"{path}.") for path in paths or ()))
    return twin


class Tuner(TorchClassifier):
    """Trains a model whose logits are to lie ``offsets`` above those that it learns."""

    offsets: np.ndarray

    def _as_logits(self, result: Any, n_images: int) -> torch.Tensor:
        logits = super()._as_logits(result, n_images)
        return logits - logits.new_tensor(self.offsets)

    def logits(self, images: Images) -> np.ndarray:
        """Return the logits that were learned."""
        return special.log_expit(self._margins(images, False)) - self.offsets


def _like(trainer: TorchClassifier, kind: type[T], lesson: Lesson) -> T:
    tuner = kind(**clone(trainer).get_params(deep=False))
    tuner.offsets = lesson.offsets
    return tuner


class _Mixer(Tuner):
    """Learns from blends of two images (Zhang et al., 2018), so a rare cell is not memorised."""

    def _losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        share = torch.rand(len(inputs)).to(inputs)
        blends = inputs.roll(1, 0).lerp(inputs, share.view(-1, *[1] * (inputs.ndim - 1)))
        logits = self._as_logits(self.model_(blends), len(inputs))
        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        own, other = (
            F.cross_entropy(logits, t, reduction="none") for t in (targets, targets.roll(1))
        )
        return share * own + (1 - share) * other


def fine_tune(trainer: TorchClassifier, lesson: Lesson) -> Tuner:
    """Train a copy with the cells evened out, on blends where there is an attribute."""
    return _fit_evenly(_like(trainer, Tuner if lesson.values is None else _Mixer, lesson), lesson)


def tune_on_edits(trainer: TorchClassifier, lesson: Lesson, *, is_rate_stated: bool) -> Tuner:
    """Train a copy on images whose cue says nothing, with the classes evened out."""
    tuner = _like(trainer, Tuner, lesson)
    tuner.lr *= 1 if is_rate_stated else _EDITING_RATE
    return _fit_evenly(tuner, lesson, _EDITING_STEPS)


def _fit_evenly(trainer: T, lesson: Lesson, fewest_steps: int = _FEWEST_STEPS) -> T:
    steps = math.ceil(len(lesson.codes) / trainer.batch_size)
    trainer.set_params(max_epochs=max(trainer.max_epochs, math.ceil(fewest_steps / steps)))
    if lesson.values is None:
        return trainer.fit(lesson.images, lesson.codes, sample_weight=lesson.weights)
    trainer.set_params(balance="groups")
    return trainer.fit(lesson.images, lesson.codes, attribute=pd.Categorical(lesson.values))


def _pooled(layer: Layer, tensor: torch.Tensor) -> torch.Tensor:
    maps = layer.maps(tensor).float()
    return maps.flatten(2).mean(dim=2) if layer.grid else maps


class _Student(Tuner):
    """Learns a teacher's answers: at its output, and those of linear probes on some layers."""

    layers: list[Layer]
    probes: list[tuple[torch.Tensor, torch.Tensor]]
    answers: list[torch.Tensor]

    def _losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        pooled: list[torch.Tensor] = []
        result = run_tapped(
            self.model_, inputs, self.layers, lambda *tap: pooled.append(_pooled(*tap))
        )
        logits = self._as_logits(result, len(inputs)).float()
        with torch.autocast(inputs.device.type, enabled=False):
            own = [_probed(x, *probe) for x, probe in zip(pooled, self.probes, strict=True)]
        divergences = [
            F.kl_div(
                (mine / _TEMPERATURE).log_softmax(1),
                (theirs[rows].to(mine) / _TEMPERATURE).softmax(1),
                reduction="none",
            ).sum(dim=1)
            for mine, theirs in zip([*own, logits], self.answers, strict=True)
        ]
        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        taught = divergences[-1] + sum(divergences[:-1]) / max(len(own), 1)
        return _TEMPERATURE**2 * taught + _OWN_LABELS * F.cross_entropy(
            logits, targets, reduction="none"
        )


def _probed(features: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    logits = F.linear(features, weight.to(features), bias.to(features))
    return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


def distill(trainer: TorchClassifier, teacher: ModelReader, lesson: Lesson) -> Tuner:
    """Train the original on all images to answer as a repaired teacher does, at several depths.

    This follows Boland et al. (2025), with loss weights of our own.
    """
    student = _like(trainer, _Student, lesson)
    places = np.linspace(0, len(teacher.layers) - 1, _N_PROBES + 1)[1:].round().astype(int)
    student.layers = [teacher.layers[i] for i in np.unique(places)]
    features: dict[str, list[Any]] = {layer.name: [] for layer in student.layers}

    def listen(layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        if layer.name in features:
            features[layer.name].append(_pooled(layer, tensor).cpu())

    outputs = teacher.read(lesson.images, [listen], label="Teaching")
    margins = teacher.meaning_of(outputs).margins(outputs)
    student.probes, student.answers = [], []
    for parts in features.values():
        pooled = torch.cat(parts)
        weight, bias = logistic(pooled.numpy(), lesson.codes, lesson.weights, _PROBE_STRENGTH)
        student.probes.append((torch.from_numpy(weight), torch.from_numpy(bias)))
        student.answers.append(_probed(pooled, *student.probes[-1]))
    student.answers.append(torch.from_numpy(special.log_expit(margins) - lesson.offsets))
    return _fit_evenly(student, lesson)
