"""Tiny transformers models that differ from their base model, or from their class's defaults."""

import pytest
import torch

from skshortcut.exceptions import InputError
from skshortcut.models import load_model, load_weights

transformers = pytest.importorskip("transformers")
SIZES = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "image_size": 8,
    "patch_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}


def build(class_name, settings=None, **arguments):
    model_class = getattr(transformers, class_name)
    config = model_class.config_class(**SIZES | (settings or {}))
    return model_class(config, **arguments)


def save_in_each_format(model, folder):
    model.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "state_dict.pt")
    return [folder, folder / "model.safetensors", folder / "state_dict.pt"]


def assert_same_weights(model, expected):
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["transformers/saved/vit", "saved/vit"])
def test_saved_weights_are_not_given_for_random_ones(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # so that a name of the hub's form is a local folder
    saved = build("ViTForImageClassification")
    saved.save_pretrained("saved/vit")
    with pytest.raises(InputError, match="pretrained=False asks for random weights"):
        load_model(name, pretrained=False)
    assert_same_weights(load_model(name, pretrained=True), saved)

    tuned = build("ViTForImageClassification")
    torch.save(tuned.state_dict(), "tuned.pt")
    assert_same_weights(load_model(name, "tuned.pt", pretrained=False), tuned)


@pytest.mark.parametrize(
    ("base_class", "settings"),
    [
        ("ViTForImageClassification", {"num_labels": 3}),
        ("ViTForImageClassification", {"num_channels": 1, "image_size": 16}),
        ("ViTModel", {"num_labels": 3}),
        ("ViTModel", {"id2label": {0: "benign", 1: "malignant", 2: "other"}}),
    ],
)
def test_a_checkpoint_may_differ_from_its_base_model(base_class, settings, tmp_path):
    build(base_class).save_pretrained(tmp_path / "base")
    name = f"transformers/{tmp_path / 'base'}"
    tuned = build("ViTForImageClassification", settings)
    for checkpoint in save_in_each_format(tuned, tmp_path / "tuned"):
        assert_same_weights(load_model(name, checkpoint, **settings), tuned)
    with pytest.raises(ValueError, match="does not fit"):
        load_model(name, **settings)  # some weights would be random


def test_a_checkpoint_must_hold_the_new_head(tmp_path):
    base = build("ViTForImageClassification")
    base.save_pretrained(tmp_path / "base")
    checkpoints = save_in_each_format(base, tmp_path / "old_head")
    checkpoints += save_in_each_format(base.vit, tmp_path / "no_head")
    for checkpoint in checkpoints:
        with pytest.raises(ValueError, match="does not fit.*classifier"):
            load_model(f"transformers/{tmp_path / 'base'}", checkpoint, num_labels=3)


@pytest.mark.parametrize(
    ("class_name", "argument", "value"),
    [
        ("ViTModel", "add_pooling_layer", False),
        ("DeiTModel", "add_pooling_layer", False),
        ("ViTModel", "use_mask_token", True),
    ],
)
def test_the_error_names_the_argument_that_loads_an_encoder(class_name, argument, value, tmp_path):
    encoder = build(class_name, **{argument: value})
    encoder.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f"{argument}={value}"):
        load_model(f"transformers/{tmp_path}")
    assert_same_weights(load_model(f"transformers/{tmp_path}", **{argument: value}), encoder)


def test_a_checkpoint_of_an_encoder_without_a_pooler(tmp_path):
    build("ViTModel").save_pretrained(tmp_path / "base")
    name = f"transformers/{tmp_path / 'base'}"
    tuned = build("ViTModel", add_pooling_layer=False)
    for checkpoint in save_in_each_format(tuned, tmp_path / "tuned"):
        assert_same_weights(load_model(name, checkpoint, add_pooling_layer=False), tuned)
        fresh = build("ViTModel", add_pooling_layer=False)
        assert_same_weights(load_weights(fresh, checkpoint), tuned)
        with pytest.raises(ValueError, match="add_pooling_layer=False"):
            load_model(name, checkpoint)
