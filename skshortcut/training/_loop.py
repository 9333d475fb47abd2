"""The loop of epochs and optimisation steps behind ``TorchClassifier.fit``."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import special
from torch import nn

from skshortcut._runtime import restart_evaluation
from skshortcut._utils.devices import autocast, in_safe_format
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import private_randomness
from skshortcut.images import Images
from skshortcut.images._internal import Batch, ModelInput
from skshortcut.training._loss import LossFunction
from skshortcut.training._sampling import (
    GroupDro,
    TrainingSet,
    cell_weights,
    epoch_order,
    worst_cell_loss,
)


class EarlyStopping:
    """Remembers the weights with the lowest validation loss, and says when to stop."""

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.best_epoch = 0
        self.best_loss = math.inf
        self.best_weights: dict[str, Any] = {}

    def update(self, model: nn.Module, epoch: int, loss: float) -> None:
        """Record the validation loss of an epoch, counted from 1."""
        # The first epoch is the best so far even if its loss is NaN, and any number then beats it.
        if epoch == 1 or loss < self.best_loss:
            self.best_epoch = epoch
            self.best_loss = math.inf if math.isnan(loss) else loss
            self.best_weights = copy.deepcopy(model.state_dict())

    def should_stop(self, epoch: int) -> bool:
        """Say whether the loss has not fallen for ``patience`` epochs."""
        return epoch - self.best_epoch >= self.patience


@dataclass(kw_only=True)
class TrainingLoop:
    """Trains a module in place, once.

    Attributes
    ----------
    model, optimizer
        The module, already on its device, and the optimizer of its weights.
    train, validation : TrainingSet
        The data. ``validation`` may be ``None``, unless there is ``early_stopping``.
    prepare : ModelInput
        Preprocesses a batch, and moves it to the model's device.
    augment : callable or None
        Applied to each prepared training batch.
    compute_losses : callable
        Given a batch of inputs, ``train`` and the batch's rows in it, runs the model and returns
        the losses, of shape (batch_size,).
    compute_margins : callable
        Given images, returns the log odds of each class, of shape (n_images, n_classes).
    on_epoch_end : callable
        Given the epoch, counted from 1. The model is then in evaluation mode.
    early_stopping : EarlyStopping or None
        Without it, the loop runs for ``max_epochs`` and keeps the last weights.
    group_dro : GroupDro or None
        Without it, a batch's loss is the mean over its images.
    use_bfloat16, use_channels_last : bool
        The precision and the memory format of the training steps.
    max_epochs, batch_size, schedule, balance, verbose
        See :class:`TorchClassifier`.
    rng : Generator
        Draws each epoch's order and each step's seed.
    """

    model: nn.Module
    optimizer: torch.optim.Optimizer
    train: TrainingSet
    validation: TrainingSet | None
    prepare: ModelInput
    augment: Callable[[torch.Tensor], torch.Tensor] | None
    compute_losses: LossFunction
    compute_margins: Callable[[Images], np.ndarray]
    on_epoch_end: Callable[[int], None]
    early_stopping: EarlyStopping | None
    group_dro: GroupDro | None
    use_bfloat16: bool
    use_channels_last: bool
    max_epochs: int
    batch_size: int
    schedule: str
    balance: bool | str
    verbose: Verbose
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._initial_rates = [group["lr"] for group in self.optimizer.param_groups]
        weights = self.train.weights
        self._sample_weights = None if weights is None else weights / weights.mean()

    def run(self) -> tuple[pd.DataFrame, int]:
        """Train, and return the losses by epoch and the epoch whose weights the model now has."""
        history = {}
        with progress(
            label="Training", verbose=self.verbose, total=self.max_epochs, unit="epoch"
        ) as progress_bar:
            for epoch in range(1, self.max_epochs + 1):
                losses = {"train_loss": self._train_epoch(epoch)}
                if self.validation is not None:
                    losses["validation_loss"] = self._validation_loss(self.validation)
                history[epoch] = losses
                self.on_epoch_end(epoch)
                progress_bar.set_postfix(losses, refresh=False)
                progress_bar.update()

                if self.early_stopping is not None:
                    self.early_stopping.update(self.model, epoch, losses["validation_loss"])
                    if self.early_stopping.should_stop(epoch):
                        break

        best_epoch = self.max_epochs
        if self.early_stopping is not None:
            best_epoch = self.early_stopping.best_epoch
            self.model.load_state_dict(self.early_stopping.best_weights)
            restart_evaluation(self.model)  # some models cache tensors made from their weights
        self.model.zero_grad()  # frees the last step's gradients
        return pd.DataFrame.from_dict(history, orient="index").rename_axis("epoch"), best_epoch

    def _train_epoch(self, epoch: int) -> float:
        """Train for one epoch, and return its mean loss. The model ends in evaluation mode."""
        order = epoch_order(self.train, self.balance, self.batch_size, self.rng)
        batches = self.train.images.take(order).batches(self.batch_size)
        total_loss = torch.zeros((), device=self.prepare.device)

        self._enter_training_mode()
        for start in range(0, len(order), self.batch_size):
            if self.schedule == "cosine":
                self._anneal_learning_rates(epochs_done=epoch - 1 + start / len(order))
            # A Dataset's transforms draw from the global generators, whose state is restored after
            # each batch is read. Without a new seed, every batch would get the same augmentation.
            step_seed = int(self.rng.integers(2**31))
            with private_randomness(step_seed):
                batch = next(batches)
                rows = order[batch.rows]
                loss = self._train_step(batch, rows)
            total_loss += loss * len(rows)
        self._leave_training_mode()

        if not total_loss.isfinite():
            raise ValueError(
                f"The training loss became NaN or infinite in epoch {epoch}. Lower lr, or check "
                "the range of the input."
            )
        return float(total_loss) / len(order)

    def _train_step(self, batch: Batch, rows: np.ndarray) -> torch.Tensor:
        """Update the weights from a batch, which holds these rows of ``train``. Return its loss."""
        inputs = self.prepare(batch)
        if self.augment is not None:
            inputs = in_safe_format(self.augment(inputs))
        with autocast(self.prepare.device, self.use_bfloat16):
            losses = self.compute_losses(inputs, self.train, rows)

        if self._sample_weights is not None:
            losses = losses * losses.new_tensor(self._sample_weights[rows])
        if self.group_dro is None:
            loss = losses.mean()
        else:
            loss = self.group_dro(losses, self.train.cells[rows])

        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def _anneal_learning_rates(self, epochs_done: float) -> None:
        """Lower every rate along half a cosine, from its initial value to 0 at ``max_epochs``."""
        cosine = math.cos(math.pi * (epochs_done / self.max_epochs))
        for group, rate in zip(self.optimizer.param_groups, self._initial_rates, strict=True):
            group["lr"] = rate * (1 + cosine) / 2

    def _enter_training_mode(self) -> None:
        if self.use_channels_last:
            self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.model.train()
        for module in self.model.modules():
            if _is_frozen_norm(module):
                module.eval()  # so that its running statistics are frozen too

    def _leave_training_mode(self) -> None:
        if self.use_channels_last:
            # A callback may save the model, and safetensors takes only contiguous weights.
            self.model.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self.model.eval()

    def _validation_loss(self, validation: TrainingSet) -> float:
        """Return the cross-entropy, with the classes and cells weighted as they are in training.

        With ``group_dro``, it is the unweighted mean of the worst cell.
        """
        margins = self.compute_margins(validation.images)
        true_class_margins = margins[np.arange(len(margins)), validation.codes]
        losses = -special.log_expit(true_class_margins)
        if self.group_dro is not None:
            return worst_cell_loss(losses, validation.cells)

        weights = np.ones(len(losses)) if validation.weights is None else validation.weights
        if self.balance:
            weights = weights * cell_weights(validation.codes, validation.cells)
        return float(np.average(losses, weights=weights))


def _is_frozen_norm(module: nn.Module) -> bool:
    """Say whether a module keeps running statistics, and has weights of which none is trained."""
    if not getattr(module, "track_running_stats", False):
        return False
    weights = list(module.parameters(recurse=False))
    return len(weights) > 0 and not any(weight.requires_grad for weight in weights)
