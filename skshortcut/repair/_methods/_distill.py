"""The method ``"distill"``."""

from collections.abc import Collection

import numpy as np
import torch
from scipy import special
from torch.nn import functional as F

from skshortcut._runtime import run_tapped
from skshortcut.features._internal import Layer
from skshortcut.repair._linear import Linear, WeightedRegression
from skshortcut.repair._methods._base import NewNetwork
from skshortcut.repair._methods._fine_tune import FineTune
from skshortcut.repair._training import Trainer
from skshortcut.training._internal import TrainingSet

# Linear probes are fitted at this many evenly spaced depths, with this value of C.
N_PROBES = 3
PROBE_C = 0.01

# The temperature of the teacher's probabilities, and the weight of the true labels beside them.
TEMPERATURE = 2.0
LABEL_WEIGHT = 0.1


class Distill(FineTune):
    """Trains the original to answer as the fine-tuned network does, at several depths.

    This follows Boland et al. (2025), with loss weights of our own.
    """

    name = "distill"

    def reason_to_pass_over(self, succeeded: Collection[str]) -> str | None:
        return "it is slow, and is tried only by name"

    def fit(self, rows: np.ndarray, offsets: np.ndarray) -> NewNetwork:
        problem = self.problem
        teacher = problem.reader_of(super().fit(rows, offsets).trainer.model_)
        # With three probes: a third of the way, two thirds, and the last layer.
        depths = np.linspace(0, len(teacher.layers) - 1, N_PROBES + 1)[1:].round().astype(int)
        layers = [teacher.layers[depth] for depth in np.unique(depths)]
        batches_by_layer: dict[str, list[torch.Tensor]] = {layer.name: [] for layer in layers}

        def collect(layer: Layer, tensor: torch.Tensor, _: slice) -> None:
            if layer.name in batches_by_layer:
                batches_by_layer[layer.name].append(_pooled(layer, tensor).cpu())

        outputs = teacher.read(problem.real.images.take(rows), [collect], label="Teaching")

        student = problem.training.trainer(_Student, len(rows), offsets)
        student.layers = layers
        student.probes = []
        student.teacher_logits = []
        for batches in batches_by_layer.values():
            features = torch.cat(batches).numpy()
            labels = problem.cells.labels[rows]
            probe = WeightedRegression(features, labels, self._weights(rows)).fit(PROBE_C)
            student.probes.append(probe)
            student.teacher_logits.append(probe.logits(features))
        student.teacher_logits.append(special.log_expit(problem.meaning.margins(outputs)) - offsets)
        return self._train(student, rows)


class _Student(Trainer):
    """Learns ``teacher_logits``: those of the ``probes`` on some ``layers``, then the outputs."""

    layers: list[Layer]
    probes: list[Linear]
    teacher_logits: list[np.ndarray]

    def _losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        probe_logits: list[torch.Tensor] = []

        def apply_probe(layer: Layer, tensor: torch.Tensor) -> None:
            features = _pooled(layer, tensor)
            probe = self.probes[len(probe_logits)]  # the layers run in the order of their probes
            weights, biases = map(features.new_tensor, probe)
            with torch.autocast(inputs.device.type, enabled=False):
                probe_logits.append(F.linear(features, weights, biases))

        result = run_tapped(self.model_, inputs, self.layers, apply_probe)
        logits = self._as_logits(result, len(inputs)).float()
        *probe_losses, output_loss = (
            _divergence(student, student.new_tensor(teacher[rows]))
            for student, teacher in zip([*probe_logits, logits], self.teacher_logits, strict=True)
        )
        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        label_loss = F.cross_entropy(logits, targets, reduction="none")
        return output_loss + torch.stack(probe_losses).mean(dim=0) + LABEL_WEIGHT * label_loss


def _pooled(layer: Layer, tensor: torch.Tensor) -> torch.Tensor:
    maps = layer.maps(tensor).float()
    return maps.flatten(2).mean(dim=2) if layer.grid else maps


def _divergence(student_logits: torch.Tensor, teacher_logits: torch.Tensor) -> torch.Tensor:
    """Return each image's distillation loss (Hinton, Vinyals and Dean, 2015)."""
    student = (student_logits / TEMPERATURE).log_softmax(dim=1)
    teacher = (teacher_logits / TEMPERATURE).softmax(dim=1)
    return TEMPERATURE**2 * F.kl_div(student, teacher, reduction="none").sum(dim=1)
