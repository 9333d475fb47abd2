"""A runner that knows its model's layers."""

import math
from typing import Any

from torch import nn

from skshortcut._runtime import (
    Runner,
    describe,
    exclusive,
    fingerprint,
    quickest_format,
)
from skshortcut.exceptions import InputError
from skshortcut.features._layer import Layer
from skshortcut.features._selection import LayerSpec, LayoutSpec, select_layers
from skshortcut.features._trace import trace
from skshortcut.images import Images

_CACHED_VALUES, _FEWEST_IMAGES = 2**22, 8


class ModelReader(Runner):
    """Adds the ``layers``, from a dry run. A function or an ONNX file has none."""

    layers: list[Layer]

    @classmethod
    def of(cls, estimator: Any, X: Any, model: Any) -> tuple["ModelReader", Images]:
        """Describe a model as an estimator's parameters say, and open the images for it."""
        description, images = describe(estimator, X, model)
        return cls(description, estimator.batch_size, estimator.device, estimator.verbose), images

    def plan(
        self, images: Images, layers: LayerSpec, layout: LayoutSpec = None, pool: int | None = 8
    ) -> None:
        """Check the input, and find the layers and the quickest way to run them."""
        self._check_batch_norms()
        self.check_input(images)
        if not self.description.has_layers:
            return
        if self.description.takes_table and layers == "auto":
            layers = ["embedding"]
        with self.running() as (model, prepare):
            image = prepare(images.first())
            dry_run = trace(model, image, self.description.limits)
            self.layers = select_layers(model, dry_run, layers, layout, pool)
            self.memory_format = quickest_format(model, image, dry_run.outputs)
        # So many images' activations stay in a processor's cache.
        largest = max(math.prod(layer.shape) for layer in self.layers)
        self.images_at_once = max(_FEWEST_IMAGES, _CACHED_VALUES // largest)
        with exclusive(self.module):
            self.weights = fingerprint(self.module)

    def _check_batch_norms(self) -> None:
        for name, module in self.module.named_modules() if self.batch_size > 1 else ():
            is_norm = isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d)
            if is_norm and module.running_mean is None:
                raise InputError(
                    f"{name!r} keeps no running statistics, so an image's result depends on the "
                    "others in its batch. For maps, batch_size=1 makes it repeatable.",
                    "batch_size",
                )
