"""``ShortcutRepair``: a copy of a model that leans less on a cue."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import (
    Classes,
    Description,
    Output,
    Preprocessing,
    Runner,
    SklearnModel,
    on_device,
    placement,
    unwrap,
)
from skshortcut._stats import join_copies
from skshortcut._utils.devices import DeviceLike, resolve_device
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    check_aligned,
    check_choice,
    check_number,
    class_codes,
    listing,
    require_labels,
)
from skshortcut.exceptions import DataWarning, InputError, ResultWarning
from skshortcut.features._internal import LayerSpec, ModelReader, find_layer
from skshortcut.images import Images
from skshortcut.images._internal import check_feature_count
from skshortcut.repair._candidates import RepairContext, Shown
from skshortcut.repair._cells import Cells
from skshortcut.repair._cues import Cues
from skshortcut.repair._doubts import check_repairable, doubt
from skshortcut.repair._finding import find_head
from skshortcut.repair._head import Head, read_head_inputs
from skshortcut.repair._methods import METHODS
from skshortcut.repair._refitting import refit
from skshortcut.repair._rescaling import rescaled
from skshortcut.repair._selection import validate
from skshortcut.repair._tuning import only_trainable, usual_rate
from skshortcut.training import TorchClassifier

_TUNING_BATCH, _N_FOR_A_SCALE = 32, 64


class ShortcutRepair(ClassifierMixin, SharingEstimator):
    """Make a copy of a model that does better on the groups which a shortcut hurts.

    A group is the images of one label with one value of an attribute. Each method is judged on
    patients that it was not fitted on, and the one that is kept is then fitted on all. If that
    training turns out clearly worse than the folds', the best fold's network is kept, with a
    warning. Only weights change, so the copy loads into the same architecture. Its probabilities
    are on the original's scale, so it can take that one's place at the same threshold.

    Read more in the :doc:`user guide </repair>`.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one, or a fitted scikit-learn classifier or Pipeline. It is left as it
        was found.
    method : {"auto", "erase", "last_layer", "fine_tune", "distill", "edit"} or list, default="auto"
        ``"erase"`` removes the attribute from what the last layer reads. ``"last_layer"`` fits that
        layer again, on groups of equal weight. ``"fine_tune"`` trains the network on blends of
        images from such groups. ``"distill"`` trains the original to answer as the fine-tuned one
        does, at several depths. ``"edit"`` trains the network, or only its head where that is
        enough, on images whose cue is dealt out anew. ``"auto"`` tries all, and a list some; the
        unchanged model stays unless one clearly ranks images better.
    prevalence : float or sequence of float, default=None
        The share of the positive class, or of each class, that the probabilities are to assume.
        By default their mean on these images is kept near the original's. It also holds for a
        model that is otherwise unchanged, which is refused unless a linear layer gives its scores.
    refit : {"best", "all"}, default="best"
        ``"all"`` also fits the methods that were not kept on all images, for ``candidates_``.
    validate : bool, default=True
        Judge on held-out patients first. Without that, one named method is fitted at once, which is
        up to four times faster; ``results_`` is empty, and a stalled training goes unnoticed.
    layer : str or int, default=None
        Train only this layer and the last. By default all are trained, even frozen ones.
    lr : float, default=None
        Adam's learning rate, which decays by a cosine. By default lower for larger networks.
    max_epochs : int, default=5
        Passes over the images; more where that makes under 100 steps, or 300 for ``"edit"``.
    augment : "rotation" or callable, default=None
        As for :class:`~skshortcut.TorchClassifier`.
    preprocess, layers, output, classes, pos_label, scale, channel_axis, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the training.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    model_ : torch.nn.Module
        The copy, with the inputs and the outputs of the original. Of a scikit-learn model, the same
        steps with a logistic regression as the last.
    method_ : str
        The method that was kept, or ``"unchanged"``.
    candidates_ : dict of torch.nn.Module
        By method, the copies that were fitted on all images; ``refit_seconds_`` has their times.
    results_ : DataFrame
        By method, on held-out patients: ``auc_balanced``, with the groups evened out;
        ``auc_worst_group``, of one group against the other classes; ``auc_edited``, with the cue
        dealt at random; whether it is ``clearly_better`` by those; the attributes that it
        ``strengthens``; and its ``seconds``. At a threshold that treats the classes alike, also the
        accuracy of the ``worst_group`` (of five patients or more) with the interval of its gain,
        the ``mean_of_groups``, the ``accuracy``, and that of each group.
    skipped_ : dict of str
        By method, why it could not be used.
    basis_ : str
        What the groups were made of: ``"attribute"``, or the model's ``"errors"``.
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
    >>> repair.results_["worst_group"].round(1).to_dict()
    {'unchanged': 0.0, 'last_layer': 1.0}
    """

    _description: Description

    def __init__(
        self,
        model: Any,
        method: str | Sequence[str] = "auto",
        *,
        prevalence: Any = None,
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
        batch_size: int = 64,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.method = method
        self.prevalence = prevalence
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
            audit reads it. Without it, images are weighted by the model's errors.
        groups : array-like of shape (n_samples,), default=None
            Patients.
        cue : masks, injector or CueDetector, default=None
            Points at the cue, for ``"edit"``, where too few images go against the label to learn
            it from. Masks are non-zero on it. With an injector, ``attribute`` is 1, True or
            "yes" for the images that have it.
        """
        self.__dict__.pop("model_", None)  # a failed fit must not look fitted
        seed, wanted = as_seed(self.random_state), self._wanted_methods()
        check_aligned(X=X, y=y, attribute=attribute, groups=groups)
        home, dtype = placement(unwrap(self.model))
        reader, images = ModelReader.of(self, X, self.model)
        check_feature_count(self, images, reset=True)
        labels, groups = (
            require_labels(None, images.labels(y), len(images), self),
            images.groups(groups),
        )
        reader.plan(images, self.layers)
        reader.start(images)
        classes = reader.description.read_classes(labels, reader.n_outputs)
        self.classes_, codes = classes.labels, class_codes(labels, classes.labels)
        if absent := [label for i, label in enumerate(self.classes_) if i not in codes]:
            raise ValueError(f"y has no image of {listing(absent)}, which a repair would unlearn.")
        cues = Cues.read(images, attribute, cue, codes, groups)
        ids = images.survey(self.verbose)[0]
        cells = Cells(self.classes_, codes, cues.joint, join_copies(ids, groups))
        self._check_cells(cells, cues)
        prior = self._prior(classes)
        # What watches the head must stay with the module that runs.
        working = on_device(reader.module, resolve_device(self.device, home, dtype))
        reader.description, reader.weights = replace(reader.description, module=working), None
        context = self._context(reader, images, ids, classes, cells, cues, prior, seed)

        self.skipped_ = {method: why for method in wanted if (why := context.obstacle(method))}
        if not (methods := [method for method in wanted if method not in self.skipped_]):
            reasons = "; ".join(f"{method!r}, since {why}" for method, why in self.skipped_.items())
            raise InputError(f"No method can be used: {reasons}.", "method")
        trials = validate(context, methods, cues.attributes) if self.validate else None
        self.results_ = trials.table if trials else pd.DataFrame()
        self.method_ = trials.best if trials and not self._is_one_method else methods[0]
        self.sample_ids_ = np.unique(ids)
        self.groups_ = None if groups is None else np.unique(groups)
        self.candidates_, self.refit_seconds_ = {}, {}
        modules = {}
        for method in dict.fromkeys([*(methods if self.refit == "all" else ()), self.method_]):
            start = time.monotonic()
            if (last := refit(context, method, trials)).mishap:
                warnings.warn(ResultWarning(last.mishap, "lr"), stacklevel=2)
            made = rescaled(context, method, last, prior).to(home)
            modules[method] = made
            self.candidates_[method] = made.estimator if isinstance(made, SklearnModel) else made
            self.refit_seconds_[method] = time.monotonic() - start
        self.model_ = self.candidates_[self.method_]
        self._description = replace(self._description, module=modules[self.method_])
        if message := trials and doubt(self.results_, self.method_, self.skipped_, context.cells):
            warnings.warn(ResultWarning(message, "method"), stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        images = self._description.open(X)
        check_feature_count(self, images, reset=False)
        runner = Runner(self._description, self.batch_size, self.device, self.verbose)
        return special.expit(self._meaning.margins(runner.read(images, label="Predicting")))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def _is_one_method(self) -> bool:
        return isinstance(self.method, str) and self.method != "auto"

    def _wanted_methods(self) -> list[str]:
        check_choice("refit", self.refit, ("best", "all"))
        if not (self.validate or self._is_one_method):
            raise ValueError("validate=False cannot choose among methods. Name one method.")
        check_number("max_epochs", self.max_epochs, 1, integer=True)
        if self.lr is not None:
            check_number("lr, unless it is None,", self.lr, 0)
        named = list(self.method) if isinstance(self.method, list | tuple) else [self.method]
        for name in named or [None]:
            check_choice("method", name, ("auto", *METHODS))
        return [method for method in METHODS if method in named or "auto" in named]

    def _check_cells(self, cells: Cells, cues: Cues) -> None:
        """Say what is missing. No lead stands in for an attribute, since it may be the disease."""
        self.basis_ = "attribute" if cues.attributes else "errors"
        if not cues.attributes:
            warnings.warn(
                "No attribute was given, so images are weighted by the model's errors. That can be "
                "judged by class only, which does not show that a cue is gone. To remove one of "
                "ShortcutFinder's leads, look at its gallery, and pass its column.",
                ResultWarning,
                stacklevel=3,
            )
        elif shortage := cells.shortage(is_pointed_at=cues.is_pointed_at):
            warnings.warn(shortage, DataWarning, stacklevel=3)

    def _prior(self, classes: Classes) -> np.ndarray | None:
        """Read ``prevalence`` as a share for each class, in the order of the outputs."""
        if self.prevalence is None:
            return None
        shares = np.ravel(np.asarray(self.prevalence, dtype=float))
        if len(shares) == 1 and (classes.positive is not None or shares[0] == 0.5):
            shares = np.where(
                np.arange(len(classes.labels)) == (classes.positive or 0), shares, 1 - shares
            )
            shares /= shares.sum()
        if (
            len(shares) != len(classes.labels)
            or not shares.min() > 0
            or abs(shares.sum() - 1) > 0.01
        ):
            raise InputError(
                "prevalence must be the share of the positive class, which pos_label= names, or a "
                f"share for each of {listing(classes.labels)}; got {self.prevalence!r}.",
                "prevalence",
            )
        return shares

    def _context(
        self,
        reader: ModelReader,
        images: Images,
        ids: np.ndarray,
        classes: Classes,
        cells: Cells,
        cues: Cues,
        prior: np.ndarray | None,
        seed: int,
    ) -> RepairContext:
        """Score the images, and find what the outputs mean and which layer gives them."""
        some = reader.read(images.take(slice(None, None, 1 + len(images) // _N_FOR_A_SCALE)))
        head = find_head(reader, images, reader.meaning_of(some))
        real = Shown(images, *read_head_inputs(reader, images, head))
        self._meaning = reader.meaning_of(real.outputs)
        margins = self._meaning.margins(real.outputs)
        check_repairable(self._meaning, classes, margins, cells.codes, cells.patients)
        reader.description = replace(reader.description, scale=self._meaning.scale)
        positive = None if classes.positive is None else self.classes_[classes.positive]
        self._description = replace(
            reader.description, wrapper=None, classes=None, pos_label=positive
        )
        chances = special.expit(margins)
        offsets = np.log(chances.mean(axis=0).clip(1e-6) if prior is None else prior)
        return RepairContext(
            reader,
            self._meaning,
            real,
            ids,
            replace(cells, chances=chances[np.arange(len(ids)), cells.codes]),
            head,
            partial(cues.dealers, images, ids, cells.codes, cells.patients, seed),
            self._trainer(reader, head, seed),
            self.lr is not None,
            offsets * (head is None),
            seed,
        )

    def _trainer(self, reader: ModelReader, head: Head | None, seed: int) -> TorchClassifier:
        paths = None
        if self.layer is not None:
            by_name = {layer.name: layer.path for layer in reader.layers}
            paths = [by_name[find_layer(list(by_name), self.layer)]]
            paths += [
                name
                for part in (head.parts if head else ())
                for name in (part.weight, part.bias)
                if name
            ]
        shared = {
            name: getattr(reader.description, name) for name in ("output", "scale", "channel_axis")
        }
        return TorchClassifier(
            only_trainable(reader.module, paths),
            lr=usual_rate(reader.module) if self.lr is None else self.lr,
            schedule="cosine",
            max_epochs=self.max_epochs,
            batch_size=min(self.batch_size, _TUNING_BATCH),
            augment=self.augment,
            preprocess=reader.description.preprocess or "none",
            device=self.device,
            random_state=seed,
            verbose=self.verbose,
            **shared,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
