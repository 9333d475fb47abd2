"""ONNX files as onnx and torch write them."""

import pickle
import warnings

import numpy as np
import pytest
import torch
from graphs import BYTES, FLOATS, graph, logits_of, node, photos, port, zip_map
from networks import tiny_cnn
from numpy.testing import assert_allclose
from scipy import special

from skshortcut import ShortcutAudit
from skshortcut._runtime import Runner, describe
from skshortcut._runtime._opaque import as_opaque
from skshortcut.exceptions import InputError

onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
X, y = photos()
LOGITS = logits_of(X)


def outputs(path, X=X, **options):
    description, images = describe(ShortcutAudit(path, **options), X, path)
    runner = Runner(description, 7, None, False)
    runner.check_input(images), runner.start(images)
    return runner.read(images)


@pytest.mark.parametrize("kind", [FLOATS, BYTES])
@pytest.mark.parametrize(
    ("shape", "rows"),
    [
        (["n", 4, 4, 3], -1),
        ([1, 4, 4, 3], 1),
        ([3, 4, 4, 3], 3),
        (["n", 4, 4, 3], 1),  # a batch of one, fixed inside
        ([4, 4, 3], 1),
    ],
)
def test_each_type_and_batch_of_input(kind, shape, rows, tmp_path, capfd):
    path = graph(tmp_path, kind=kind, shape=shape, rows=rows)
    assert_allclose(outputs(path), LOGITS, atol=1e-4)
    assert_allclose(outputs(path, X / 255), LOGITS, atol=1e-4)
    assert not capfd.readouterr().err


def test_pixels_that_do_not_fit_the_input_are_refused(tmp_path):
    path = graph(tmp_path, kind=BYTES)
    with pytest.raises(InputError, match="takes bytes.*Divide floats"):
        outputs(path, X.astype("f4"))
    with pytest.raises(InputError, match=r"takes input of shape \['n', 4, 4, 3\].*Preprocess"):
        outputs(path, X[:, :2])
    path = graph(tmp_path, kind="INT32")
    with pytest.raises(InputError, match="takes int32.*on what scale"):
        outputs(path)
    assert_allclose(outputs(path, preprocess=lambda x: (255 * x).round()), LOGITS, atol=1e-4)


def test_outputs_by_name_number_and_position(tmp_path):
    nodes = [node("Identity", ["flat"], ["71"]), node("Identity", ["z"], ["72"])]
    path = graph(tmp_path, nodes, [port("71"), port("72")])
    for output in ("72", 72, 1, "1", -1, np.int64(1), torch.tensor(1)):
        assert_allclose(outputs(path, output=output), LOGITS, atol=1e-4)
    for output in (None, 2, "logits"):
        with pytest.raises(InputError, match="keys '71', '72'"):
            outputs(path, output=output)
    path = graph(tmp_path, nodes, [port("72")])
    assert_allclose(outputs(path, output="72"), LOGITS, atol=1e-4)
    assert_allclose(outputs(path, output=1), LOGITS[:, 1:], atol=1e-4)


@pytest.mark.parametrize("keys", [[0, 1], ["well", "ill"]])
@pytest.mark.parametrize("size", ["n", 1, 3])
def test_a_label_and_a_map_of_probabilities(keys, size, tmp_path):
    path = graph(tmp_path, *zip_map(keys), shape=[size, 4, 4, 3])
    for output in (None, "by_class", 1):
        assert_allclose(outputs(path, output=output), special.softmax(LOGITS, 1), atol=1e-5)


def test_a_maps_keys_say_which_class_is_which(tmp_path):
    path, labels = graph(tmp_path, *zip_map(["well", "ill"])), np.array(["well", "ill"])[y]
    assert ShortcutAudit(path, pos_label="ill").fit(X, labels).performance_.auc > 0.99
    with pytest.raises(InputError, match="it gives text"):
        outputs(path, output="label")


def test_the_confidence_in_a_label_is_not_taken_for_a_score(tmp_path):
    nodes, ports = zip_map(["well", "ill"])
    nodes.append(node("ReduceMax", ["chances"], ["confidence"], axes=[1]))
    for label in (ports[0], port("best", "INT64")):
        with pytest.raises(InputError, match="Cannot tell which"):
            outputs(graph(tmp_path, nodes, [label, port("confidence")]))


@pytest.mark.parametrize("options", [{"location": "w.bin"}, {"all_tensors_to_one_file": False}])
def test_the_hash_covers_weights_in_other_files(options, tmp_path):
    digests = []
    for name, gain in {"a": 1, "b": 2, "c": 1}.items():
        (tmp_path / name).mkdir()
        beside = {"save_as_external_data": True, "size_threshold": 100, **options}
        digests.append(as_opaque(graph(tmp_path / name, gain=gain, **beside)).digest)
    assert (tmp_path / "a/m.onnx").read_bytes() == (tmp_path / "b/m.onnx").read_bytes()
    assert digests[0] == digests[2] != digests[1]


@pytest.mark.slow
def test_torchs_default_export(tmp_path, images):
    pytest.importorskip("onnxscript")
    model, digests = tiny_cnn(n_outputs=300).eval(), set()
    pixels = torch.tensor(images[0]).permute(0, 3, 1, 2) / 255
    for _ in range(2):
        model[-1].weight.data *= 2
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(model, (pixels[:1],), path := tmp_path / "m.onnx", dynamo=True)
        assert_allclose(outputs(path, images[0]), model(pixels).detach(), atol=1e-5)
        digests.add(as_opaque(path).digest)
    assert len(digests) == 2
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(ValueError, match="lacks a file of weights"):
        outputs(path)


def test_the_device_reaches_onnxruntime_or_is_refused(tmp_path, monkeypatch):
    path, asked, session = graph(tmp_path), [], runtime.InferenceSession

    def on_the_processor(path, options, providers):
        asked.append(providers[0])
        return session(path, options, providers[-1:])

    monkeypatch.setattr(runtime, "InferenceSession", on_the_processor)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    for device in ("cuda:1", torch.device("cuda"), "mps", "gpu"):
        with pytest.raises(InputError, match="cannot run an ONNX file here"):
            outputs(path, device=device)
    assert asked[0] == ("CUDAExecutionProvider", {"device_id": "1", "use_tf32": "0"})
    asked.clear()
    pickle.loads(pickle.dumps(as_opaque(path, "auto"))), as_opaque(path), as_opaque(path, "cpu")
    assert [len(provider) == 2 for provider in asked] == [True, True, False, False]
