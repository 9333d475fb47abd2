"""An ONNX file as a function from a batch to its outputs."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash

from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.validation import import_extra, listing
from skshortcut.exceptions import InputError
from skshortcut.images._internal import check_unit_range

INPUT_DTYPES = {
    "tensor(float16)": "float16",
    "tensor(float)": "float32",
    "tensor(double)": "float64",
    "tensor(int8)": "int8",
    "tensor(int16)": "int16",
    "tensor(int32)": "int32",
    "tensor(int64)": "int64",
    "tensor(uint8)": "uint8",
    "tensor(uint16)": "uint16",
    "tensor(uint32)": "uint32",
    "tensor(uint64)": "uint64",
}
CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
LOG_FATAL_ERRORS_ONLY = 4


class OnnxFunction:
    """Runs an ONNX graph with the batch size, layout and type that it was exported with.

    Attributes
    ----------
    shape : list of int or None
        The shape of the graph's input, with ``None`` for an axis that may have any length.
    output_names : list of str
        The names of the graph's outputs.
    digest : str
        A hash of the file, and of any files of weights beside it.
    map_keys : list of list
        For each output that is a map from class to probability, its classes in the graph's order.
    """

    def __init__(self, path: Path, device: DeviceLike = None) -> None:
        self.path = path.absolute()
        self.device = device
        self.session = _open_session(path, device)

        inputs = self.session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in INPUT_DTYPES:
            signature = listing(f"{argument.name}: {argument.type}" for argument in inputs)
            raise ValueError(
                f"{path} must take the image alone, as floats or integers; it takes {signature}. "
                "Pass a function that runs it."
            )
        self.input = inputs[0]
        self.shape = [_fixed_length(length) for length in self.input.shape]
        self.output_names = [output.name for output in self.session.get_outputs()]

        messages = list(_nested_messages(_read_graph(path)))
        self.digest = _digest(path, messages)
        self.map_keys = _map_keys(messages)

    def __call__(self, batch: np.ndarray) -> Any:
        """Return the only output, or a dict of several, for a batch with channels first."""
        inputs = self._to_input_dtype(self._to_input_layout(batch))

        # The layout leaves a single image without its batch axis, if the graph has none.
        has_batch_axis = len(inputs) == len(batch)
        fixed_batch_size = self.shape[0] if self.shape and has_batch_axis else None
        if fixed_batch_size is None or fixed_batch_size == len(inputs):
            outputs = self._run(inputs)
        else:
            outputs = self._run_in_fixed_batches(inputs, fixed_batch_size)

        if len(outputs) == 1:
            return outputs[0]
        return dict(zip(self.output_names, outputs, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.device)  # a session cannot be pickled

    def class_names(self, n_classes: int) -> list[str] | None:
        """Return the keys of the one map with so many classes, unless they are just positions."""
        candidates = [keys for keys in self.map_keys if len(keys) == n_classes]
        if len(candidates) != 1 or candidates[0] == list(range(n_classes)):
            return None
        return [str(key) for key in candidates[0]]

    def _run(self, inputs: np.ndarray) -> list[np.ndarray]:
        try:
            outputs = self.session.run(None, {self.input.name: inputs})
        except Exception as error:  # onnxruntime's errors share no base class
            raise ValueError(str(error)) from error
        return [self._as_array(output) for output in outputs]

    def _run_in_fixed_batches(self, inputs: np.ndarray, batch_size: int) -> list[np.ndarray]:
        n_missing = -len(inputs) % batch_size
        padded = np.concatenate([inputs, inputs[-1:].repeat(n_missing, axis=0)])
        results = [self._run(batch) for batch in np.split(padded, len(padded) // batch_size)]

        outputs = []
        for parts in zip(*results, strict=True):
            # A graph for one image may leave the batch axis out of its output.
            rows = [part if part.shape[:1] == (batch_size,) else part[None] for part in parts]
            outputs.append(np.concatenate(rows)[: len(inputs)])
        return outputs

    def _as_array(self, output: Any) -> np.ndarray:
        if isinstance(output, np.ndarray):
            return output
        if not output or not isinstance(output[0], dict):  # such as a sequence of feature maps
            return np.empty(0, dtype=object)

        # onnxruntime sorts the keys of a map, so their order is taken from the graph.
        sorted_keys = list(output[0])
        keys = next((keys for keys in self.map_keys if set(keys) == set(sorted_keys)), sorted_keys)
        return np.array([[row[key] for key in keys] for row in output])

    def _to_input_dtype(self, batch: np.ndarray) -> np.ndarray:
        dtype = INPUT_DTYPES[self.input.type]
        if dtype == "uint8":
            check_unit_range(batch, f"{self.path.name} takes bytes")
            batch = (255 * batch.clip(0, 1)).round()

        converted = batch.astype(dtype, order="C")
        if converted.dtype.kind != "f" and not np.array_equal(converted, batch):
            raise InputError(
                f"{self.path.name} takes {dtype}, and does not say on what scale. Pass preprocess= "
                "with a function from pixels in 0..1 to those whole numbers.",
                "preprocess",
            )
        return converted

    def _to_input_layout(self, batch: np.ndarray) -> np.ndarray:
        """Return the first of channels first, channels last and no channels that fits the input."""
        if not self.shape:  # the graph does not say
            return batch

        layouts = [batch, np.moveaxis(batch, 1, -1)]
        if batch.shape[1] == 1:
            layouts.append(batch[:, 0])

        for layout in layouts:
            if _fits(layout.shape[1:], self.shape[1:]):
                return layout
        if len(batch) == 1:  # a graph may have no axis for the batch
            for layout in layouts:
                if _fits(layout.shape[1:], self.shape):
                    return layout[0]
        raise InputError(
            f"{self.path.name} takes input of shape {self.input.shape}, and the images have shape "
            f"{batch.shape[1:]}. Make them fit with preprocess=Preprocess(size, channels).",
            "preprocess",
        )


def _fixed_length(length: Any) -> int | None:
    """Return ``None`` for an axis that may vary, which ONNX marks with a name or no length."""
    return length if isinstance(length, int) and length > 0 else None


def _fits(shape: Sequence[int], required: Sequence[int | None]) -> bool:
    if len(shape) != len(required):
        return False
    return all(wanted in (None, length) for length, wanted in zip(shape, required, strict=True))


def _open_session(path: Path, device: DeviceLike) -> Any:
    runtime = import_extra("onnxruntime", "Running an ONNX file")
    device_type, _, device_index = str(device or "cpu").partition(":")

    providers: list[Any] = [CPU_PROVIDER]
    if device_type in ("cuda", "auto") and CUDA_PROVIDER in runtime.get_available_providers():
        # TF32 rounds more coarsely than float32, so the scores would differ from the CPU's.
        providers.insert(0, (CUDA_PROVIDER, {"device_id": device_index or "0", "use_tf32": "0"}))

    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = LOG_FATAL_ERRORS_ONLY  # its exceptions say the same
    try:
        session = runtime.InferenceSession(path, options, providers)
    except Exception as error:  # onnxruntime's errors share no base class
        raise ValueError(
            f"{path} is damaged, is not an ONNX file, or lacks a file of weights that was "
            f"exported beside it: {error}"
        ) from error

    # Where CUDA does not start, onnxruntime goes on without it.
    if device_type not in ("cpu", "auto") and CUDA_PROVIDER not in session.get_providers():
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


def _nested_messages(message: Any) -> Iterator[Any]:
    """Yield a protobuf message and all inside it: every node and tensor, also within branches."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        children = [value] if hasattr(value, "ListFields") else value
        for child in children:
            yield from _nested_messages(child)


def _map_keys(messages: list[Any]) -> list[list[Any]]:
    """List the classes of each ZipMap, the node that turns probabilities into a map by class."""
    map_keys = []
    for message in messages:
        if getattr(message, "op_type", "") == "ZipMap":
            for labels in message.attribute:
                map_keys.append([*labels.ints, *(label.decode() for label in labels.strings)])
    return map_keys


def _digest(path: Path, messages: list[Any]) -> str:
    """Hash the file, and then the files in which it keeps weights."""
    weight_files = set()
    for message in messages:
        is_stored_externally = getattr(message, "data_location", 0) != 0
        if is_stored_externally:
            weight_files |= {item.value for item in message.external_data if item.key == "location"}

    digest: Any = xxhash.xxh3_128()
    for name in [path.name, *sorted(weight_files)]:
        with (path.parent / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
