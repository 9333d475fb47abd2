"""``TorchClassifier``: a torch model behind ``fit`` and ``predict``."""

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d
from torch import nn
from torch.nn import functional as F

from skshortcut._runtime import (
    Description,
    LastSigmoid,
    Meaning,
    Output,
    Preprocessing,
    Runner,
    class_scores,
    describe,
    placement,
    restart_evaluation,
)
from skshortcut._stats import hold_out
from skshortcut._utils.attributes import read_attribute
from skshortcut._utils.devices import DeviceLike, autocast, gains_from_bfloat16, resolve_device
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed, private_randomness
from skshortcut._utils.validation import (
    check_aligned,
    check_choice,
    check_number,
    class_codes,
    encode_classes,
    require_labels,
)
from skshortcut.exceptions import InputError
from skshortcut.images import Images
from skshortcut.images._internal import ModelInput, check_feature_count
from skshortcut.neighbors._internal import spans
from skshortcut.training._augment import RandomRotation
from skshortcut.training._building import (
    build_model,
    build_optimizer,
    start_training,
    suits_channels_last,
)
from skshortcut.training._sampling import (
    Examples,
    GroupDro,
    cell_weights,
    cells_of,
    epoch_order,
    read_weights,
    worst_cell_loss,
)


class TorchClassifier(ClassifierMixin, SharingEstimator):
    """Train a copy of a torch model with cross-entropy.

    Read more in the :doc:`user guide </models>`.

    Parameters
    ----------
    model : torch.nn.Module, callable or str, default="small_resnet"
        A module, which is copied with its weights; a factory, which is passed those of
        ``n_classes``, ``num_classes`` and ``in_channels`` that it names; or a name for
        :func:`~skshortcut.models.make_model`. It has an output per class, or one for two
        classes: logits, or probabilities however it computes them. Frozen weights stay so, and
        so do the statistics of a frozen batch norm. A fitted classifier brings its ``preprocess``,
        ``output`` and ``channel_axis``.
    optimizer : {"adam", "adamw", "sgd"} or optimizer class, default="adam"
        Or a function of the list of weights and ``lr``, which may give groups their own rates.
    lr : float, default=0.001
        The learning rate.
    momentum : float, default=0.9
        For ``"sgd"``.
    weight_decay : float, default=None
        By default the optimizer's own.
    schedule : {"constant", "cosine"}, default="constant"
        ``"cosine"`` lowers every learning rate to zero over ``max_epochs``.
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
    balance : bool or "groups", default=False
        ``True`` undersamples every class to the size of the rarest, anew in each epoch.
        ``"groups"`` draws equally often from each class, and within it from each value of ``fit``'s
        ``attribute``.
    group_dro : float, default=None
        Minimise the loss of the worst cell of class and ``attribute`` (Sagawa et al., 2020). This
        is the step size of the cells' weights; 0.01 is usual, with ``balance="groups"``.
    augment : "rotation" or callable, default=None
        Applied to each training batch after ``preprocess``. ``"rotation"`` is 0 to 10 degrees.
    preprocess : callable, "published" or "none", default=None
        As for :class:`~skshortcut.LayerFeatureExtractor`.
    output : str, int or callable, default=None
        Picks the logits, where the model returns several things.
    scale : {None, "logit", "probability"}, default=None
        What the outputs are. By default, probabilities if the model can give nothing outside 0..1.
    callbacks : sequence, default=None
        After each epoch, counted from 1, each is called as ``callback.update(classifier, epoch)``.
    mixed_precision : bool or "auto", default="auto"
        Train in bfloat16; ``"auto"`` does where the hardware has it. Weights and predictions keep
        the model's own type, and so does a model that gives one probability.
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

    See Also
    --------
    ShortcutRepair : Corrects a model that is already trained.

    References
    ----------
    Sagawa, Koh, Hashimoto and Liang. Distributionally robust neural networks for group shifts.
    ICLR, 2020.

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
        balance: bool | str = False,
        group_dro: float | None = None,
        augment: str | Callable[[torch.Tensor], torch.Tensor] | None = None,
        preprocess: Preprocessing = None,
        output: Output = None,
        scale: str | None = None,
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
        self.group_dro = group_dro
        self.augment = augment
        self.preprocess = preprocess
        self.output = output
        self.scale = scale
        self.callbacks = callbacks
        self.mixed_precision = mixed_precision
        self.channel_axis = channel_axis
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        sample_weight: Any = None,
        attribute: Any = None,
        X_val: Any = None,
        y_val: Any = None,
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
        sample_weight : array-like of shape (n_samples,), default=None
            How much each image's loss counts. Only their ratios matter.
        attribute : array-like of shape (n_samples,), default=None
            The site, say, for ``balance="groups"`` and ``group_dro``. Numbers are cut in three.
        X_val, y_val : default=None
            A validation set of your own.
        """
        self._check_parameters()
        self.__dict__.pop("history_", None)  # a failed fit must not look fitted
        seed = as_seed(self.random_state)
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight, attribute=attribute)
        is_built = isinstance(self.model, nn.Module) or hasattr(self.model, "fit")
        given, images = describe(self, X, self.model if is_built else nn.Identity(), may_vary=True)
        check_feature_count(self, images, reset=True)
        labels = require_labels(None, images.labels(y), len(images), self)
        if y is not None and len(getattr(y, "shape", ())) == 2:
            column_or_1d(labels[:, None], warn=True)  # as every scikit-learn classifier warns
        self.classes_, codes = encode_classes(labels)
        groups = images.groups(groups)
        weights = read_weights(images.matched(sample_weight, "sample_weight"), len(images))
        train = Examples(images, codes, self._cells(images, codes, attribute), weights)
        validation = None
        if weights is not None:
            train, groups = train.take(weights > 0), None if groups is None else groups[weights > 0]
        if X_val is not None:
            held = given.open(X_val)
            held_labels = require_labels(None, held.labels(y_val), len(held), self)
            held_codes = class_codes(held_labels, self.classes_, "y_val")
            validation = Examples(held, held_codes, held_codes)
        elif self.early_stopping:
            split = hold_out(train.cells, groups, self.validation_fraction, seed)
            train, validation = map(train.take, split)
        with private_randomness(seed), torch.inference_mode(False), torch.enable_grad():
            self._build(given, images, is_built)
            self._train(train, validation, np.random.default_rng(seed))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class."""
        check_is_fitted(self)
        images = self._description.open(X)
        check_feature_count(self, images, reset=False)
        return special.expit(self._margins(images, self.verbose))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy; by default against the labels inside a ``Dataset``."""
        check_is_fitted(self)
        images = self._description.open(X)
        labels = require_labels(None, images.labels(y), len(images), self)
        return float(super().score(images, labels, sample_weight))

    def _cells(self, images: Images, codes: np.ndarray, attribute: Any) -> np.ndarray:
        needs_cells = self.balance == "groups" or self.group_dro is not None
        if needs_cells != (attribute is not None):
            raise ValueError(
                "fit's attribute goes with balance='groups' or group_dro; pass both or neither."
            )
        if attribute is None:
            return codes
        values = read_attribute(images.matched(attribute, "attribute"), len(codes)).in_bands(3)
        return cells_of(codes, values.codes)

    def _check_parameters(self) -> None:
        for name in ("max_epochs", "batch_size", "patience"):
            check_number(name, getattr(self, name), 1, integer=True)
        check_number("lr", self.lr, 0)
        check_number("validation_fraction", self.validation_fraction, 0.001, 0.5)
        check_choice("balance", self.balance, (False, True, "groups"))
        if self.group_dro is not None:
            check_number("group_dro, unless it is None,", self.group_dro, 0)
        check_choice("schedule", self.schedule, ("constant", "cosine"))
        check_choice("mixed_precision", self.mixed_precision, ("auto", True, False))
        if not callable(self.augment):
            check_choice("augment, unless it is a function,", self.augment, (None, "rotation"))
        if not all(hasattr(callback, "update") for callback in self.callbacks or ()):
            raise TypeError("Each callback needs a method update(model, epoch).")

    def _build(self, given: Description, images: Images, is_built: bool) -> None:
        prepare = ModelInput(given.preprocess, torch.device("cpu"), torch.float32)
        prepare.check(first := images.first())
        model = build_model(self.model, len(self.classes_), tuple(prepare(first).shape[1:]))
        self.model_ = model.to(resolve_device(self.device, *placement(model)))
        self._is_reordered = suits_channels_last(self.model_)
        self.model_.eval()
        if not is_built:  # a factory may give published weights
            given = describe(self, images, self.model_)[0]
        self._description = replace(given, module=self.model_, wrapper=None, classes=None)
        runner = self._runner(False)
        runner.start(images)  # which also creates the weights of lazy modules
        if max(runner.n_outputs, 2) != len(self.classes_):
            raise ValueError(
                f"The model's output is for {max(runner.n_outputs, 2)} classes, and y has "
                f"{len(self.classes_)}. Replace its last layer."
            )
        # An untrained model's outputs say little, so ask what it could give.
        possible = runner.possible_outputs()
        is_bounded = possible.min() >= 0 and possible.max() <= 1 + 1e-3
        scale = given.scale or (
            "probability" if is_bounded else "score" if possible.min() >= 0 else "logit"
        )
        self._meaning = Meaning.of(possible, scale)
        if self._meaning.knots is not None:
            raise InputError(
                "The model's one output is neither a probability nor a logit. Train it without its "
                "last step, such as a factor of 100, or pass scale='logit'.",
                "scale",
            )
        self._description = replace(runner.description, scale=scale)

    def _runner(self, verbose: Verbose) -> Runner:
        description = replace(self._description, module=self.model_)
        runner = Runner(description, self.batch_size, None, verbose)
        if self._is_reordered:
            runner.memory_format = torch.channels_last
        return runner

    def _store_weights_in(self, memory_format: torch.memory_format) -> None:
        """Training is faster in channels-last, which safetensors cannot save."""
        if self._is_reordered:
            self.model_.to(memory_format=memory_format)  # type: ignore[call-overload]

    def _margins(self, images: Images, verbose: Verbose) -> np.ndarray:
        return self._meaning.margins(self._runner(verbose).read(images, label="Predicting"))

    def _as_logits(self, result: Any, n_images: int) -> torch.Tensor:
        logits, total = (
            class_scores(result, self._description.output, n_images),
            self._meaning.total,
        )
        if not total and (behind := self._sigmoid.logits_of(logits)) is not None:
            logits = behind.to(torch.promote_types(behind.dtype, torch.float32))
        elif total or self._meaning.scale == "probability":
            chances = logits.to(torch.promote_types(logits.dtype, torch.float32))
            logits = (chances / total + 1e-30).log() if total else chances.logit(1e-7)
        return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits  # softmax is then sigmoid

    def _losses(self, inputs: torch.Tensor, examples: Examples, rows: np.ndarray) -> torch.Tensor:
        """Return the loss of each image in a training batch."""
        logits = self._as_logits(self.model_(inputs), len(inputs))
        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        return F.cross_entropy(logits, targets, reduction="none")

    def _batch_losses(
        self, inputs: torch.Tensor, train: Examples, rows: np.ndarray
    ) -> torch.Tensor:
        """Return them from as many passes as the model needs."""
        limits, losses = self._description.limits, []
        for part in spans(len(inputs), limits.most):
            given, self._sigmoid = limits.padded(inputs[part]), LastSigmoid()
            with self._sigmoid if self._gives_one_probability else nullcontext():
                found = self._losses(given, train, np.resize(rows[part], len(given)))
            losses.append(found[: part.stop - part.start])
        del self._sigmoid
        return torch.cat(losses)

    @property
    def _gives_one_probability(self) -> bool:
        return self._meaning.scale == "probability" and not self._meaning.total

    def _train(
        self, train: Examples, validation: Examples | None, rng: np.random.Generator
    ) -> None:
        model = self.model_
        optimizer = build_optimizer(
            self.optimizer,
            model,
            lr=self.lr,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
        )
        rates = [group["lr"] for group in optimizer.param_groups]
        robust = None if self.group_dro is None else GroupDro(train.cells.max() + 1, self.group_dro)
        history: dict[int, dict[str, float]] = {}
        best_loss, best_weights = np.inf, None
        with progress(
            label="Training", verbose=self.verbose, total=self.max_epochs, unit="epoch"
        ) as bar:
            for epoch in range(1, self.max_epochs + 1):
                self._store_weights_in(torch.channels_last)
                loss = self._epoch(train, optimizer, rates, robust, epoch, rng)
                self._store_weights_in(torch.contiguous_format)
                losses = history[epoch] = {"train_loss": loss}
                model.eval()
                if validation is not None:
                    losses["validation_loss"] = self._validation_loss(validation)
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
            restart_evaluation(model)
        model.zero_grad()
        self.history_ = pd.DataFrame.from_dict(history, orient="index").rename_axis("epoch")

    def _validation_loss(self, held: Examples) -> float:
        margins = self._margins(held.images, False)
        losses = -special.log_expit(margins[np.arange(len(margins)), held.codes])
        if self.group_dro is not None:
            return worst_cell_loss(losses, held.cells)
        weights = np.ones(len(losses)) if held.weights is None else held.weights
        balancing = cell_weights(held.codes, held.cells) if self.balance else 1
        return float(np.average(losses, weights=weights * balancing))

    def _epoch(
        self,
        train: Examples,
        optimizer: torch.optim.Optimizer,
        rates: list[float],
        robust: GroupDro | None,
        epoch: int,
        rng: np.random.Generator,
    ) -> float:
        device, dtype = placement(self.model_)
        prepare = ModelInput(self._description.preprocess, device, dtype)
        augment = RandomRotation() if isinstance(self.augment, str) else self.augment
        is_mixed = bool(self.mixed_precision) and dtype == torch.float32
        is_mixed &= not self._gives_one_probability  # bfloat16 has nothing between 0.996 and 1
        if self.mixed_precision == "auto":
            is_mixed &= gains_from_bfloat16(device)
        order = epoch_order(train, self.balance, self.batch_size, rng)
        batches = train.images.take(order).batches(self.batch_size)
        weights = None if train.weights is None else train.weights / train.weights.mean()
        total = torch.zeros((), device=device)
        start_training(self.model_)
        for start in range(0, len(order), self.batch_size):
            if self.schedule == "cosine":
                done = (epoch - 1 + start / len(order)) / self.max_epochs
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * (1 + math.cos(math.pi * done)) / 2
            # Reading leaves the global generators as they were, so each step needs its own seed.
            with private_randomness(int(rng.integers(2**31))):
                batch = next(batches)
                inputs = augment(prepare(batch)) if augment else prepare(batch)
                rows = order[batch.rows]
                with autocast(device, is_mixed):
                    losses = self._batch_losses(inputs, train, rows)
                if weights is not None:
                    losses = losses * losses.new_tensor(weights[rows])
                loss = losses.mean() if robust is None else robust(losses, train.cells[rows])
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
