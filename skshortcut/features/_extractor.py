"""``LayerFeatureExtractor``: from images to the pooled activations of a torch model."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from skshortcut._runtime import (
    borrowed,
    fingerprint,
    inherited,
    on_device,
    placement,
    unwrap,
    warn_if_random,
)
from skshortcut._utils.devices import DeviceLike, autocast, resolve_device
from skshortcut._utils.estimators import NativeOutputMixin, SharingEstimator
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed, private_randomness
from skshortcut._utils.storage import MaxMemory, allocate, memory_left
from skshortcut._utils.validation import check_choice, check_number, encode_classes
from skshortcut.exceptions import ModelWarning
from skshortcut.features._container import LayerFeatures
from skshortcut.features._pace import images_at_once, quickest_format, with_weights_in
from skshortcut.features._pending import PendingFeatures, feeds_a_stream
from skshortcut.features._recording import record
from skshortcut.features._reference import KnownGroups, sample_reference
from skshortcut.features._selection import LayerSpec, LayoutSpec, select_layers
from skshortcut.features._trace import trace
from skshortcut.images import Images, open_images
from skshortcut.images._opening import check_feature_count
from skshortcut.images._preprocess import ModelInput
from skshortcut.images._shrinking import model_batches
from skshortcut.images._source import as_classes
from skshortcut.neighbors._request import spans


class LayerFeatureExtractor(NativeOutputMixin, SharingEstimator):
    """Turn images into a model's activations at many layers.

    The model runs in evaluation mode and is left exactly as it was found. Clones share it.

    Read more in the :doc:`user guide </models>`.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one: ``torch.compile``, ``DataParallel``, a Lightning module, a fitted
        skorch net or :class:`~skshortcut.TorchClassifier`.
    layers : "auto", str, type or sequence of these, default="auto"
        Names as in ``model.named_modules()``, glob patterns or module types. A module that runs
        twice gives ``name:0`` and ``name:1``; ``name:input`` is what a module is given.
        ``"auto"`` takes the main-path convolutions of a CNN, the blocks of a transformer and the
        linear layers of an MLP.
    pool : int or None, default=8
        Maps larger than this are average-pooled to it along each axis.
    preprocess : callable, default=None
        Takes a float batch with channels first (uint8 scaled to 0..1) and returns the model's
        input. By default a ``TorchClassifier``'s own, and otherwise nothing is done.
    max_reference : int or None, default=2000
        The most images in the class-balanced reference.
    max_memory : int or "auto", default="auto"
        Bytes that all features of this process, and the searches over them, may take in memory;
        past that they go to a temporary file. ``"auto"`` is half of the free memory.
    layout : str or dict, default=None
        Overrides the layout shown in ``layer_table_``, for all layers or by glob pattern:
        ``"channels_first"``, ``"channels_last"``, ``"tokens"`` or ``"flat"``.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels, where its shape leaves doubt.
    batch_size : int, default=64
        The most images in a forward pass. It changes results by rounding only.
    mixed_precision : bool, default=False
        Run the model in bfloat16 where torch can. It is faster on recent hardware, and changes
        some depths.
    device : str or torch.device, default=None
        By default the model's own; on another, a copy of the model runs.
    random_state : int, RandomState or None, default=0
        Seeds the choice of the reference.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    layer_names_ : list of str
        In execution order.
    layer_table_ : DataFrame
        For each layer: its order, shape, layout, grid, width and bytes per image.
    reference_ : LayerFeatures or None
        Features of a class-balanced sample of the images given to ``fit``; ``None`` without labels.
    model_ : torch.nn.Module
        The module inside any wrappers.

    See Also
    --------
    PredictionDepth : Takes these features.
    LayerFeatures : Holds them.

    References
    ----------
    Murali, Puli, Yu, Ranganath and Batmanghelich. Beyond distribution shift: spurious features
    through the lens of training dynamics. TMLR, 2023.

    Examples
    --------
    >>> model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Conv2d(4, 2, 3))
    >>> X = np.random.default_rng(0).random((10, 16, 16))
    >>> feats = LayerFeatureExtractor(model).fit_transform(X, [0, 1] * 5)
    >>> feats.widths
    {'0': 256, '2': 128}
    """

    def __init__(
        self,
        model: Any,
        layers: LayerSpec = "auto",
        *,
        pool: int | None = 8,
        preprocess: Callable[[torch.Tensor], torch.Tensor] | None = None,
        max_reference: int | None = 2000,
        max_memory: MaxMemory = "auto",
        layout: LayoutSpec = None,
        channel_axis: int | None = None,
        batch_size: int = 64,
        mixed_precision: bool = False,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.layers = layers
        self.pool = pool
        self.preprocess = preprocess
        self.max_reference = max_reference
        self.max_memory = max_memory
        self.layout = layout
        self.channel_axis = channel_axis
        self.batch_size = batch_size
        self.mixed_precision = mixed_precision
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Find the layers and, given labels, extract a class-balanced reference.

        Parameters
        ----------
        X : images
            The model's training images.
        y : array-like, default=None
            Their classes. By default those inside a ``Dataset``, if any.
        groups : array-like, default=None
            Their patients, or other groups whose members must not be each other's neighbours.
        """
        images, labels, groups = self._plan(X, y, groups)
        reference = None
        if labels is not None:
            ids = images.survey(self.verbose)[0]
            self._known_groups = KnownGroups(ids, groups)
            rows = self._reference_rows(ids, labels, groups)
            reference = self._extract(images.take(rows)).replace(
                labels=labels[rows], groups=None if groups is None else groups[rows]
            )
        self.reference_ = reference
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> LayerFeatures:
        """Fit, and return the features of all of ``X``, forwarding each image once."""
        images, labels, groups = self._plan(X, y, groups)
        feats = self._extract(images).replace(labels=labels, groups=groups)
        self._known_groups, self.reference_ = KnownGroups(feats.sample_ids, groups), None
        if labels is not None:
            self.reference_ = feats[self._reference_rows(feats.sample_ids, labels, groups)]
        return feats.replace(reference=self.reference_)

    def transform(self, X: Any, *, groups: Any = None) -> LayerFeatures:
        """Return the features of ``X``, with the fitted reference attached.

        Before a ``PredictionDepth`` in a Pipeline, they are made and scored a chunk at a time.
        """
        check_is_fitted(self)
        images = self.open(X)
        check_feature_count(self, images, reset=False)
        groups = images.groups(groups)
        if feeds_a_stream(self):
            return cast(LayerFeatures, PendingFeatures(self, images, groups))
        feats = self._extract(images)
        groups = self._known_groups.of(feats.sample_ids) if groups is None else groups
        return feats.replace(groups=groups, reference=self.reference_)

    @property
    def layer_table_(self) -> pd.DataFrame:
        check_is_fitted(self)
        rows = [
            (order, plan.shape, plan.layout, plan.grid, plan.width, 4 * plan.width)
            for order, plan in enumerate(self.layer_plans_)
        ]
        columns = ["order", "shape", "layout", "grid", "width", "bytes_per_image"]
        return pd.DataFrame(rows, pd.Index(self.layer_names_, name="layer"), columns)

    def list_layers(self, X: Any) -> list[str]:
        """Name the layers that ``fit`` would find, from a dry run that changes nothing."""
        twin = clone(self)
        twin._plan_layers(self.open(X))
        return twin.layer_names_

    def open(self, X: Any) -> Images:
        """Wrap ``X`` as this extractor reads it."""
        return open_images(X, inherited(self, "channel_axis"), unwrap(self.model))

    @contextmanager
    def running(self) -> Iterator[tuple[nn.Module, ModelInput]]:
        """Lend out the model in evaluation mode, with the function that prepares its input."""
        current = self.model_ if self._is_copy else unwrap(self.model)  # a wrapper may be refitted
        if self._weights is not None and {fingerprint(m) for m in {current, self.model_}} != {
            self._weights
        }:
            raise ValueError(
                "The model's weights have changed since fit, so new features would not match the "
                "reference. Call fit again."
            )
        home, dtype = placement(self.model_)
        device = resolve_device(self.device, home)
        model = on_device(self.model_, device)
        with borrowed(model):
            yield model, ModelInput(inherited(self, "preprocess"), device, dtype)

    def _plan(
        self, X: Any, y: Any, groups: Any
    ) -> tuple[Images, np.ndarray | None, np.ndarray | None]:
        """Check all that is cheap to check, and plan the layers from a dry run."""
        self.__dict__.pop("reference_", None)  # a failed fit must not look fitted
        check_number("batch_size", self.batch_size, 1, integer=True)
        for name in ("pool", "max_reference"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1, integer=True)
        check_choice("mixed_precision", self.mixed_precision, (True, False))
        memory_left(self.max_memory)
        images = self.open(X)
        check_feature_count(self, images, reset=True)
        labels, groups = images.labels(y), images.groups(groups)
        if labels is not None:
            encode_classes(labels)
        self._plan_layers(images)
        self._known_groups = KnownGroups(np.empty(0), None)
        return images, labels, groups

    def _plan_layers(self, images: Images) -> None:
        self.model_ = unwrap(self.model)
        self._is_copy = any(map(nn.parameter.is_lazy, self.model_.state_dict().values()))
        if self._is_copy:
            self.model_ = copy.deepcopy(self.model_)  # its first pass will create its weights
        self._weights: str | None = None
        with self.running() as (model, prepare), private_randomness(as_seed(self.random_state)):
            first = images.first()
            prepare.warn_if_unsteady(first)
            _warn_of_batch_statistics(model)
            calls = trace(model, prepare(first))
            warn_if_random(calls.outputs)
            self.layer_plans_ = select_layers(model, calls, self.layers, self.layout, self.pool)
            self.memory_format_ = quickest_format(model, prepare(first), calls)
        self.layer_names_ = [plan.name for plan in self.layer_plans_]
        self._weights = fingerprint(self.model_)

    def _reference_rows(
        self, ids: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        seed = as_seed(self.random_state)
        return sample_reference(
            ids, labels, groups, max_reference=self.max_reference, balance=True, seed=seed
        )

    def _extract(self, images: Images) -> LayerFeatures:
        widths = {plan.name: plan.width for plan in self.layer_plans_}
        layers = allocate(len(images), widths, np.float32, self.max_memory)
        ids = np.empty(len(images), dtype=np.uint64)
        labels: list[Any] = []
        is_auto = isinstance(self.layers, str) and self.layers == "auto"
        bar = progress(label="Features", verbose=self.verbose, total=len(images), unit="image")
        reordered = with_weights_in(self.memory_format_)
        with bar, self.running() as (model, prepare):
            for batch in model_batches(images, self.batch_size, prepare.preprocess):
                ids[batch.rows] = batch.ids
                labels.extend(batch.labels or [])
                inputs = prepare(batch).to(memory_format=self.memory_format_)
                step = images_at_once(self.layer_plans_) if inputs.is_cpu else len(inputs)
                for part in spans(len(inputs), step):
                    with autocast(prepare.device, self.mixed_precision), reordered:
                        record(
                            model,
                            inputs[part],
                            self.layer_plans_,
                            {name: values[batch.rows][part] for name, values in layers.items()},
                            staged=not inputs.is_cpu,
                            stop_early=not is_auto,  # after those layers only the head is left
                        )
                bar.update(len(batch.ids))
        return LayerFeatures(
            layers,
            sample_ids=ids,
            labels=as_classes(labels),
            max_memory=self.max_memory,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "reference_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _warn_of_batch_statistics(model: nn.Module) -> None:
    for name, module in model.named_modules():
        if (
            isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d)
            and module.running_mean is None
        ):
            warnings.warn(
                f"{name!r} keeps no running statistics, so an image's features depend on the "
                "others in its batch. For 2-D maps, batch_size=1 makes them repeatable.",
                ModelWarning,
                stacklevel=5,
            )
            return
