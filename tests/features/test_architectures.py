"""``layers="auto"`` and the layouts, against what each architecture is known to be."""

import re

import numpy as np
import pytest
import torch
import torchvision
from numpy.testing import assert_allclose
from torch import nn

from skshortcut import LayerFeatureExtractor
from skshortcut.models import make_model, probe_layers
from skshortcut.models._architectures import ARCHITECTURES

timm = pytest.importorskip("timm")
transformers = pytest.importorskip("transformers")
vision = torchvision.models


def planned(model, size, **options):
    shape = (size, size) if isinstance(size, int) else size
    return LayerFeatureExtractor(model, **options).fit(np.zeros((1, 3, *shape), dtype="f4"))


def hugging_face(kind, **settings):
    config = getattr(transformers, f"{kind}Config")(**settings)
    return getattr(transformers, f"{kind}ForImageClassification")(config)


TINY_VIT = {"embed_dim": 16, "depth": 3, "num_heads": 2, "patch_size": 8}
# A builder, the image size, the number of layers, and what all of their names look like.
MODELS = {
    "resnet": (vision.resnet18, 32, 17, r"(layer\d\.\d\.)?conv\d"),
    "vgg": (vision.vgg11, 32, 8, r"features\.\d+"),
    "densenet": (vision.densenet121, 32, 120, r".*conv\d?"),
    "inception": (lambda: vision.inception_v3(init_weights=False), 75, 94, r"(Conv|Mixed).*conv"),
    "efficientnet": (vision.efficientnet_b0, 32, 49, r"features[\w.]*\.0"),
    "convnext": (vision.convnext_tiny, 32, 22, r"features\.(\d\.\d|.*block\.0)"),
    "vit": (lambda: vision.VisionTransformer(32, 8, 3, 2, 16, 16), 32, 3, r".*encoder_layer_\d"),
    "swin": (vision.swin_t, 64, 12, r"features\.[1357]\.\d"),
    "timm resnet": (lambda: timm.create_model("seresnet18"), 32, 17, r"(layer\d\.\d\.)?conv\d"),
    "timm vgg": (lambda: timm.create_model("vgg11"), 32, 10, r"features\.\d+|pre_logits\.fc\d"),
    "timm densenet": (lambda: timm.create_model("densenet121"), 32, 120, r".*conv\d?"),
    "timm inception": (lambda: timm.create_model("inception_v3"), 75, 94, r"(Conv|Mixed).*conv"),
    "timm efficientnet": (lambda: timm.create_model("efficientnet_b0"), 32, 49, r"(?!.*\.se\.).*"),
    "timm convnext": (lambda: timm.create_model("convnext_tiny"), 32, 22, r".*(\.[01]|conv_dw)"),
    "timm vit": (lambda: timm.models.VisionTransformer(32, **TINY_VIT), 32, 3, r"blocks\.\d"),
    "timm swin": (
        lambda: timm.create_model("swin_tiny_patch4_window7_224", img_size=64),
        64,
        12,
        r".*blocks\.\d",
    ),
    "hugging face vit": (
        lambda: hugging_face("ViT", hidden_size=24, num_hidden_layers=3, image_size=32),
        32,
        3,
        r".*layers?\.\d",
    ),
    "hugging face resnet": (
        lambda: hugging_face("ResNet", depths=[1, 1], hidden_sizes=[8, 16]),
        32,
        7,
        r"(?!.*shortcut).*convolution",
    ),
}


@pytest.fixture
def unset_weights(monkeypatch):
    """Structure is all that these tests read, and random numbers take most of their time."""
    for name in ("normal_", "uniform_", "erfinv_"):
        monkeypatch.setattr(torch.Tensor, name, lambda self, *args, **kwargs: self.zero_())


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_auto_finds_the_main_path(name, unset_weights):
    build, size, count, pattern = MODELS[name]
    *names, head_input = planned(build(), size).layer_names_
    assert re.fullmatch(r"(.*\.)?(fc|head|classifier)(\.\d)?:input", head_input)
    assert len(names) == count
    assert [name for name in names if not re.fullmatch(pattern, name)] == []


@torch.no_grad()
def test_class_and_register_tokens_are_kept_beside_a_pooled_oblong_grid(rng):
    model = timm.models.VisionTransformer((32, 64), reg_tokens=4, **TINY_VIT).eval()
    X = rng.random((2, 3, 32, 64), dtype="f4")
    extractor = LayerFeatureExtractor(model, pool=4)
    feats = extractor.fit_transform(X)
    row = extractor.layer_table_.loc["blocks.2"].tolist()
    assert row == [2, (37, 16), "tokens", (4, 8), 21 * 16, 21 * 16 * 4]
    model.norm = nn.Identity()
    tokens = model.forward_features(torch.from_numpy(X)).numpy()
    grid = tokens[:, 5:].reshape(2, 4, 4, 2, 16).mean(axis=3).transpose(0, 3, 1, 2)
    expected = np.hstack([tokens[:, :5].reshape(2, -1), grid.reshape(2, -1)])
    assert_allclose(feats["blocks.2"], expected, atol=1e-5)


def test_layout_is_found_per_layer_even_where_all_axes_are_equal():
    block = vision.convnext.CNBlock(12, 1.0, 0.0)
    model = nn.Sequential(nn.Conv2d(3, 12, 1), block)
    layers = ["1.block.0", "1.block.1", "1.block.2", "1.block.5", "1.block.6", "1"]
    first, last = "channels_first", "channels_last"
    table = planned(model, 12, layers=layers).layer_table_
    assert table["layout"].tolist() == [first, last, last, last, first, first]
    forced = planned(model, 12, layers=layers, layout={"1": "flat"}).layer_table_
    assert forced.loc["1", ["layout", "width"]].tolist() == ["flat", 12**3]


def test_a_sequence_first_transformer_gives_the_features_of_a_batch_first_one(rng):
    class Encoder(nn.Module):
        def __init__(self, batch_first):
            super().__init__()
            self.axis = int(not batch_first)
            self.patches = nn.Conv2d(3, 8, 4, 4)
            self.block = nn.TransformerEncoderLayer(8, 2, 8, batch_first=batch_first)

        def forward(self, x):
            return self.block(self.patches(x).flatten(2).mT.movedim(0, self.axis))

    one, other, X = Encoder(True), Encoder(False), rng.random((5, 3, 16, 16))
    other.load_state_dict(one.state_dict())
    feats = [LayerFeatureExtractor(model, pool=2).fit_transform(X) for model in (one, other)]
    assert feats[1].widths == {"block": 32}
    assert_allclose(*feats, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count"), list(zip(ARCHITECTURES, (13, 17, 33, 13, 120, 94), strict=True))
)
def test_the_papers_models_take_small_grey_images(name, count, unset_weights):
    model = make_model(name, 7, in_channels=1, image_size=28)
    assert model(torch.zeros(2, 1, 28, 28)).shape == (2, 7)
    *before_head, _ = LayerFeatureExtractor(model).list_layers(np.zeros((1, 28, 28)))
    assert before_head == probe_layers(model, "boland") and len(before_head) == count


def test_murali_probes_what_a_densenet_has_gathered(unset_weights):
    model = make_model("densenet121", image_size=32)
    table = planned(model, 32, layers=probe_layers(model, "murali")).layer_table_
    assert len(table) == 29
    # The paper's layers 4, 40 and 88 follow the first dense layer of blocks 1, 3 and 4.
    assert [table["shape"].iloc[n // 4 - 1][0] for n in (4, 40, 88)] == [
        64 + 32,
        256 + 32,
        512 + 32,
    ]
