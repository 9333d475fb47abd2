"""From a batch of pixels to the tensor that a model takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import listing, without_tensors
from skshortcut.exceptions import InputError
from skshortcut.images._source import Batch

_LEAST_SPAN = 0.04
_LEAST_STD_OF_BYTES = 10
_OVERSHOOT = 0.3  # of 0..1, as from resampling or added noise


def resize(batch: torch.Tensor, size: int | Sequence[int]) -> torch.Tensor:
    """Resample a channels-first batch linearly; 2-D images are antialiased."""
    axes = batch.ndim - 2
    target = (size,) * axes if isinstance(size, int) else tuple(size)
    if batch.shape[2:] == target:
        return batch
    mode = {1: "linear", 2: "bilinear", 3: "trilinear"}[axes]
    return F.interpolate(batch, size=target, mode=mode, antialias=axes == 2)


def resized_array(image: Any, size: int | Sequence[int]) -> np.ndarray:
    """Resample one channels-first image."""
    return resize(torch.as_tensor(image)[None], size)[0].numpy()


@dataclass(frozen=True)
class Preprocess:
    """Resize, repeat grey to several channels, and normalise; each only if asked.

    Any function from one batch tensor to another can serve as ``preprocess``. This one covers the
    usual case and can be pickled.

    Read more in the :doc:`user guide </models>`.

    Parameters
    ----------
    size : int or tuple of int, default=None
        The height and width to resize to. Nothing is cropped.
    channels : int, default=None
        Repeat a grey image to this many channels.
    mean, std : float or sequence of float, default=0 and 1
        Subtracted from, then divided into, each channel.

    See Also
    --------
    skshortcut.LayerFeatureExtractor : Takes it, as every estimator of a model does.

    Examples
    --------
    >>> Preprocess(size=32, channels=3, mean=0.5, std=0.25)(torch.ones(2, 1, 8, 8)).shape
    torch.Size([2, 3, 32, 32])
    """

    size: int | tuple[int, ...] | None = None
    channels: int | None = None
    mean: float | Sequence[float] = 0.0
    std: float | Sequence[float] = 1.0

    def __post_init__(self) -> None:
        for name in ("size", "channels", "mean", "std"):  # which are often computed, as tensors
            if (given := getattr(self, name)) is not None:
                values = np.ravel(without_tensors(given)).tolist()
                is_one = len(values) == 1 and not isinstance(given, list | tuple)
                object.__setattr__(self, name, values[0] if is_one else tuple(values))

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        if self.size is not None:
            batch = resize(batch, self.size)
        if self.channels is not None:
            batch = batch.expand(-1, self.channels, *batch.shape[2:])
        per_channel = (-1,) + (1,) * (batch.ndim - 2)
        mean, std = (batch.new_tensor(value).view(per_channel) for value in (self.mean, self.std))
        _check_range(batch, mean, std)
        return (batch - mean) / std


def _check_range(batch: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> None:
    """Refuse constants for 0..1 that meet other pixels, and the reverse."""
    low, high = batch.aminmax()
    if 0 < mean.min() <= mean.max() < 1 and std.max() < 1 and (low < -0.5 or high > 2):
        raise ValueError(
            "Preprocess has a mean and std for pixels in 0..1, and these lie far outside it. "
            "Floats are not scaled: divide 0..255 by 255, and do not normalise twice"
        )
    if std.min() > _LEAST_STD_OF_BYTES and 0 <= low < high <= 1:
        raise ValueError(
            "Preprocess has a std above 10, and these pixels lie in 0..1, as uint8 is scaled. "
            "Divide mean and std by 255"
        )


def check_unit_range(batch: Any, reason: str) -> None:
    """Refuse pixels that would be clipped on their way to bytes."""
    low, high = float(batch.min()), float(batch.max())
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        raise InputError(
            f"{reason}, which are made from pixels in 0..1, and these run from {low:.3g} to "
            f"{high:.3g}. Divide floats in 0..255 by 255, and leave out any mean and std.",
            "preprocess",
        )


def _processed(processor: Any, batch: torch.Tensor) -> torch.Tensor:
    """Give a Hugging Face image processor bytes, unless it is set up for pixels in 0..1."""
    if hasattr(processor, "val_transforms"):  # timm's, which scale no tensor
        channels = len(processor.data_config["mean"])
        return processor.val_transforms(batch.expand(-1, channels, -1, -1))
    std = getattr(processor, "do_normalize", False) and getattr(processor, "image_std", None)
    pixels = batch
    if processor.do_rescale is not False or np.min(std or 1) > _LEAST_STD_OF_BYTES:
        check_unit_range(batch, "This image processor takes bytes")
        pixels = (255 * batch).round().clamp(0, 255).to(torch.uint8)
    channels = np.size(getattr(processor, "image_mean", None) or 0)
    pixels = pixels.expand(-1, max(channels, pixels.shape[1]), -1, -1)
    made = processor(list(pixels), return_tensors="pt", input_data_format="channels_first")
    return made["pixel_values"]


@dataclass(frozen=True)
class ModelInput:
    """Apply a user's ``preprocess`` to batches and put them where the model is."""

    preprocess: Callable[[torch.Tensor], torch.Tensor] | None
    device: torch.device
    dtype: torch.dtype

    def __call__(self, batch: Batch) -> torch.Tensor:
        if isinstance(batch.pixels, np.ndarray):
            tensor = self._apply(batch.pixels)
        else:
            parts = [self._apply(image[None]) for image in batch.pixels]
            shapes = sorted({tuple(part.shape[1:]) for part in parts})
            if len(shapes) > 1:
                raise InputError(
                    f"The images differ in shape: {listing(shapes)}. Make them alike with "
                    "preprocess=Preprocess(size=224, channels=3).",
                    "preprocess",
                )
            tensor = torch.cat(parts)
        return tensor.to(self.device, self.dtype)

    def _apply(self, pixels: np.ndarray) -> torch.Tensor:
        # A copy, since transforms and models may work in place and the pixels are used again.
        tensor = torch.tensor(pixels, dtype=torch.promote_types(self.dtype, torch.float32))
        if self.preprocess is None:
            return tensor
        contract = (
            f"preprocess is given a float tensor of shape {tuple(tensor.shape)}, with uint8 scaled "
            "to 0..1, and must return a tensor with the same number of images"
        )
        processor: Any = getattr(self.preprocess, "image_processor", self.preprocess)
        try:
            is_processor = hasattr(processor, "do_rescale") or hasattr(processor, "val_transforms")
            result = _processed(processor, tensor) if is_processor else self.preprocess(tensor)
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
        """Refuse a ``preprocess`` that is random, scales twice, or mixes the images of a batch."""
        if self.preprocess is None:
            return
        results, image = [], batch.pixels[0]
        for seed in range(16):  # one coin toss may serve a whole batch
            with private_randomness(seed):
                results.append(self(batch))
        with private_randomness():
            beside = self(
                Batch(slice(2), np.stack([image, image / 2 + 0.4 * image.max(initial=1)]), None)
            )
        if not all(torch.allclose(results[0], other, 0, 0, equal_nan=True) for other in results):
            fault = (
                "gives a different result each time: random augmentation seems to be on. Use the "
                "evaluation transform; a trainer takes augmentation as augment"
            )
        elif not torch.allclose(beside[0], results[0][0], 0.02, 0.02, equal_nan=True):
            fault = (
                "lets the images of a batch affect one another. Take any mean or spread over each "
                "image, not over the whole batch"
            )
        elif 0 < (span := self._from_black_to_white(image)) < _LEAST_SPAN:
            fault = (
                f"leaves black and white only {span:.2g} apart. It is given pixels in 0..1, and "
                "seems to divide them by 255 again. Leave that step out, or pass a Hugging Face "
                "image processor itself"
            )
        else:
            return
        raise InputError(f"preprocess {fault}.", "preprocess")

    def _from_black_to_white(self, image: np.ndarray) -> float:
        if image.ndim < 3 or image.min() < 0 or image.max() > 1:
            return np.nan
        ramp = np.linspace(0, 1, image.shape[-1], dtype=image.dtype) * np.ones_like(image)
        with private_randomness():
            prepared = self(Batch(slice(1), ramp[None], None))[0].float()
        by_channel = prepared.flatten(1) if prepared.ndim > 2 else prepared
        return float((by_channel.amax(dim=-1) - by_channel.amin(dim=-1)).max())
