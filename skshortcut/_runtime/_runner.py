"""The one loop that runs a model over images."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import torch
from torch import nn

from skshortcut._runtime._batching import batch_limits
from skshortcut._runtime._borrowing import (
    borrowed,
    exclusive,
    fingerprint,
    on_device,
    placement,
    unwrap,
)
from skshortcut._runtime._description import Description
from skshortcut._runtime._meaning import Meaning
from skshortcut._runtime._outputs import class_scores
from skshortcut._runtime._pace import with_weights_in
from skshortcut._runtime._probing import input_spread, stirred_outputs
from skshortcut._runtime._scale import scale_of
from skshortcut._runtime._settings import MOST_SPREAD
from skshortcut._runtime._sklearn import SklearnModel, indicator_matrix
from skshortcut._runtime._taps import run_tapped
from skshortcut._utils.devices import DeviceLike, autocast, resolve_device
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import check_number
from skshortcut.exceptions import InputError, ResultWarning
from skshortcut.images import Images
from skshortcut.images._internal import Batch, ModelInput, model_batches
from skshortcut.neighbors._internal import spans

# Is shown a layer's tensor for some rows, and must be done with it when it returns.
Listener = Callable[[Any, torch.Tensor, slice], None]
_FEWEST_FOR_A_SPREAD, _ENOUGH_FOR_A_SPREAD = 8, 32  # images


class Runner:
    """Scores images with a described model, and shows ``layers`` to listeners on the way.

    :meth:`start` sets ``n_outputs``. Once ``weights`` holds a hash, changed weights are refused.
    """

    def __init__(
        self, description: Description, batch_size: int, device: DeviceLike, verbose: Verbose
    ) -> None:
        check_number("batch_size", batch_size, 1, integer=True)
        self.description, self.batch_size = description, batch_size
        self.device, self.verbose = device, verbose
        self.layers: Sequence[Any] = []
        self.weights: str | None = None
        self.memory_format, self.mixed_precision = torch.preserve_format, False
        self.images_at_once = batch_size  # on a processor
        self._example: Any = None

    @property
    def module(self) -> nn.Module:
        return self.description.module

    @property
    def left_out(self) -> str:
        """A sentence that says why a scikit-learn model's layers cannot be read, or ``""``."""
        if isinstance(self.module, SklearnModel):
            return self.module.left_out
        return ""

    def detached(self) -> Self:
        """Return a runner that holds the module alone, for a worker, and shows no progress."""
        twin = copy.copy(self)
        twin.description, twin.verbose = replace(self.description, wrapper=None), False
        return twin

    def batches(self, images: Images) -> Iterator[Batch]:
        """Yield the images in batches that suit this model."""
        return model_batches(images, self.batch_size, self.description.preprocess)

    @contextmanager
    def running(self) -> Iterator[tuple[nn.Module, ModelInput]]:
        """Lend out the model in evaluation mode, with the function that prepares its input."""
        with exclusive(self.module):
            self._check_weights()
            home, dtype = placement(self.module)
            device = home
            if self.description.has_layers and not self.description.takes_table:
                device = resolve_device(self.device, home, dtype)
            with borrowed(model := on_device(self.module, device)):
                yield model, ModelInput(self.description.preprocess, device, dtype)

    def _check_weights(self) -> None:
        if self.weights is not None and self.description.has_layers:
            wrapper = self.description.wrapper  # which may have been fitted again
            modules = {self.module, self.module if wrapper is None else unwrap(wrapper)}
            if set(map(fingerprint, modules)) != {self.weights}:
                raise ValueError("The model's weights have changed since fit. Call fit again.")

    def _try_out(self, model: nn.Module, prepare: ModelInput, images: Images) -> None:
        """Run the first and the last image, so that what will fail does so before the long work."""
        image, other = (prepare(images.take([row]).first()) for row in (0, len(images) - 1))
        limits = batch_limits(model, image, other if other.shape == image.shape else image)
        self.description = replace(self.description, limits=limits)
        self._example = torch.cat([image] * min(2, limits.most))

    def check_input(self, images: Images) -> None:
        """Refuse a preprocessing that is unsteady, or that the model's batch norm contradicts."""
        self.input_spread = np.nan
        with self.running() as (model, prepare):
            prepare.check(images.first())
            self._try_out(model, prepare, images)
            if len(images) < _FEWEST_FOR_A_SPREAD:
                return
            rows = np.unique(np.linspace(0, len(images) - 1, _ENOUGH_FOR_A_SPREAD).astype(int))
            limits, batches = self.description.limits, self.batches(images.take(rows))
            parts = (part for batch in batches for part in prepare(batch).split(limits.most))
            self.input_spread = input_spread(model, map(limits.padded, parts))
        is_odd = max(self.input_spread, 1 / self.input_spread) > MOST_SPREAD
        if is_odd and images.is_raw and not self.description.is_input_known:
            raise InputError(
                f"On pixels in 0..1, the model's first batch norm sees {self.input_spread:.2g} "
                "times the spread that it saw in training. Pass the training's "
                "preprocess=Preprocess(size, channels, mean, std), or preprocess='none' if it had "
                "none.",
                "preprocess",
            )

    def start(self, images: Images) -> None:
        """Try the model out, and count its outputs."""
        with self.running() as (model, prepare):
            if self._example is None:
                self._try_out(model, prepare, images)
            result, output = model(self._example.clone()), self.description.output
            self.n_outputs = class_scores(result, output, len(self._example)).shape[1]

    def possible_outputs(self) -> np.ndarray:
        """Return a sample of all that a started model's last operations can give."""
        with self.running() as (model, _):
            return stirred_outputs(model, self._example, self.description.output)

    def scale_of(self, outputs: np.ndarray, *, are_exclusive: bool = True) -> str:
        """Decide the scale of a started model's outputs."""

        def can_be_logits() -> bool:
            possible = self.possible_outputs() if self.description.has_layers else np.zeros(1)
            return bool(possible.min() < 0 < possible.max())

        stated = self.description.scale
        return scale_of(outputs, stated, are_exclusive=are_exclusive, can_be_logits=can_be_logits)

    def meaning_of(self, outputs: np.ndarray) -> Meaning:
        """Read a started model's outputs as those of classes."""
        return Meaning.of(outputs, self.scale_of(outputs))

    @contextmanager
    def passing(
        self,
        listeners: Sequence[Listener] = (),
        *,
        is_scored: bool = True,
        stop_early: bool = False,
    ) -> Iterator[Callable[[Batch], np.ndarray]]:
        """Yield a function from a batch to its outputs, which have no columns unless scored."""
        reordered, layers = with_weights_in(self.memory_format), self.layers if listeners else []
        limits = self.description.limits
        with self.running() as (model, prepare):

            def forward(inputs: torch.Tensor, rows: slice) -> torch.Tensor:
                def show(layer: Any, tensor: torch.Tensor) -> None:
                    for listener in listeners:
                        listener(layer, tensor.narrow(layer.batch_axis, 0, len(inputs)), rows)

                given = limits.padded(inputs)
                with autocast(prepare.device, self.mixed_precision), reordered:
                    result = run_tapped(model, given, layers, show, stop_early=stop_early)
                if not is_scored:
                    return torch.empty(len(inputs), 0)
                scores = class_scores(result, self.description.output, len(given))
                return scores[: len(inputs)].to("cpu", copy=True)

            def score(batch: Batch) -> np.ndarray:
                inputs, first = (
                    prepare(batch).to(memory_format=self.memory_format),
                    batch.rows.start,
                )
                step = min(limits.most, self.images_at_once if inputs.is_cpu else len(inputs))
                parts = spans(len(inputs), step)
                found = [forward(inputs[p], slice(first + p.start, first + p.stop)) for p in parts]
                outputs = torch.cat(found).double()
                # Some outputs may be left blank. Those that are put to use are checked then.
                if is_scored and not outputs.isfinite().any(dim=1).all():
                    raise ValueError(
                        "The model gave NaN or infinity. Check its weights and preprocessing."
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
        **options: bool,
    ) -> np.ndarray:
        """Return every image's outputs, from one pass; :meth:`passing` takes the ``options``."""
        outputs = []
        bar = progress(label=label, verbose=self.verbose, total=len(images), unit="image")
        with bar, self.passing(listeners, **options) as score:
            for batch in self.batches(images):
                outputs.append(score(batch))
                if on_batch is not None:
                    on_batch(batch)
                bar.update(len(batch.pixels))
        return np.concatenate(outputs)

    def decisions(self, images: Images) -> np.ndarray | None:
        """Return what a started model's own ``predict`` decides, from a pass of its own.

        Returns
        -------
        ndarray of bool of shape (n_images, n_outputs), or None
            ``True`` where an output's class, or finding, is predicted. ``None`` for a model that
            has no decision rule, and where ``output`` is a function, which makes other scores
            than the rule is for.
        """
        module = self.module
        if not isinstance(module, SklearnModel) or callable(self.description.output):
            return None
        try:
            predictions = self._predict(images)
        except (AttributeError, NotImplementedError) as error:
            warnings.warn(
                f"The model has no working predict ({error}), so its decisions are taken from its "
                "scores.",
                ResultWarning,
                stacklevel=2,
            )
            return None

        classes = getattr(module.estimator, "classes_", self.description.classes)
        if classes is None:
            classes = np.unique(predictions)  # scikit-learn's columns are in sorted order
        is_predicted = torch.from_numpy(indicator_matrix(predictions, classes))
        with self.running() as (model, _):
            n_scores = model(self._example.clone()).shape[1]
        if is_predicted.shape[1] != n_scores:
            raise InputError(
                "The model has no classes_, and does not predict every class for these images, so "
                "its predictions cannot be matched to its scores. Pass classes= in their order.",
                "classes",
            )
        return class_scores(is_predicted, self.description.output, len(images)).numpy()

    def _predict(self, images: Images) -> np.ndarray:
        limits = self.description.limits
        predictions = []
        bar = progress(label="Predicting", verbose=self.verbose, total=len(images), unit="image")
        with bar, self.running() as (model, prepare):
            for batch in self.batches(images):
                for inputs in prepare(batch).split(limits.most):
                    predicted = cast(SklearnModel, model).predict(limits.padded(inputs))
                    predictions.append(predicted[: len(inputs)])
                bar.update(len(batch.pixels))
        return np.concatenate(predictions)
