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
from skshortcut._utils.validation import check_choice, listing, tensors_to_numpy
from skshortcut.depth import PredictionDepth
from skshortcut.exceptions import ResultWarning
from skshortcut.explain._heads import LayerGradient, knn_gradient, output_gradient
from skshortcut.explain._integrated_gradients import RELATIVE_TOLERANCE, traced_maps, unsigned_maps
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.features._internal import find_layer
from skshortcut.images._internal import Placement, check_feature_count

HEADS = ("contrast", "soft_knn", "output")
METHODS = ("auto", "gradcam", "hirescam", "traced", "unsigned")

# Gradients take far more memory than a forward pass, so batches are smaller than the extractor's.
MAX_BATCH_SIZE = 16


class ProbeGradCAM(NativeOutputMixin, BaseEstimator):
    """Show where in an image a layer finds its evidence for a class.

    Read more in the :doc:`manual </reference/heat-maps>`.

    Parameters
    ----------
    extractor : LayerFeatureExtractor
        The extractor that holds the model and its preprocessing. It is cloned, so it need not be
        fitted.
    layer : str or int, default=-1
        The layer to explain, by its name or by its position among the extractor's layers, such as
        a prediction depth. With ``layers="auto"``, the last layer is the input of the model's head,
        which has no map. Its position stands for the layer before it, and negative positions skip
        it.
    head : {"contrast", "soft_knn", "output"}, default="contrast"
        The score to explain.

        - ``"contrast"`` is the image's mean distance to its k nearest neighbours of other classes,
          minus that to its k nearest of the explained class.
        - ``"soft_knn"`` is the soft vote of Murali et al. (appendix A.2). It has no gradient where
          all neighbours agree, which is what a strong shortcut causes.
        - ``"output"`` is the model's output, as in ordinary Grad-CAM and in Boland et al.
    method : {"auto", "gradcam", "hirescam", "traced", "unsigned"}, default="auto"
        How the map is made.

        - ``"gradcam"`` and ``"hirescam"`` are pytorch-grad-cam's maps, enlarged from the layer's
          grid. A deep neuron often fires beside its object, so they can misplace a cue.
        - ``"traced"`` attributes the score to the pixels, by integrated gradients from a blurred
          image. It then checks the strongest spots by blurring each one. Evidence that no check
          confirms is shown at half strength. Diffuse cues do not show.
        - ``"unsigned"`` does the same for evidence both for and against the class, without checks.
        - ``"auto"`` is ``"traced"`` for the ``"contrast"`` head, and ``"gradcam"`` for the others.
    target_class : label, default=None
        The class to explain. By default, it is each image's predicted class, by the probe or by the
        model. For a model with one output, it is the last class. With the default, a traced map
        also shows evidence against the class, such as a cue that was outweighed. If the model's
        outputs are not the classes of ``y``, as with independent findings, ``head="output"`` needs
        the position of an output here.
    prediction_depth : PredictionDepth, default=None
        The estimator whose number of neighbours and metric are used. By default, it is
        ``PredictionDepth()``.
    output : str, int or callable, default=None
        See :class:`~skshortcut._runtime.ModelSettings`. By default, it is the ``output`` of the
        classifier that the extractor wraps.

    Attributes
    ----------
    layer_name_ : str
        The explained layer.
    extractor_ : LayerFeatureExtractor
        The extractor, fitted on that layer alone.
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
        """Extract the layer's features from the training images, to serve as neighbours.

        Parameters
        ----------
        X : images
            The model's training images.
        y : array-like of shape (n_samples,), default=None
            Each image's class. Only ``head="output"`` works without labels.
        groups : array-like of shape (n_samples,), default=None
            Each image's patient.

        Returns
        -------
        self
        """
        if not isinstance(self.extractor, LayerFeatureExtractor):
            raise TypeError("extractor must be a LayerFeatureExtractor; wrap the model in one.")
        images = self.extractor.open(X)
        check_feature_count(self, images, reset=True)
        if isinstance(self.layer, str):
            name = self.layer
        else:
            # A position needs the list of layers, which this copy finds without extracting any.
            name = find_explained_layer(self.extractor._planned_copy(images), self.layer)

        extractor = clone(self.extractor).set_params(layers=[name])
        if isinstance(extractor.layout, dict):
            # The extractor refuses a pattern that matches none of its layers.
            extractor.layout = {
                pattern: layout
                for pattern, layout in extractor.layout.items()
                if fnmatchcase(name, pattern)
            }
        extractor.fit(images, y, groups)
        if len(extractor.layer_names_) > 1:
            raise ValueError(f"layer={name!r} names {listing(extractor.layer_names_)}; pick one.")
        return self._fit_from_extractor(extractor, extractor.layer_names_[0])

    def explain(self, X: Any, *, groups: Any = None) -> Bunch:
        """Compute a heat map for each image, and say which class it explains.

        Parameters
        ----------
        X : images
            The images to explain.
        groups : array-like of shape (n_samples,), default=None
            Each image's patient. Neighbours from the same patient are excluded.

        Returns
        -------
        Bunch
            ``maps`` has values from 0 to 1, at the size of each image. It is a list if the sizes
            differ. ``explained_class`` has a label for each image. ``empty`` marks the maps in
            which nothing stands out. Those are all zero, and there is a warning.
        """
        check_is_fitted(self)
        reader = self.extractor_._extraction().reader  # with the current device and batch size
        images = reader.description.open(X)
        check_feature_count(self, images, reset=False)
        groups = images.groups(groups)
        batch_limits = reader.description.limits
        largest_batch = min(reader.batch_size, batch_limits.max_size, MAX_BATCH_SIZE)
        batch_size = images.how_many_fit(largest_batch)

        maps = []
        explained_class = []
        bar = progress(label="Heat maps", verbose=self.extractor_.verbose, total=len(images))
        with bar, reader.running() as (model, prepare):
            place_on_image = Placement(prepare.preprocess)
            for batch in images.batches(batch_size):
                n_images = len(batch.pixels)
                # For a model that cannot take so few images, the batch is repeated.
                inputs = batch_limits.padded(prepare(batch))
                image_of_input = np.arange(len(inputs)) % n_images
                input_ids = batch.ids[image_of_input]
                input_groups = None if groups is None else groups[batch.rows][image_of_input]

                layer_gradient = self._gradient(model, inputs, input_ids, input_groups)
                input_maps, peak_values = self._input_maps(model, inputs, layer_gradient)
                for i, image in enumerate(batch.pixels):
                    placed_map = place_on_image(input_maps[i], image)  # rescaled to a peak of 1
                    maps.append(peak_values[i] * placed_map)
                explained_class.append(layer_gradient.explained_class[:n_images])
                bar.update(n_images)

        is_empty = np.array([not heat_map.any() for heat_map in maps])
        if is_empty.any():
            warnings.warn(
                f"{is_empty.sum()} of {len(maps)} heat maps at {self._layer.name!r} (grid "
                f"{self._layer.grid}) are empty and left at zero: no place adds to the score more "
                "than others do. explain(X).empty marks them.",
                ResultWarning,
                stacklevel=2,
            )
        return Bunch(
            maps=stack_if_same_shape(maps),
            explained_class=np.concatenate(explained_class),
            empty=is_empty,
        )

    def transform(self, X: Any, *, groups: Any = None) -> Any:
        """Return only the ``maps`` of :meth:`explain`, which takes the same parameters."""
        return self.explain(X, groups=groups).maps

    def _fit_from_extractor(self, extractor: LayerFeatureExtractor, name: str) -> Self:
        """Prepare to explain the layer ``name`` of a fitted extractor, reusing its reference."""
        check_choice("head", self.head, HEADS)
        check_choice("method", self.method, METHODS)
        self._layer = extractor._reader.layers[extractor.layer_names_.index(name)]
        if not self._layer.grid:
            raise ValueError(f"Layer {name!r} gives a vector, not a map. Choose an earlier layer.")

        reference = extractor.reference_
        description = extractor._reader.description
        self.classes_ = None if reference is None else np.unique(np.asarray(reference.labels))
        self._output = description.output if self.output is None else tensors_to_numpy(self.output)
        self._classes_in_output_order = self.classes_
        if self.head != "output":
            self._probe = self._fit_probe(reference, name)
        elif self.classes_ is not None:
            # A classifier that wraps the network may have outputs for classes that ``y`` lacks.
            n_outputs = len(getattr(description.wrapper, "classes_", self.classes_))
            model_classes = description.read_classes(self.classes_, n_outputs)
            self._classes_in_output_order = model_classes.labels

        self.extractor_ = extractor
        self.layer_name_ = name
        return self

    def _fit_probe(self, reference: LayerFeatures | None, name: str) -> PredictionDepth:
        """Fit the k-NN probe of one layer."""
        if reference is None:
            raise ValueError(
                f"head={self.head!r} requires y to be passed, but the target y is None. Pass "
                "the training labels to fit."
            )
        probe = PredictionDepth() if self.prediction_depth is None else clone(self.prediction_depth)
        with warnings.catch_warnings():
            # It warns that a single layer has no depth, but only its neighbours are used here.
            warnings.simplefilter("ignore", ResultWarning)
            return probe.fit(reference.replace(layers={name: reference[name]}))

    def _gradient(
        self,
        model: nn.Module,
        inputs: torch.Tensor,
        sample_ids: np.ndarray,
        groups: np.ndarray | None,
    ) -> LayerGradient:
        """Differentiate the head's score with respect to the layer's activation."""
        inputs = inputs.clone()  # the model may change its input in place
        target_class = tensors_to_numpy(self.target_class)
        if self.head == "output":
            return output_gradient(
                model,
                inputs,
                self._layer,
                classes=self._classes_in_output_order,
                target_class=target_class,
                output=self._output,
            )
        return knn_gradient(
            model,
            inputs,
            self._layer,
            self._probe,
            head=self.head,
            target_class=target_class,
            sample_ids=sample_ids,
            groups=groups,
        )

    def _input_maps(
        self, model: nn.Module, inputs: torch.Tensor, layer_gradient: LayerGradient
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return maps over the model's input, and the peak that each is to have on its image."""
        layer = self._layer
        method = self.method
        if method == "auto":
            method = "traced" if self.head == "contrast" else "gradcam"

        if method in ("gradcam", "hirescam"):
            activation = layer.maps(layer_gradient.activation)
            gradient = layer.maps(layer_gradient.gradient)
            maps = _class_activation_maps(activation, gradient, method)
            return maps, np.ones(len(maps), dtype=np.float32)

        if method == "traced":
            positive_only = self.target_class is not None
            maps = traced_maps(
                model, inputs, layer, layer_gradient.gradient, positive_only=positive_only
            )
        else:
            maps = unsigned_maps(model, inputs, layer, layer_gradient.gradient)
        # These maps are already scaled: a low peak means that occlusion did not confirm it.
        return maps, maps.reshape(len(maps), -1).max(axis=1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layer_name_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = self.head != "output"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def find_explained_layer(extractor: LayerFeatureExtractor, layer: str | int) -> str:
    """Name the layer whose map is drawn for ``layer``: for the head's input, the one before."""
    names_before_head = [earlier.name for earlier in extractor._reader.layers_before_head]
    if isinstance(layer, int | np.integer) and layer < 0:
        return find_layer(names_before_head, layer)
    name = find_layer(extractor.layer_names_, layer)
    return name if name in names_before_head else names_before_head[-1]


def _class_activation_maps(
    activation: torch.Tensor, gradient: torch.Tensor, method: str
) -> np.ndarray:
    """Combine tensors of shape (n_images, n_channels, *grid) into maps of shape (n_images, *grid).

    pytorch-grad-cam supplies the formula, but never sees the user's model: it would switch that to
    evaluation mode, overwrite its gradients, and stretch every map to full range.
    """
    from pytorch_grad_cam import GradCAM, HiResCAM

    placeholder = nn.PReLU()  # the library needs a module with a parameter
    explainer_class = GradCAM if method == "gradcam" else HiResCAM
    explainer = explainer_class(model=placeholder, target_layers=[placeholder])

    # Both formulas treat all positions alike, so any grid can be passed as an image of height 1.
    activations = activation.float().flatten(2)[:, :, None].numpy(force=True)
    gradients = gradient.float().flatten(2)[:, :, None].numpy(force=True)
    # The two classes name these arguments differently. They are the input, the layer, the targets,
    # the activations, the gradients, and whether to smooth.
    maps = explainer.get_cam_image(None, placeholder, None, activations, gradients, False)
    maps = maps[:, 0].clip(min=0)

    # Empty the maps that are flat up to rounding, or rescaling would turn the error into a peak.
    largest_sum = np.abs(activations * gradients).sum(axis=1).max(axis=(1, 2))
    is_flat = np.ptp(maps, axis=1) <= RELATIVE_TOLERANCE * largest_sum
    maps[is_flat] = 0
    return maps.reshape(len(maps), *activation.shape[2:])


def stack_if_same_shape(maps: list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    """Return the maps as one array, or as they are if their shapes differ."""
    shapes = {heat_map.shape for heat_map in maps}
    if len(shapes) > 1:
        return maps
    return np.array(maps)
