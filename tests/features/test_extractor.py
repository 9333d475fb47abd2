import copy

import numpy as np
import pytest
import sklearn
import torch
from networks import Awkward, state_of, tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch import nn
from torch.overrides import TorchFunctionMode

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier, probe_accuracy
from skshortcut._runtime import run_tapped
from skshortcut.features._summaries import PooledFeatures
from skshortcut.images import Preprocess


def as_tensor(X):
    return torch.from_numpy(X).permute(0, 3, 1, 2) / 255


def extract(model, X, **options):
    return LayerFeatureExtractor(model, **options).fit_transform(X)


@torch.no_grad()
def test_features_are_block_means_from_before_an_in_place_relu(images):
    X, model = images[0], tiny_cnn()
    feats = extract(model, X, pool=6, batch_size=7)
    model.eval()
    first = model[0](as_tensor(X)).numpy().reshape(80, 4, 6, 2, 6, 2).mean(axis=(3, 5))
    assert feats.layer_names == ["0", "2", "6", "9:input"] and first.min() < 0
    assert_allclose(feats["0"], first.reshape(80, -1), atol=1e-6)
    assert_allclose(feats["6"], model[:7](as_tensor(X)).flatten(1), atol=1e-6)


@torch.no_grad()
def test_layers_come_in_execution_order_with_a_name_for_each_call(images):
    X, model = images[0][:4], Awkward()
    feats = extract(model, X, layers=["late", nn.ReLU, "e*", "late:input"], pool=None)
    assert feats.layer_names == ["early", "relu:0", "late:input", "late", "relu:1"]
    assert_allclose(feats["relu:1"], feats["late"].clip(0))
    assert_allclose(feats["late:input"], model.early(as_tensor(X)).relu().flatten(1), atol=1e-6)
    assert extract(model, X).layer_names == ["early", "late", "<model>"]


@pytest.mark.parametrize("build", [Awkward, tiny_cnn])
@pytest.mark.parametrize("fails", [False, True])
def test_the_model_and_the_generators_end_as_they_began(build, fails, images):
    model = build()
    list(model.children())[3].eval()
    first, second, *_ = model.parameters()
    first.requires_grad_(False)
    second.grad = torch.ones_like(second)
    calls = []

    def count(module, args):
        calls.append(len(args[0]))
        if fails and calls[-1] == 16:
            raise KeyboardInterrupt

    model.register_forward_pre_hook(count)
    before, pixels = state_of(model), images[0].copy()
    extractor = LayerFeatureExtractor(model, preprocess=lambda x: x.mul_(2))
    if fails:
        with pytest.raises(KeyboardInterrupt):
            extractor.fit_transform(*images)
    else:
        extractor.fit_transform(*images)
        assert calls[-2:] == [64, 16] and max(calls[:-2]) == 2  # dry runs, and then each image once
    assert state_of(model) == before
    assert_array_equal(images[0], pixels)


def test_both_routes_give_the_same_balanced_reference_and_depths(images, rng):
    X, y = images[0], (np.arange(80) % 3 == 0).astype(int)
    extractor = LayerFeatureExtractor(tiny_cnn(), max_reference=40)
    order = rng.permutation(80)
    reference = clone(extractor).fit(X[order], y[order]).reference_
    feats = extractor.fit_transform(X, y)
    direct = PredictionDepth(max_reference=40).fit(feats)
    assert np.bincount(reference.labels).tolist() == [20, 20]
    assert set(reference.sample_ids) == set(feats.reference.sample_ids)
    assert set(reference.sample_ids) == set(direct.reference_.sample_ids)
    assert_array_equal(PredictionDepth().fit(reference).transform(feats), direct.transform(feats))


