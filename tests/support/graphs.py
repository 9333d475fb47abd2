"""Small ONNX classifiers, whose logits are known."""

import numpy as np
import pytest

FLOATS, BYTES = "FLOAT", "UINT8"
_WEIGHTS = np.c_[np.zeros(48), np.linspace(0, 1, 48)].astype("f4")
_BIASES = np.array([0, -10], "f4")
onnx = pytest.importorskip("onnx")
node = onnx.helper.make_node


def photos(n=60):
    y = np.arange(n) % 2
    X = np.random.default_rng(0).integers(60, 130, (n, 4, 4, 3)) + 25 * y[:, None, None, None]
    return X.astype("u1"), y


def logits_of(X):
    return X.reshape(len(X), -1) / 255 @ _WEIGHTS + _BIASES


def port(name, kind=FLOATS, shape=None):
    return onnx.helper.make_tensor_value_info(name, getattr(onnx.TensorProto, kind), shape)


def graph(
    folder, nodes=(), outputs=None, *, kind=FLOATS, shape=("n", 4, 4, 3), rows=-1, gain=1, **saving
):
    """Write a graph that has the tensors ``flat`` and ``z``, the logits, before these nodes."""
    first = [
        node("Cast", ["x"], ["floats"], to=onnx.TensorProto.FLOAT),
        node("Reshape", ["floats", "rows"], ["flat"]),
        node("Gemm", ["flat", "w", "b"], ["z"]),
    ]
    weights = gain * _WEIGHTS / (1 if kind == FLOATS else 255)
    constants = {"rows": np.array([rows, 48]), "w": weights, "b": _BIASES}
    made = onnx.helper.make_graph(
        [*first, *nodes],
        "classifier",
        [port("x", kind, shape)],
        outputs or [port("z")],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    sets = [onnx.helper.make_opsetid(*pair) for pair in (("", 17), ("ai.onnx.ml", 3))]
    model = onnx.helper.make_model(made, opset_imports=sets, ir_version=9)
    onnx.save(model, folder / "m.onnx", **saving)
    return folder / "m.onnx"


def zip_map(keys):
    """The nodes and outputs with which a converted scikit-learn classifier ends."""
    kind, field = ("STRING", "strings") if isinstance(keys[0], str) else ("INT64", "int64s")
    ml = {"domain": "ai.onnx.ml"}
    nodes = [
        node("Softmax", ["z"], ["chances"]),
        node("ArgMax", ["chances"], ["best"], axis=1, keepdims=0),
        node(
            "LabelEncoder",
            ["best"],
            ["label"],
            keys_int64s=[0, 1],
            **{f"values_{field}": keys},
            **ml,
        ),
        node("ZipMap", ["chances"], ["by_class"], **{f"classlabels_{field}": keys}, **ml),
    ]
    number = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    row = onnx.helper.make_map_type_proto(getattr(onnx.TensorProto, kind), number)
    maps = onnx.helper.make_value_info("by_class", onnx.helper.make_sequence_type_proto(row))
    return nodes, [port("label", kind), maps]
