"""One probed layer: where it is, how its tensor is laid out, and how that is pooled."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional as F

from skshortcut._utils.validation import check_choice
from skshortcut.features._trace import Call, Seen, Trace

LAYOUTS = ("channels_first", "channels_last", "tokens", "flat")
_MOST_EXTRA_TOKENS = 16
_POOLS: dict[int, Any] = {
    1: F.adaptive_avg_pool1d,
    2: F.adaptive_avg_pool2d,
    3: F.adaptive_avg_pool3d,
}


@dataclass(frozen=True)
class Layer:
    """The plan for reading one call of one module. ``has_blanks`` reads what is not finite as 0."""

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
    has_blanks: bool = False

    @property
    def width(self) -> int:
        """The number of features per sample."""
        return self.channels * (self.extra_tokens + math.prod(self.pooled_grid))

    def maps(self, tensor: torch.Tensor) -> torch.Tensor:
        """View the layer's tensor as ``(N, channels, *grid)``, without class or register tokens."""
        tensor = (tensor.nan_to_num(0, 0, 0) if self.has_blanks else tensor).movedim(
            self.batch_axis, 0
        )
        if self.layout in ("channels_last", "tokens"):
            tensor = tensor[:, self.extra_tokens :].movedim(-1, 1)
        return tensor.reshape(len(tensor), self.channels, *self.grid)

    def features(self, tensor: torch.Tensor) -> torch.Tensor:
        """Pool the layer's tensor to float32 rows, with any extra tokens kept in front."""
        rows = tensor.new_empty((tensor.shape[self.batch_axis], self.width), dtype=torch.float32)
        self.write(tensor, rows)
        return rows

    def write(self, tensor: torch.Tensor, rows: torch.Tensor) -> None:
        """Put those features into ``rows``, copying each value once."""
        maps, start = self.maps(tensor), self.channels * self.extra_tokens
        if self.pooled_grid != self.grid:
            maps = averaged(maps.float(), self.pooled_grid)
        rows[:, start:].view(maps.shape).copy_(maps)
        if start:
            rows[:, :start] = tensor.movedim(self.batch_axis, 0)[:, : self.extra_tokens].flatten(1)


def averaged(maps: torch.Tensor, grid: tuple[int, ...]) -> torch.Tensor:
    """Average-pool to a grid. Apple's GPU pools only where each side divides evenly."""
    is_uneven = any(side % wanted for side, wanted in zip(maps.shape[2:], grid, strict=True))
    if maps.is_mps and (is_uneven or len(grid) == 3):
        return averaged(maps.cpu(), grid).to(maps.device)
    return _POOLS[len(grid)](maps, grid)


def batch_axis(seen: Seen | None) -> int | None:
    """Return the axis that counts images, if the tensor comes from them and has one."""
    return None if seen is None else seen.batch_axis


def plan_layer(
    trace: Trace, call: Call, name: str, *, at_input: bool, layout: str | None, pool: int | None
) -> Layer:
    """Work out how to read a call, from what the dry run saw."""
    seen = call.input if at_input else call.output
    axis = batch_axis(seen)
    if seen is None or axis is None:
        raise ValueError(
            f"Layer {name!r} does not give one tensor row per image (attention windows, say). "
            "Name the block around it."
        )
    shape = seen.shape[:axis] + seen.shape[axis + 1 :]
    if layout is not None:
        check_choice("layout", layout, LAYOUTS)
        if layout != "flat" and not 2 <= len(shape) <= (2 if layout == "tokens" else 4):
            raise ValueError(f"Layer {name!r} has shape {shape}, which cannot be {layout}.")
    elif not 2 <= len(shape) <= 4:
        layout = "flat"
    elif len(shape) == 2:
        layout = "channels_first" if seen.origin.channel_axis == 1 and not axis else "tokens"
    else:
        layout = "channels_last" if seen.origin.channel_axis == len(shape) else "channels_first"

    grid: tuple[int, ...]
    if layout == "flat":
        channels, grid = math.prod(shape), ()
    elif layout == "channels_first":
        channels, grid = shape[0], shape[1:]
    else:
        channels, grid = shape[-1], shape[:-1]
    extra = 0
    if layout == "tokens":
        grid = _token_grid(trace, seen, shape[0])
        extra = shape[0] - math.prod(grid)
    pooled = tuple(min(side, pool or side) for side in grid)
    return Layer(
        name,
        call.path,
        call.occurrence,
        at_input,
        shape,
        axis,
        layout,
        channels,
        grid,
        extra,
        pooled,
        not seen.is_finite and trace.has_blank_outputs,
    )


def _token_grid(trace: Trace, seen: Seen, n_tokens: int) -> tuple[int, ...]:
    """Find the grid of patches that leaves the fewest tokens over; else it is a plain sequence."""
    upstream = [s.grid for i, s in enumerate(trace.steps) if s.grid and seen.origin.steps >> i & 1]
    if upstream:  # the patch embedding, halved by each merging stage
        grids = [tuple(-(-side // 2**level) for side in upstream[-1]) for level in range(5)]
    else:
        image = trace.input_shape[1:]
        patches = [p for p in range(1, 65) if not any(side % p for side in image)]
        grids = [tuple(side // patch for side in image) for patch in patches]
    fitting = [g for g in grids if 0 <= n_tokens - math.prod(g) <= _MOST_EXTRA_TOKENS]
    return max((g for g in fitting if math.prod(g) > 1), key=math.prod, default=(n_tokens,))
