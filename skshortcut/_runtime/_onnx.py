"""An ONNX file as a function from a batch to its outputs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash

from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.validation import import_extra, listing
from skshortcut.exceptions import InputError
from skshortcut.images._internal import check_unit_range

_FLOATS = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(double)": "f8"}
_INTEGERS = {f"tensor({u}int{n})": f"{u}int{n}" for u in ("u", "") for n in (8, 16, 32, 64)}
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_FATAL = 4  # what it would log is in the error that it raises
_BLOCK = 2**24


class OnnxFunction:
    """Feeds a graph the batch size, layout and type that it was exported with.

    ``digest`` covers the weights in other files too. ``map_keys`` has the classes of each output
    that is a map, in the graph's order.
    """

    def __init__(self, path: Path, device: DeviceLike = None) -> None:
        self.path, self.device = path.absolute(), device
        self.session = _open_session(path, device)
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _FLOATS | _INTEGERS:
            found = listing(f"{given.name}: {given.type}" for given in inputs)
            raise ValueError(
                f"{path} must take the image alone, as floats or integers; it takes {found}. Pass "
                "a function that runs it."
            )
        (self.input,) = inputs
        self.output_names = [output.name for output in self.session.get_outputs()]
        # A side that may vary has a name or None in place of a number.
        self.shape = [
            side if isinstance(side, int) and side > 0 else None for side in self.input.shape
        ]
        parts = list(_parts_of(_read_graph(path)))
        self.digest = _digest(path, parts)
        self.map_keys = [
            [*labels.ints, *(text.decode() for text in labels.strings)]
            for node in parts
            if getattr(node, "op_type", "") == "ZipMap"
            for labels in node.attribute
        ]

    def __call__(self, batch: np.ndarray) -> Any:
        fed = self._typed(self._laid_out(batch))
        is_fixed = len(batch) == len(fed) and self.shape and self.shape[0] not in (None, len(fed))
        outputs = self._run_in_parts(fed, self.shape[0] or 1) if is_fixed else self._run(fed)
        return dict(zip(self.output_names, outputs, strict=True)) if outputs[1:] else outputs[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.device)  # a session cannot be pickled

    def _run(self, fed: np.ndarray) -> list[np.ndarray]:
        try:
            outputs = self.session.run(None, {self.input.name: fed})
        except Exception as error:  # its errors share no base class
            raise ValueError(str(error)) from error
        return list(map(self._as_array, outputs))

    def _run_in_parts(self, fed: np.ndarray, size: int) -> list[np.ndarray]:
        padded = np.concatenate([fed, fed[-1:].repeat(-len(fed) % size, axis=0)])
        parts = map(self._run, np.split(padded, len(padded) // size))
        return [
            np.concatenate([o if o.shape[:1] == (size,) else o[None] for o in output])[: len(fed)]
            for output in zip(*parts, strict=True)
        ]

    def _as_array(self, output: Any) -> np.ndarray:
        if isinstance(output, np.ndarray):
            return output
        if output and isinstance(output[0], dict):  # onnxruntime sorts the keys
            keys = next((k for k in self.map_keys if set(k) == set(output[0])), list(output[0]))
            return np.array([[row[key] for key in keys] for row in output])
        return np.empty(0, dtype=object)  # such as a sequence of feature maps

    def _typed(self, batch: np.ndarray) -> np.ndarray:
        kind = (_FLOATS | _INTEGERS)[self.input.type]
        if kind == "uint8":
            check_unit_range(batch, f"{self.path.name} takes bytes")
            batch = (255 * batch.clip(0, 1)).round()
        typed = batch.astype(kind, order="C")
        if typed.dtype.kind != "f" and not np.array_equal(typed, batch):
            raise InputError(
                f"{self.path.name} takes {kind}, and does not say on what scale. Pass preprocess= "
                "with a function from pixels in 0..1 to those whole numbers.",
                "preprocess",
            )
        return typed

    def _laid_out(self, batch: np.ndarray) -> np.ndarray:
        def matches(sides: list[int | None], shape: tuple[int, ...]) -> int:
            """Count the fixed sides, if all of them fit."""
            fits = len(sides) == len(shape) and all(
                side in (None, own) for side, own in zip(sides, shape, strict=True)
            )
            return sum(side is not None for side in sides) if fits else -1

        layouts = [batch, np.moveaxis(batch, 1, -1), *([batch[:, 0]] * (batch.shape[1] == 1))]
        best = max(layouts, key=lambda array: matches(self.shape[1:], array.shape[1:]))
        if not self.shape or matches(self.shape[1:], best.shape[1:]) >= 0:
            return best
        for array in layouts if len(batch) == 1 else ():  # a graph may have no axis for the batch
            if matches(self.shape, array.shape[1:]) >= 0:
                return array[0]
        raise InputError(
            f"{self.path.name} takes input of shape {self.input.shape}, and the images have shape "
            f"{batch.shape[1:]}. Make them fit with preprocess=Preprocess(size, channels).",
            "preprocess",
        )


def _open_session(path: Path, device: DeviceLike) -> Any:
    runtime = import_extra("onnxruntime", "Running an ONNX file")
    kind, _, index = str(device or "cpu").partition(":")
    providers: list[Any] = [_CPU]
    if kind in ("cuda", "auto") and _CUDA in runtime.get_available_providers():
        providers.insert(0, (_CUDA, {"device_id": index or "0", "use_tf32": "0"}))
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), _FATAL
    try:
        session = runtime.InferenceSession(path, options, providers)
    except Exception as error:  # its errors share no base class
        raise ValueError(
            f"{path} is damaged, is not an ONNX file, or lacks a file of weights that was "
            f"exported beside it: {error}"
        ) from error
    # Where CUDA does not start, onnxruntime goes on without it.
    if kind not in ("cpu", "auto") and _CUDA not in session.get_providers():
        raise InputError(
            f"device={str(device)!r} cannot run an ONNX file here. Pass 'cpu' or 'auto'; 'cuda' "
            "needs a GPU, and onnxruntime-gpu in place of onnxruntime.",
            "device",
        )
    return session


def _read_graph(path: Path) -> Any:
    onnx = import_extra("onnx", "Reading an ONNX file")
    if path.suffix == ".ort":  # onnxruntime's own format, which holds all of its weights
        return onnx.ModelProto()
    return onnx.load(path, "protobuf", load_external_data=False)


def _parts_of(message: Any) -> Iterator[Any]:
    """Yield every node, tensor and so on, also inside branches and functions."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _parts_of(inner)


def _digest(path: Path, parts: list[Any]) -> str:
    beside = {
        entry.value
        for tensor in parts
        if getattr(tensor, "data_location", 0)
        for entry in tensor.external_data
        if entry.key == "location"
    }
    digest = xxhash.xxh3_128()
    for name in (path.name, *sorted(beside)):
        with (path.parent / name).open("rb") as file:
            while block := file.read(_BLOCK):
                digest.update(block)
    return digest.hexdigest()
