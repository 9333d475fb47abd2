"""The one loop that runs a model over images."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import torch
from torch import nn

from skshortcut._runtime._bags import suggest_bags, takes_batch_axis, without_batch_axis
from skshortcut._runtime._batching import BatchLimits, batch_limits
from skshortcut._runtime._borrowing import (
    borrowed,
    channels_last_kernels,
    exclusive,
    fingerprint,
    on_device,
    placement,
)
from skshortcut._runtime._description import Description
from skshortcut._runtime._meaning import Meaning
from skshortcut._runtime._outputs import class_scores
from skshortcut._runtime._probing import input_spread, outputs_under_noise
from skshortcut._runtime._scale import scale_of
from skshortcut._runtime._settings import MAX_SPREAD_RATIO
from skshortcut._runtime._sklearn import SklearnModel, indicator_matrix
from skshortcut._runtime._taps import run_tapped
from skshortcut._runtime._wrappers import unwrap
from skshortcut._utils.devices import DeviceLike, autocast, resolve_device
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import check_number
from skshortcut.exceptions import InputError, ResultWarning
from skshortcut.images import Images
from skshortcut.images._internal import Batch, ModelInput, may_be_bags, model_batches

# `input_spread` is measured on up to this many images, and not at all on too few.
MAX_IMAGES_FOR_SPREAD = 32
MIN_IMAGES_FOR_SPREAD = 8

# Called with a layer, its tensor, and the rows of the images that the tensor is for. It must be
# done with the tensor when it returns.
Listener = Callable[[Any, torch.Tensor, slice], None]


class Runner:
    """Runs a model over images, and passes the tensors of its ``layers`` to listeners.

    Call :meth:`check_input` or :meth:`start` first, to find the batch sizes that the model takes.
    Then :meth:`read` scores a whole set of images, :meth:`passing` scores batches that the caller
    makes, and :meth:`running` lends out the model itself. A model is *started* once :meth:`start`
    has been called.

    Parameters
    ----------
    description : Description
        The model, how to prepare its input, and how to read its output.
    batch_size, device
        See :class:`ModelSettings`.
    verbose : bool or "auto"

    Attributes
    ----------
    layers : sequence
        The layers whose tensors listeners are given.
    weights : str or None
        A hash of the model's weights. Once it is set, a model with other weights is refused.
    memory_format : torch.memory_format
        The format of the model's input and convolution kernels, in :meth:`read` and
        :meth:`passing`.
    mixed_precision : bool
        Whether the model runs in bfloat16.
    images_at_once : int
        The most images in one forward pass on a CPU, where smaller passes are faster.
    n_outputs : int
        The number of scores for each image. :meth:`start` sets it.
    input_spread : float
        The standard deviation of the first batch norm's input, over what it was in training, or
        NaN. :meth:`check_input` sets it.
    """

    def __init__(
        self, description: Description, batch_size: int, device: DeviceLike, verbose: Verbose
    ) -> None:
        check_number("batch_size", batch_size, 1, integer=True)
        self.description = description
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose

        self.layers: Sequence[Any] = []
        self.weights: str | None = None
        self.memory_format = torch.preserve_format
        self.mixed_precision = False
        self.images_at_once = batch_size
        self._example_input: Any = None

    @property
    def module(self) -> nn.Module:
        """The torch module that is run."""
        return self.description.module

    @property
    def left_out(self) -> str:
        """A sentence that says why a scikit-learn model's layers cannot be read, or ``""``."""
        if isinstance(self.module, SklearnModel):
            return self.module.left_out
        return ""

    def detached(self) -> Self:
        """Return a copy to send to a worker, without the estimator around the module, and quiet."""
        runner = copy.copy(self)
        runner.description = replace(self.description, wrapper=None)
        runner.verbose = False
        return runner

    def batches(self, images: Images) -> Iterator[Batch]:
        """Yield the images in batches that suit this model."""
        return model_batches(images, self.batch_size, self.description.preprocess)

    @contextmanager
    def running(self) -> Iterator[tuple[nn.Module, ModelInput]]:
        """Yield the model in evaluation mode, and the function that makes a batch its input."""
        with exclusive(self.module):
            self._check_weights()
            device, dtype = placement(self.module)
            if self.description.has_layers and not self.description.takes_table:
                device = resolve_device(self.device, device, dtype)
            model = on_device(self.module, device)
            drops_batch_axis = self.description.drops_batch_axis
            with borrowed(model), without_batch_axis(model) if drops_batch_axis else nullcontext():
                yield model, ModelInput(self.description.preprocess, device, dtype)

    def _check_weights(self) -> None:
        if self.weights is None or not self.description.has_layers:
            return
        modules = {self.module}
        if self.description.wrapper is not None:  # it holds another module if it was fitted again
            modules.add(unwrap(self.description.wrapper))
        if any(fingerprint(module) != self.weights for module in modules):
            raise ValueError("The model's weights have changed since fit. Call fit again.")

    def check_input(self, images: Images) -> None:
        """Refuse a preprocessing that is random, or that the model's batch norm contradicts."""
        with self._suggesting_bags(images), self.running() as (model, prepare):
            prepare.check(images.first())
            self._try_out(model, prepare, images)
            self.input_spread = self._measure_spread(model, prepare, images)

        is_mismatched = max(self.input_spread, 1 / self.input_spread) > MAX_SPREAD_RATIO
        # Floats may have been normalised already, so only files and bytes are refused.
        if is_mismatched and images.is_raw and not self.description.is_input_known:
            raise InputError(
                f"On pixels in 0..1, the model's first batch norm sees {self.input_spread:.2g} "
                "times the spread that it saw in training. Pass the training's "
                "preprocess=Preprocess(size, channels, mean, std), or preprocess='none' if it had "
                "none.",
                "preprocess",
            )

    def _try_out(self, model: nn.Module, prepare: ModelInput, images: Images) -> None:
        """Run the first and the last image, so that what will fail does so before the long work."""
        first = prepare(images.take([0]).first())
        if self.description.bags:
            self._try_out_bag(model, first)
            return

        last = prepare(images.take([len(images) - 1]).first())
        if last.shape != first.shape:  # the two could not share a batch
            last = first
        limits = batch_limits(model, first, last)
        self.description = replace(self.description, limits=limits)
        # Two copies if possible, since a model may squeeze away the batch axis of a single image.
        # Each use takes a clone, since a model may change its input in place.
        self._example_input = torch.cat([first] * min(2, limits.max_size))

    def _try_out_bag(self, model: nn.Module, bag: torch.Tensor) -> None:
        drops_batch_axis = self.description.drops_batch_axis  # if it was tried before
        if not drops_batch_axis:
            drops_batch_axis = not takes_batch_axis(model, bag, self.description.output)
        self.description = replace(
            self.description, limits=BatchLimits(max_size=1), drops_batch_axis=drops_batch_axis
        )
        self._example_input = bag

    @contextmanager
    def _suggesting_bags(self, images: Images) -> Iterator[None]:
        """If the model fails on matrices that were taken for grey images, mention ``bags``."""
        try:
            yield
        except InputError as error:
            if self.description.bags is not False or not may_be_bags(images):
                raise
            matrix = images.first().pixels[0]
            bag = Batch(slice(1), matrix.reshape(1, *matrix.shape[-2:]), labels=None)
            with self.running() as (model, prepare):
                reworded = suggest_bags(error, model, prepare, bag, self.description.output)
            raise reworded from error

    def _measure_spread(self, model: nn.Module, prepare: ModelInput, images: Images) -> float:
        if len(images) < MIN_IMAGES_FOR_SPREAD:
            return np.nan
        rows = np.unique(np.linspace(0, len(images) - 1, MAX_IMAGES_FOR_SPREAD).astype(int))
        limits = self.description.limits
        all_inputs = (
            limits.padded(inputs)
            for batch in self.batches(images.take(rows))
            for inputs in prepare(batch).split(limits.max_size)
        )
        return input_spread(model, all_inputs)

    def start(self, images: Images) -> None:
        """Try the model out, and count its outputs."""
        with self._suggesting_bags(images), self.running() as (model, prepare):
            if self._example_input is None:
                self._try_out(model, prepare, images)
        # The trial may have changed how the model is to be run.
        with self._suggesting_bags(images), self.running() as (model, _):
            result = model(self._example_input.clone())
            scores = class_scores(result, self.description.output, len(self._example_input))
        self.n_outputs = scores.shape[1]

    def possible_outputs(self) -> np.ndarray:
        """Return a started model's outputs under noise, which show the range that they can take."""
        with self.running() as (model, _):
            return outputs_under_noise(model, self._example_input, self.description.output)

    def scale_of(self, outputs: np.ndarray, *, are_exclusive: bool = True) -> str:
        """Decide the scale of a started model's outputs; see :func:`scale_of`."""
        return scale_of(
            outputs,
            self.description.scale,
            are_exclusive=are_exclusive,
            can_be_logits=self._can_give_both_signs,
        )

    def _can_give_both_signs(self) -> bool:
        if not self.description.has_layers:
            return False
        outputs = self.possible_outputs()
        return bool(outputs.min() < 0 < outputs.max())

    def meaning_of(self, outputs: np.ndarray) -> Meaning:
        """Return what turns a started model's outputs into the log odds of exclusive classes."""
        return Meaning.of(outputs, self.scale_of(outputs))

    def read(
        self,
        images: Images,
        listeners: Sequence[Listener] = (),
        *,
        on_batch: Callable[[Batch], None] | None = None,
        label: str = "Scoring",
        is_scored: bool = True,
        stop_early: bool = False,
    ) -> np.ndarray:
        """Pass all images through the model once.

        Parameters
        ----------
        images : Images
        listeners : sequence of callables
            Each is called with the tensor of every one of ``layers``.
        on_batch : callable, default=None
            Called with each batch, after it has passed.
        label : str
            The label of the progress bar.
        is_scored : bool, default=True
            If false, the model's result is ignored, and the outputs have no columns.
        stop_early : bool, default=False
            End each forward pass after the last of ``layers``. It needs ``is_scored=False``.

        Returns
        -------
        ndarray of shape (n_images, n_outputs), in float64
        """
        outputs = []
        bar = progress(label=label, verbose=self.verbose, total=len(images), unit="image")
        with bar, self.passing(listeners, is_scored=is_scored, stop_early=stop_early) as score:
            for batch in self.batches(images):
                outputs.append(score(batch))
                if on_batch is not None:
                    on_batch(batch)
                bar.update(len(batch.pixels))
        return np.concatenate(outputs)

    @contextmanager
    def passing(
        self,
        listeners: Sequence[Listener] = (),
        *,
        is_scored: bool = True,
        stop_early: bool = False,
    ) -> Iterator[Callable[[Batch], np.ndarray]]:
        """Yield a function from a batch to its outputs. The parameters are as for :meth:`read`."""
        layers = self.layers if listeners else []
        limits = self.description.limits

        with self.running() as (model, prepare), self._with_matching_kernels(model):

            def forward(inputs: torch.Tensor, rows: slice) -> torch.Tensor:
                def notify(layer: Any, tensor: torch.Tensor) -> None:
                    without_padding = tensor.narrow(layer.batch_axis, 0, len(inputs))
                    for listener in listeners:
                        listener(layer, without_padding, rows)

                padded = limits.padded(inputs)
                with autocast(prepare.device, self.mixed_precision):
                    result = run_tapped(model, padded, layers, notify, stop_early=stop_early)
                if not is_scored:
                    return torch.empty(len(inputs), 0)
                scores = class_scores(result, self.description.output, len(padded))
                return scores[: len(inputs)].to("cpu", copy=True)

            def score(batch: Batch) -> np.ndarray:
                inputs = prepare(batch).to(memory_format=self.memory_format)
                pass_size = self.images_at_once if inputs.is_cpu else len(inputs)
                pass_size = min(pass_size, limits.max_size)
                scores = []
                for start in range(0, len(inputs), pass_size):
                    part = inputs[start : start + pass_size]
                    first_row = batch.rows.start + start
                    scores.append(forward(part, slice(first_row, first_row + len(part))))
                outputs = torch.cat(scores).double()

                # Some outputs may be NaN, as for findings that the model was not trained on. Those
                # that are used are checked later.
                has_score = outputs.isfinite().any(dim=1)
                if is_scored and not has_score.all():
                    names = batch.name_some(np.flatnonzero(~has_score.numpy(force=True)))
                    raise ValueError(
                        f"The model gave NaN or infinity for {names}. Check its weights and "
                        "preprocessing."
                    )
                return outputs.numpy(force=True)

            yield score

    def _with_matching_kernels(self, model: nn.Module) -> AbstractContextManager[None]:
        if self.memory_format == torch.channels_last:
            return channels_last_kernels(model)
        return nullcontext()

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

        # This is not n_outputs, which counts only the columns that `output` selects.
        with self.running() as (model, _):
            n_scores = model(self._example_input.clone()).shape[1]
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
                for inputs in prepare(batch).split(limits.max_size):
                    predicted = cast(SklearnModel, model).predict(limits.padded(inputs))
                    predictions.append(predicted[: len(inputs)])
                bar.update(len(batch.pixels))
        return np.concatenate(predictions)
