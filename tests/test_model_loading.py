import os

import pytest
import torch
from networks import tiny_cnn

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
    model = load_model(name, num_classes=3)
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


def test_the_name_of_published_weights_warns_if_they_are_not_loaded():
    pytest.importorskip("timm")
    with pytest.warns(UserWarning, match="random weights"):
        load_model("timm/resnet10t.c3_in1k")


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
    torch.save(load_model("googlenet", **options).state_dict(), path := tmp_path / "w.pt")
    with pytest.raises(ValueError, match="transform_input=True"):
        load_model("googlenet", path, **options)
    assert load_model("googlenet", path, transform_input=True, **options).transform_input
