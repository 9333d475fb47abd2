import argparse
import os

import numpy as np
import pytest
import torch
import torchvision
from networks import tiny_cnn
from numpy.testing import assert_allclose
from PIL import Image
from scans import Reader

from skshortcut import LayerFeatureExtractor
from skshortcut.models import load_model, load_weights


@pytest.mark.parametrize(
    "prefix", ["", "module.", "_orig_mod.", "module._orig_mod.", "net._orig_mod."]
)
@pytest.mark.parametrize("container", [None, "state_dict", "safetensors"])
def test_checkpoints_as_wrappers_save_them(prefix, container, tmp_path):
    weights = tiny_cnn(n_outputs=3).state_dict()
    saved = {prefix + name: value for name, value in weights.items()}
    path = tmp_path / f"weights.{container}"
    if container == "safetensors":
        pytest.importorskip("safetensors.torch").save_file(saved, path)
    else:
        torch.save({container: saved, "epoch": 3} if container else saved, path)
    state = torch.get_rng_state()
    model = load_model("networks:tiny_cnn", path, n_outputs=3)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert not model.training and torch.equal(state, torch.get_rng_state())
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(ValueError, match="truncated, damaged"):
        load_weights(model, path)


@pytest.mark.parametrize(
    ("name", "library"), [("resnet18", "torchvision"), ("timm/resnet10t", "timm")]
)
def test_models_by_name(name, library):
    pytest.importorskip(library)
    model = load_model(name, pretrained=False, num_classes=3)
    assert type(model).__module__.startswith(library) and model.fc.out_features == 3


def test_a_misfit_is_named_and_loads_nothing():
    model, other = tiny_cnn(), tiny_cnn(n_outputs=3).state_dict()
    first = model[0].weight.clone()
    other["extra"] = other.pop("2.bias")
    with pytest.raises(ValueError, match=r"missing: '2.bias'; unexpected: 'extra'.*\(3, 5\) saved"):
        load_weights(model, other)
    assert torch.equal(model[0].weight, first)
    both = {"student": model.state_dict(), "teacher": tiny_cnn().state_dict()}
    with pytest.raises(ValueError, match="'student', 'teacher'. Pass key="):
        load_weights(model, both)
    assert torch.equal(
        load_weights(model, both, key="teacher")[0].weight, both["teacher"]["0.weight"]
    )
    for name in ("resnet19", "networks:nothing"):
        with pytest.raises(ValueError, match=name):
            load_model(name)


def test_pickled_code_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Payload()}, tmp_path / "bad.pt")
    with pytest.raises(ValueError, match="would run code"):
        load_weights(tiny_cnn(), tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["timm/resnet10t.c3_in1k", "torchvision/resnet18", "resnet18"])
def test_random_weights_must_be_asked_for(name):
    with pytest.raises(ValueError, match="random weights"):
        load_model(name)


def test_a_running_average_must_be_chosen_and_a_loss_is_passed_over():
    model, weights = tiny_cnn(), tiny_cnn().state_dict()
    with pytest.raises(ValueError, match="'model_ema'. Pass key="):
        load_weights(model, {"model": model.state_dict(), "model_ema": weights})
    saved = {f"net.{name}": value for name, value in weights.items()}
    load_weights(model, {"state_dict": saved | {"loss_fn.pos_weight": torch.ones(1)}})
    torch.testing.assert_close(model.state_dict(), weights)
    with pytest.raises(ValueError, match="does not fit"):
        load_weights(model, saved | {"head.weight": torch.ones(1)})


def test_what_a_checkpoint_does_not_record_is_asked_for(tmp_path):
    options = {"aux_logits": False, "init_weights": False}
    torch.save(
        load_model("googlenet", pretrained=False, **options).state_dict(), path := tmp_path / "w.pt"
    )
    with pytest.raises(ValueError, match="transform_input=True"):
        load_model("googlenet", path, **options)
    assert load_model("googlenet", path, transform_input=True, **options).transform_input


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


def test_settings_and_scores_beside_the_weights_are_ignored(tmp_path):
    lightning = pytest.importorskip("lightning.fabric.utilities.data")
    model, allowed = Reader(0.25), torch.serialization.get_safe_globals()
    extras = {
        "args": argparse.Namespace(out=tmp_path),
        "auc": np.float64(0.9),
        "seen": np.arange(3),
    }
    weights = {f"model.net.{key}": value for key, value in model.state_dict().items()}
    torch.save(
        {"state_dict": weights, "hparams": lightning.AttributeDict(a=1), **extras},
        tmp_path / "w.pt",
    )
    assert same_weights(load_weights(Reader(), tmp_path / "w.pt"), model)
    assert set(torch.serialization.get_safe_globals()) == set(allowed)
    torch.save({"model": model}, tmp_path / "whole.pt")
    with pytest.raises(ValueError, match="would run code"):
        load_weights(Reader(), tmp_path / "whole.pt")


def test_chexnets_key_names():
    saved, fresh = (torchvision.models.DenseNet(4, (1, 1), 4, num_classes=14) for _ in range(2))
    weights = {}
    for key, value in saved.state_dict().items():
        for new, old in {
            "r1.norm": "r1.norm.",
            "r1.conv": "r1.conv.",
            "classifier": "classifier.0",
        }.items():
            key = key.replace(new, old)
        weights[f"module.densenet121.{key}"] = value
    assert "module.densenet121.features.denseblock1.denselayer1.conv.2.weight" in weights
    assert same_weights(load_weights(fresh, {"state_dict": weights}), saved)


def test_save_pretrained_and_an_image_processor(tmp_path, rng):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 8, "patch_size": 4}

    def build(n_layers=1):
        config = transformers.ViTConfig(num_hidden_layers=n_layers, num_attention_heads=1, **sizes)
        return transformers.ViTForImageClassification(config).eval()

    (model := build()).save_pretrained(tmp_path)
    for source in (tmp_path, tmp_path / "model.safetensors"):
        assert same_weights(load_weights(build(), source), model)
        with pytest.raises(ValueError, match="does not fit.*missing"):
            load_weights(build(2), source)
    assert same_weights(load_model(f"transformers/{tmp_path}"), model)

    processor, X = (
        transformers.ViTImageProcessor(size={"height": 8, "width": 8}),
        rng.integers(256, size=(3, 12, 12, 3), dtype="u1"),
    )
    expected = model(**processor(list(map(Image.fromarray, X)), return_tensors="pt")).logits
    found = LayerFeatureExtractor(model, "classifier", preprocess=processor).fit_transform(X)
    assert_allclose(found["classifier"], expected.detach(), atol=1e-5)
    with pytest.raises(ValueError, match="divide them by 255 again"):
        LayerFeatureExtractor(
            model, preprocess=lambda x: processor(x, return_tensors="pt")["pixel_values"]
        ).fit(X)
