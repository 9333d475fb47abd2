"""Files and bytes get the preprocessing that was published with the weights."""

import functools
import json
import pickle

import numpy as np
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
from skshortcut.models import load_model, load_weights


@pytest.fixture
def photos(rng):
    smooth = ndimage.zoom(rng.random((2, 9, 12, 3)), (1, 30, 30, 1), order=1)
    return (255 * smooth).astype("u1")


def logits(model, X, layer="fc", **options):
    return LayerFeatureExtractor(model, layer, **options).fit_transform(X)[layer]


def through(transform, model, X):
    return model(torch.stack([transform(Image.fromarray(image)) for image in X])).detach()


@pytest.mark.slow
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


@pytest.mark.slow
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
    processor = transformers.ViTImageProcessor(size={"height": 8, "width": 8})
    processor.save_pretrained(tmp_path)
    model = load_model(f"transformers/{tmp_path}")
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


TIMM_NAME = "test_resnet.r160_in1k"
OLD_COMMIT = "a" * 40
MAIN_COMMIT = "b" * 40


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty default cache, with the hub switched off."""
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "default"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "default"


def snapshot(cache, repository, commit=MAIN_COMMIT):
    """Return the folder in which a cache keeps one commit of a repository."""
    root = cache / f"models--{repository.replace('/', '--')}"
    (root / "refs").mkdir(parents=True, exist_ok=True)
    (root / "refs" / "main").write_text(MAIN_COMMIT)
    folder = root / "snapshots" / commit
    folder.mkdir(parents=True)
    return folder


def publish_vit(folder, mean):
    """Save a tiny model, with a processor that turns a black image into ``-mean``."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 8, "patch_size": 4}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    model = transformers.ViTForImageClassification(config)
    model.save_pretrained(folder)
    processor = transformers.ViTImageProcessor(
        size={"height": 8, "width": 8}, image_mean=[mean] * 3, image_std=[1.0] * 3
    )
    processor.save_pretrained(folder)
    return model


def publish_timm(cache):
    """Put tiny weights in a cache. Their published mean and std turn a black image into -1."""
    timm = pytest.importorskip("timm")
    path = snapshot(cache, f"timm/{TIMM_NAME}") / "model.safetensors"
    pytest.importorskip("safetensors.torch").save_file(
        timm.create_model(TIMM_NAME).state_dict(), path
    )
    return path


def black_pixel(model, **options):
    """Return the value that a black pixel has when it reaches the model."""
    name = next(name for name, part in model.named_modules() if isinstance(part, torch.nn.Conv2d))
    X = np.zeros((2, 8, 8, 3), dtype="u1")
    return float(logits(model, X, f"{name}:input", **options).mean())


