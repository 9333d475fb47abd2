"""``ProbeGradCAM``, and the maps of the images that a localizer points to."""

import warnings
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.estimators import NativeOutputMixin
from skshortcut._utils.modules import Output
from skshortcut._utils.progress import progress
from skshortcut._utils.validation import as_groups, check_choice, check_number, listing
from skshortcut.explain._heads import through_neighbors, through_output
from skshortcut.explain._maps import METHODS, Placement, weigh
from skshortcut.features import LayerFeatureExtractor, LayerFeatures, find_layer
from skshortcut.images import check_feature_count
from skshortcut.probes import PredictionDepth, ShortcutLocalizer

_HEADS = ("contrast", "soft_knn", "output")
_MOST_IMAGES_AT_ONCE = 16  # gradients take far more memory than a forward pass


class ProbeGradCAM(NativeOutputMixin, BaseEstimator):
    """Show where in an image a layer finds its evidence for a class.

    Parameters
    ----------
    extractor : LayerFeatureExtractor
        Gives the model and how images reach it. It is cloned, so it need not be fitted.
    layer : str or int, default=-1
        A name, or a position among the extractor's layers, such as a depth.
    head : {"contrast", "soft_knn", "output"}, default="contrast"
        The score that is explained. ``"soft_knn"`` is the soft vote of Murali et al. (appendix
        A.2); it has no gradient where all neighbours agree, which is just what a strong shortcut
        causes. ``"contrast"`` is the mean distance to the k nearest of other classes less that to
        the k nearest of the explained class. ``"output"`` is ordinary Grad-CAM from the model's
        own output, as Boland et al. use it.
    method : {"gradcam", "hirescam", "layercam"}, default="gradcam"
        pytorch-grad-cam's rule for combining activations and gradients.
    target_class : label, default=None
        The class to explain. By default each image's own prediction, by the probe or by the model;
        for a model with one output, the last class. Where the model's outputs are not the classes
        of ``y`` (independent findings, say), ``head="output"`` needs an output's position here.
    prediction_depth : PredictionDepth, default=None
        Gives the number of neighbours and the metric; by default ``PredictionDepth()``.
    output : str, int or callable, default=None
        Picks the scores, where the model returns several things.

    Attributes
    ----------
    layer_name_ : str
        The explained layer.
    extractor_ : LayerFeatureExtractor
        Fitted on that layer alone.
    classes_ : ndarray or None
        The class labels.

    Examples
    --------
    >>> from skshortcut.models import SmallResNet
    >>> X, y = np.random.default_rng(0).random((60, 16, 16)), np.arange(60) % 2
    >>> cam = ProbeGradCAM(LayerFeatureExtractor(SmallResNet(in_channels=1)), "conv1").fit(X, y)
    >>> cam.transform(X[:3]).shape
    (3, 16, 16)
    """

    def __init__(
        self,
        extractor: LayerFeatureExtractor,
        layer: str | int = -1,
        *,
        head: str = "contrast",
        method: str = "gradcam",
        target_class: Any = None,
        prediction_depth: PredictionDepth | None = None,
        output: Output = None,
    ) -> None:
        self.extractor = extractor
        self.layer = layer
        self.head = head
        self.method = method
        self.target_class = target_class
        self.prediction_depth = prediction_depth
        self.output = output

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Extract the reference at the layer, from the model's training images and their labels."""
        if not isinstance(self.extractor, LayerFeatureExtractor):
            raise TypeError("extractor must be a LayerFeatureExtractor; wrap the model in one.")
        images = self.extractor.open(X)
        check_feature_count(self, images, reset=True)
        name = self.layer
        if not isinstance(name, str):
            name = find_layer(self.extractor.list_layers(images), name)
        extractor = clone(self.extractor).set_params(layers=[name])
        if isinstance(extractor.layout, dict):  # keep only the override that concerns this layer
            extractor.layout = {k: v for k, v in extractor.layout.items() if fnmatchcase(name, k)}
        extractor.fit(images, y, groups)
        if len(extractor.layer_names_) > 1:
            raise ValueError(f"layer={name!r} names {listing(extractor.layer_names_)}; pick one.")
        return self._use(extractor, extractor.layer_names_[0])

    def _use(self, extractor: LayerFeatureExtractor, name: str) -> Self:
        check_choice("head", self.head, _HEADS)
        check_choice("method", self.method, METHODS)
        self._plan = extractor.layer_plans_[extractor.layer_names_.index(name)]
        if not self._plan.grid:
            raise ValueError(f"Layer {name!r} gives a vector, not a map. Choose an earlier layer.")
        reference = extractor.reference_
        self.classes_ = None if reference is None else np.unique(np.asarray(reference.labels))
        if self.head != "output":
            if reference is None:
                raise ValueError(
                    f"head={self.head!r} requires y to be passed, but the target y is None. Pass "
                    "the training labels to fit."
                )
            probe = PredictionDepth() if self.prediction_depth is None else self.prediction_depth
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "There is only one layer")
                self._probe = clone(probe).fit(reference.replace(layers={name: reference[name]}))
        self.extractor_, self.layer_name_ = extractor, name
        return self

    def explain(self, X: Any, *, groups: Any = None) -> Bunch:
        """Return the maps, with what they explain.

        Returns
        -------
        Bunch
            ``maps`` run from 0 to 1 at each image's own size (a list, where sizes differ).
            ``explained_class`` has a label per image. ``empty`` marks maps in which nothing stands
            out; those are all zero, and there is a warning.
        """
        check_is_fitted(self)
        images = self.extractor_.open(X)
        check_feature_count(self, images, reset=False)
        groups = as_groups(groups, len(images))
        layer, maps, explained = self._plan, [], []
        batch_size = min(self.extractor_.batch_size, _MOST_IMAGES_AT_ONCE)
        bar = progress(label="Heat maps", verbose=self.extractor_.verbose, total=len(images))
        with bar, self.extractor_.running() as (model, prepare):
            place = Placement(prepare)
            for batch in images.batches(batch_size):
                if self.head == "output":
                    found = through_output(
                        model,
                        prepare(batch),
                        layer,
                        classes=self.classes_,
                        target_class=self.target_class,
                        output=self.output,
                    )
                else:
                    batch_groups = None if groups is None else groups[batch.rows]
                    found = through_neighbors(
                        model,
                        prepare(batch),
                        layer,
                        self._probe,
                        {"sample_ids": batch.ids, "groups": batch_groups},
                        contrast=self.head == "contrast",
                        target_class=self.target_class,
                    )
                coarse = weigh(
                    layer.maps(found.activation), layer.maps(found.gradient), self.method
                )
                maps += [
                    place(m, image.shape) for m, image in zip(coarse, batch.pixels, strict=True)
                ]
                explained.append(found.explained)
                bar.update(len(coarse))
        empty = np.array([not heat.any() for heat in maps])
        if empty.any():
            warnings.warn(
                f"{empty.sum()} of {len(maps)} heat maps at {layer.name!r} (grid {layer.grid}) are "
                "empty and left at zero: no place adds to the score more than others do. "
                "explain(X).empty marks them.",
                stacklevel=2,
            )
        return Bunch(maps=_stacked(maps), explained_class=np.concatenate(explained), empty=empty)

    def transform(self, X: Any, *, groups: Any = None) -> Any:
        """Return one map per image, from 0 to 1, at the image's size."""
        return self.explain(X, groups=groups).maps

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layer_name_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = self.head != "output"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _stacked(maps: list[np.ndarray]) -> Any:
    return np.array(maps) if len({heat.shape for heat in maps}) <= 1 else maps


