"""``TorchClassifier``: a torch model behind ``fit`` and ``predict``."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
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
)
from skshortcut._stats import hold_out
from skshortcut._utils.columns import read_attribute
from skshortcut._utils.devices import DeviceLike, gains_from_bfloat16, resolve_device
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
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
from skshortcut.training._building import build_model, build_optimizer, suits_channels_last
from skshortcut.training._loop import EarlyStopping, TrainingLoop
from skshortcut.training._sampling import GroupDro, TrainingSet, cells_of, check_sample_weight

# How far above 1 rounding may take an output that is a probability.
PROBABILITY_TOLERANCE = 1e-3

# These keep the logarithm and the logit of a probability finite, at 0 and at 1.
LOG_EPSILON = 1e-30
LOGIT_EPSILON = 1e-7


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
        Minimise the loss of the worst combination of class and ``attribute`` (Sagawa et al., 2020).
        This is the step size of their weights; 0.01 is usual, with ``balance="groups"``.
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
            The site, say, for ``balance="groups"`` and ``group_dro``. It is read as the audit
            reads it.
        X_val, y_val : default=None
            A validation set of your own.
        """
        self._check_parameters()
        self.__dict__.pop("history_", None)  # a failed fit must not look fitted
        seed = as_seed(self.random_state)
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight, attribute=attribute)

        # A name or a factory can be built only once the shape of the images is known.
        model = self.model if self._is_model_built() else nn.Identity()
        description, images = describe(self, X, model, may_vary=True)
        check_feature_count(self, images, reset=True)

        labels = self._labels(images, y)
        if len(getattr(y, "shape", ())) == 2:
            column_or_1d(labels[:, None], warn=True)  # scikit-learn's warning about a column vector
        self.classes_, codes = encode_classes(labels)
        groups = images.groups(groups)
        weights = check_sample_weight(images.matched(sample_weight, "sample_weight"), len(images))
        cells = self._cells(images, codes, attribute)

        train = TrainingSet(images, codes, cells, weights)
        if weights is not None:
            # Images without weight must not reach a batch norm or the validation set either.
            has_weight = weights > 0
            train = train.take(has_weight)
            if groups is not None:
                groups = groups[has_weight]

        validation = None
        if X_val is not None:
            validation = self._validation_examples(description.open(X_val), y_val)
        elif self.early_stopping:
            train_rows, validation_rows = hold_out(
                train.cells, groups, self.validation_fraction, seed
            )
            validation = train.take(validation_rows)
            train = train.take(train_rows)

        # The caller may have switched gradients off.
        with private_randomness(seed), torch.inference_mode(False), torch.enable_grad():
            self._initialize_model(description, images)
            self._inspect_outputs(images)
            loop = self._make_loop(train, validation, seed)
            self.history_, self.best_epoch_ = loop.run()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, with shape (n_samples, n_classes)."""
        check_is_fitted(self)
        images = self._description.open(X)
        check_feature_count(self, images, reset=False)
        return special.expit(self._margins(images, self.verbose))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each image."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy; by default against the labels inside a ``Dataset``."""
        check_is_fitted(self)
        images = self._description.open(X)
        return float(super().score(images, self._labels(images, y), sample_weight))

    def _check_parameters(self) -> None:
        check_number("max_epochs", self.max_epochs, 1, integer=True)
        check_number("batch_size", self.batch_size, 1, integer=True)
        check_number("patience", self.patience, 1, integer=True)
        check_number("lr", self.lr, 0)
        check_number("validation_fraction", self.validation_fraction, 0.001, 0.5)
        check_choice("balance", self.balance, (False, True, "groups"))
        if self.group_dro is not None:
            check_number("group_dro, unless it is None,", self.group_dro, 0)
        check_choice("schedule", self.schedule, ("constant", "cosine"))
        check_choice("mixed_precision", self.mixed_precision, ("auto", True, False))
        if not callable(self.augment):
            check_choice("augment, unless it is a function,", self.augment, (None, "rotation"))
        for callback in self.callbacks or ():
            if not hasattr(callback, "update"):
                raise TypeError("Each callback needs a method update(model, epoch).")

    def _labels(self, images: Images, y: Any) -> np.ndarray:
        """Return ``y`` as a checked array or, if it is ``None``, the labels inside a Dataset."""
        return require_labels(None, images.labels(y), len(images), self)

    def _cells(self, images: Images, codes: np.ndarray, attribute: Any) -> np.ndarray:
        """Number the combinations of class and attribute. Without an attribute, use the classes."""
        needs_attribute = self.balance == "groups" or self.group_dro is not None
        has_attribute = attribute is not None
        if needs_attribute != has_attribute:
            raise ValueError(
                "fit's attribute goes with balance='groups' or group_dro; pass both or neither."
            )
        if not has_attribute:
            return codes
        column = images.matched(attribute, "attribute")
        values = read_attribute(column, len(codes)).grouped(codes)
        return cells_of(codes, values.codes)

    def _validation_examples(self, images: Images, y_val: Any) -> TrainingSet:
        codes = class_codes(self._labels(images, y_val), self.classes_, "y_val")
        return TrainingSet(images, codes, cells=codes)

    def _is_model_built(self) -> bool:
        """Say whether ``model`` is a module or a classifier, as opposed to a name or a factory."""
        return isinstance(self.model, nn.Module) or hasattr(self.model, "fit")

    def _initialize_model(self, description: Description, images: Images) -> None:
        """Create ``model_``, and the description of how it is fed."""
        prepare = ModelInput(description.preprocess, torch.device("cpu"), torch.float32)
        first_batch = images.first()
        prepare.check(first_batch)
        input_shape = tuple(prepare(first_batch).shape[1:])

        model = build_model(self.model, len(self.classes_), input_shape)
        device, dtype = placement(model)
        self.model_ = model.to(resolve_device(self.device, device, dtype))
        self.model_.eval()
        self._uses_channels_last = suits_channels_last(self.model_)

        if not self._is_model_built():
            # A factory may return published weights, which bring their own preprocessing.
            description, _ = describe(self, images, self.model_)
        self._description = replace(description, module=self.model_, wrapper=None, classes=None)

    def _inspect_outputs(self, images: Images) -> None:
        """Check the number of outputs, and record whether they are logits or probabilities."""
        runner = self._runner(verbose=False)
        runner.start(images)  # which also creates the weights of lazy modules
        n_model_classes = max(runner.n_outputs, 2)  # a single output stands for two classes
        if n_model_classes != len(self.classes_):
            raise ValueError(
                f"The model's output is for {n_model_classes} classes, and y has "
                f"{len(self.classes_)}. Replace its last layer."
            )

        # An untrained model's logits may all lie in 0..1, so look at the range that it can reach.
        possible_outputs = runner.possible_outputs()
        scale = self._description.scale or _scale_of_range(possible_outputs)
        self._meaning = Meaning.of(possible_outputs, scale)
        if scale == "score" and runner.n_outputs == 1:
            raise InputError(
                "The model's one output is neither a probability nor a logit. Train it without its "
                "last step, such as a factor of 100, or pass scale='logit'.",
                "scale",
            )
        self._description = replace(runner.description, scale=scale)

    def _make_loop(
        self, train: TrainingSet, validation: TrainingSet | None, seed: int
    ) -> TrainingLoop:
        optimizer = build_optimizer(
            self.optimizer,
            self.model_,
            lr=self.lr,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
        )
        group_dro = None
        if self.group_dro is not None:
            group_dro = GroupDro(n_cells=train.cells.max() + 1, step_size=self.group_dro)
        device, dtype = placement(self.model_)
        return TrainingLoop(
            model=self.model_,
            optimizer=optimizer,
            train=train,
            validation=validation,
            prepare=ModelInput(self._description.preprocess, device, dtype),
            augment=RandomRotation() if isinstance(self.augment, str) else self.augment,
            compute_losses=self._batch_losses,
            compute_margins=partial(self._margins, verbose=False),
            on_epoch_end=self._run_callbacks,
            early_stopping=EarlyStopping(self.patience) if self.early_stopping else None,
            group_dro=group_dro,
            use_bfloat16=self._should_use_bfloat16(device, dtype),
            use_channels_last=self._uses_channels_last,
            max_epochs=self.max_epochs,
            batch_size=self.batch_size,
            schedule=self.schedule,
            balance=self.balance,
            verbose=self.verbose,
            rng=np.random.default_rng(seed),
        )

    def _should_use_bfloat16(self, device: torch.device, dtype: torch.dtype) -> bool:
        if dtype != torch.float32:
            return False
        if self._gives_one_probability():  # bfloat16 has no number between 0.996 and 1
            return False
        if self.mixed_precision == "auto":
            return gains_from_bfloat16(device)
        return bool(self.mixed_precision)

    def _run_callbacks(self, epoch: int) -> None:
        for callback in self.callbacks or ():
            with private_randomness():  # so that a callback cannot change the training
                callback.update(self, epoch)

    def _runner(self, verbose: Verbose) -> Runner:
        description = replace(self._description, module=self.model_)  # model_ may be replaced
        runner = Runner(description, self.batch_size, None, verbose)
        if self._uses_channels_last:
            runner.memory_format = torch.channels_last
        return runner

    def _margins(self, images: Images, verbose: Verbose) -> np.ndarray:
        """Return each class's log odds against the others, with shape (n_images, n_classes)."""
        outputs = self._runner(verbose).read(images, label="Predicting")
        return self._meaning.margins(outputs)

    def _batch_losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        """Return the loss of each image in a batch, within the model's limits on batch size.

        Some models take only one image at a time, and others fail on a single image.
        """
        limits = self._description.limits
        losses = []
        for part in spans(len(inputs), limits.most):
            padded_inputs = limits.padded(inputs[part])
            padded_rows = np.resize(rows[part], len(padded_inputs))
            with self._recording_last_sigmoid():
                padded_losses = self._losses(padded_inputs, examples, padded_rows)
            n_images = part.stop - part.start
            losses.append(padded_losses[:n_images])
        return torch.cat(losses)

    def _losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        """Run the model once, and return each image's loss. Subclasses may use another loss."""
        logits = self._as_logits(self.model_(inputs), len(inputs))
        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        return F.cross_entropy(logits, targets, reduction="none")

    def _as_logits(self, result: Any, n_images: int) -> torch.Tensor:
        """Turn what the model returned in ``_losses`` into logits, (n_images, n_classes)."""
        outputs = class_scores(result, self._description.output, n_images)
        row_total = self._meaning.total  # set if the outputs add up to a constant, such as 1 or 100
        if row_total:
            probabilities = _at_least_float32(outputs) / row_total
            logits = (probabilities + LOG_EPSILON).log()
        elif self._gives_one_probability():
            sigmoid_input = self._last_sigmoid.logits_of(outputs)
            if sigmoid_input is None:
                logits = _at_least_float32(outputs).logit(LOGIT_EPSILON)
            else:
                logits = _at_least_float32(sigmoid_input)
        else:
            logits = outputs

        if logits.shape[1] == 1:
            return F.pad(logits, (1, 0))  # the softmax of (0, z) gives the sigmoid of z
        return logits

    def _gives_one_probability(self) -> bool:
        """Say whether the outputs are probabilities as from a sigmoid, and not from a softmax."""
        return self._meaning.scale == "probability" and not self._meaning.total

    @contextmanager
    def _recording_last_sigmoid(self) -> Iterator[None]:
        """Record the input of the model's final sigmoid, if it has one, for ``_as_logits``.

        A sigmoid's output rounds to 1 for a confident error, which would then have no gradient.
        """
        if not self._gives_one_probability():
            yield
            return
        self._last_sigmoid = LastSigmoid()
        try:
            with self._last_sigmoid:
                yield
        finally:
            del self._last_sigmoid  # it holds tensors of the graph, which cannot be copied

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _scale_of_range(possible_outputs: np.ndarray) -> str:
    """Name the scale of a model's outputs from the range of values that it can give."""
    if possible_outputs.min() < 0:
        return "logit"
    if possible_outputs.max() <= 1 + PROBABILITY_TOLERANCE:
        return "probability"
    return "score"


def _at_least_float32(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
