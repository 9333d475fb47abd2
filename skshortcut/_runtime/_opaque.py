"""Models that give scores and show no layers: a Python function, or an ONNX file."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from torch import nn

from skshortcut._utils.validation import import_extra, listing

_ONNX_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(double)": "f8"}


class OpaqueModel(nn.Module):
    """Lets a function be run as a torch module is.

    The function is given a numpy array or, if it fails on its first one, a tensor.
    """

    def __init__(self, function: Callable[[Any], Any], name: str, digest: str = "") -> None:
        super().__init__()
        self.function, self.name, self.digest = function, name, digest
        self.takes_tensors: bool | None = None

    def forward(self, batch: torch.Tensor) -> Any:
        if self.takes_tensors is None:
            return self._first_call(batch)
        return _as_tensors(self.function(batch if self.takes_tensors else batch.numpy()))

    def _first_call(self, batch: torch.Tensor) -> Any:
        try:
            result, self.takes_tensors = self.function(batch.numpy().copy()), False
        except Exception as with_array:
            try:
                result, self.takes_tensors = self.function(batch), True
            except Exception:
                raise with_array from None
        return _as_tensors(result)


def _as_tensors(result: Any) -> Any:
    if isinstance(result, Mapping):
        return {key: _as_tensors(value) for key, value in result.items()}
    if isinstance(result, tuple):
        return tuple(map(_as_tensors, result))
    if isinstance(result, torch.Tensor) or hasattr(result, "logits"):
        return result
    return torch.tensor(np.asarray(result, dtype=np.float64))


class _OnnxFunction:
    """Feeds an ONNX graph the batch size, layout and type that it was exported with."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        runtime = import_extra("onnxruntime", "Running an ONNX file")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        try:
            self.session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise ValueError(f"{path} is damaged or is not an ONNX file: {error}") from error
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _ONNX_TYPES:
            found = listing(f"{given.name}: {given.type}" for given in inputs)
            raise ValueError(
                f"{path} must take the image alone, as floats; it takes {found}. Pass a function "
                "that runs it."
            )
        (self.input,) = inputs
        # A side that may vary has a name or None in place of a number.
        self.shape = [
            side if isinstance(side, int) and side > 0 else None for side in self.input.shape
        ]

    def __call__(self, batch: np.ndarray) -> np.ndarray | dict[str, np.ndarray]:
        batch = self._laid_out(batch).astype(_ONNX_TYPES[self.input.type], order="C")
        size = (self.shape[0] if self.shape else None) or len(batch)
        padded = np.concatenate([batch, batch[-1:].repeat(-len(batch) % size, axis=0)])
        parts = [
            self.session.run(None, {self.input.name: padded[start : start + size]})
            for start in range(0, len(padded), size)
        ]
        outputs = {
            output.name: np.concatenate([_with_rows(part[i], size) for part in parts])[: len(batch)]
            for i, output in enumerate(self.session.get_outputs())
        }
        return outputs if len(outputs) > 1 else next(iter(outputs.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)  # a session cannot be pickled

    def _laid_out(self, batch: np.ndarray) -> np.ndarray:
        def matches(array: np.ndarray) -> int:
            """Count the fixed sides, if all of them fit."""
            pairs = list(zip(self.shape[1:], array.shape[1:], strict=False))
            if self.shape and (
                array.ndim != len(self.shape) or any(a and a != b for a, b in pairs)
            ):
                return -1
            return sum(a is not None for a, _ in pairs)

        layouts = [
            batch,
            np.moveaxis(batch, 1, -1),
            *([batch[:, 0]] if batch.shape[1] == 1 else []),
        ]
        best = max(layouts, key=matches)
        if matches(best) < 0:
            raise ValueError(f"the file takes input of shape {self.input.shape}")
        return best


def _with_rows(output: np.ndarray, n_rows: int) -> np.ndarray:
    return output if output.shape[:1] == (n_rows,) else output[None]


def as_opaque(model: Any) -> OpaqueModel | None:
    """Wrap a function or the path of an ONNX file; return ``None`` for any other model."""
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser()
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no ONNX file {path}. For other models, see load_model."
            )
        return OpaqueModel(
            _OnnxFunction(path), path.name, xxhash.xxh3_128_hexdigest(path.read_bytes())
        )
    if callable(model) and not isinstance(model, nn.Module | type) and not hasattr(model, "fit"):
        return OpaqueModel(model, getattr(model, "__name__", type(model).__name__))
    return None
