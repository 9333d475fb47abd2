"""Conventions for pixel arrays: their value range, their channel axis and their hashes."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import torch
import xxhash

# Where the channel axis of an image is. With "none", the image is grey and has no such axis.
Layout = Literal["first", "last", "none"]

# The value of white in the types that are scaled to 0..1. Values of other types are not scaled.
WHITE = {np.uint8: 255, np.uint16: 65535}

# The shares of red, green and blue in grey, from ITU-R 601 as in Pillow. They are whole numbers so
# that a grey picture stored as RGB converts back exactly.
LUMA_WEIGHTS = np.array([299, 587, 114])


def as_array(data: Any) -> np.ndarray:
    """Convert an array-like or a tensor to a numeric array, without a copy where possible."""
    if isinstance(data, torch.Tensor):
        if data.dtype == torch.bfloat16:  # numpy has no such type
            data = data.float()
        return data.numpy(force=True)

    array = np.asarray(data)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass real pixel values.")
    if array.dtype.kind not in "buif":
        return array.astype(np.float64)
    return array


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    """Copy pixels as floats: uint8 and uint16 are scaled to 0..1, and other values are unchanged.

    The result is float32, unless the pixels are float64.
    """
    dtype = np.float64 if pixels.dtype == np.float64 else np.float32
    values: np.ndarray = np.array(pixels, dtype=dtype, order="C")
    if pixels.dtype.type in WHITE:
        values /= WHITE[pixels.dtype.type]
    return values


def from_unit_range(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Undo :func:`to_unit_range`, rounding and clipping to what ``dtype`` can hold."""
    if dtype.kind == "f":
        return values.astype(dtype)
    if dtype.kind == "b":
        return values >= 0.5
    rounded = np.rint(values * WHITE.get(dtype.type, 1))
    limits = np.iinfo(dtype)
    return rounded.clip(limits.min, limits.max).astype(dtype)


def with_channels(image: np.ndarray, channels: int) -> np.ndarray:
    """Convert a channels-first image from RGB to grey, or repeat a grey one to ``channels``."""
    if len(image) == channels:
        return image
    if len(image) == 3:
        grey = np.tensordot(LUMA_WEIGHTS, image, axes=1) / LUMA_WEIGHTS.sum()
        image = grey[None]
    if len(image) != 1:
        raise ValueError(f"An image with {len(image)} channels cannot be given {channels}.")
    return image.repeat(channels, axis=0)


def hash_rows(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Return a uint64 hash of each row's float32 values.

    These hashes are saved with features as sample ids, so they are part of that file format.
    """
    hashes = []
    for row in rows:
        values = np.ascontiguousarray(row, dtype=np.float32)
        hashes.append(xxhash.xxh3_64_intdigest(values.data))
    return np.array(hashes, dtype=np.uint64)


def infer_layout(shape: tuple[int, ...], channel_axis: int | None) -> Layout:
    """Return where a sample of this shape has its channels, or raise an error if that is unclear.

    ``shape`` is that of one sample, whereas ``channel_axis`` counts the axes of a batch.
    """
    if not 1 <= len(shape) <= 4:
        raise ValueError(
            "X must have shape (N,H,W), (N,C,H,W), (N,H,W,C), (N,C,D,H,W) or (N,F); got samples "
            f"of shape {shape}. Reshape your data so that the first axis counts the samples."
        )
    last_axis_of_batch = len(shape)
    if channel_axis not in (None, 1, -1, last_axis_of_batch):
        raise ValueError(f"channel_axis must be None, 1 or -1; got {channel_axis!r}.")

    if len(shape) == 1:  # a vector of features
        return "first"
    if channel_axis is not None:
        return "first" if channel_axis == 1 else "last"
    if len(shape) == 2:
        return "none"

    first_rank = _rank_as_channel_count(shape[0])
    last_rank = _rank_as_channel_count(shape[-1])
    if first_rank != last_rank:
        return "first" if first_rank > last_rank else "last"
    if len(shape) == 4:  # a volume
        return "first"
    if first_rank == 0:
        # Neither end is a usual number of channels, but the sides of a square image are equal.
        if shape[0] != shape[1] == shape[2]:
            return "first"
        if shape[0] == shape[1] != shape[2]:
            return "last"
    raise ValueError(
        f"Cannot tell which axis holds the channels of images of shape {shape}. "
        "Pass channel_axis=1 for (N,C,H,W) or channel_axis=-1 for (N,H,W,C)."
    )


def _rank_as_channel_count(length: int) -> int:
    """Rank how usual it is for an image to have this many channels; 0 is unusual."""
    if length in (1, 3):  # grey or RGB
        return 2
    if length in (2, 4):  # the same, with transparency
        return 1
    return 0


def channels_first(batch: np.ndarray, layout: Layout) -> np.ndarray:
    """Return a view of a batch that is stored in ``layout``, with its channels on axis 1."""
    if layout == "none":
        return batch[:, None]
    if layout == "last":
        return np.moveaxis(batch, -1, 1)
    return batch


def restore_layout(batch: np.ndarray, layout: Layout) -> np.ndarray:
    """Undo :func:`channels_first`."""
    if layout == "none":
        return batch[:, 0]
    if layout == "last":
        return np.moveaxis(batch, 1, -1)
    return batch
