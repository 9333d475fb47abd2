"""Where a computation runs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import torch

from skshortcut._utils.threads import SharedSetting
from skshortcut.exceptions import InputError

DeviceLike = str | torch.device | None


def resolve_device(
    device: DeviceLike, default: torch.device | None = None, dtype: torch.dtype | None = None
) -> torch.device:
    """Resolve a ``device`` parameter, for a model that lies on ``default`` and has this type.

    ``None`` is the default. ``"auto"`` is the GPU that the model is on, or else any that suits it.
    """
    default = default or torch.device("cpu")
    if device is None or (device == "auto" and default.type != "cpu"):
        return default
    if device == "auto":
        suits_apple = torch.backends.mps.is_available() and dtype != torch.float64
        device = "cuda" if torch.cuda.is_available() else "mps" if suits_apple else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(
            f"device={device!r} cannot be used on this machine ({error}). "
            "Pass 'cpu', 'auto' or a device that torch can reach.",
            "device",
        ) from error


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    """Compute in bfloat16 if asked; otherwise do nothing, even on a device without autocast."""
    return torch.autocast(device.type, torch.bfloat16) if enabled else nullcontext()


@contextmanager
def _without_tf32() -> Iterator[None]:
    """Set the old flag and torch 2.9's new ones alike, or reading the old one would raise."""
    cudnn: Any = torch.backends.cudnn
    parts = (cudnn.conv, cudnn.rnn) if hasattr(cudnn, "conv") else ()
    with ExitStack() as restore:
        for part in parts:
            restore.callback(setattr, part, "fp32_precision", part.fp32_precision)
        with suppress(RuntimeError):  # the user has set the new flags alone
            restore.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
            cudnn.allow_tf32 = False
        for part in parts:
            part.fp32_precision = "ieee"
        yield


_WITHOUT_TF32 = SharedSetting(_without_tf32)


def full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Keep CUDA's convolutions in float32. By default they round to TF32, which moves depths."""
    return _WITHOUT_TF32 if device.type == "cuda" else nullcontext()


def gains_from_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware computes in bfloat16 itself, and does not emulate it."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # torch has no public test for these instructions; without this one, stay in float32.
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return device.type == "cpu" and has_instructions()
