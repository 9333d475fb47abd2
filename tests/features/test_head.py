"""The head's input as the last default layer, and the model's outputs beside the layers."""

import numpy as np
import pytest
import torch
from networks import tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from skshortcut import LayerFeatureExtractor, LayerFeatures, ProbeGradCAM
from skshortcut.explain import layer_maps


def as_tensor(X):
    return torch.from_numpy(X).permute(0, 3, 1, 2) / 255


def pooled_convolution(*head):
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveMaxPool2d(1), nn.Flatten(), *head)


class Branches(nn.Module):
    """Two linear layers on one embedding. ``returns`` chooses the result from the three."""

    def __init__(self, returns):
        super().__init__()
        self.body = pooled_convolution()
        self.first = nn.Linear(4, 2)
        self.second = nn.Linear(4, 2)
        self.returns = returns

    def forward(self, x):
        embedding = self.body(x)
        return self.returns(embedding, self.first(embedding), self.second(embedding))


@pytest.mark.parametrize(
    ("model", "names", "n_outputs"),
    [
        (pooled_convolution(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 2)), ["0", "5:input"], 2),
        (pooled_convolution(nn.Linear(4, 2), nn.Softmax(1)), ["0", "3:input"], 2),
        (pooled_convolution(), ["0", "1"], None),  # no linear head, so the output is the probe
        (nn.Sequential(nn.Flatten(), nn.Linear(432, 3), nn.Linear(3, 2)), ["1", "2"], None),
        (nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()), ["0"], None),
        (Branches(lambda embedding, first, _: (embedding, first)), ["body.0", "first:input"], 2),
        (Branches(lambda _, *heads: torch.cat(heads, dim=1)), ["body.0", "second:input"], 4),
        (Branches(lambda _, *heads: heads), ["body.0", "first:input"], None),
    ],
)
def test_auto_ends_at_the_head(model, names, n_outputs, images):
    features = LayerFeatureExtractor(model).fit_transform(*images)
    assert features.layer_names == names
    assert n_outputs == (None if features.outputs is None else features.outputs.shape[1])


@torch.no_grad()
@pytest.mark.parametrize("options", [{}, {"max_memory": 0}, {"layout": "channels_first"}])
def test_the_heads_input_and_the_outputs_are_the_models_own(options, images):
    X, y = images
    model = tiny_cnn().eval()
    features = LayerFeatureExtractor(model, **options).fit(X, y).transform(X)
    assert_allclose(features["9:input"], model[:9](as_tensor(X)), atol=1e-6)
    assert_allclose(features.outputs, model(as_tensor(X)), atol=1e-6)
    assert_array_equal(features[[5, 2]].outputs, features.outputs[[5, 2]])
    assert features.reference.outputs.shape == (len(features.reference), 2)


@pytest.mark.parametrize(
    ("layers", "names", "has_outputs"),
    [
        (["0", "2"], ["0", "2"], True),
        (["auto", "9:input"], ["0", "2", "6", "9:input"], True),
        (["auto", "9"], ["0", "2", "6", "9"], False),
    ],
)
def test_named_layers_stay_as_they_are_given(layers, names, has_outputs, images):
    features = LayerFeatureExtractor(tiny_cnn(), layers).fit_transform(*images)
    assert features.layer_names == names
    assert (features.outputs is not None) == has_outputs


def test_outputs_need_a_row_for_each_sample():
    assert LayerFeatures({"a": np.eye(3)}, outputs=[1, 2, 3]).outputs.shape == (3, 1)
    with pytest.raises(ValueError, match="one row for each of 3 samples"):
        LayerFeatures({"a": np.eye(3)}, outputs=[1, 2])


@pytest.mark.filterwarnings("ignore:.* heat maps at")
def test_heat_maps_are_drawn_before_the_heads_input(images):
    X, y = images
    extractor = LayerFeatureExtractor(tiny_cnn())
    for position, name in {-1: "6", -2: "2", 2: "6", 3: "6"}.items():
        assert ProbeGradCAM(extractor, position).fit(X, y).layer_name_ == name
    explained = layer_maps(extractor.fit(X, y), X, {"9:input": [0]}, method="gradcam")
    assert explained.layers.tolist() == ["6"]