def divergent_maps(
    localizer: ShortcutLocalizer,
    extractor: LayerFeatureExtractor,
    X: Any,
    *,
    groups: Any = None,
    max_images: int | None = None,
    **options: Any,
) -> Bunch:
    """Explain the images that the shortcut model decides at the divergent layers.

    Parameters
    ----------
    localizer : ShortcutLocalizer
        Fitted.
    extractor : LayerFeatureExtractor
        The shortcut model's, fitted with labels.
    X : images
        Test images.
    groups : array-like, default=None
        Their groups.
    max_images : int, default=None
        Explain at most this many for each layer.
    **options
        For :class:`ProbeGradCAM`: ``head``, ``method``, ``target_class`` or ``output``.

    Returns
    -------
    Bunch
        ``indices`` into ``X`` and the ``layers`` that decide them, most divergent first; and
        ``maps``, ``explained_class`` and ``empty`` as from :meth:`ProbeGradCAM.explain`.
    """
    check_is_fitted(extractor)
    if max_images is not None:
        check_number("max_images", max_images, 1, integer=True)
    images = extractor.open(X)
    feats: LayerFeatures = extractor.transform(images, groups=groups)
    depths = localizer.score_samples(feats)
    columns: dict[str, list[Any]] = {
        key: [] for key in ("indices", "layers", "maps", "explained_class", "empty")
    }
    for name in localizer.divergent_layers_:
        rows = np.flatnonzero(depths == localizer.layer_names_.index(name))[:max_images]
        if rows.size:
            cam = ProbeGradCAM(
                extractor, name, prediction_depth=localizer.prediction_depth, **options
            )
            row_groups = None if feats.groups is None else feats.groups[rows]
            found = cam._use(extractor, name).explain(images[rows], groups=row_groups)
            for key, values in {"indices": rows, "layers": [name] * len(rows), **found}.items():
                columns[key].extend(values)
    return Bunch(
        indices=np.array(columns["indices"], dtype=np.intp),
        layers=np.array(columns["layers"], dtype=str),
        maps=_stacked(columns["maps"]),
        explained_class=np.array(columns["explained_class"]),
        empty=np.array(columns["empty"], dtype=bool),
    )
