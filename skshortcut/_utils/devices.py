"""Where a computation runs."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

DeviceLike = str | torch.device | None


def resolve_device(device: DeviceLike, default: torch.device | None = None) -> torch.device:
    """Resolve a ``device`` parameter: ``None`` is the default, ``"auto"`` a GPU if there is one."""
    if device is None:
        return default or torch.device("cpu")
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(
            f"device={device!r} cannot be used on this machine ({error}). "
            "Pass 'cpu', 'auto' or a device that torch can reach."
        ) from error


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    """Compute in bfloat16 if asked; otherwise do nothing, even on a device without autocast."""
    return torch.autocast(device.type, torch.bfloat16) if enabled else nullcontext()


def gains_from_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware computes in bfloat16 itself, and does not emulate it."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # torch has no public test for these instructions; without this one, stay in float32.
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return device.type == "cpu" and has_instructions()
