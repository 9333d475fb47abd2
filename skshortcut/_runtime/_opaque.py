"""Models that give scores and show no layers: a Python function, or an ONNX file."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from skshortcut._runtime._onnx import OnnxFunction
from skshortcut._utils.devices import DeviceLike, resolve_device
from skshortcut._utils.validation import without_tensors


class OpaqueModel(nn.Module):
    """Lets a function be run as a torch module is.

    The function is given a numpy array or, if it fails on its first one, a tensor on ``device``.
    """

    def __init__(
        self, function: Callable[[Any], Any], name: str, device: DeviceLike = None
    ) -> None:
        super().__init__()
        self.function, self.name, self.device = function, name, device
        self.onnx = function if isinstance(function, OnnxFunction) else None
        self.digest = self.onnx.digest if self.onnx else ""
        self.takes_tensors = False if self.onnx else None

    def forward(self, batch: torch.Tensor) -> Any:
        if self.takes_tensors is None:
            return _as_tensors(self._first_call(batch))
        given = batch.to(self.device) if self.takes_tensors else batch.numpy()
        return _as_tensors(self.function(given))

    def _first_call(self, batch: torch.Tensor) -> Any:
        try:
            result, self.takes_tensors = self.function(batch.numpy().copy()), False
        except Exception as with_array:
            try:
                result, self.takes_tensors = self.function(batch.to(self.device)), True
            except Exception as with_tensor:
                raise ExceptionGroup(
                    "as an array and a tensor", [with_array, with_tensor]
                ) from None
        return result


def _as_tensors(result: Any) -> Any:
    """Turn numbers into tensors, and leave text, such as predicted labels, as arrays."""
    if isinstance(result, Mapping):
        return {key: _as_tensors(value) for key, value in result.items()}
    if isinstance(result, tuple):
        return tuple(map(_as_tensors, result))
    if result is None or isinstance(result, torch.Tensor) or hasattr(result, "logits"):
        return result
    array = np.asarray(without_tensors(result))
    array = np.array(array.tolist()) if array.dtype == object and array.size else array
    if array.dtype.kind in "OUS":
        return array
    return torch.tensor(array.astype(np.int64 if array.dtype.kind in "biu" else np.float64))


def as_opaque(model: Any, device: DeviceLike = None) -> OpaqueModel | None:
    """Wrap a function or the path of an ONNX file; return ``None`` for any other model."""
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser()
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no ONNX file {path}. For other models, see load_model."
            )
        return OpaqueModel(OnnxFunction(path, device), path.name)
    if callable(model) and not isinstance(model, nn.Module | type) and not hasattr(model, "fit"):
        # Nothing says where a function's weights are, so "auto" cannot choose a GPU for it.
        device = resolve_device(None if device == "auto" else device)
        return OpaqueModel(model, getattr(model, "__name__", type(model).__name__), device)
    return None