@pytest.mark.slow
def test_wrappers_are_unwrapped(images):
    skorch, lightning = pytest.importorskip("skorch"), pytest.importorskip("lightning")
    X, model = images[0][:6], tiny_cnn()

    class Lit(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, self.loss = model, nn.CrossEntropyLoss()

    compiled = torch.compile(model, backend="eager")
    in_place = copy.deepcopy(model).eval()
    in_place.compile(backend="eager")
    in_place(as_tensor(X))
    net = skorch.NeuralNetClassifier(model).initialize()
    expected = extract(model, X)
    for wrapper in (compiled, in_place, nn.DataParallel(compiled), net, Lit()):
        feats = extract(wrapper, X)
        assert feats.layer_names == expected.layer_names
        assert_allclose(feats, expected, atol=1e-6)
    assert extract(nn.Sequential(compiled), X).layer_names == ["0.0", "0.2", "0.6", "0.9:input"]


def test_a_classifier_brings_its_preprocessing(images):
    prepare = Preprocess(size=8, mean=0.5)
    fitted = TorchClassifier(tiny_cnn(), max_epochs=1, preprocess=prepare).fit(*images)
    assert_array_equal(
        extract(fitted, images[0]), extract(fitted.model_, images[0], preprocess=prepare)
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_weight_types(dtype, images):
    model = tiny_cnn()
    expected = extract(model, images[0])
    assert_allclose(extract(model.to(dtype), images[0]), expected, atol=0.02)


@pytest.mark.parametrize(
    ("model", "shape", "widths"),
    [
        (nn.Sequential(nn.Conv3d(1, 2, 1), nn.Conv3d(2, 3, 3)), (1, 5, 12, 12), [640, 576]),
        (nn.Sequential(nn.Conv1d(5, 2, 1), nn.Conv1d(2, 3, 3)), (5, 30), [16, 24]),
        (nn.Sequential(nn.LazyLinear(20), nn.ReLU(), nn.Linear(20, 2)), (7,), [20, 2]),
    ],
)
def test_volumes_signals_and_vectors(model, shape, widths, rng):
    assert list(extract(model, rng.random((3, *shape))).widths.values()) == widths


def test_disk_backed_features_are_the_same(images):
    model = tiny_cnn()
    spilled = extract(model, images[0], max_memory=1000)
    assert isinstance(spilled["0"], np.memmap)
    assert_array_equal(spilled, extract(model, images[0]))


def test_grid_search_with_pandas_output_shares_the_model(images):
    extractor = LayerFeatureExtractor(model := tiny_cnn())
    pipeline = make_pipeline(extractor, PredictionDepth()).set_output(transform="pandas")
    grid = {"layerfeatureextractor__pool": [1, 4], "predictiondepth__n_neighbors": [3, 9]}
    with sklearn.config_context(transform_output="pandas"):
        search = GridSearchCV(pipeline, grid, scoring=probe_accuracy, cv=2, error_score="raise")
        assert list(search.fit(*images).transform(images[0])) == ["prediction_depth"]
    assert search.best_score_ > 0.7 and search.best_estimator_[0].model is model


def test_changed_weights_are_refused(images):
    extractor = LayerFeatureExtractor(model := tiny_cnn()).fit(*images)
    model[3].running_mean[0] += 1e-3
    with pytest.raises(ValueError, match="changed since fit"):
        extractor.transform(images[0])


def test_a_hook_that_stops_firing_is_noticed(images):
    class Moody(Awkward):
        def forward(self, x):
            return self.late(self.early(x)) if len(x) <= 2 else self.early(x)

    with pytest.raises(ValueError, match="'late' ran at fit but not"):
        extract(Moody(), images[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "erly"}, "no layer 'erly'. Did you mean 'early'"),
        ({"layers": ["early", "aux"]}, "'aux' exists but never runs"),
        ({"layout": {"nothing": "flat"}}, "layout names 'nothing'"),
        ({"pool": 0}, "pool must be an integer of at least 1"),
        ({"device": "nowhere"}, "device='nowhere' cannot be used"),
        ({"preprocess": lambda x: x[:, :1]}, "takes images of 3 channel"),
        ({"preprocess": lambda x: x.convert("L")}, "preprocess is given a float tensor"),
        ({"preprocess": lambda x: x / 0}, "preprocess gave NaN or infinity for 'X.0.'"),
        ({"preprocess": lambda x: x * 0 + 3e38}, "' gave NaN or infinity"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_untouched(options, message, images):
    before = state_of(model := Awkward())
    with pytest.raises(ValueError, match=message):
        LayerFeatureExtractor(model, **options).fit(*images)
    assert state_of(model) == before


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_things_that_are_not_models_are_refused(images):
    with pytest.raises(TypeError, match="TorchScript"):
        extract(torch.jit.script(tiny_cnn()), images[0])
    with pytest.raises(TypeError, match="Fit it first"):
        extract(TorchClassifier(), images[0])


def test_training_images_outside_the_reference_keep_their_groups(images):
    X, y = images
    extractor = LayerFeatureExtractor(tiny_cnn(), max_reference=10).fit(
        X[:60], y[:60], np.arange(60) // 3
    )
    assert extractor.transform(X[:60]).groups.tolist() == [str(i // 3) for i in range(60)]
    assert extractor.transform(X[60:]).groups is None


def test_a_refitted_classifier_is_refused(images):
    classifier = TorchClassifier(tiny_cnn(), max_epochs=1).fit(*images)
    extractor = LayerFeatureExtractor(classifier).fit(*images)
    classifier.fit(images[0], 1 - images[1])
    with pytest.raises(ValueError, match="changed since fit"):
        extractor.transform(images[0])


def test_a_child_may_be_called_model(images):
    wrapper = nn.Sequential()
    wrapper.model, wrapper.head = nn.Conv2d(3, 2, 12), nn.Flatten()
    assert extract(wrapper, images[0], layers="model").widths == {"model": 2}


def test_the_pass_stops_after_the_last_layer_asked_for(images):
    model, later = tiny_cnn(), []
    model[6].register_forward_hook(lambda *call: later.append(len(call[-1])))
    feats = extract(model, images[0], layers=["0", "2"])
    assert max(later) == 2  # the dry runs
    assert_array_equal(feats["2"], extract(model, images[0])["2"])


class Large(nn.Module):
    def __init__(self, flatten):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(4, 2, 1)
        self.ballast, self.flatten, self.formats = nn.Linear(1000, 1000), flatten, []

    def forward(self, x):
        self.formats.append("first" if x.is_contiguous() else "last")
        maps = self.first(x)
        return self.second(self.flatten(maps).reshape(maps.shape)).mean(dim=(2, 3))


@torch.no_grad()
@pytest.mark.parametrize(
    ("flatten", "channels"),
    [
        (lambda x: x.flatten(1), "last"),
        (lambda x: x.view(len(x), -1), "first"),
        (lambda x: x.as_strided((len(x), 576), (576, 1)), "first"),
    ],
)
def test_channels_go_last_only_where_that_changes_nothing(flatten, channels, images):
    feats = extract(model := Large(flatten), images[0], pool=None)
    assert model.formats[-1] == channels and model.first.weight.is_contiguous()
    expected = model.second(model.first(as_tensor(images[0])))
    assert_allclose(feats["second"], expected.flatten(1), atol=1e-5)


def test_lower_precision_is_used_only_on_request(images):
    model = tiny_cnn()
    exact, rough = (extract(model, images[0], mixed_precision=asked) for asked in (False, True))
    assert 1e-5 < np.abs(np.subtract(exact, rough)).max() < 0.02
    assert model[0].weight.dtype == torch.float32


@torch.no_grad()
def test_the_path_of_a_gpu_visits_the_host_once_after_the_last_layer(images):
    class Visits(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func.__name__ in ("cpu", "numpy", "item", "tolist", "__bool__", "conv2d"):
                calls.append(func.__name__)
            return func(*args, **(kwargs or {}))

    extractor, calls = LayerFeatureExtractor(model := tiny_cnn().eval()), []
    expected = extractor.fit_transform(images[0])
    layers, inputs = extractor._reader.layers, as_tensor(images[0])
    kept = PooledFeatures(layers, len(inputs))
    with Visits(), torch.no_grad():
        run_tapped(model, inputs, layers, lambda *tap: kept.gather(*tap, slice(None)))
    assert calls[:4] == ["conv2d"] * 3 + ["cpu"] and calls.count("cpu") == 1
    assert_allclose(np.hstack(list(kept.layers.values())), expected, atol=1e-6)


def test_large_maps_go_through_a_few_at_a_time_and_give_the_plain_features(rng):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 512, 3, padding=1), nn.Conv2d(512, 256, 3, stride=16))
    sizes, X = [], rng.random((20, 3, 32, 32), dtype="f4")
    with torch.no_grad():
        expected = model(torch.from_numpy(X)).flatten(1)
    extractor = LayerFeatureExtractor(model, ["0", "1"]).fit(X)
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    np.testing.assert_allclose(extractor.transform(X)["1"], expected, atol=1e-5)
    assert sizes == [8, 8, 4] and extractor._reader.memory_format == torch.channels_last
    assert model[1].weight.is_contiguous()
