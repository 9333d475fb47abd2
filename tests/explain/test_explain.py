import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from networks import Awkward, state_of, tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal
from realdata import AT_64_PIXELS, pretrained, sample
from sklearn.pipeline import make_pipeline
from torch import nn
from torch.nn import functional as F
from torchvision import transforms

from skshortcut import LayerFeatureExtractor, PredictionDepth, ProbeGradCAM, ShortcutLocalizer
from skshortcut.explain import _integrated_gradients, divergent_maps
from skshortcut.injectors import SquareInjector

HEADS = ["contrast", "soft_knn", "output"]
pytestmark = pytest.mark.filterwarnings("ignore:.* heat maps at")


def cam_for(model, layer, images, extraction=None, **options):
    return ProbeGradCAM(LayerFeatureExtractor(model, **extraction or {}), layer, **options).fit(
        *images
    )


def grad_cam(activation, score):
    weights = torch.autograd.grad(score, activation)[0].mean(dim=(2, 3), keepdim=True)
    heat = (weights * activation).sum(dim=1).relu().detach()
    return heat / heat.amax(dim=(1, 2), keepdim=True).clamp(min=1e-30)


def red_detector():
    """One filter sees red, one sees nothing; the second layer spreads that over the image."""
    model = nn.Sequential(
        nn.Conv2d(3, 2, 1, bias=False), nn.ReLU(), nn.Conv2d(2, 2, 3, 2, 1, bias=False)
    )
    model[0].weight.data = torch.tensor([[1.0, -1, -1], [0, 0, 0]])[..., None, None]
    model[2].weight.data.fill_(1)
    return model


@pytest.fixture
def squares(rng):
    X, y = rng.random((120, 16, 16, 3)) / 4, np.arange(120) % 2
    injector = SquareInjector("random", size=4)
    return injector.fit_transform(X[:100], y[:100]), y[:100], injector.inject(X[100:], cue=0)


def hits(maps, masks):
    return np.mean(
        [mask.flat[heat.argmax()] and heat.any() for heat, mask in zip(maps, masks, strict=True)]
    )


def test_the_output_head_is_ordinary_grad_cam(images):
    model, X = tiny_cnn(inplace=False).eval(), images[0][:5]
    found = cam_for(model, "0", images, head="output").explain(X)
    activation = model[0](torch.from_numpy(X).permute(0, 3, 1, 2) / 255)
    best = model[1:](activation).max(dim=1)
    assert_array_equal(found.explained_class, best.indices)
    assert found.maps.any()
    assert_allclose(found.maps, grad_cam(activation, best.values.sum()), atol=1e-4)


def test_the_soft_head_is_the_formula_of_the_paper(images, rng):
    model, X, y = tiny_cnn().eval(), images[0], rng.permutation(images[1])
    found = cam_for(model, "0", (X, y), {"pool": 6}, head="soft_knn", target_class=1).transform(
        X[:4]
    )
    activation = model[0](torch.from_numpy(X).permute(0, 3, 1, 2) / 255)
    rows, score = F.avg_pool2d(activation, 2).flatten(1), 0
    for i in range(4):
        lengths, nearest = (rows[i] - rows.detach()).abs().sum(dim=1).topk(30, largest=False)
        weights = torch.exp(-lengths[1:] / lengths[1:].median().detach())  # less the image itself
        score += weights[y[nearest[1:]] == 1].sum() / weights.sum()
    assert found.any()
    assert_allclose(found, grad_cam(activation, score)[:4], atol=1e-3)


