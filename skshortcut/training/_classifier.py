"""``TorchClassifier``: a torch model behind ``fit`` and ``predict``."""

from collections.abc import Callable, Sequence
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

from skshortcut._runtime import Description, Output, Preprocessing, Runner, describe, placement
from skshortcut._stats import hold_out
from skshortcut._utils.columns import read_attribute
from skshortcut._utils.devices import DeviceLike, gains_from_bfloat16, move_model, resolve_device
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
from skshortcut.images import Images
from skshortcut.images._internal import ModelInput, check_feature_count
from skshortcut.training._augment import RandomRotation
from skshortcut.training._building import build_model, build_optimizer, suits_channels_last
from skshortcut.training._loop import EarlyStopping, TrainingLoop
from skshortcut.training._loss import LogitConverter, batch_losses, inspect_outputs
from skshortcut.training._sampling import GroupDro, TrainingSet, cells_of, check_sample_weight


class TorchClassifier(ClassifierMixin, SharingEstimator):
    """Train a copy of a torch model with cross-entropy.

    Read more in the :doc:`manual </reference/models>`.

    Parameters
    ----------
    model : torch.nn.Module, callable or str, default="small_resnet"
        One of:

        - a module or a fitted classifier, which is copied with its weights. A classifier's
          ``preprocess``, ``output`` and ``channel_axis`` are used too;
        - a function that returns a module. It is passed ``n_classes``, ``num_classes`` and
          ``in_channels``, if it has parameters of those names;
        - the name of an architecture, as :func:`~skshortcut.models.make_model` takes it.

        The model must return logits or probabilities: one for each class, or a single one for two
        classes. Frozen weights are not trained, and a frozen batch norm keeps its statistics.
    optimizer : {"adam", "adamw", "sgd"} or optimizer class, default="adam"
        It may also be a function that takes the list of weights and ``lr``, and returns an
        optimizer. That lets you set a learning rate for each layer.
    lr : float, default=0.001
        The learning rate.
    momentum : float, default=0.9
        The momentum of ``"sgd"``. Other optimizers ignore it.
    weight_decay : float, default=None
        The optimizer's weight decay. ``None`` keeps the optimizer's default.
    schedule : {"constant", "cosine"}, default="constant"
        ``"cosine"`` lowers every learning rate to zero over ``max_epochs``.
    max_epochs : int, default=10
        The maximum number of passes over the training images.
    batch_size : int, default=64
        The number of images in each optimisation step.
    early_stopping : bool, default=False
        Stop once the validation loss has not fallen for ``patience`` epochs, and restore the
        weights at which it was lowest.
    validation_fraction : float, default=0.1
        The approximate share of the images to hold out for early stopping. At least about 1% are
        held out, however small it is. It is ignored if ``fit`` is given ``X_val``.
    patience : int, default=5
        The number of epochs without improvement after which ``early_stopping`` stops.
    balance : bool or "groups", default=False
        ``True`` undersamples every class to the size of the rarest, with a new draw each epoch.
        ``"groups"`` draws equally often from each class, and within it from each value of ``fit``'s
        ``attribute``.
    group_dro : float, default=None
        Minimise the loss of the worst combination of class and ``attribute`` (Sagawa et al., 2020).
        The number is the step size with which the combinations' weights are updated. It is usual
        to pass 0.01, together with ``balance="groups"``.
    augment : "rotation" or callable, default=None
        Applied to each training batch after ``preprocess``. ``"rotation"`` rotates each image by a
        random angle of 0 to 10 degrees.
    preprocess, output, channel_axis
        See :class:`~skshortcut._runtime.ModelSettings`.
    scale : {None, "logit", "probability"}, default=None
        What the outputs are. By default they are taken for probabilities if the model cannot give
        a value outside 0..1, and otherwise for logits.
    callbacks : sequence, default=None
        After each epoch, counted from 1, each is called as ``callback.update(classifier, epoch)``.
    mixed_precision : bool or "auto", default="auto"
        Whether to train in bfloat16. ``"auto"`` does so if the hardware supports it. The weights
        and the predictions keep the model's type. It applies only to float32 models that do not end
        in a sigmoid.
    device : str or torch.device, default="auto"
        Where to train. ``"auto"`` chooses a GPU if there is one.
    random_state : int, RandomState or None, default=0
        Seeds the initial weights, the order of the images, dropout and augmentation. On one CPU
        with one number of threads, the same seed gives the same model. On a GPU, that holds only
        if its kernels are deterministic.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    model_ : torch.nn.Module
        The trained copy, in evaluation mode.
    classes_ : ndarray
        The class labels.
    history_ : DataFrame
        A row for each epoch, with ``train_loss`` and, if there is a validation set,
        ``validation_loss``.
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
            Each image's patient, or another group. The validation split keeps each group together.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each image's loss counts. Only their ratios matter.
        attribute : array-like of shape (n_samples,), default=None
            Each image's site, or another attribute, for ``balance="groups"`` and ``group_dro``.
            A quantity such as age is cut into bands, as in an audit.
        X_val, y_val : default=None
            Validation images and their classes, to use in place of a held-out share of ``X``.
        """
        self._check_parameters()
        self.__dict__.pop("history_", None)  # a failed fit must not look fitted
        seed = as_seed(self.random_state)
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight, attribute=attribute)

        # A name or a factory can be built only once the shape of the images is known, so a
        # placeholder stands in for it. The images may vary, as with a Dataset's random transforms.
        model = self.model if self._is_model_built() else nn.Identity()
        description, images = describe(self, X, model, may_vary=True)
        check_feature_count(self, images, reset=True)

        labels = self._labels(images, y)
        is_column_vector = len(getattr(y, "shape", ())) == 2
        if is_column_vector:
            column_or_1d(labels[:, None], warn=True)  # called only for scikit-learn's warning
        self.classes_, codes = encode_classes(labels)
        train, groups = self._training_set(images, codes, groups, sample_weight, attribute)

        validation = None
        if X_val is not None:
            validation = self._validation_set(description.open(X_val), y_val)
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
        log_odds = self._margins(images, self.verbose)
        return special.expit(log_odds)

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
        return require_labels(images.labels(y), None, len(images), self)

    def _training_set(
        self, images: Images, codes: np.ndarray, groups: Any, sample_weight: Any, attribute: Any
    ) -> tuple[TrainingSet, np.ndarray | None]:
        """Return the examples whose weight is not zero, and their groups."""
        groups = images.groups(groups)
        weights = check_sample_weight(images.matched(sample_weight, "sample_weight"), len(images))
        examples = TrainingSet(images, codes, self._cells(images, codes, attribute), weights)
        if weights is None:
            return examples, groups

        # Images without weight must not reach a batch norm or the validation set either.
        has_weight = weights > 0
        return examples.take(has_weight), None if groups is None else groups[has_weight]

    def _cells(self, images: Images, codes: np.ndarray, attribute: Any) -> np.ndarray:
        """Return each image's cell: a number for its combination of class and attribute value.

        ``codes`` are the classes, as indices into ``classes_``. Without an attribute, they are
        also the cells.
        """
        needs_attribute = self.balance == "groups" or self.group_dro is not None
        has_attribute = attribute is not None
        if needs_attribute != has_attribute:
            raise ValueError(
                "balance='groups' and group_dro need an attribute in fit, and nothing else uses "
                "one. Pass both or neither."
            )
        if not has_attribute:
            return codes
        column = images.matched(attribute, "attribute")
        # As in the audit, a quantity such as age is cut into bands.
        categories = read_attribute(column, len(codes)).grouped(codes)
        return cells_of(codes, categories.codes)

    def _validation_set(self, images: Images, y_val: Any) -> TrainingSet:
        codes = class_codes(self._labels(images, y_val), self.classes_, "y_val")
        return TrainingSet(images, codes, cells=codes)

    def _is_model_built(self) -> bool:
        """Say whether ``model`` is a module or a classifier, as opposed to a name or a factory."""
        return isinstance(self.model, nn.Module) or hasattr(self.model, "fit")

    def _initialize_model(self, description: Description, images: Images) -> None:
        """Create ``model_``, and ``_description``, which says how to feed it and read it."""
        prepare = ModelInput(description.preprocess, torch.device("cpu"), torch.float32)
        first_batch = images.first()
        prepare.check(first_batch)
        input_shape = tuple(prepare(first_batch).shape[1:])

        model = build_model(self.model, len(self.classes_), input_shape)
        device, dtype = placement(model)
        self.model_ = move_model(model, resolve_device(self.device, device, dtype))
        self.model_.eval()
        self._uses_channels_last = suits_channels_last(self.model_)

        if not self._is_model_built():
            # A factory may return published weights, which bring their own preprocessing.
            description, _ = describe(self, images, self.model_)
        # The copy is about to learn ``classes_``, so the original's classes no longer apply.
        self._description = replace(description, module=self.model_, wrapper=None, classes=None)

    def _inspect_outputs(self, images: Images) -> None:
        """Check the number of outputs, and record whether they are logits or probabilities."""
        runner = self._runner(verbose=False)
        runner.start(images)  # which also creates the weights of lazy modules
        self._meaning = inspect_outputs(runner, len(self.classes_))
        # The runner's description also has the batch sizes that it found the model to take.
        self._description = replace(runner.description, scale=self._meaning.scale)
        self._logit_converter = LogitConverter(self._meaning, self._description.output)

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
        compute_losses = partial(
            batch_losses,
            loss_function=self._losses,
            converter=self._logit_converter,
            description=self._description,
        )
        device, dtype = placement(self.model_)
        return TrainingLoop(
            model=self.model_,
            optimizer=optimizer,
            train=train,
            validation=validation,
            prepare=ModelInput(self._description.preprocess, device, dtype),
            augment=RandomRotation() if isinstance(self.augment, str) else self.augment,
            compute_losses=compute_losses,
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
        if self._logit_converter.has_sigmoid_outputs:  # bfloat16 has no number between 0.996 and 1
            return False
        if self.mixed_precision == "auto":
            return gains_from_bfloat16(device)
        return bool(self.mixed_precision)

    def _run_callbacks(self, epoch: int) -> None:
        for callback in self.callbacks or ():
            with private_randomness():  # so that a callback cannot change the training
                callback.update(self, epoch)

    def _runner(self, verbose: Verbose) -> Runner:
        """Return a runner of ``model_``, which may have been replaced since ``fit``."""
        description = replace(self._description, module=self.model_)
        runner = Runner(description, self.batch_size, device=None, verbose=verbose)
        if self._uses_channels_last:
            runner.memory_format = torch.channels_last
        return runner

    def _margins(self, images: Images, verbose: Verbose) -> np.ndarray:
        """Return each class's log odds against the others, with shape (n_images, n_classes)."""
        outputs = self._runner(verbose).read(images, label="Predicting")
        return self._meaning.margins(outputs)

    def _losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        """Run the model once, and return each image's loss. Subclasses may use another loss."""
        logits = self._as_logits(self.model_(inputs), len(inputs))
        targets = torch.from_numpy(examples.codes[rows]).to(logits.device)
        return F.cross_entropy(logits, targets, reduction="none")

    def _as_logits(self, result: Any, n_images: int) -> torch.Tensor:
        """Turn what the model returned in ``_losses`` into logits, (n_images, n_classes)."""
        return self._logit_converter.convert(result, n_images)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
