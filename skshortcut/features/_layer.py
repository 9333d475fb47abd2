"""One probed layer: where it is, how its tensor is laid out, and how that is pooled."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional as F

from skshortcut._utils.validation import check_choice
from skshortcut.features._trace import Call, TensorInfo, Trace

LAYOUTS = ("channels_first", "channels_last", "tokens", "flat")

# Limits of the search for the grid of patches that a transformer's tokens stand for.
MAX_EXTRA_TOKENS = 16  # class and register tokens
MAX_MERGING_STAGES = 4  # each of which halves the grid
MAX_PATCH_SIZE = 64

AVERAGE_POOLS: dict[int, Any] = {
    1: F.adaptive_avg_pool1d,
    2: F.adaptive_avg_pool2d,
    3: F.adaptive_avg_pool3d,
}


@dataclass(frozen=True)
class Layer:
    """The plan for reading the input or the output of one call of one module.

    Attributes
    ----------
    name : str
        The name that the user sees.
    path : str
        The module's name in ``model.named_modules()``.
    occurrence : int
        Which call of the module within a forward pass, from 0.
    at_input : bool
        Whether the module's input is read, and not its output.
    shape : tuple of int
        The tensor's shape, without the batch axis.
    batch_axis : int
    layout : {"channels_first", "channels_last", "tokens", "flat"}
    channels : int
    grid : tuple of int
        The size of each channel's map. It is empty for a flat layer.
    extra_tokens : int
        The number of class and register tokens, which come before those of the grid.
    pooled_grid : tuple of int
        The size of each map after pooling.
    allows_nonfinite : bool
        Whether NaN and infinity are to be expected, and read as 0.
    """

    name: str
    path: str
    occurrence: int
    at_input: bool
    shape: tuple[int, ...]
    batch_axis: int
    layout: str
    channels: int
    grid: tuple[int, ...]
    extra_tokens: int
    pooled_grid: tuple[int, ...]
    allows_nonfinite: bool = False

    @property
    def width(self) -> int:
        """The number of features per sample."""
        return self.channels * (self.extra_tokens + math.prod(self.pooled_grid))

    def maps(self, tensor: torch.Tensor) -> torch.Tensor:
        """View the layer's tensor as ``(n_images, channels, *grid)``, without extra tokens."""
        if self.allows_nonfinite:
            tensor = tensor.nan_to_num(0, 0, 0)
        tensor = tensor.movedim(self.batch_axis, 0)
        if self.layout in ("channels_last", "tokens"):
            tensor = tensor[:, self.extra_tokens :].movedim(-1, 1)
        return tensor.reshape(len(tensor), self.channels, *self.grid)

    def features(self, tensor: torch.Tensor) -> torch.Tensor:
        """Return float32 of shape ``(n_images, width)``: any extra tokens, then the pooled maps."""
        n_images = tensor.shape[self.batch_axis]
        features = tensor.new_empty((n_images, self.width), dtype=torch.float32)
        self.write(tensor, features)
        return features

    def write(self, tensor: torch.Tensor, out: torch.Tensor) -> None:
        """Put the :meth:`features` into ``out``, which saves a copy."""
        maps = self.maps(tensor)
        if self.pooled_grid != self.grid:
            maps = average_pool(maps.float(), self.pooled_grid)

        n_token_features = self.channels * self.extra_tokens
        out[:, n_token_features:].view(maps.shape).copy_(maps)
        if self.extra_tokens:
            tokens = tensor.movedim(self.batch_axis, 0)[:, : self.extra_tokens]
            out[:, :n_token_features] = tokens.flatten(1)


def average_pool(maps: torch.Tensor, grid: tuple[int, ...]) -> torch.Tensor:
    """Average maps of shape ``(n_images, channels, ...)`` down to a grid."""
    pool = AVERAGE_POOLS[len(grid)]
    # Apple's GPU cannot pool volumes, nor sides that do not divide evenly.
    is_uneven = any(side % pooled for side, pooled in zip(maps.shape[2:], grid, strict=True))
    if maps.is_mps and (is_uneven or len(grid) == 3):
        return pool(maps.cpu(), grid).to(maps.device)
    return pool(maps, grid)


