"""Turning images into the tensors that a model takes, through the user's ``preprocess``."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from skshortcut._utils.devices import in_safe_format
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError
from skshortcut.images._base import Batch, Pixels
from skshortcut.images._preprocess import MIN_STD_OF_UINT8, Preprocess

# How far pixels may lie outside 0..1, as after resampling or added noise, and still become uint8.
MAX_OVERSHOOT = 0.3

# preprocess is run under this many seeds to see whether it is random. Two would not do: a random
# flip draws once for the whole batch, and so gives the same result half of the time.
N_SEEDS_TRIED = 16

# The rtol and atol within which a preprocessed image must be the same in two different batches.
BATCH_TOLERANCE = 0.02

# If black and white end up closer than this, preprocess has probably divided by 255 again.
MIN_CONTRAST = 0.04


class _PreprocessError(ValueError):
    """Wraps an error that a user's ``preprocess`` raised."""


@dataclass(frozen=True)
class ModelInput:
    """Applies a user's ``preprocess`` to batches, and gives them the model's device and type.

    ``preprocess`` is a function of a float tensor, a Hugging Face processor, or ``None``.
    """

    preprocess: Callable[[torch.Tensor], torch.Tensor] | None
    device: torch.device
    dtype: torch.dtype

    def __call__(self, batch: Batch) -> torch.Tensor:
        try:
            inputs = self._to_input(batch.pixels)
        except _PreprocessError as error:
            raise self._naming_images(batch, error) from error.__cause__
        is_users_function = self.preprocess is not None and type(self.preprocess) is not Preprocess
        if is_users_function:
            _check_finite(inputs, batch)
        return inputs

    def _naming_images(self, batch: Batch, error: _PreprocessError) -> ValueError:
        """Return an error that names the images on which ``preprocess`` fails when alone."""
        failing = [row for row, image in enumerate(batch.pixels) if not self._works_on(image[None])]
        if not failing:
            return ValueError(str(error))
        if len(failing) == len(batch.pixels):  # The function may be at fault, or the images.
            return ValueError(f"{error} It was given {batch.name_some(failing[:1])}.")
        return InputError(
            f"preprocess works on other images, and fails on {batch.name_some(failing)} with "
            f"{error.__cause__!r}. Leave such images out, or make it handle them.",
            "preprocess",
        )

    def _works_on(self, pixels: np.ndarray) -> bool:
        try:
            self._apply(pixels)
        except _PreprocessError:
            return False
        return True

    def _to_input(self, pixels: Pixels) -> torch.Tensor:
        if isinstance(pixels, np.ndarray):
            tensor = self._apply(pixels)
        else:  # a list, of images that differ in shape
            tensor = self._apply_to_each(pixels)
        return in_safe_format(tensor.to(self.device, self.dtype))

    def _apply_to_each(self, images: list[np.ndarray]) -> torch.Tensor:
        """Preprocess images of different shapes one at a time, and join the results."""
        tensors = [self._apply(image[None]) for image in images]
        shapes = sorted({tuple(tensor.shape[1:]) for tensor in tensors})
        if len(shapes) > 1:
            message = (
                f"The images differ in shape: {listing(shapes)}. Make them alike with "
                "preprocess=Preprocess(size=224, channels=3)."
            )
            differ_in_rows_only = len({(shape[0], *shape[2:]) for shape in shapes}) == 1
            if differ_in_rows_only:
                message += " If they are bags of tile embeddings, pass bags=True."
            raise InputError(message, "preprocess", "bags")
        return torch.cat(tensors)

    def _apply(self, pixels: np.ndarray) -> torch.Tensor:
        """Preprocess an array of shape ``(n_images, n_channels, ...)``, in float32 or wider."""
        # A copy, since transforms and models may work in place, and the pixels are used again.
        tensor = torch.tensor(pixels, dtype=torch.promote_types(self.dtype, torch.float32))
        if self.preprocess is None:
            return tensor

        requirement = (
            f"preprocess is given a float tensor of shape {tuple(tensor.shape)}, with uint8 scaled "
            "to 0..1, and must return a tensor with the same number of images"
        )
        try:
            result = _call_preprocess(self.preprocess, tensor)
        except InputError:
            raise
        except Exception as error:  # a user's code may raise anything
            if isinstance(self.preprocess, Preprocess):  # the advice below is for a user's function
                raise InputError(f"preprocess cannot be applied: {error}.", "preprocess") from error
            raise _PreprocessError(
                f"{requirement}; it failed with {error!r}. Leave out steps that need a PIL image, "
                "such as ToTensor. If it takes one image, pass lambda batch: "
                "torch.stack([preprocess(image) for image in batch])."
            ) from error
        if not isinstance(result, torch.Tensor) or len(result) != len(tensor):
            raise ValueError(
                f"{requirement}; it returned {getattr(result, 'shape', type(result))}."
            )
        return result

    def check(self, batch: Batch) -> None:
        """Refuse a ``preprocess`` that is random, mixes the images of a batch, or scales twice."""
        if self.preprocess is None:
            return
        with private_randomness(0):
            inputs = self(batch)
        self._check_is_deterministic(batch, inputs)
        # These checks make up images, on which a stain normaliser, say, need not work.
        with suppress(_PreprocessError):
            self._check_images_are_independent(batch.pixels[0], inputs[0])
        with suppress(_PreprocessError):
            self._check_contrast(batch.pixels[0])

    def _check_is_deterministic(self, batch: Batch, expected: torch.Tensor) -> None:
        for seed in range(1, N_SEEDS_TRIED):
            with private_randomness(seed):
                inputs = self(batch)
            if not torch.allclose(expected, inputs, rtol=0, atol=0, equal_nan=True):
                raise InputError(
                    "preprocess gives a different result each time: random augmentation seems to "
                    "be on. Use the evaluation transform. To augment in training, use augment.",
                    "preprocess",
                )

    def _check_images_are_independent(self, image: np.ndarray, expected: torch.Tensor) -> None:
        """Require that ``image`` is preprocessed to ``expected`` in a different batch too."""
        # A brighter copy with half the contrast gives the batch another mean and another spread.
        white = image.max(initial=1)  # 1, unless the pixels are on a larger scale
        faded = image / 2 + 0.4 * white
        with private_randomness():
            inputs = self._to_input(np.stack([image, faded]))
        is_unchanged = torch.allclose(
            inputs[0], expected, rtol=BATCH_TOLERANCE, atol=BATCH_TOLERANCE, equal_nan=True
        )
        if not is_unchanged:
            raise InputError(
                "preprocess lets the images of a batch affect one another. Compute any mean or "
                "standard deviation for each image, and not over the whole batch.",
                "preprocess",
            )

    def _check_contrast(self, image: np.ndarray) -> None:
        """Require that a ramp from black to white, shaped like ``image``, keeps some contrast."""
        if image.ndim < 3 or image.min() < 0 or image.max() > 1:
            return  # 0 and 1 are not black and white for such data
        ramp = np.linspace(0, 1, image.shape[-1], dtype=image.dtype) * np.ones_like(image)
        with private_randomness():
            result = self._to_input(ramp[None])[0].float()

        # Each channel is measured on its own, since normalising shifts them apart.
        has_channel_axis = result.ndim > 2
        channels = result.flatten(1) if has_channel_axis else result
        contrast = float((channels.amax(dim=-1) - channels.amin(dim=-1)).max())
        # Dividing by 255 leaves some contrast, so none at all has another cause.
        if 0 < contrast < MIN_CONTRAST:
            raise InputError(
                f"preprocess leaves black and white only {contrast:.2g} apart. It is given pixels "
                "in 0..1, and seems to divide them by 255 again. Leave that step out, or pass a "
                "Hugging Face image processor itself.",
                "preprocess",
            )


