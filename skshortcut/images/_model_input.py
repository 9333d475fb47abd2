"""From images to the tensors that a model takes, through the user's ``preprocess``."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch

from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError
from skshortcut.images._base import Batch, Images, stacked_if_alike
from skshortcut.images._preprocess import MIN_STD_OF_BYTES, Preprocess
from skshortcut.images._resizing import resized_array

# How far pixels may lie outside 0..1, as after resampling or added noise, and still become bytes.
MAX_OVERSHOOT = 0.3

# Randomness is looked for under this many seeds, since one coin toss may decide a whole batch.
N_SEEDS_TRIED = 16

# How much an image's input may change with the rest of its batch, relatively and absolutely.
BATCH_TOLERANCE = 0.02

# If black and white end up closer than this, preprocess has probably divided by 255 again.
MIN_CONTRAST = 0.04

# An image with more pixels than this (about 360 a side) is resized as soon as it is read.
LARGE_IMAGE_PIXELS = 2**17


@dataclass(frozen=True)
class ModelInput:
    """Applies a user's ``preprocess`` to batches, and gives them the model's device and type.

    ``preprocess`` is a function of a float tensor, a Hugging Face processor, or ``None``.
    """

    preprocess: Callable[[torch.Tensor], torch.Tensor] | None
    device: torch.device
    dtype: torch.dtype

    def __call__(self, batch: Batch) -> torch.Tensor:
        if isinstance(batch.pixels, np.ndarray):
            tensor = self._apply(batch.pixels)
        else:
            tensor = self._apply_to_each(batch.pixels)
        return tensor.to(self.device, self.dtype)

    def _apply_to_each(self, images: list[np.ndarray]) -> torch.Tensor:
        """Preprocess images of different shapes one at a time, and join the results."""
        tensors = [self._apply(image[None]) for image in images]
        shapes = sorted({tuple(tensor.shape[1:]) for tensor in tensors})
        if len(shapes) > 1:
            raise InputError(
                f"The images differ in shape: {listing(shapes)}. Make them alike with "
                "preprocess=Preprocess(size=224, channels=3).",
                "preprocess",
            )
        return torch.cat(tensors)

    def _apply(self, pixels: np.ndarray) -> torch.Tensor:
        """Preprocess an array of shape ``(n_images, n_channels, ...)``, in float32 or wider."""
        # A copy, since transforms and models may work in place, and the pixels are used again.
        tensor = torch.tensor(pixels, dtype=torch.promote_types(self.dtype, torch.float32))
        if self.preprocess is None:
            return tensor

        contract = (
            f"preprocess is given a float tensor of shape {tuple(tensor.shape)}, with uint8 scaled "
            "to 0..1, and must return a tensor with the same number of images"
        )
        try:
            result = _call_preprocess(self.preprocess, tensor)
        except InputError:
            raise
        except Exception as error:  # a user's code may raise anything
            if isinstance(self.preprocess, Preprocess):
                raise InputError(f"preprocess cannot be applied: {error}.", "preprocess") from error
            raise ValueError(
                f"{contract}; it failed with {error!r}. Leave out steps that need a PIL image, "
                "such as ToTensor. If it takes one image, pass lambda batch: "
                "torch.stack([preprocess(image) for image in batch])."
            ) from error
        if not isinstance(result, torch.Tensor) or len(result) != len(tensor):
            raise ValueError(f"{contract}; it returned {getattr(result, 'shape', type(result))}.")
        return result

    def check(self, batch: Batch) -> None:
        """Refuse a ``preprocess`` that is random, mixes the images of a batch, or scales twice."""
        if self.preprocess is None:
            return
        with private_randomness(0):
            inputs = self(batch)
        self._check_is_deterministic(batch, inputs)
        self._check_images_are_independent(batch.pixels[0], inputs[0])
        self._check_contrast(batch.pixels[0])

    def _check_is_deterministic(self, batch: Batch, expected: torch.Tensor) -> None:
        for seed in range(1, N_SEEDS_TRIED):
            with private_randomness(seed):
                inputs = self(batch)
            if not torch.allclose(expected, inputs, rtol=0, atol=0, equal_nan=True):
                raise InputError(
                    "preprocess gives a different result each time: random augmentation seems to "
                    "be on. Use the evaluation transform; a trainer takes augmentation as augment.",
                    "preprocess",
                )

    def _check_images_are_independent(self, image: np.ndarray, expected: torch.Tensor) -> None:
        """Require the ``expected`` input for an image when it is in another batch."""
        # Half the contrast and a brighter black give the batch another mean and another spread.
        faded = image / 2 + 0.4 * image.max(initial=1)
        with private_randomness():
            inputs = self(Batch(slice(2), np.stack([image, faded]), None))
        is_unchanged = torch.allclose(
            inputs[0], expected, rtol=BATCH_TOLERANCE, atol=BATCH_TOLERANCE, equal_nan=True
        )
        if not is_unchanged:
            raise InputError(
                "preprocess lets the images of a batch affect one another. Take any mean or spread "
                "over each image, not over the whole batch.",
                "preprocess",
            )

    def _check_contrast(self, image: np.ndarray) -> None:
        """Preprocess a ramp from black to white of this image's shape, and measure its range."""
        if image.ndim < 3 or image.min() < 0 or image.max() > 1:
            return  # 0 and 1 are not black and white for such data
        ramp = np.linspace(0, 1, image.shape[-1], dtype=image.dtype) * np.ones_like(image)
        with private_randomness():
            result = self(Batch(slice(1), ramp[None], None))[0].float()

        # Each channel is measured on its own, since normalising shifts them apart.
        channels = result.flatten(1) if result.ndim > 2 else result
        contrast = float((channels.amax(dim=-1) - channels.amin(dim=-1)).max())
        if 0 < contrast < MIN_CONTRAST:
            raise InputError(
                f"preprocess leaves black and white only {contrast:.2g} apart. It is given pixels "
                "in 0..1, and seems to divide them by 255 again. Leave that step out, or pass a "
                "Hugging Face image processor itself.",
                "preprocess",
            )


