"""A large model runs in the channels-last format, which changes neither it nor its results."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn.utils import prune

from skshortcut import LayerFeatureExtractor, ShortcutRepair


def wide_network():
    """Its head is a convolution as large as the map that it reads."""
    return nn.Sequential(
        nn.Conv2d(3, 128, 3, stride=4),
        nn.Conv2d(128, 128, 3, padding=1),
        nn.Conv2d(128, 2, 3),
        nn.Flatten(),
    )


def assert_exact_features(model, X):
    with torch.no_grad():
        expected = model[:2](torch.from_numpy(X).permute(0, 3, 1, 2).contiguous() / 255)
    features = LayerFeatureExtractor(model, "1").fit(X).transform(X)["1"]
    assert_allclose(features, expected.flatten(1), atol=1e-5)


def test_the_kernels_are_reordered_and_put_back_even_after_an_error(images):
    X, _ = images
    model = wide_network()
    parameters = list(model.parameters())
    assert_exact_features(model, X)

    def fail_if_reordered(layer, inputs):
        if len(inputs[0]) > 32 and not layer.weight.is_contiguous():
            raise KeyboardInterrupt

    model[1].register_forward_pre_hook(fail_if_reordered)
    with pytest.raises(KeyboardInterrupt):
        np.asarray(LayerFeatureExtractor(model).fit_transform(X))
    for before, after in zip(parameters, model.parameters(), strict=True):
        assert after is before and after.is_contiguous() and after.requires_grad


@pytest.mark.parametrize("kind", ["pruned", "weight norm", "made in inference mode"])
def test_unusual_kernels(kind, images):
    with torch.inference_mode(kind == "made in inference mode"):
        model = wide_network()
    if kind == "pruned":
        prune.l1_unstructured(model[1], "weight", 0.5)
    elif kind == "weight norm":
        nn.utils.parametrizations.weight_norm(model[1])
    assert_exact_features(model, images[0])


def test_a_model_that_views_its_kernel_keeps_the_usual_format(images):
    def view_kernel(layer, inputs):
        layer.weight.view(-1)

    model = wide_network()
    model[1].register_forward_pre_hook(view_kernel)
    assert_exact_features(model, images[0])


@pytest.mark.usefixtures("few_penalties")
@pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ShortcutWarning")
def test_a_reordered_head_is_still_repaired(images):
    X, y = images
    model = wide_network()
    model[2].weight.data[1] += mean_difference(model, X, y)
    repair = ShortcutRepair(model, "last_layer", validate=False, prevalence=0.5)
    assert repair.fit(X, y, np.arange(80) // 40).score(X, y) > 0.9


def mean_difference(model, X, y):
    """Return the difference between the classes in the maps that the head reads."""
    with torch.no_grad():
        maps = model[:2](torch.from_numpy(X).permute(0, 3, 1, 2) / 255)
    return maps[y == 1].mean(dim=0) - maps[y == 0].mean(dim=0)