def assert_asks_for_a_choice(model):
    with pytest.raises(InputError, match="preprocess='none'.*Preprocess"):
        black_pixel(model)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, -0.125),
        ({"revision": OLD_COMMIT}, -0.25),
        ({"subfolder": "small"}, -0.5),
        ({"cache_dir": "other"}, -0.75),
    ],
)
def test_hub_arguments_reach_the_processor(arguments, expected, hub_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main = snapshot(hub_cache, "lab/net")
    publish_vit(main, 0.125)
    publish_vit(snapshot(hub_cache, "lab/net", OLD_COMMIT), 0.25)
    publish_vit(main / "small", 0.5)
    publish_vit(snapshot(tmp_path / "other", "lab/net"), 0.75)

    model = load_model("lab/net", **arguments)
    assert black_pixel(model) == pytest.approx(expected)

    torch.save(model.state_dict(), "tuned.pt")
    tuned = load_model("lab/net", "tuned.pt", **arguments)
    assert_asks_for_a_choice(tuned)
    assert black_pixel(tuned, preprocess="published") == pytest.approx(expected)


def test_the_processor_is_the_one_that_was_saved_with_the_weights(tmp_path):
    publish_vit(tmp_path / "run", 0.25)
    pickled = pickle.dumps(load_model(f"transformers/{tmp_path / 'run'}", token="not-a-token"))
    publish_vit(tmp_path / "run", 0.5)
    assert black_pixel(pickle.loads(pickled)) == pytest.approx(-0.25)
    assert b"skshortcut." not in pickled
    assert b"not-a-token" not in pickled


def test_a_transformer_that_the_user_loaded(hub_cache, tmp_path):
    auto = pytest.importorskip("transformers").AutoModelForImageClassification
    publish_vit(snapshot(hub_cache, "lab/net"), 0.125)
    publish_vit(snapshot(hub_cache, "lab/net", OLD_COMMIT), 0.25)
    built_from_config = publish_vit(tmp_path / "run", 0.5)

    assert black_pixel(auto.from_pretrained("lab/net")) == pytest.approx(-0.125)
    assert black_pixel(auto.from_pretrained("lab/net", dtype="bfloat16")) == pytest.approx(-0.125)
    assert black_pixel(auto.from_pretrained(tmp_path / "run")) == pytest.approx(-0.5)

    assert_asks_for_a_choice(auto.from_pretrained("lab/net", revision=OLD_COMMIT))
    assert_asks_for_a_choice(auto.from_config(auto.from_pretrained("lab/net").config))
    assert_asks_for_a_choice(load_weights(auto.from_pretrained("lab/net"), tmp_path / "run"))
    assert_asks_for_a_choice(built_from_config)

    moved = auto.from_pretrained(tmp_path / "run")
    (tmp_path / "run").rename(tmp_path / "elsewhere")
    assert_asks_for_a_choice(moved)


def test_timm_weights_from_elsewhere_need_a_choice(hub_cache, tmp_path):
    timm = pytest.importorskip("timm")
    path = publish_timm(tmp_path / "other")
    from_file = {"pretrained": True, "pretrained_cfg_overlay": {"file": str(path)}}
    models = [
        timm.create_model(TIMM_NAME, pretrained=True, cache_dir=tmp_path / "other"),
        timm.create_model(TIMM_NAME, **from_file),
        timm.create_model(TIMM_NAME, checkpoint_path=path),
        load_weights(timm.create_model(TIMM_NAME), path),
        load_model(f"timm/{TIMM_NAME}", **from_file),
    ]
    for model in models:
        assert_asks_for_a_choice(model)
        assert black_pixel(model, preprocess="published") == pytest.approx(-1)

    model = load_model(f"timm/{TIMM_NAME}", pretrained=True, cache_dir=tmp_path / "other")
    assert black_pixel(model) == pytest.approx(-1)


@pytest.mark.parametrize("loader", ["load_model", "timm"])
@pytest.mark.parametrize("changed", ["conv1.0.weight", "fc.weight", "bn1.running_mean"])
def test_a_change_to_any_weight_needs_a_choice(loader, changed, hub_cache):
    publish_timm(hub_cache)
    load = load_model if loader == "load_model" else pytest.importorskip("timm").create_model
    model = load(TIMM_NAME, pretrained=True)
    assert black_pixel(model) == pytest.approx(-1)
    model.state_dict()[changed].add_(1e-6)
    assert_asks_for_a_choice(model)


def test_published_weights_may_lose_their_head_or_get_one_from_load_model(hub_cache):
    publish_timm(hub_cache)
    headless = pytest.importorskip("timm").create_model(TIMM_NAME, pretrained=True, num_classes=0)
    assert black_pixel(headless) == pytest.approx(-1)
    assert black_pixel(load_model(TIMM_NAME, pretrained=True, num_classes=2)) == pytest.approx(-1)


@pytest.mark.parametrize("setting", [{"crop_mode": "border"}, {"input_size": (3, 64, 32)}])
def test_a_crop_that_is_not_reproduced_is_refused(setting):
    model = pytest.importorskip("timm").create_model(TIMM_NAME, pretrained_cfg_overlay=setting)
    with pytest.raises(InputError, match="Pass preprocess='none'"):
        black_pixel(model, preprocess="published")


def publish_clip(folder, mean):
    """Save a tiny image-text model that knows the words "a" and "b", and its processor."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    sizes["num_attention_heads"] = 1
    config = transformers.CLIPConfig(
        text_config=sizes | {"vocab_size": 4, "bos_token_id": 0, "eos_token_id": 1},
        vision_config=sizes | {"image_size": 8, "patch_size": 4},
    )
    model = transformers.CLIPModel(config).eval()
    model.save_pretrained(folder)
    vocabulary = {"<|startoftext|>": 0, "<|endoftext|>": 1, "a</w>": 2, "b</w>": 3}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=4)
    images = transformers.CLIPImageProcessor(
        size=8, crop_size=8, image_mean=[mean] * 3, image_std=[1.0] * 3
    )
    transformers.CLIPProcessor(images, tokenizer).save_pretrained(folder)
    return model


def test_a_zero_shot_classifier_is_of_one_revision(hub_cache):
    clip = publish_clip(snapshot(hub_cache, "lab/clip", OLD_COMMIT), 0.25)
    model = load_model("lab/clip", prompts=["a", "b"], revision=OLD_COMMIT)
    tokens = torch.tensor([[0, 2, 1, 1], [0, 3, 1, 1]])
    expected = clip(tokens, torch.full((2, 3, 8, 8), -0.25)).logits_per_image.detach()
    assert_allclose(logits(model, np.zeros((2, 8, 8, 3), dtype="u1"), "head"), expected, atol=1e-4)

    model.head.bias.data += 1
    assert_asks_for_a_choice(model)
