"""``LayerFeatureExtractor``: from images to the pooled activations of a torch model."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import Preprocessing, describe, unwrap
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import NativeOutputMixin, SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed, private_randomness
from skshortcut._utils.storage import MaxMemory, memory_left
from skshortcut._utils.validation import check_aligned, check_choice, check_number, encode_classes
from skshortcut.features._container import LayerFeatures
from skshortcut.features._pending import Extraction, PendingFeatures
from skshortcut.features._reader import ModelReader
from skshortcut.features._reference import KnownGroups, sample_reference
from skshortcut.features._selection import LayerSpec, LayoutSpec, includes_auto
from skshortcut.features._sharing import has_workers
from skshortcut.images import Images
from skshortcut.images._internal import check_feature_count


class LayerFeatureExtractor(NativeOutputMixin, SharingEstimator):
    """Turn images into a model's activations at many layers.

    By default the layers are the model's convolutions or transformer blocks, and then the input of
    its head. The model runs in evaluation mode and is left as it was found. Clones share it.

    Read more in the :doc:`manual </reference/models>`.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one: ``torch.compile``, ``DataParallel``, a Lightning module, a fitted
        skorch net or :class:`~skshortcut.TorchClassifier`.
    layers, preprocess, channel_axis, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`.
    pool : int or None, default=8
        Maps larger than this are average-pooled to it along each axis.
    max_reference : int or None, default=2000
        The most images in the class-balanced reference.
    max_memory : int or "auto", default="auto"
        The memory, in bytes, for all features in this process and for the searches over them.
        Features that do not fit go to a temporary file. ``"auto"`` is half of the free memory.
    layout : str or dict, default=None
        Overrides the layout shown in ``layer_table_``, for all layers or by glob pattern:
        ``"channels_first"``, ``"channels_last"``, ``"tokens"`` or ``"flat"``.
    mixed_precision : bool, default=False
        Run the model in bfloat16 where torch can. It is faster on recent hardware, and changes
        some depths.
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
    >>> from torch import nn
    >>> model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Conv2d(4, 2, 3))
    >>> X = np.random.default_rng(0).random((10, 16, 16))
    >>> feats = LayerFeatureExtractor(model).fit_transform(X, [0, 1] * 5)
    >>> feats.widths
    {'0': 256, '2': 128}
    """

    reference_: LayerFeatures | None

    def __init__(
        self,
        model: Any,
        layers: LayerSpec = "auto",
        *,
        pool: int | None = 8,
        preprocess: Preprocessing = None,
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
        if labels is None:
            self.reference_ = None
            return self

        ids, _ = images.survey(self.verbose)
        self._known_groups = KnownGroups(ids, groups)
        rows = self._reference_rows(ids, labels, groups)
        features = self._extraction().features(images.take(rows))
        reference_groups = None if groups is None else groups[rows]
        self.reference_ = features.replace(labels=labels[rows], groups=reference_groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> LayerFeatures:
        """Fit, and return the features of all of ``X``, forwarding each image once."""
        images, labels, groups = self._plan(X, y, groups)
        features = self._extraction().features(images, groups).replace(labels=labels)
        self._known_groups = KnownGroups(features.sample_ids, groups)
        if labels is None:
            self.reference_ = None
        else:
            self.reference_ = features[self._reference_rows(features.sample_ids, labels, groups)]
        return features.replace(reference=self.reference_)

    def transform(self, X: Any, *, groups: Any = None) -> LayerFeatures:
        """Return the features of ``X``, with the fitted reference attached.

        Features that need more than 270 MB, or than ``max_memory``, are computed only when they are
        first used, by a copy of the model as it is now. ``PredictionDepth`` scores such features a
        chunk at a time, and does not store them.
        """
        check_is_fitted(self)
        images = self._reader.description.open(X)
        check_feature_count(self, images, reset=False)
        groups = images.groups(groups)

        extraction = self._extraction()
        if has_workers() or len(images) > extraction.chunk_size():
            return PendingFeatures(extraction, images, groups, self.reference_)
        return extraction.features(images, groups).replace(reference=self.reference_)

    @property
    def layer_table_(self) -> pd.DataFrame:
        check_is_fitted(self)
        rows = [
            {
                "order": order,
                "shape": layer.shape,
                "layout": layer.layout,
                "grid": layer.grid,
                "width": layer.width,
                "bytes_per_image": layer.width * np.dtype(np.float32).itemsize,
            }
            for order, layer in enumerate(self._reader.layers)
        ]
        return pd.DataFrame(rows, index=pd.Index(self.layer_names_, name="layer"))

    def list_layers(self, X: Any) -> list[str]:
        """Name the layers that ``fit`` would find, from a dry run that changes nothing."""
        return self._planned_copy(X).layer_names_

    def open(self, X: Any) -> Images:
        """Wrap ``X`` as this extractor reads it."""
        _, images = describe(self, X, self.model)
        return images

    def _planned_copy(self, X: Any) -> Self:
        """Return a clone that has found its layers, and has extracted nothing."""
        extractor = clone(self)
        extractor._plan(X, y=None, groups=None)
        return extractor

    def _check_parameters(self) -> None:
        if self.pool is not None:
            check_number("pool", self.pool, 1, integer=True)
        if self.max_reference is not None:
            check_number("max_reference", self.max_reference, 1, integer=True)
        check_choice("mixed_precision", self.mixed_precision, (True, False))
        memory_left(self.max_memory)  # refuses an invalid value
        unwrap(self.model)  # refuses a model that has no layers

    def _plan(
        self, X: Any, y: Any, groups: Any
    ) -> tuple[Images, np.ndarray | None, np.ndarray | None]:
        """Plan the layers from a dry run, and return the checked images, labels and groups."""
        self.__dict__.pop("reference_", None)  # a failed fit must not look fitted
        self._check_parameters()
        check_aligned(X=X, y=y, groups=groups)

        reader, images = ModelReader.of(self, X, self.model)
        check_feature_count(self, images, reset=True)
        labels = images.labels(y)
        groups = images.groups(groups)
        if labels is not None:
            encode_classes(labels)  # refuses a single class

        with private_randomness(as_seed(self.random_state)):  # for a lazy module's weights
            reader.plan(images, self.layers, self.layout, self.pool, for_probes=True)
        self._use(reader)
        # The localizer checks its probes against the outputs. It needs labels and several layers,
        # so for other uses each forward pass can end at the last layer.
        self._keeps_outputs = labels is not None and len(reader.layers) > 1
        return images, labels, groups

    def _use(self, reader: ModelReader) -> Self:
        """Take the model and the layers from a reader that has planned them."""
        self._reader = reader
        self._keeps_outputs = False
        self._known_groups = KnownGroups(np.empty(0), None)
        self.model_ = reader.module
        self.layer_names_ = [layer.name for layer in reader.layers]
        return self

    def _extraction(self) -> Extraction:
        # These parameters may be changed without fitting again.
        reader = copy.copy(self._reader)
        reader.batch_size = self.batch_size
        reader.device = self.device
        reader.verbose = self.verbose
        reader.mixed_precision = self.mixed_precision

        # After the layers that "auto" finds only the head is left, so stopping would save nothing.
        stop_early = not includes_auto(self.layers)
        needs_output = self._keeps_outputs and reader.output not in reader.layers
        output = reader.output if needs_output else None
        return Extraction(reader, self._known_groups, self.max_memory, stop_early, output)

    def _reference_rows(
        self, ids: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        seed = as_seed(self.random_state)
        return sample_reference(
            ids, labels, groups, max_reference=self.max_reference, balance=True, seed=seed
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "reference_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
