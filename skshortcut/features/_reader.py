"""A runner that knows its model's layers."""

import math
from typing import Any, Self

from torch import nn

from skshortcut._runtime import (
    Runner,
    describe,
    exclusive,
    fingerprint,
    quickest_format,
    stated_settings,
    with_one_more_tile,
)
from skshortcut.exceptions import InputError
from skshortcut.features._bag_layers import select_bag_layers
from skshortcut.features._head import plan_head_input, plan_output
from skshortcut.features._layer import Layer
from skshortcut.features._selection import LayerSpec, LayoutSpec, includes_auto, select_layers
from skshortcut.features._trace import trace_model
from skshortcut.images import Images

# A processor is fastest while a layer's activations stay in its cache, which holds about this many
# values. However large a layer is, a few images still go through together.
VALUES_IN_CACHE = 2**22
MIN_IMAGES_AT_ONCE = 8


class ModelReader(Runner):
    """A runner whose ``layers`` are found by a dry run. A function or an ONNX file has none.

    Attributes
    ----------
    layers : list of Layer
        The layers that are read.
    head_input, output : Layer or None
        The input of the model's head, and its scores, if they come after the layers that
        :meth:`plan` was given. They are read only if they are in ``layers``.
    """

    layers: list[Layer]
    head_input: Layer | None = None
    output: Layer | None = None

    @classmethod
    def of(cls, estimator: Any, X: Any, model: Any) -> tuple[Self, Images]:
        """Describe a model as an estimator's parameters say, and open the images for it."""
        description, images = describe(estimator, X, model)
        settings = stated_settings(estimator)
        reader = cls(description, settings["batch_size"], settings["device"], estimator.verbose)
        return reader, images

    def plan(
        self,
        images: Images,
        layers: LayerSpec,
        layout: LayoutSpec = None,
        pool: int | None = 8,
        *,
        for_probes: bool = False,
    ) -> None:
        """Check the input, and find the layers and the quickest way to run them.

        With ``for_probes``, ``"auto"`` ends with the head's input, so that the last k-NN probe sees
        what the head sees. The other parameters are :class:`~skshortcut.LayerFeatureExtractor`'s.
        """
        if self.batch_size > 1:
            _check_batch_norms(self.module)
        self.check_input(images)
        if not self.description.has_layers:
            return
        if self.description.takes_table and layers == "auto":
            layers = ["embedding"]

        if self.description.bags:
            self._plan_for_bags(images, layers)
        else:
            self._plan_for_images(images, layers, layout, pool)
        if for_probes and includes_auto(layers) and self.head_input is not None:
            self.layers.append(self.head_input)
        with exclusive(self.module):
            self.weights = fingerprint(self.module)

    @property
    def layers_before_head(self) -> list[Layer]:
        """The layers that :meth:`plan` was given, without an added ``head_input``."""
        return [layer for layer in self.layers if layer != self.head_input]

    def _plan_for_images(
        self, images: Images, layers: LayerSpec, layout: LayoutSpec, pool: int | None
    ) -> None:
        with self.running() as (model, prepare):
            image = prepare(images.first())
            trace = trace_model(model, image, self.description.limits)
            self.layers = select_layers(model, trace, layers, layout, pool)
            self.memory_format = quickest_format(model, image, trace.outputs)

        self.head_input = plan_head_input(trace, self.layers[-1], pool)
        self.output = plan_output(trace, self.layers[-1])
        largest_layer = max(math.prod(layer.shape) for layer in self.layers)
        self.images_at_once = max(MIN_IMAGES_AT_ONCE, VALUES_IN_CACHE // largest_layer)

    def _plan_for_bags(self, bags: Images, layers: LayerSpec) -> None:
        with self.running() as (model, prepare):
            # With one tile, a layer before the pooling would look like one after it.
            bag = with_one_more_tile(prepare(bags.first()))
            trace = trace_model(model, bag, self.description.limits)
            self.layers = select_bag_layers(model, trace, layers)


def _check_batch_norms(model: nn.Module) -> None:
    for name, module in model.named_modules():
        is_batch_norm = isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d)
        if is_batch_norm and module.running_mean is None:
            raise InputError(
                f"{name!r} keeps no running statistics, so an image's result depends on the "
                "others in its batch. For maps, batch_size=1 makes it repeatable.",
                "batch_size",
            )
