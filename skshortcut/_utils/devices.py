"""Where a computation runs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from skshortcut.exceptions import InputError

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
        raise InputError(
            f"device={device!r} cannot be used on this machine ({error}). "
            "Pass 'cpu', 'auto' or a device that torch can reach.",
            "device",
        ) from error


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    """Compute in bfloat16 if asked; otherwise do nothing, even on a device without autocast."""
    return torch.autocast(device.type, torch.bfloat16) if enabled else nullcontext()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Keep CUDA's convolutions in float32. By default they round to TF32, which moves depths."""
    cudnn: Any = torch.backends.cudnn
    settings: Any = [
        (cudnn, "allow_tf32", False)
    ]  # until torch 2.9, after which the two must not mix
    if hasattr(cudnn, "conv"):
        settings = [(part, "fp32_precision", "ieee") for part in (cudnn.conv, cudnn.rnn)]
    with ExitStack() as restore:
        for owner, name, value in settings if device.type == "cuda" else ():
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def gains_from_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware computes in bfloat16 itself, and does not emulate it."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # torch has no public test for these instructions; without this one, stay in float32.
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return device.type == "cpu" and has_instructions()
