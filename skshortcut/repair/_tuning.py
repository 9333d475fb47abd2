"""Repairs that train the network."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from torch import nn
from torch.nn import functional as F

from skshortcut._runtime import copy_of, run_tapped
from skshortcut.features._layer import Layer
from skshortcut.features._reader import ModelReader
from skshortcut.images import Images
from skshortcut.repair._linear import logistic
from skshortcut.training import TorchClassifier
from skshortcut.training._sampling import Examples

_FEWEST_STEPS = 100
_N_PROBES, _PROBE_STRENGTH = 3, 0.01
_TEMPERATURE, _OWN_LABELS = 2.0, 0.1


@dataclass(frozen=True)
class Lesson:
    """Images with their classes, and either their values or weights that stand in for them."""

    images: Images
    codes: np.ndarray
    values: np.ndarray | None
    weights: np.ndarray


def usual_rate(model: nn.Module) -> float:
    """Choose Adam's learning rate: 0.001 for a small network, and a tenth of it for a ResNet-18."""
    n_weights = sum(weights.numel() for weights in model.parameters())
    return float(np.clip(0.4 / math.sqrt(n_weights), 2e-5, 1e-3))


def only_trainable(model: nn.Module, paths: list[str] | None) -> nn.Module:
    """Return a copy in which all weights train, or only those of some modules."""
    twin = copy_of(model).requires_grad_(paths is None)
    for path in paths or ():
        twin.get_submodule(path).requires_grad_(True)
    return twin


class _Mixer(TorchClassifier):
    """Learns from blends of two images (Zhang et al., 2018), so a rare cell is not memorised."""

    def _losses(self, inputs: torch.Tensor, examples: Examples, rows: np.ndarray) -> torch.Tensor:
        share = torch.rand(len(inputs)).to(inputs)
        blends = inputs.roll(1, 0).lerp(inputs, share.view(-1, *[1] * (inputs.ndim - 1)))
        logits = self._as_logits(self.model_(blends), len(inputs))
        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        own, other = (
            F.cross_entropy(logits, t, reduction="none") for t in (targets, targets.roll(1))
        )
        return share * own + (1 - share) * other


def fine_tune(trainer: TorchClassifier, lesson: Lesson) -> TorchClassifier:
    """Train a copy with the cells evened out, on blends where there is an attribute."""
    kind = TorchClassifier if lesson.values is None else _Mixer
    return _fit_evenly(kind(**clone(trainer).get_params(deep=False)), lesson)


def _fit_evenly(trainer: TorchClassifier, lesson: Lesson) -> TorchClassifier:
    steps = math.ceil(len(lesson.codes) / trainer.batch_size)
    trainer.set_params(max_epochs=max(trainer.max_epochs, math.ceil(_FEWEST_STEPS / steps)))
    if lesson.values is None:
        return trainer.fit(lesson.images, lesson.codes, sample_weight=lesson.weights)
    trainer.set_params(balance="groups")
    return trainer.fit(lesson.images, lesson.codes, attribute=pd.Categorical(lesson.values))


def _pooled(layer: Layer, tensor: torch.Tensor) -> torch.Tensor:
    maps = layer.maps(tensor).float()
    return maps.flatten(2).mean(dim=2) if layer.grid else maps


class _Student(TorchClassifier):
    """Learns a teacher's answers: at its output, and those of linear probes on some layers."""

    layers: list[Layer]
    probes: list[tuple[torch.Tensor, torch.Tensor]]
    answers: list[torch.Tensor]

    def _losses(self, inputs: torch.Tensor, examples: Examples, rows: np.ndarray) -> torch.Tensor:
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


def distill(trainer: TorchClassifier, teacher: ModelReader, lesson: Lesson) -> TorchClassifier:
    """Train the original on all images to answer as a repaired teacher does, at several depths.

    This follows Boland et al. (2025), with loss weights of our own.
    """
    student = _Student(**clone(trainer).get_params(deep=False))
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
    student.answers.append(F.logsigmoid(torch.from_numpy(margins)))
    return _fit_evenly(student, lesson)
