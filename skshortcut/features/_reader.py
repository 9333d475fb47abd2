"""One way to score images with any model, reading its layers on the way where it has some."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from skshortcut._runtime import (
    OpaqueModel,
    as_opaque,
    borrowed,
    class_scores,
    fingerprint,
    inherited,
    model_failure,
    run_tapped,
    tensors_in,
    unwrap,
    warn_if_random,
)
from skshortcut._utils.progress import progress
from skshortcut.features._extractor import LayerFeatureExtractor
from skshortcut.features._layer import Layer
from skshortcut.features._pace import with_weights_in
from skshortcut.images import Images, open_images
from skshortcut.images._preprocess import ModelInput
from skshortcut.images._shrinking import model_batches
from skshortcut.images._source import Batch

# Is shown a layer's tensor for some rows, and must be done with it when it returns.
Listener = Callable[[Layer, torch.Tensor, slice], None]
_SHARED = ("layers", "preprocess", "channel_axis", "batch_size", "device", "verbose")


class ModelReader:
    """Scores images with an estimator's ``model``, or another, as that estimator's parameters say.

    Attributes
    ----------
    extractor : LayerFeatureExtractor or None
        ``None`` for a function or an ONNX file.
    layers : list of Layer
        Set by :meth:`start`, as are ``n_outputs``, ``name`` and ``weights`` (a hash).
    """

    def __init__(self, owner: Any, model: Any = None) -> None:
        self.owner, model = owner, owner.model if model is None else model
        self.options = {name: getattr(owner, name) for name in _SHARED}
        self.options |= {name: inherited(owner, name) for name in ("preprocess", "channel_axis")}
        self.batch_size, self.verbose = owner.batch_size, owner.verbose
        self.output = inherited(owner, "output")
        self.opaque = as_opaque(model)
        self.extractor = None
        if self.opaque is None:
            self.extractor = LayerFeatureExtractor(model, **self.options)
        self.layers: list[Layer] = []

    @property
    def module(self) -> nn.Module:
        """The user's torch module, once the reader has been started."""
        if self.extractor is None:
            raise TypeError("This needs the model's layers, so it needs a torch module.")
        return self.extractor.model_

    def quiet(self) -> "ModelReader":
        """Return a reader that can be sent to a worker, and shows no progress."""
        twin = copy.copy(self)
        twin.owner, twin.verbose = None, False
        return twin

    def open(self, X: Any) -> Images:
        """Wrap ``X`` as this model reads it."""
        if self.extractor is None:
            return open_images(X, self.options["channel_axis"])
        return self.extractor.open(X)

    def batches(self, images: Images, batch_size: int | None = None) -> Iterator[Batch]:
        """Yield the images in batches that suit this model."""
        return model_batches(images, batch_size or self.batch_size, self.options["preprocess"])

    def start(self, images: Images) -> None:
        """Try the model on one image, so that what will fail does so before the long work."""
        if self.extractor is not None:
            self.extractor.fit(open_images(images.first().pixels, channel_axis=1))
            self.layers = self.extractor.layer_plans_
            self.name = type(unwrap(self.extractor.model)).__name__
            self.weights = fingerprint(self.extractor.model_)
        with self.running() as (model, prepare):
            copies = prepare(images.take([0, 0]).first(2))
            try:
                result = model(copies)
            except Exception as error:  # a user's code may raise anything
                raise model_failure(model, copies, error) from error
            if isinstance(model, OpaqueModel):
                self.name, self.weights = model.name, model.digest
                prepare.warn_if_unsteady(images.first())
                warn_if_random(tensors_in(result))
            self.n_outputs = class_scores(result, self.output, 2).shape[1]

    @contextmanager
    def running(self) -> Iterator[tuple[nn.Module, ModelInput]]:
        """Lend out the model in evaluation mode, with the function that prepares its input."""
        if self.extractor is not None:
            with self.extractor.running() as lent:
                yield lent
        elif self.opaque is not None:
            with borrowed(self.opaque):
                preprocess = self.options["preprocess"]
                yield self.opaque, ModelInput(preprocess, torch.device("cpu"), torch.float32)

    @contextmanager
    def scoring(
        self, listeners: Sequence[Listener] = ()
    ) -> Iterator[Callable[[Batch], np.ndarray]]:
        """Yield a function from a batch to its outputs, which shows the layers to the listeners."""
        layout = self.extractor.memory_format_ if self.extractor else torch.preserve_format
        reordered = with_weights_in(layout)
        with self.running() as (model, prepare):

            def score(batch: Batch) -> np.ndarray:
                def show(layer: Layer, tensor: torch.Tensor) -> None:
                    for listener in listeners:
                        listener(layer, tensor, batch.rows)

                inputs = prepare(batch).to(memory_format=layout)
                with reordered:
                    result = run_tapped(model, inputs, self.layers if listeners else [], show)
                outputs = class_scores(result, self.output, len(inputs)).cpu().double()
                if not outputs.isfinite().all():
                    raise ValueError(
                        "The model gave NaN or infinity. Check its weights and preprocess."
                    )
                return outputs.numpy(force=True)

            yield score

    def read(
        self,
        images: Images,
        listeners: Sequence[Listener] = (),
        *,
        on_batch: Callable[[Batch], None] | None = None,
        label: str = "Scoring",
    ) -> np.ndarray:
        """Return every image's outputs, from one pass."""
        outputs = np.empty((len(images), self.n_outputs))
        bar = progress(label=label, verbose=self.verbose, total=len(images), unit="image")
        with bar, self.scoring(listeners) as score:
            for batch in self.batches(images):
                outputs[batch.rows] = score(batch)
                if on_batch is not None:
                    on_batch(batch)
                bar.update(len(batch.pixels))
        return outputs
