"""The rules for pixel values, channel axes and image identity."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import xxhash

_FULL_SCALE = {"u1": 255, "u2": 65535}
_LUMA = np.array([299, 587, 114])  # ITU-R 601, as in Pillow; whole numbers keep grey exact


def as_array(data: Any) -> np.ndarray:
    """View an array or tensor as a numeric array."""
    if isinstance(data, torch.Tensor):
        return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)
    array = np.asarray(data)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass real pixel values.")
    return array if array.dtype.kind in "buif" else array.astype(np.float64)


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    """Copy pixels as floats: uint8 and uint16 are scaled to 0..1, other values stay as they are."""
    values = np.array(pixels, dtype=np.float64 if pixels.dtype == np.float64 else "f4", order="C")
    if scale := _FULL_SCALE.get(pixels.dtype.str[1:]):
        values /= scale
    return values


def from_unit_range(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Undo :func:`to_unit_range`, rounding and clipping to what the type can hold."""
    if dtype.kind == "f":
        return values.astype(dtype)
    if dtype.kind == "b":
        return values >= 0.5
    scaled = np.rint(values * _FULL_SCALE.get(dtype.str[1:], 1))
    return scaled.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def with_channels(image: np.ndarray, channels: int) -> np.ndarray:
    """Turn a channels-first image from RGB to grey, or repeat grey to several channels."""
    if len(image) == channels:
        return image
    if len(image) == 3:
        image = (np.tensordot(_LUMA, image, 1) / _LUMA.sum())[None]
    if len(image) != 1:
        raise ValueError(f"An image with {len(image)} channels cannot be given {channels}.")
    return image.repeat(channels, axis=0)


def hash_rows(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Hash each row's float32 values to 64 bits."""
    digests = [xxhash.xxh3_64_intdigest(np.ascontiguousarray(row, "f4").data) for row in rows]
    return np.array(digests, dtype=np.uint64)


def layout_of(shape: tuple[int, ...], channel_axis: int | None) -> str:
    """Say where one sample of this shape has its channels: ``first``, ``last`` or ``none``."""
    if not 1 <= len(shape) <= 4:
        raise ValueError(
            "X must have shape (N,H,W), (N,C,H,W), (N,H,W,C), (N,C,D,H,W) or (N,F); got samples "
            f"of shape {shape}. Reshape your data so that the first axis counts the samples."
        )
    if channel_axis not in (None, 1, -1, len(shape)):
        raise ValueError(f"channel_axis must be None, 1 or -1; got {channel_axis!r}.")
    if len(shape) == 1:
        return "first"
    if channel_axis is not None:
        return "first" if channel_axis == 1 else "last"
    if len(shape) == 2:
        return "none"
    # Grey and RGB are likelier than two or four channels, and those likelier than more.
    first, last = ({1: 2, 3: 2, 2: 1, 4: 1}.get(size, 0) for size in (shape[0], shape[-1]))
    if first != last:
        return "first" if first > last else "last"
    if len(shape) == 4 or (not first and shape[1] == shape[2] != shape[0]):
        return "first"
    if not first and shape[0] == shape[1] != shape[2]:
        return "last"
    raise ValueError(
        f"Cannot tell which axis holds the channels of images of shape {shape}. "
        "Pass channel_axis=1 for (N,C,H,W) or channel_axis=-1 for (N,H,W,C)."
    )


def channels_first(batch: np.ndarray, layout: str) -> np.ndarray:
    """View a batch with its channels on axis 1."""
    if layout == "none":
        return batch[:, None]
    return np.moveaxis(batch, -1, 1) if layout == "last" else batch