def plan_layer(
    trace: Trace, call: Call, name: str, *, at_input: bool, layout: str | None, pool: int | None
) -> Layer:
    """Work out how to read a call, from what the dry run recorded."""
    tensor = call.input if at_input else call.output
    if tensor is None or tensor.batch_axis is None:
        raise ValueError(
            f"Layer {name!r} does not give one tensor row per image (attention windows, say). "
            "Name the block around it."
        )
    shape = tensor.shape[: tensor.batch_axis] + tensor.shape[tensor.batch_axis + 1 :]

    if layout is None:
        layout = _infer_layout(tensor, len(shape))
    else:
        _check_layout(layout, name, shape)

    grid: tuple[int, ...]
    extra_tokens = 0
    if layout == "flat":
        channels = math.prod(shape)
        grid = ()
    elif layout == "channels_first":
        channels = shape[0]
        grid = shape[1:]
    elif layout == "channels_last":
        channels = shape[-1]
        grid = shape[:-1]
    else:
        n_tokens, channels = shape
        grid = _token_grid(trace, tensor, n_tokens)
        extra_tokens = n_tokens - math.prod(grid)

    return Layer(
        name=name,
        path=call.path,
        occurrence=call.occurrence,
        at_input=at_input,
        shape=shape,
        batch_axis=tensor.batch_axis,
        layout=layout,
        channels=channels,
        grid=grid,
        extra_tokens=extra_tokens,
        pooled_grid=grid if pool is None else tuple(min(side, pool) for side in grid),
        allows_nonfinite=not tensor.is_finite and trace.has_some_nonfinite_outputs,
    )


def _infer_layout(tensor: TensorInfo, n_axes: int) -> str:
    """Choose the layout of a tensor that has ``n_axes`` besides the batch axis."""
    channel_axis = tensor.origin.channel_axis
    if not 2 <= n_axes <= 4:  # maps have channels, and one to three spatial axes
        return "flat"
    if n_axes == 2:
        is_signal = tensor.batch_axis == 0 and channel_axis == 1  # as from a Conv1d
        return "channels_first" if is_signal else "tokens"
    return "channels_last" if channel_axis == n_axes else "channels_first"


def _check_layout(layout: str, name: str, shape: tuple[int, ...]) -> None:
    check_choice("layout", layout, LAYOUTS)
    max_axes = 2 if layout == "tokens" else 4
    if layout != "flat" and not 2 <= len(shape) <= max_axes:
        raise ValueError(f"Layer {name!r} has shape {shape}, which cannot be {layout}.")


def _token_grid(trace: Trace, tensor: TensorInfo, n_tokens: int) -> tuple[int, ...]:
    """Find the grid of patches that leaves the fewest tokens over, or else a plain sequence."""
    fitting = [
        grid
        for grid in _candidate_grids(trace, tensor)
        if math.prod(grid) > 1 and 0 <= n_tokens - math.prod(grid) <= MAX_EXTRA_TOKENS
    ]
    return max(fitting, key=math.prod, default=(n_tokens,))


def _candidate_grids(trace: Trace, tensor: TensorInfo) -> list[tuple[int, ...]]:
    convolutions = [step for step in tensor.origin.steps if trace.steps[step].grid]
    if convolutions:
        # The last convolution upstream embeds the patches.
        patch_grid = trace.steps[max(convolutions)].grid
        return [
            tuple(math.ceil(side / 2**n_merges) for side in patch_grid)
            for n_merges in range(MAX_MERGING_STAGES + 1)
        ]

    image_size = trace.input_shape[1:]
    return [
        tuple(side // patch_size for side in image_size)
        for patch_size in range(1, MAX_PATCH_SIZE + 1)
        if all(side % patch_size == 0 for side in image_size)
    ]
