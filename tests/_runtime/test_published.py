"""Files and bytes get the preprocessing that was published with the weights."""

import functools
import json

import pytest
import torch
import torchvision
from numpy.testing import assert_allclose
from PIL import Image
from realdata import pretrained
from scans import Reader, scans
from scipy import ndimage

from skshortcut import LayerFeatureExtractor, ShortcutAudit, TorchClassifier
from skshortcut.exceptions import InputError
from skshortcut.images import Preprocess
from skshortcut.injectors import BackgroundInjector
from skshortcut.models import load_model


@pytest.fixture
def photos(rng):
    smooth = ndimage.zoom(rng.random((2, 9, 12, 3)), (1, 30, 30, 1), order=1)
    return (255 * smooth).astype("u1")


def logits(model, X, layer="fc", **options):
    return LayerFeatureExtractor(model, layer, **options).fit_transform(X)[layer]


def through(transform, model, X):
    return model(torch.stack([transform(Image.fromarray(image)) for image in X])).detach()


@pytest.mark.parametrize("is_ours", [True, False])
def test_timms_weights(is_ours, photos):
    model, timm = pretrained(), pytest.importorskip("timm")
    model = load_model("timm/resnet18.a1_in1k", pretrained=True) if is_ours else model
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    assert_allclose(logits(model, photos), through(transform, model, photos), atol=0.25)
    floats = torch.tensor(photos).permute(0, 3, 1, 2) / 255
    assert_allclose(logits(model, floats), model(floats).detach(), atol=1e-3)
    with pytest.raises(InputError, match="one kind cannot follow the other"):
        LayerFeatureExtractor(model, "fc").fit(floats).transform(photos)
    tuned = TorchClassifier(pretrained(), max_epochs=1, output=lambda z: z[:, :2]).fit(
        photos, [0, 1]
    )
    assert_allclose(logits(tuned, photos), logits(tuned.model_, photos, preprocess="published"))
    with pytest.raises(InputError, match="preprocess='published'"):
        logits(tuned.model_, photos)


def test_a_checkpoint_of_a_public_architecture_needs_a_choice(photos, tmp_path):
    torch.save(torchvision.models.resnet18().state_dict(), path := tmp_path / "w.pt")
    model = load_model("torchvision/resnet18", path)
    with pytest.raises(InputError, match="'published'.*'none'.*Preprocess"):
        logits(model, photos)
    choices = {
        "published": torchvision.models.ResNet18_Weights.DEFAULT.transforms(),
        "none": torchvision.transforms.ToTensor(),
    }
    for choice, transform in choices.items():
        assert_allclose(
            logits(model, photos, preprocess=choice), through(transform, model, photos), atol=0.02
        )


def test_a_saved_transformer_brings_its_processor(photos, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 8, "patch_size": 4}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    model = load_model(f"transformers/{tmp_path}")
    with pytest.raises(InputError, match="do not say how"):
        logits(model, photos, "classifier")
    (processor := transformers.ViTImageProcessor(size={"height": 8, "width": 8})).save_pretrained(
        tmp_path
    )
    expected = model(**processor(list(photos), return_tensors="pt")).logits.detach()
    assert_allclose(logits(model, photos, "classifier"), expected, atol=1e-5)


def test_timms_processor_in_transformers(photos):
    kind = pytest.importorskip("transformers").TimmWrapperImageProcessor
    settings = {"input_size": (3, 8, 8), "mean": (0.5,) * 3, "std": (0.25,) * 3, "crop_pct": 1}
    processor, model = kind(settings), torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1))
    expected = processor(list(map(Image.fromarray, photos)))["pixel_values"].flatten(1)
    assert_allclose(logits(model, photos, "0:input", preprocess=processor), expected, atol=0.03)


def test_bytes_that_contradict_the_batch_norm_are_refused(rng):
    X = rng.integers(256, size=(16, 8, 8), dtype="u1")
    model, normalise = (
        torch.nn.Sequential(torch.nn.Conv2d(1, 2, 1), torch.nn.BatchNorm2d(2)),
        Preprocess(mean=0.4, std=0.2),
    )
    torch.optim.swa_utils.update_bn([normalise(torch.tensor(X[:, None]) / 255)] * 100, model)
    with pytest.raises(InputError, match="0.2 times the spread"):
        logits(model, X, "0")
    assert all(
        len(logits(model, X, "0", preprocess=choice)) == 16 for choice in (normalise, "none")
    )


def test_the_settings_hold_no_path_of_a_users_objects(rng, tmp_path):
    X, y, _ = scans(rng, 60)
    paths = [tmp_path / f"MRN{i}.png" for i in range(2)]
    for path in paths:
        Image.new("L", (16, 16), 99).save(path)
    secret = functools.partial(lambda x, path: x, path=paths[0])
    audit = ShortcutAudit(
        Reader(),
        preprocess=secret,
        output=secret,
        injectors=[BackgroundInjector(paths, background_labels=[0, 1])],
    )
    assert "MRN" not in json.dumps(audit.fit(X, y).summary())


@pytest.mark.parametrize(
    ("settings", "divisor"),
    [
        ({}, 1),
        ({"do_rescale": False}, 255),
        ({"do_rescale": False, "image_mean": [124.0] * 3, "image_std": [58.0] * 3}, 1),
    ],
)
def test_a_processor_is_given_the_scale_that_it_is_set_up_for(settings, divisor, photos):
    kind = pytest.importorskip("transformers").ViTImageProcessor
    processor, model = (
        kind(do_resize=False, **settings),
        torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1)),
    )
    X = photos[:, :8, :8]
    expected = processor(list(X.astype("f4") / divisor), return_tensors="pt")["pixel_values"]
    found = logits(model, X, "0:input", preprocess=processor)
    assert_allclose(found, expected.flatten(1), atol=1e-5)
    assert abs(found).max() < 3
    if divisor == 1:
        with pytest.raises(InputError, match="Divide floats in 0..255"):
            logits(model, X.astype("f4"), "0", preprocess=processor)