def _check_finite(inputs: torch.Tensor, batch: Batch) -> None:
    if inputs.sum().isfinite():  # several times faster than testing each value
        return
    is_finite = inputs.isfinite().reshape(len(inputs), -1).all(dim=1).numpy(force=True)
    if not is_finite.all():
        raise InputError(
            f"preprocess gave NaN or infinity for {batch.name_some(np.flatnonzero(~is_finite))}, "
            "as happens when a blank image is divided by its standard deviation. Leave such images "
            "out, or make it handle them.",
            "preprocess",
        )


def _call_preprocess(preprocess: Any, pixels: torch.Tensor) -> Any:
    """Call a function or a Hugging Face processor, which is recognised by its attributes."""
    # A processor for both images and text holds one for images alone.
    processor = getattr(preprocess, "image_processor", preprocess)
    if hasattr(processor, "val_transforms"):
        # The processor of a timm model. Its transforms take a tensor in 0..1.
        n_channels = len(processor.data_config["mean"])
        return processor.val_transforms(pixels.expand(-1, n_channels, -1, -1))
    if hasattr(processor, "do_rescale"):
        return _call_image_processor(processor, pixels)
    return preprocess(pixels)


def _call_image_processor(processor: Any, pixels: torch.Tensor) -> torch.Tensor:
    """Give a Hugging Face image processor the scale and the channels that it expects."""
    if _takes_uint8(processor):
        check_unit_range(pixels, "This image processor takes bytes")
        pixels = (255 * pixels).round().clamp(0, 255).to(torch.uint8)

    n_channels = pixels.shape[1]
    mean = getattr(processor, "image_mean", None)
    if mean:  # it has a value for each channel, so grey is repeated to as many
        n_channels = max(n_channels, np.size(mean))
    pixels = pixels.expand(-1, n_channels, -1, -1)
    outputs = processor(list(pixels), return_tensors="pt", input_data_format="channels_first")
    return outputs["pixel_values"]


def _takes_uint8(processor: Any) -> bool:
    """Return whether a processor divides by 255 itself, or normalises on the scale of 0..255."""
    if processor.do_rescale is not False:  # None does not turn rescaling off
        return True
    std = getattr(processor, "image_std", None)
    if not getattr(processor, "do_normalize", False) or not std:
        return False
    return bool(np.min(std) > MIN_STD_OF_UINT8)


def check_unit_range(pixels: np.ndarray | torch.Tensor, reason: str) -> None:
    """Refuse pixels that are too far outside 0..1 to be converted to uint8.

    ``reason`` starts the error message, as in ``"model.onnx takes bytes"``.
    """
    low = float(pixels.min())
    high = float(pixels.max())
    if low < -MAX_OVERSHOOT or high > 1 + MAX_OVERSHOOT:
        raise InputError(
            f"{reason}, which are made from pixels in 0..1, and these run from {low:.3g} to "
            f"{high:.3g}. Divide floats in 0..255 by 255, and leave out any mean and std.",
            "preprocess",
        )
