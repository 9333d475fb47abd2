"""Training a copy of the user's network, for the methods that change more than its head."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from scipy import special
from torch import nn

from skshortcut._runtime import Description, copy_of
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.progress import Verbose
from skshortcut.images import Images
from skshortcut.training import TorchClassifier

# A few images are passed over more than ``max_epochs`` times, until training has this many steps.
MIN_STEPS = 100

# The repair's batch_size also serves scoring. Training uses batches no larger than this.
MAX_BATCH_SIZE = 32

# Adam's default learning rate is this number over the root of the number of weights, within these
# bounds: 0.001 for a small network, and a tenth of that for a ResNet-18.
RATE_FOR_ONE_WEIGHT = 0.4
RATE_BOUNDS = (2e-5, 1e-3)


class Trainer(TorchClassifier):
    """Subtracts ``offsets`` from the network's logits in the loss, so that it learns to add them.

    That is how a network without a linear head gets its operating point.
    """

    offsets: np.ndarray

    def logits_of(self, images: Images) -> np.ndarray:
        """Return the logits that were learned, which are without the offsets."""
        return special.log_expit(self._margins(images, verbose=False)) - self.offsets

    def _as_logits(self, result: Any, n_images: int) -> torch.Tensor:
        logits = super()._as_logits(result, n_images)
        return logits - logits.new_tensor(self.offsets)


TrainerType = TypeVar("TrainerType", bound=Trainer)


@dataclass(frozen=True)
class TrainingSettings:
    """The repair's parameters that concern training.

    ``trained_names`` are the modules and parameters to train, or ``None`` for all.
    """

    description: Description
    trained_names: Sequence[str] | None
    lr: float | None
    max_epochs: int
    batch_size: int
    augment: str | Callable[[torch.Tensor], torch.Tensor] | None
    device: DeviceLike
    seed: int
    verbose: Verbose

    @property
    def images_per_step(self) -> int:
        """The size of a batch in training."""
        return min(self.batch_size, MAX_BATCH_SIZE)

    def n_epochs(self, n_images: int) -> int:
        """Return the number of passes over a set of images."""
        steps_per_epoch = math.ceil(n_images / self.images_per_step)
        return max(self.max_epochs, math.ceil(MIN_STEPS / steps_per_epoch))

    def trainer(self, kind: type[TrainerType], n_images: int, offsets: np.ndarray) -> TrainerType:
        """Return an unfitted trainer of a copy of the model."""
        model = self.description.module
        trainer = kind(
            self._with_trained_weights(model),
            lr=_default_rate(model) if self.lr is None else self.lr,
            schedule="cosine",
            max_epochs=self.n_epochs(n_images),
            batch_size=self.images_per_step,
            augment=self.augment,
            preprocess=self.description.preprocess or "none",
            output=self.description.output,
            scale=self.description.scale,
            channel_axis=self.description.channel_axis,
            device=self.device,
            random_state=self.seed,
            verbose=self.verbose,
        )
        trainer.offsets = offsets
        return trainer

    def is_trained(self, parameter_name: str) -> bool:
        """Say whether a parameter is to be trained."""
        if self.trained_names is None:
            return True
        return any(f"{parameter_name}.".startswith(f"{name}.") for name in self.trained_names)

    def _with_trained_weights(self, model: nn.Module) -> nn.Module:
        """Return a copy in which only the weights that are to be trained are unfrozen."""
        model = copy_of(model)
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(self.is_trained(name))
        return model


def _default_rate(model: nn.Module) -> float:
    n_weights = sum(parameter.numel() for parameter in model.parameters())
    return float(np.clip(RATE_FOR_ONE_WEIGHT / math.sqrt(max(n_weights, 1)), *RATE_BOUNDS))
