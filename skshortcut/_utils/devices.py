"""Choosing a torch device, and the memory format and the precision of computations on it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch import nn

from skshortcut._utils.threads import SharedSetting
from skshortcut.exceptions import InputError

DeviceLike = str | torch.device | None


def resolve_device(
    device: DeviceLike, default: torch.device | None = None, dtype: torch.dtype | None = None
) -> torch.device:
    """Turn a ``device`` parameter into a device that exists on this machine.

    ``default`` is the device that the model is on (the CPU if not given), and ``dtype`` is the
    model's type. ``device=None`` means ``default``. ``"auto"`` means ``default`` if that is a GPU,
    and otherwise the best device that supports ``dtype``.
    """
    if default is None:
        default = torch.device("cpu")
    if device is None:
        return default
    if device == "auto":
        if default.type != "cpu":
            return default
        device = _best_device(dtype)

    try:
        # Making a tensor checks the device, and turns "cuda" into "cuda:0".
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(
            f"device={device!r} cannot be used on this machine ({error}). "
            "Pass 'cpu', 'auto' or a device that torch can reach.",
            "device",
        ) from error


def _best_device(dtype: torch.dtype | None) -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available() and dtype != torch.float64:  # MPS has no float64
        return "mps"
    return "cpu"


def needs_contiguous(device: torch.device) -> bool:
    """Say whether a model on this device must have its weights and input in the usual format.

    On Apple's GPU, batch norm gives wrong gradients for channels-last tensors, in training and in
    evaluation mode (https://github.com/pytorch/pytorch/issues/175189).
    """
    return device.type == "mps"


def has_contiguous_weights(model: nn.Module) -> bool:
    """Say whether all of a model's weights are in the usual memory format."""
    return all(weight.is_contiguous() for weight in model.parameters())


def move_model(model: nn.Module, device: torch.device) -> nn.Module:
    """Move a model to a device, in place, and in a memory format that is safe there."""
    if needs_contiguous(device):
        return model.to(device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return model.to(device)


def in_safe_format(inputs: torch.Tensor) -> torch.Tensor:
    """Return a model's input in a memory format that is safe on its device."""
    if needs_contiguous(inputs.device):
        # contiguous() would leave a channels-last batch of grey images as it is.
        return inputs.clone(memory_format=torch.contiguous_format)
    return inputs


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    """Return a context that computes in bfloat16 if ``enabled``, and otherwise does nothing."""
    if not enabled:
        # torch.autocast(enabled=False) would raise on a device that has no autocast.
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16)


def gains_from_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware supports bfloat16 natively, without emulation."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)  # Ampere and later
    # The test for CPUs is private to torch. In a version without it, float32 is the safe choice.
    if device.type == "cpu" and hasattr(torch.cpu, "_is_avx512_bf16_supported"):
        return torch.cpu._is_avx512_bf16_supported()
    return False


def full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Return a context in which CUDA's convolutions are computed in float32.

    By default they are rounded to TF32, which is enough to change prediction depths.
    """
    if device.type != "cuda":
        return nullcontext()
    return _TF32_DISABLED


@contextmanager
def _disable_tf32() -> Iterator[None]:
    """Turn off TF32 in cuDNN, and restore the user's flags on leaving.

    torch 2.9 added an ``fp32_precision`` flag to each operator. Reading the older ``allow_tf32``
    raises an error while it disagrees with those, and models do read it, so both kinds are set.
    """
    cudnn: Any = torch.backends.cudnn
    operators = [cudnn.conv, cudnn.rnn] if hasattr(cudnn, "conv") else []
    with ExitStack() as on_exit:
        for operator in operators:
            on_exit.callback(setattr, operator, "fp32_precision", operator.fp32_precision)
        with suppress(RuntimeError):  # raised if the user has set only the newer flags
            on_exit.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
            cudnn.allow_tf32 = False
        for operator in operators:
            operator.fp32_precision = "ieee"
        yield


_TF32_DISABLED = SharedSetting(_disable_tf32)
