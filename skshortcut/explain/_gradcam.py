"""``ProbeGradCAM``: heat maps at any layer."""

import warnings
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from skshortcut._runtime import Output
from skshortcut._utils.estimators import NativeOutputMixin
from skshortcut._utils.progress import progress
from skshortcut._utils.validation import check_choice, listing, without_tensors
from skshortcut.depth import PredictionDepth
from skshortcut.exceptions import ResultWarning
from skshortcut.explain._heads import through_neighbors, through_output
from skshortcut.explain._maps import RULES, trace_to_input, weigh
from skshortcut.features import LayerFeatureExtractor
from skshortcut.features._internal import find_layer
from skshortcut.images._internal import Placement, check_feature_count

_HEADS = ("contrast", "soft_knn", "output")
_MOST_IMAGES_AT_ONCE = 16  # gradients take far more memory than a forward pass


class ProbeGradCAM(NativeOutputMixin, BaseEstimator):
    """Show where in an image a layer finds its evidence for a class.

    Read more in the :doc:`user guide </heat-maps>`.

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
    method : {"auto", "gradcam", "hirescam", "traced", "unsigned"}, default="auto"
        ``"gradcam"`` and ``"hirescam"`` are pytorch-grad-cam's maps, enlarged from the layer's
        grid. ``"traced"`` follows the score back to the pixels, by integrated gradients from a
        blurred image, since a deep unit often fires beside its object, and checks the strongest
        spots by blurring each alone; what no check supports has half the height, and diffuse cues
        do not show. ``"auto"`` is ``"traced"`` for the default head, and ``"gradcam"`` for the two
        heads of the papers. ``"unsigned"`` traces evidence for and against the class, unchecked.
    target_class : label, default=None
        The class to explain. By default each image's own prediction, by the probe or by the model
        (for a model with one output, the last class), and a traced map then shows the evidence
        against it too, such as a cue that was outweighed. Where the model's outputs are not the
        classes of ``y`` (independent findings, say), ``head="output"`` needs an output's position.
    prediction_depth : PredictionDepth, default=None
        Gives the number of neighbours and the metric; by default ``PredictionDepth()``.
    output : str, int or callable, default=None
        Picks the scores, where the model returns several things; by default as a classifier does.

    Attributes
    ----------
    layer_name_ : str
        The explained layer.
    extractor_ : LayerFeatureExtractor
        Fitted on that layer alone.
    classes_ : ndarray or None
        The class labels.

    See Also
    --------
    skshortcut.explain.divergent_maps : Explains a localizer's layers.
    skshortcut.displays.HeatMapDisplay : Draws the maps.

    References
    ----------
    Murali, Puli, Yu, Ranganath and Batmanghelich. Beyond distribution shift: spurious features
    through the lens of training dynamics. TMLR, 2023.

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
        method: str = "auto",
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
        check_choice("method", self.method, ("auto", *RULES, "traced", "unsigned"))
        self._plan = extractor._reader.layers[extractor.layer_names_.index(name)]
        if not self._plan.grid:
            raise ValueError(f"Layer {name!r} gives a vector, not a map. Choose an earlier layer.")
        reference = extractor.reference_
        self.classes_ = None if reference is None else np.unique(np.asarray(reference.labels))
        description = extractor._reader.description
        self._output = description.output if self.output is None else without_tensors(self.output)
        self._by_output = self.classes_
        if self.head == "output" and self.classes_ is not None:
            n_classes = len(getattr(description.wrapper, "classes_", self.classes_))
            self._by_output = description.read_classes(self.classes_, n_classes).labels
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
        images = self.extractor_._reader.description.open(X)
        check_feature_count(self, images, reset=False)
        groups = images.groups(groups)
        layer, explained = self._plan, []
        maps: list[np.ndarray] = []
        reader = self.extractor_._extraction().reader
        limits = reader.description.limits
        batch_size = images.how_many_fit(min(reader.batch_size, limits.most, _MOST_IMAGES_AT_ONCE))
        bar = progress(label="Heat maps", verbose=self.extractor_.verbose, total=len(images))
        with bar, reader.running() as (model, prepare):
            place = Placement(prepare.preprocess)
            for batch in images.batches(batch_size):
                inputs, n_images = limits.padded(prepare(batch)), len(batch.pixels)
                own = np.arange(len(inputs)) % n_images
                identity = {
                    "sample_ids": batch.ids[own],
                    "groups": None if groups is None else groups[batch.rows][own],
                }
                heats, heights, classes = self._explain_batch(model, inputs, identity)
                maps += map(np.multiply, map(place, heats, batch.pixels), heights)
                explained.append(classes[:n_images])
                bar.update(n_images)
        empty = np.array([not heat.any() for heat in maps])
        if empty.any():
            warnings.warn(
                f"{empty.sum()} of {len(maps)} heat maps at {layer.name!r} (grid {layer.grid}) are "
                "empty and left at zero: no place adds to the score more than others do. "
                "explain(X).empty marks them.",
                ResultWarning,
                stacklevel=2,
            )
        return Bunch(maps=stacked(maps), explained_class=np.concatenate(explained), empty=empty)

    def _explain_batch(
        self, model: nn.Module, inputs: torch.Tensor, identity: dict[str, Any]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the maps, the height at which each is drawn, and the explained classes."""
        layer, target, contrast = (
            self._plan,
            without_tensors(self.target_class),
            self.head == "contrast",
        )
        if self.head == "output":
            found = through_output(
                model,
                inputs.clone(),
                layer,
                classes=self._by_output,
                target_class=target,
                output=self._output,
            )
        else:
            found = through_neighbors(
                model,
                inputs.clone(),
                layer,
                self._probe,
                identity,
                contrast=contrast,
                target_class=target,
            )
        method = self.method
        if method == "auto":
            method = "traced" if contrast else "gradcam"
        if method in ("traced", "unsigned"):
            checks = {"is_checked": method == "traced", "is_signed": target is not None}
            heats = trace_to_input(model, inputs, layer, found.gradient, **checks)
            return heats, heats.reshape(len(heats), -1).max(axis=1), found.explained
        heats = weigh(layer.maps(found.activation), layer.maps(found.gradient), method)
        return heats, np.ones(len(heats), dtype=np.float32), found.explained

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


def stacked(maps: list[np.ndarray]) -> Any:
    """Join maps of one size into an array."""
    return np.array(maps) if len({heat.shape for heat in maps}) <= 1 else maps