@pytest.mark.parametrize("head", HEADS)
def test_an_in_place_relu_changes_nothing_and_the_model_is_left_alone(head, images):
    model = tiny_cnn()
    twin = tiny_cnn(inplace=False).requires_grad_(False)
    twin.load_state_dict(copy.deepcopy(model.state_dict()))
    model[0].weight.grad = torch.ones_like(model[0].weight)
    before, shuffled = state_of(model), (images[0], np.arange(80) // 40)
    maps = [cam_for(m, "0", shuffled, head=head).transform(images[0][:9]) for m in (model, twin)]
    assert maps[0].any() and state_of(model) == before
    assert_array_equal(*maps)


def test_an_index_error_in_the_model_reaches_the_user(images):
    cam = cam_for(model := Awkward(), "relu:1", images, head="output")
    model.register_forward_hook(lambda *_: [][0])
    before = state_of(model)
    with pytest.raises(IndexError):
        cam.transform(images[0])
    assert state_of(model) == before


def test_unanimous_neighbours_empty_the_soft_map_but_not_the_default(rng):
    X, y = rng.random((120, 16, 16, 3)) / 4, np.arange(120) % 2
    planted = SquareInjector(size=4).fit(X, y).inject(X, y)
    queries, masks = planted.images[1:20:2], planted.masks[1:20:2]
    soft = cam_for(red_detector(), "2", (planted.images, y), head="soft_knn")
    with pytest.warns(UserWarning, match="10 of 10 heat maps .* are empty"):
        found = soft.explain(queries)
    assert found.empty.all() and not found.maps.any()
    assert hits(cam_for(red_detector(), "2", (planted.images, y)).transform(queries), masks) == 1


def test_a_cue_that_saturates_its_detector_is_still_found(squares):
    X, y, planted = squares
    model = red_detector()
    model[1] = nn.Hardtanh(0, 0.6)  # no gradient reaches a red pixel
    cam = cam_for(model, "2", (X, y), {"pool": 1}, target_class=1)
    assert hits(cam.transform(planted.images), planted.masks) == 1


TONES = [lambda x: x, lambda x: ((x - 0.2) / 0.6).clamp(0, 1), lambda x: x.rot90(1, (2, 3)) ** 2]


@pytest.mark.parametrize("tone", TONES)
def test_maps_lie_where_the_cue_is_after_cropping_and_flipping(tone, squares):
    X, y, _ = squares
    image = np.zeros((1, 32, 48, 3))
    image[0, 9:13, 14:18, 0] = 1
    prepare = transforms.Compose(
        [transforms.Resize(20), transforms.CenterCrop(16), transforms.functional.hflip, tone]
    )
    model = nn.Sequential(red_detector()[0], nn.AdaptiveAvgPool2d(1), nn.Flatten())
    cam = cam_for(model, 0, (X, y), {"preprocess": prepare}, head="output", target_class=0)
    (heat,) = cam.transform(image)
    centre = (np.indices(heat.shape) * heat).sum(axis=(1, 2)) / heat.sum()
    assert_allclose(centre, (10.5, 15.5), atol=0.7)


def test_maps_of_a_cropped_volume_lie_where_the_cue_is(rng):
    X, volume = rng.random((60, 1, 16, 20, 24)), np.zeros((1, 1, 16, 20, 24))
    volume[..., 5:7, 11:13, 8:10] = 1
    model = nn.Sequential(nn.Conv3d(1, 1, 1, bias=False), nn.AdaptiveAvgPool3d(1), nn.Flatten())
    nn.init.ones_(model[0].weight)
    cropping = {"preprocess": lambda batch: batch[..., 3:14, 4:18, 5:19].flip(-1), "pool": None}
    cam = cam_for(model, 0, (X, np.arange(60) % 2), cropping, head="output")
    (heat,) = cam.transform(volume)
    centre = (np.indices(heat.shape) * heat).sum(axis=(1, 2, 3)) / heat.sum()
    assert_allclose(centre, (5.5, 11.5, 8.5), atol=0.3)


def test_findings_are_never_ranked_and_one_output_explains_the_positive_class(images):
    X, y = images
    findings = tiny_cnn(n_outputs=14).append(nn.Sigmoid())
    with pytest.raises(ValueError, match="14 outputs.*target_class"):
        cam_for(findings, "2", images, head="output").transform(X[:2])
    found = cam_for(findings, "2", images, head="output", target_class=9).explain(X[:2])
    single = cam_for(
        findings, "2", (X, np.where(y, "b", "a")), head="output", output=lambda out: out[:, 9]
    )
    assert found.explained_class.tolist() == [9, 9]
    assert single.explain(X[:2]).explained_class.tolist() == ["b", "b"]
    assert_array_equal(single.transform(X[:2]), found.maps)


def test_volumes_get_maps_of_their_own_size(rng):
    X, model = rng.random((60, 1, 4, 6, 8)), nn.Sequential(nn.Conv3d(1, 3, 2))
    assert cam_for(model, 0, (X, np.arange(60) % 2)).transform(X[:2]).shape == (2, 4, 6, 8)


def test_a_localizer_leads_to_the_maps_of_its_images(squares):
    X, y, planted = squares
    sharp = red_detector().append(nn.AdaptiveAvgPool2d(1))
    blind = copy.deepcopy(sharp)
    blind[0].weight.data.zero_()
    clean, shortcut = (
        LayerFeatureExtractor(m, ["0", "2"], pool=1).fit(X, y) for m in (blind, sharp)
    )
    clean.reference_["0"][:], clean.reference_["2"][:] = y[:, None], 1 - y[:, None]  # so depth 1
    localizer = ShortcutLocalizer().fit(
        clean.transform(planted.images), shortcut.transform(planted.images)
    )
    found = divergent_maps(localizer, shortcut, planted.images)
    assert_array_equal(
        found.indices, np.flatnonzero(localizer.transform(shortcut.transform(planted.images)))
    )
    assert set(found.layers) == {"0"} and hits(found.maps, planted.masks[found.indices]) == 1


def test_a_pretrained_resnet_goes_from_images_to_depths_to_maps():
    X, y = sample("cifar10", "train", 30, [0, 1])
    extractor = LayerFeatureExtractor(pretrained(), preprocess=AT_64_PIXELS)
    depths = make_pipeline(extractor, PredictionDepth()).fit(X, y).score_samples(X[:4])
    maps = ProbeGradCAM(extractor, int(depths.max())).fit(X, y).transform(X[:4])
    assert maps.shape == (4, 32, 32) and (maps.max(axis=(1, 2)) == 1).all()


def test_an_unsigned_map_shows_evidence_against_the_class(squares):
    X, y, planted = squares
    cam = ProbeGradCAM(LayerFeatureExtractor(red_detector(), ["0"], pool=1), target_class=0).fit(
        X, y
    )
    signed, unsigned = (
        cam.set_params(method=m).transform(planted.images) for m in ("traced", "unsigned")
    )
    assert hits(signed, planted.masks[:]) == 0 and hits(unsigned, planted.masks[:]) == 1


@pytest.mark.parametrize(
    ("positive_only", "heights"),
    [(True, [1, 0.45**0.5, 0.5, 1 / 9]), (False, [1, 0.45**0.5, 0.9**0.5, 1 / 9])],
)
def test_a_spot_is_weighed_by_the_score_that_hiding_it_moves(positive_only, heights):
    heat = np.zeros((1, 32, 32), dtype="f4")
    heat[0, 4, 4], heat[0, 16, 16], heat[0, 28, 4], heat[0, 4, 28] = 9, -5, 3, 2
    losses = np.zeros((32, 32))
    losses[4, 4], losses[16, 16], losses[28, 4] = -2, 4, 3
    (found,) = _integrated_gradients._reweight_by_occlusion(
        heat, lambda window: -(window * losses).sum(axis=(1, 2)), positive_only=positive_only
    )
    assert_allclose(found[[16, 28, 4, 4], [16, 4, 4, 28]], heights, atol=1e-5)


def test_a_map_that_no_check_supports_has_half_the_height(squares):
    X, y, planted = squares
    cam = ProbeGradCAM(LayerFeatureExtractor(red_detector(), ["0"], pool=1)).fit(X, y)
    assert (cam.transform(planted.images).max(axis=(1, 2)) == 1).all()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_integrated_gradients, "N_OCCLUDED_SPOTS", 0)
        assert_allclose(cam.transform(planted.images).max(axis=(1, 2)), 0.5)


def test_named_outputs_are_explained_by_their_names(images):
    (X, y), model = images, tiny_cnn()
    options = {"layer": 0, "head": "output", "method": "hirescam"}
    cam = ProbeGradCAM(LayerFeatureExtractor(model), target_class=1, **options)
    expected = cam.fit(X, y).transform(X[:3])
    model.config = SimpleNamespace(id2label={0: "well", 1: "ill"})
    cam.set_params(target_class="ill").fit(X, np.array(["well", "ill"])[y])
    assert_allclose(cam.transform(X[:3]), expected)


def test_a_saturated_sigmoid_leaves_the_map_of_its_logit(images):
    model = tiny_cnn(n_outputs=1)
    model[-1].bias.data += 30
    maps = [
        ProbeGradCAM(LayerFeatureExtractor(own), 0, head="output", method="hirescam")
        .fit(*images)
        .transform(images[0][:3])
        for own in (model, torch.nn.Sequential(model, torch.nn.Sigmoid()))
    ]
    assert maps[0].any()
    np.testing.assert_allclose(*maps, atol=1e-5)
