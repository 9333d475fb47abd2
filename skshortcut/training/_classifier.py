"""``TorchClassifier``: a torch model behind ``fit`` and ``predict``."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d
from torch import nn
from torch.nn import functional as F

from skshortcut._runtime import Output, borrowed, class_scores, placement
from skshortcut._stats import hold_out
from skshortcut._utils.devices import DeviceLike, autocast, gains_from_bfloat16, resolve_device
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed, private_randomness
from skshortcut._utils.validation import (
    check_choice,
    check_number,
    class_codes,
    encode_classes,
    require_labels,
)
from skshortcut.images import Images, ModelInput, check_feature_count, open_images
from skshortcut.training._augment import RandomRotation
from skshortcut.training._building import build_model, build_optimizer, final_squash

Labelled = tuple[Images, np.ndarray]


class TorchClassifier(ClassifierMixin, SharingEstimator):
    """Train a copy of a torch model with cross-entropy.

    Parameters
    ----------
    model : torch.nn.Module, callable or str, default="small_resnet"
        A module, which is copied with its weights; a factory, which is passed those of
        ``n_classes``, ``num_classes`` and ``in_channels`` that it names; or a name for
        :func:`~skshortcut.models.make_model`. It has an output per class, or one for two
        classes: logits, or the result of a final sigmoid or softmax. Frozen weights stay so, but
        batch norm's statistics move unless the module's own ``train`` method holds them.
    optimizer : {"adam", "adamw", "sgd"} or optimizer class, default="adam"
        How the weights are updated.
    lr : float, default=0.001
        The learning rate.
    momentum : float, default=0.9
        For ``"sgd"``.
    weight_decay : float, default=None
        By default the optimizer's own.
    schedule : {"constant", "cosine"}, default="constant"
        ``"cosine"`` lowers the learning rate to zero over ``max_epochs``.
    max_epochs : int, default=10
        Passes over the data.
    batch_size : int, default=64
        Images per step.
    early_stopping : bool, default=False
        Stop once the validation loss has not fallen for ``patience`` epochs, and restore the
        weights at which it was lowest.
    validation_fraction : float, default=0.1
        About this share is held out for early stopping, unless ``fit`` is given ``X_val``.
    patience : int, default=5
        See ``early_stopping``.
    balance : bool, default=False
        Undersample every class to the size of the rarest, anew in each epoch.
    augment : "rotation" or callable, default=None
        Applied to each training batch after ``preprocess``. ``"rotation"`` is 0 to 10 degrees.
    preprocess : callable, default=None
        Takes a float batch with channels first (uint8 scaled to 0..1); returns the model's input.
    output : str, int or callable, default=None
        Picks the logits, where the model returns several things.
    callbacks : sequence, default=None
        After each epoch, counted from 1, each is called as ``callback.update(classifier, epoch)``.
    mixed_precision : bool or "auto", default="auto"
        Train in bfloat16; ``"auto"`` does where the hardware has it. Weights and predictions keep
        the model's own type.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels, where its shape leaves doubt.
    device : str or torch.device, default="auto"
        ``"auto"`` is a GPU if there is one.
    random_state : int, RandomState or None, default=0
        Seeds the weights, the order, dropout and augmentation. On a processor, with the same number
        of threads, training repeats exactly; on a GPU, as far as its kernels are deterministic.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    model_ : torch.nn.Module
        The trained copy, in evaluation mode.
    classes_ : ndarray
        The class labels.
    history_ : DataFrame
        By epoch, ``train_loss`` and any ``validation_loss``.
    best_epoch_ : int
        The epoch whose weights ``model_`` has.

    Examples
    --------
    >>> y = np.arange(64) % 2
    >>> X = np.random.default_rng(0).normal(size=(64, 8, 8)) + 3 * y[:, None, None]
    >>> TorchClassifier(max_epochs=8, batch_size=16, verbose=False).fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        model: Any = "small_resnet",
        *,
        optimizer: Any = "adam",
        lr: float = 1e-3,
        momentum: float = 0.9,
        weight_decay: float | None = None,
        schedule: str = "constant",
        max_epochs: int = 10,
        batch_size: int = 64,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        patience: int = 5,
        balance: bool = False,
        augment: str | Callable[[torch.Tensor], torch.Tensor] | None = None,
        preprocess: Callable[[torch.Tensor], torch.Tensor] | None = None,
        output: Output = None,
        callbacks: Sequence[Any] | None = None,
        mixed_precision: bool | str = "auto",
        channel_axis: int | None = None,
        device: DeviceLike = "auto",
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.optimizer = optimizer
        self.lr = lr
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.balance = balance
        self.augment = augment
        self.preprocess = preprocess
        self.output = output
        self.callbacks = callbacks
        self.mixed_precision = mixed_precision
        self.channel_axis = channel_axis
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train a new copy of the model.

        Parameters
        ----------
        X : images
            The training images.
        y : array-like, default=None
            Their classes. By default those inside a ``Dataset``.
        groups : array-like, default=None
            Patients, say; none is on both sides of the validation split.
        X_val, y_val : default=None
            A validation set of your own.
        """
        self._check_parameters()
        self.__dict__.pop("history_", None)  # a failed fit must not look fitted
        seed = as_seed(self.random_state)
        images = open_images(X, self.channel_axis, self._given_module(), may_vary=True)
        check_feature_count(self, images, reset=True)
        labels = require_labels(None, images.labels(y), len(images), self)
        if y is not None and len(getattr(y, "shape", ())) == 2:
            column_or_1d(labels[:, None], warn=True)  # as every scikit-learn classifier warns
        self.classes_, codes = encode_classes(labels)
        groups = images.groups(groups)
        train, validation = (images, codes), None
        if X_val is not None:
            held = open_images(X_val, self.channel_axis, self._given_module())
            held_labels = require_labels(None, held.labels(y_val), len(held), self)
            validation = held, class_codes(held_labels, self.classes_, "y_val")
        elif self.early_stopping:
            split = hold_out(codes, groups, self.validation_fraction, seed)
            train, validation = ((images.take(rows), codes[rows]) for rows in split)
        with private_randomness(seed), torch.enable_grad():
            self._build(images)
            self._train(train, validation, np.random.default_rng(seed))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class."""
        check_is_fitted(self)
        images = open_images(X, self.channel_axis, self.model_)
        check_feature_count(self, images, reset=False)
        return self._logits(images, self.verbose).softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy; by default against the labels inside a ``Dataset``."""
        check_is_fitted(self)
        images = open_images(X, self.channel_axis, self.model_)
        labels = require_labels(None, images.labels(y), len(images), self)
        return float(super().score(images, labels, sample_weight))

    def _given_module(self) -> nn.Module | None:
        return self.model if isinstance(self.model, nn.Module) else None

    def _check_parameters(self) -> None:
        for name in ("max_epochs", "batch_size", "patience"):
            check_number(name, getattr(self, name), 1, integer=True)
        check_number("lr", self.lr, 0)
        check_number("validation_fraction", self.validation_fraction, 0.001, 0.5)
        check_choice("schedule", self.schedule, ("constant", "cosine"))
        check_choice("mixed_precision", self.mixed_precision, ("auto", True, False))
        if not callable(self.augment):
            check_choice("augment, unless it is a function,", self.augment, (None, "rotation"))
        if not all(hasattr(callback, "update") for callback in self.callbacks or ()):
            raise TypeError("Each callback needs a method update(model, epoch).")

    def _build(self, images: Images) -> None:
        example = ModelInput(self.preprocess, torch.device("cpu"), torch.float32)(
            images.take([0, 0]).first(2)
        )
        model = build_model(self.model, len(self.classes_), tuple(example.shape[1:]))
        self.model_ = model.to(resolve_device(self.device, placement(model)[0]))
        if isinstance(self.model, str):
            self.model_.to(memory_format=torch.channels_last)  # much faster on a processor
        # This pass also creates the weights of lazy modules.
        with borrowed(self.model_), torch.enable_grad():
            scores = class_scores(self.model_(example.to(*placement(self.model_))), self.output, 2)
        self._squashed = final_squash(scores)
        n_outputs = self._logits(images.take(slice(2)), False).shape[1]
        if n_outputs != len(self.classes_):
            raise ValueError(
                f"The model's output is for {n_outputs} classes, and y has {len(self.classes_)}. "
                "Replace its last layer."
            )

    def _forward(self, batch: torch.Tensor) -> torch.Tensor:
        logits = class_scores(self.model_(batch), self.output, len(batch))
        if self._squashed:
            chances = logits.to(torch.promote_types(logits.dtype, torch.float32))
            stands_alone = self._squashed == "Sigmoid" or logits.shape[1] == 1
            logits = chances.logit(1e-7) if stands_alone else (chances + 1e-30).log()
        return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits  # softmax is then sigmoid

    def _logits(self, images: Images, verbose: Verbose) -> torch.Tensor:
        prepare = ModelInput(self.preprocess, *placement(self.model_))
        total = math.ceil(len(images) / self.batch_size)
        batches = images.batches(self.batch_size)
        with borrowed(self.model_):
            shown = progress(batches, label="Predicting", verbose=verbose, total=total)
            return torch.cat([self._forward(prepare(batch)) for batch in shown]).cpu().double()

    def _train(
        self, train: Labelled, validation: Labelled | None, rng: np.random.Generator
    ) -> None:
        model = self.model_
        optimizer = build_optimizer(
            self.optimizer,
            model,
            lr=self.lr,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
        )
        history: dict[int, dict[str, float]] = {}
        best_loss, best_weights = np.inf, None
        with progress(
            label="Training", verbose=self.verbose, total=self.max_epochs, unit="epoch"
        ) as bar:
            for epoch in range(1, self.max_epochs + 1):
                losses = history[epoch] = {"train_loss": self._epoch(train, optimizer, epoch, rng)}
                model.eval()
                if validation is not None:
                    losses["validation_loss"] = self._validation_loss(*validation)
                for callback in self.callbacks or ():
                    with private_randomness():
                        callback.update(self, epoch)
                bar.set_postfix(losses, refresh=False)
                bar.update()
                if not self.early_stopping:
                    self.best_epoch_ = epoch
                elif best_weights is None or losses["validation_loss"] < best_loss:
                    best_loss = np.nan_to_num(losses["validation_loss"], nan=np.inf)
                    self.best_epoch_, best_weights = epoch, copy.deepcopy(model.state_dict())
                elif epoch - self.best_epoch_ >= self.patience:
                    break
        if best_weights is not None:
            model.load_state_dict(best_weights)
        model.zero_grad()
        self.history_ = pd.DataFrame.from_dict(history, orient="index").rename_axis("epoch")

    def _validation_loss(self, images: Images, codes: np.ndarray) -> float:
        weight = None
        if self.balance:
            weight = torch.from_numpy(1 / np.bincount(codes, minlength=len(self.classes_)).clip(1))
        return float(F.cross_entropy(self._logits(images, False), torch.from_numpy(codes), weight))

    def _epoch_order(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        order = rng.permutation(len(codes))
        if self.balance:
            classes, counts = np.unique(codes, return_counts=True)
            kept = [order[codes[order] == code][: counts.min()] for code in classes]
            order = rng.permutation(np.concatenate(kept))
        is_one_left = len(order) > self.batch_size and len(order) % self.batch_size == 1
        return order[:-1] if is_one_left else order  # batch norm cannot train on one sample

    def _epoch(
        self,
        train: Labelled,
        optimizer: torch.optim.Optimizer,
        epoch: int,
        rng: np.random.Generator,
    ) -> float:
        images, codes = train
        device, dtype = placement(self.model_)
        prepare = ModelInput(self.preprocess, device, dtype)
        augment = RandomRotation() if isinstance(self.augment, str) else self.augment
        is_mixed = bool(self.mixed_precision) and dtype == torch.float32
        if self.mixed_precision == "auto":
            is_mixed &= gains_from_bfloat16(device)
        order = self._epoch_order(codes, rng)
        targets = torch.from_numpy(codes[order]).to(device)
        batches = images.take(order).batches(self.batch_size)
        total = torch.zeros((), device=device)
        self.model_.train()
        for start in range(0, len(order), self.batch_size):
            if self.schedule == "cosine":
                done = (epoch - 1 + start / len(order)) / self.max_epochs
                for group in optimizer.param_groups:
                    group["lr"] = self.lr * (1 + math.cos(math.pi * done)) / 2
            # Reading leaves the global generators as they were, so each step needs its own seed.
            with private_randomness(int(rng.integers(2**31))):
                batch = next(batches)
                inputs = augment(prepare(batch)) if augment else prepare(batch)
                with autocast(device, is_mixed):
                    loss = F.cross_entropy(self._forward(inputs), targets[batch.rows])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            total += loss.detach() * len(inputs)
        if not total.isfinite():
            raise ValueError(
                f"The training loss became NaN or infinite in epoch {epoch}. Lower lr, or check "
                "the range of the input."
            )
        return float(total) / len(order)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
