"""``ShortcutRepair``: a copy of a model that relies less on a cue."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from skshortcut._runtime import (
    Description,
    Output,
    Preprocessing,
    Runner,
    SklearnModel,
    placement,
    unwrap,
)
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_aligned, check_choice, check_number
from skshortcut.exceptions import InputError, ResultWarning
from skshortcut.features._internal import LayerSpec
from skshortcut.images._internal import check_feature_count
from skshortcut.repair._building import build_unchanged, build_unvalidated, build_validated
from skshortcut.repair._doubts import doubts
from skshortcut.repair._methods import METHODS, RepairMethod
from skshortcut.repair._problem import RepairProblem
from skshortcut.repair._reading import read_problem
from skshortcut.repair._results import results_table
from skshortcut.repair._selection import UNCHANGED, CrossValidation, best_method, try_methods


class ShortcutRepair(ClassifierMixin, SharingEstimator):
    """Make a copy of a model that relies less on a cue, and is as sensitive as the original.

    Each method is judged on patients that it was not fitted on. It succeeds if the model's reliance
    on the cue clearly falls, and its ranking within each value of the cue does not. The best of
    those is fitted on all images. A model is left alone if wrong labels, or a difference in the
    patients' severity, could explain its reliance, and no edit shows it. Only weights change, so
    the copy loads into the same architecture, and is used at the same threshold.

    Read more in the :doc:`user guide </guide/repair>`.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one, or a fitted scikit-learn classifier or Pipeline. It is left as it
        was found.
    method : {"auto", "erase", "last_layer", "edit", "fine_tune", "distill"} or list, default="auto"
        ``"erase"`` removes the attribute from what the last layer reads. ``"last_layer"`` fits that
        layer again, on groups of equal weight. ``"edit"`` trains the network, or only its head
        where that is enough, on images whose cue is drawn at random. ``"fine_tune"`` trains the
        network on blends of images from groups of equal weight. ``"distill"`` trains the original
        to answer as the fine-tuned one does, at several depths. ``"auto"`` chooses among the first
        four, and a list among its own; the model stays unchanged if none succeeds. A single name
        is always applied.
    threshold : float, default=None
        The probability of the positive class from which it is predicted. By default the model's
        own: 0.5, or that of a scikit-learn model's ``predict``. The copy has the original's
        sensitivity there, as measured on held-out folds. Without a positive class, it has each
        class's share of the predictions.
    prevalence : float or sequence of float, default=None
        The share of the positive class, or of each class, that the probabilities are to assume. The
        sensitivity is then not kept. It also holds for a model that is otherwise unchanged, which
        is refused unless a linear layer gives its scores.
    label_noise : float, default=0.05
        The share of wrong labels to allow for. They make a sound model's score follow a site, so a
        model is left alone unless it follows it more than that, or an edit shows that it reads the
        cue. Pass 0 if the labels are confirmed.
    refit : {"best", "all"}, default="best"
        ``"all"`` also fits the methods that were tried and not kept, for ``candidates_``.
    validate : bool, default=True
        Judge on held-out patients first. Without that, one named method is fitted at once, and
        ``results_`` is empty. A network is then trained up to four times faster, but a stalled
        training goes unnoticed, and its sensitivity is set on its own images, which flatter it.
    layer : str or int, default=None
        Train only this layer and the last. By default all are trained, even frozen ones.
    lr : float, default=None
        Adam's learning rate, which decays by a cosine. By default lower for larger networks.
    max_epochs : int, default=5
        Passes over the images; more where that makes under 100 steps.
    augment : "rotation" or callable, default=None
        As for :class:`~skshortcut.TorchClassifier`.
    preprocess, layers, output, classes, pos_label, scale, channel_axis, bags, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the training.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    model_ : torch.nn.Module
        The copy, with the inputs and the outputs of the original. Of a scikit-learn model, the same
        steps with a logistic regression as the last, and the same threshold. To audit it, pass the
        repair itself, which knows the images that it was fitted on.
    method_ : str
        The method that was kept, or ``"unchanged"``.
    candidates_ : dict of torch.nn.Module
        By method, the copies that were fitted on all images; ``refit_seconds_`` has their times.
    results_ : DataFrame
        By method, on held-out patients and at the threshold; :doc:`/reference/repair` explains
        the columns. ``clearly_better`` says whether the method succeeds.
    skipped_ : dict of str
        By method, why it was not tried.
    basis_ : str
        What was removed: an ``"attribute"``, a ``"region"``, or else the model's ``"errors"``.
    sample_ids_, groups_ : ndarray
        Hashes of the images that were used, and any patients, so that an audit notices overlap.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the model's outputs.

    See Also
    --------
    compare_audits : Shows on other images whether the repair worked.
    TorchClassifier : Trains anew, with balanced groups or group DRO.

    References
    ----------
    Kirichenko, Izmailov and Wilson. Last layer re-training is sufficient for robustness to spurious
    correlations. ICLR, 2023.

    Boland, Tsaftaris and Dahdouh. Preventing shortcut learning in medical image analysis through
    intermediate layer knowledge distillation from specialist teachers. MELBA, 2025.

    Qiu, Potapczynski, Izmailov and Wilson. Simple and fast group robustness by automatic feature
    reweighting. ICML, 2023.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(600) % 2
    >>> site = np.where(rng.random(600) < 0.8, y, 1 - y)
    >>> X = np.c_[y + rng.normal(size=600) / 4, site]
    >>> model = torch.nn.Linear(2, 1)
    >>> model.weight.data, model.bias.data = torch.tensor([[1.0, 2.0]]), torch.tensor([-1.5])
    >>> repair = ShortcutRepair(model, "last_layer").fit(X, y, site)
    >>> repair.results_[["sensitivity", "specificity", "reliance"]].round(1).values.tolist()
    [[0.8, 0.8, 1.0], [0.8, 1.0, 0.5]]
    """

    _description: Description

    def __init__(
        self,
        model: Any,
        method: str | Sequence[str] = "auto",
        *,
        threshold: float | None = None,
        prevalence: Any = None,
        label_noise: float = 0.05,
        refit: str = "best",
        validate: bool = True,
        layer: str | int | None = None,
        lr: float | None = None,
        max_epochs: int = 5,
        augment: str | Callable[[torch.Tensor], torch.Tensor] | None = None,
        preprocess: Preprocessing = None,
        layers: LayerSpec = "auto",
        output: Output = None,
        classes: Sequence[Any] | None = None,
        pos_label: Any = None,
        scale: str | None = None,
        channel_axis: int | None = None,
        bags: bool = False,
        batch_size: int = 64,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.method = method
        self.threshold = threshold
        self.prevalence = prevalence
        self.label_noise = label_noise
        self.refit = refit
        self.validate = validate
        self.layer = layer
        self.lr = lr
        self.max_epochs = max_epochs
        self.augment = augment
        self.preprocess = preprocess
        self.layers = layers
        self.output = output
        self.classes = classes
        self.pos_label = pos_label
        self.scale = scale
        self.channel_axis = channel_axis
        self.bags = bags
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, attribute: Any = None, groups: Any = None, *, cue: Any = None
    ) -> Self:
        """Repair a copy of the model.

        Parameters
        ----------
        X : images
            Images that the model was not trained on.
        y : array-like of shape (n_samples,), default=None
            Their classes. By default those inside a ``Dataset``.
        attribute : array-like of shape (n_samples,), DataFrame or dict, default=None
            The cue: a site, or a column of a finder's ``predict``; or several. It is read as the
            audit reads it. Without it or ``cue``, images are weighted by the model's errors.
        groups : array-like of shape (n_samples,), default=None
            Patients.
        cue : masks, injector, CueDetector or RegionSegmenter, default=None
            Points at the cue, for ``"edit"``, which then needs no image that goes against it. Masks
            are non-zero on a mark or on a region, such as a segmenter's ``background(X)``. With an
            injector, ``attribute`` is 1, True or "yes" for the images that have its cue. A
            fitted segmenter has its marks and its background searched for the attribute's cue.
        """
        self.__dict__.pop("model_", None)  # a failed fit must not look fitted
        names = self._check_parameters()
        check_aligned(X=X, y=y, attribute=attribute, groups=groups)
        problem, groups = read_problem(self, X, y, attribute, groups, cue)
        self._record_inputs(problem, groups)

        methods = self._usable_methods(problem, names)
        self.candidates_: dict[str, Any] = {}
        self.refit_seconds_: dict[str, float] = {}
        if self.validate:
            self._choose_and_build(problem, methods)
        else:
            self._build_without_judging(problem, methods[0])
        self.model_ = self.candidates_[self.method_]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        return special.expit(self._margins(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the class that is predicted at the threshold."""
        check_is_fitted(self)
        is_sklearn = isinstance(self._description.module, SklearnModel)
        if is_sklearn and self.method_ == UNCHANGED and self._threshold_in_use is None:
            return self.model_.predict(X)  # which may have a rule of its own
        logits = special.log_expit(self._margins(X))
        return self.classes_[(logits - self._thresholds).argmax(axis=1)]

    def _margins(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        images = self._description.open(X)
        check_feature_count(self, images, reset=False)
        runner = Runner(self._description, self.batch_size, self.device, self.verbose)
        return self._meaning.margins(runner.read(images, label="Predicting"))

    @property
    def _threshold_in_use(self) -> float | None:
        """The stated threshold, or else that of an earlier repair that is being repaired."""
        if self.threshold is None and isinstance(self.model, ShortcutRepair):
            return self.model._threshold_in_use
        return self.threshold

    @property
    def _is_one_method(self) -> bool:
        """Whether a method is applied even if it fails. One in a list, even alone, is not."""
        return isinstance(self.method, str) and self.method != "auto"

    @property
    def _listed_methods(self) -> list[Any]:
        return list(self.method) if isinstance(self.method, list | tuple) else [self.method]

    def _check_parameters(self) -> list[str]:
        """Check those that do not depend on the images, and return the methods' names."""
        check_choice("refit", self.refit, ("best", "all"))
        check_number("label_noise", self.label_noise, 0, 0.4)
        check_number("max_epochs", self.max_epochs, 1, integer=True)
        if self.lr is not None:
            check_number("lr, unless it is None,", self.lr, 0)
        listed = self._listed_methods
        for name in listed or [None]:  # an empty list is refused as None is
            check_choice("method", name, ("auto", *METHODS))
        if not (self.validate or self._is_one_method):
            raise ValueError("validate=False cannot choose among methods. Name one method.")
        return [name for name in METHODS if name in listed or "auto" in listed]

    def _record_inputs(self, problem: RepairProblem, groups: np.ndarray | None) -> None:
        self.classes_ = problem.cells.classes
        self.sample_ids_ = np.unique(problem.ids)
        self.groups_ = None if groups is None else np.unique(groups)
        if isinstance(self.model, ShortcutRepair):  # whose images are in this model too
            self.sample_ids_ = np.union1d(self.sample_ids_, self.model.sample_ids_)
            named = [names for names in (self.groups_, self.model.groups_) if names is not None]
            self.groups_ = np.unique(np.concatenate(named)) if named else None
        if problem.cues.attributes:
            self.basis_ = "attribute"
        else:
            self.basis_ = "region" if problem.cues.is_pointed_at else "errors"
        self._meaning = problem.meaning
        self._thresholds = problem.operating_point.thresholds

    def _usable_methods(self, problem: RepairProblem, names: list[str]) -> list[RepairMethod]:
        methods = []
        self.skipped_ = {}
        for name in names:
            method = METHODS[name](problem)
            obstacle = method.obstacle()
            if obstacle is None:
                methods.append(method)
            else:
                self.skipped_[name] = obstacle
        if not methods:
            reasons = [f"{name!r}, since {reason}" for name, reason in self.skipped_.items()]
            message = f"No method can be used: {'; '.join(reasons)}."
            raise InputError(message, "method", "layer")
        return methods

    def _choose_and_build(self, problem: RepairProblem, methods: list[RepairMethod]) -> None:
        uses_edits = any(method.uses_edits for method in methods)
        validation = CrossValidation(problem, uses_edits=uses_edits)
        is_automatic = self._listed_methods == ["auto"]
        trials, passed_over = try_methods(validation, methods, is_automatic=is_automatic)
        self.skipped_ |= passed_over
        self.results_ = results_table(validation, trials)
        self.method_ = methods[0].name if self._is_one_method else best_method(validation, trials)

        if self.method_ == UNCHANGED:
            start = time.monotonic()
            self._keep(problem, UNCHANGED, build_unchanged(problem), start)
        for method in methods:
            if method.name == self.method_ or (self.refit == "all" and method.name in trials):
                start = time.monotonic()
                model = build_validated(method, validation, trials[method.name])
                self._keep(problem, method.name, model, start)
        for message in doubts(validation, trials, self.method_, self.skipped_):
            # These are all the parameters that such a message may mention.
            warning = ResultWarning(message, "label_noise", "pos_label", "layer")
            warnings.warn(warning, stacklevel=3)

    def _build_without_judging(self, problem: RepairProblem, method: RepairMethod) -> None:
        self.results_ = pd.DataFrame()
        self.method_ = method.name
        start = time.monotonic()
        if method.trains_network and problem.head is not None:
            model = build_unvalidated(method)
        else:
            # Folds cost a head little, and a network without one must be trained to its offsets.
            validation = CrossValidation(problem, uses_edits=method.uses_edits)
            model = build_validated(method, validation, validation.run(method))
        self._keep(problem, method.name, model, start)

    def _keep(self, problem: RepairProblem, name: str, model: nn.Module, start: float) -> None:
        """Store a method's model, on the device of the original. Its fit began at ``start``."""
        device, _ = placement(unwrap(self.model))
        model = model.to(device)
        self.candidates_[name] = model.estimator if isinstance(model, SklearnModel) else model
        self.refit_seconds_[name] = time.monotonic() - start
        if name == self.method_:
            positive = problem.operating_point.positive
            self._description = replace(
                problem.reader.description,
                module=model,
                wrapper=None,
                classes=None,
                pos_label=None if positive is None else self.classes_[positive],
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
