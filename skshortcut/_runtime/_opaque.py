"""Models that give scores, but whose layers cannot be read: a Python function, or an ONNX file."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from skshortcut._runtime._onnx import OnnxFunction
from skshortcut._utils.devices import DeviceLike, resolve_device
from skshortcut._utils.validation import tensors_to_numpy


class OpaqueModel(nn.Module):
    """Lets a function be run as a torch module is.

    The function is given numpy arrays or, if it fails on its first one, tensors on ``device``.
    """

    def __init__(
        self, function: Callable[[Any], Any], name: str, device: DeviceLike = None
    ) -> None:
        super().__init__()
        self.function = function
        self.name = name
        self.device = device

        self.onnx: OnnxFunction | None = None
        self.digest = ""
        self.takes_tensors: bool | None = None  # unknown until the first call
        if isinstance(function, OnnxFunction):
            self.onnx = function
            self.digest = function.digest
            self.takes_tensors = False

    def forward(self, batch: torch.Tensor) -> Any:
        """Return the function's result, with its numbers as tensors."""
        if self.takes_tensors is None:
            result = self._first_call(batch)
        elif self.takes_tensors:
            result = self.function(batch.to(self.device))
        else:
            result = self.function(batch.numpy())
        return _as_tensors(result)

    def _first_call(self, batch: torch.Tensor) -> Any:
        try:
            # A copy, since the function may change the array before it fails.
            result = self.function(batch.numpy().copy())
            self.takes_tensors = False
        except Exception as array_error:  # a user's code may raise anything
            try:
                result = self.function(batch.to(self.device))
                self.takes_tensors = True
            except Exception as tensor_error:
                errors = [array_error, tensor_error]
                raise ExceptionGroup("as an array and a tensor", errors) from None
        return result


def _as_tensors(result: Any) -> Any:
    """Turn numbers into tensors, and leave text, such as predicted labels, as arrays."""
    if isinstance(result, Mapping):
        return {key: _as_tensors(value) for key, value in result.items()}
    if isinstance(result, tuple):
        return tuple(_as_tensors(value) for value in result)
    if result is None or isinstance(result, torch.Tensor) or hasattr(result, "logits"):
        return result

    array = np.asarray(tensors_to_numpy(result))
    if array.dtype == object and array.size:
        array = np.array(array.tolist())  # which finds the type of the objects
    if array.dtype.kind in "OUS":  # objects or text
        return array
    dtype = np.int64 if array.dtype.kind in "biu" else np.float64
    return torch.tensor(array.astype(dtype))


def as_opaque(model: Any, device: DeviceLike = None) -> OpaqueModel | None:
    """Wrap a function or the path of an ONNX file; return ``None`` for any other model."""
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser()
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no ONNX file {path}. For other models, see load_model."
            )
        return OpaqueModel(OnnxFunction(path, device), path.name)

    if not callable(model) or isinstance(model, nn.Module | type) or hasattr(model, "fit"):
        return None
    if device == "auto":
        device = None  # nothing says where a function's weights are, so no GPU can be chosen
    name = getattr(model, "__name__", type(model).__name__)
    return OpaqueModel(model, name, resolve_device(device))