def _call_preprocess(preprocess: Any, batch: torch.Tensor) -> Any:
    """Call a function or a Hugging Face processor, which is recognised by its attributes."""
    # A processor for both images and text holds one for images alone.
    processor = getattr(preprocess, "image_processor", preprocess)
    if hasattr(processor, "val_transforms"):
        # The processor of a timm model. Its transforms take a tensor in 0..1.
        n_channels = len(processor.data_config["mean"])
        return processor.val_transforms(batch.expand(-1, n_channels, -1, -1))
    if hasattr(processor, "do_rescale"):
        return _call_image_processor(processor, batch)
    return preprocess(batch)


def _call_image_processor(processor: Any, batch: torch.Tensor) -> torch.Tensor:
    """Give a Hugging Face image processor the scale and the channels that it expects."""
    if _takes_bytes(processor):
        check_unit_range(batch, "This image processor takes bytes")
        batch = (255 * batch).round().clamp(0, 255).to(torch.uint8)

    n_channels = batch.shape[1]
    mean = getattr(processor, "image_mean", None)
    if mean:  # it has a value for each channel, so grey is repeated to as many
        n_channels = max(n_channels, np.size(mean))
    batch = batch.expand(-1, n_channels, -1, -1)
    outputs = processor(list(batch), return_tensors="pt", input_data_format="channels_first")
    return outputs["pixel_values"]


def _takes_bytes(processor: Any) -> bool:
    """Return whether a processor divides by 255 itself, or normalises on the scale of 0..255."""
    if processor.do_rescale is not False:
        return True
    std = getattr(processor, "image_std", None)
    if not getattr(processor, "do_normalize", False) or not std:
        return False
    return bool(np.min(std) > MIN_STD_OF_BYTES)


def check_unit_range(batch: Any, reason: str) -> None:
    """Refuse pixels that are too far outside 0..1 to be converted to bytes.

    ``reason`` starts the error message, and says what takes bytes.
    """
    low = float(batch.min())
    high = float(batch.max())
    if low < -MAX_OVERSHOOT or high > 1 + MAX_OVERSHOOT:
        raise InputError(
            f"{reason}, which are made from pixels in 0..1, and these run from {low:.3g} to "
            f"{high:.3g}. Divide floats in 0..255 by 255, and leave out any mean and std.",
            "preprocess",
        )


def shrunk_size(image: np.ndarray, preprocess: Any) -> int | tuple[int, ...] | None:
    """Return the size to which a large image can be reduced without changing the model's input.

    The result is ``None`` if the image is small, or if ``preprocess`` is not known to start by
    shrinking it. That is known only of :class:`Preprocess` itself, and not of a subclass.
    """
    if type(preprocess) is not Preprocess or preprocess.size is None:
        return None
    n_pixels = math.prod(image.shape[1:])
    n_pixels_resized = np.broadcast_to(preprocess.size, image.ndim - 1).prod()
    if n_pixels > max(LARGE_IMAGE_PIXELS, n_pixels_resized):
        return preprocess.size
    return None


def model_batches(images: Images, batch_size: int, preprocess: Any) -> Iterator[Batch]:
    """Yield all images in order, in batches that take little memory.

    Large images are shrunk as they are read if :func:`shrunk_size` allows it, and otherwise come in
    smaller batches. A batch's ``ids`` and ``shapes`` are always those of the full-size images.
    """
    size = shrunk_size(images.first().pixels[0], preprocess)
    n_that_fit = images.how_many_fit(batch_size)
    if size is None:
        yield from images.batches(n_that_fit)
        return

    # Half as many are read at once, since the next ones are decoded while these are shrunk.
    shrunk_images = _shrink_each(images.batches(max(1, n_that_fit // 2)), size)
    for start in range(0, len(images), batch_size):
        yield _join_shrunk(list(islice(shrunk_images, batch_size)), start)


class _ShrunkImage(NamedTuple):
    pixels: np.ndarray
    label: Any
    original_id: np.uint64
    original_shape: tuple[int, ...]


def _shrink_each(batches: Iterator[Batch], size: int | tuple[int, ...]) -> Iterator[_ShrunkImage]:
    for batch in batches:
        for i, image in enumerate(batch.pixels):
            label = None if batch.labels is None else batch.labels[i]
            yield _ShrunkImage(resized_array(image, size), label, batch.ids[i], batch.shapes[i])


def _join_shrunk(images: list[_ShrunkImage], start: int) -> Batch:
    labels = [image.label for image in images]
    batch = Batch(
        rows=slice(start, start + len(images)),
        pixels=stacked_if_alike([image.pixels for image in images]),
        labels=None if any(label is None for label in labels) else labels,
    )
    batch.ids = np.array([image.original_id for image in images], dtype=np.uint64)
    batch.shapes = [image.original_shape for image in images]
    return batch
