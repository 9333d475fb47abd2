"""The method ``"fine_tune"``."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from skshortcut.repair._methods._base import NewNetwork, RepairMethod
from skshortcut.repair._training import Trainer
from skshortcut.training._internal import TrainingSet


class FineTune(RepairMethod):
    """Trains the network on cells that are drawn equally often, and on blends of their images."""

    name = "fine_tune"
    trains_network = True

    def obstacle(self) -> str | None:
        return self._obstacle_to_training() or self._obstacle_to_weighting()

    def reason_to_pass_over(self, succeeded: Collection[str]) -> str | None:
        return "'edit' has removed the cue" if "edit" in succeeded else None

    def fit(self, rows: np.ndarray, offsets: np.ndarray) -> NewNetwork:
        problem = self.problem
        kind = Trainer if problem.cells.attribute is None else _MixupTrainer
        trainer = problem.training.trainer(kind, len(rows), offsets)
        return self._train(trainer, rows)

    def _train(self, trainer: Trainer, rows: np.ndarray) -> NewNetwork:
        """Train with the cells evened out or, without an attribute, with weights on the errors."""
        cells = self.problem.cells
        images = self.problem.real.images.take(rows)
        if cells.attribute is None:
            trainer.fit(images, cells.labels[rows], sample_weight=self._weights(rows))
        else:
            trainer.set_params(balance="groups")
            trainer.fit(images, cells.labels[rows], attribute=pd.Categorical(cells.values[rows]))
        return NewNetwork(trainer)


class _MixupTrainer(Trainer):
    """Learns from blends of two images (Zhang et al., 2018), so a rare cell is not memorised."""

    def _losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        shares = torch.rand(len(inputs)).to(inputs)
        share_by_pixel = shares.view(-1, *[1] * (inputs.ndim - 1))
        blends = torch.lerp(inputs.roll(1, dims=0), inputs, share_by_pixel)
        logits = self._as_logits(self.model_(blends), len(inputs))

        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        first_losses = F.cross_entropy(logits, targets, reduction="none")
        second_losses = F.cross_entropy(logits, targets.roll(1), reduction="none")
        return shares * first_losses + (1 - shares) * second_losses
