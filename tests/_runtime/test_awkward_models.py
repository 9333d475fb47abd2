"""Models that were written for other uses than an audit."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from networks import state_of, tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.nn.utils import prune

from skshortcut import (
    DepthMonitor,
    LayerFeatureExtractor,
    MultiLabelAudit,
    ProbeGradCAM,
    ShortcutAudit,
    ShortcutRepair,
    TorchClassifier,
)
from skshortcut._runtime import fingerprint, on_device
from skshortcut.exceptions import InputError
from skshortcut.images import Preprocess

pytestmark = pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ShortcutWarning")


def extract(model, X, **options):
    return LayerFeatureExtractor(model, **options).fit_transform(X)


def as_tensor(X):
    return torch.tensor(X).permute(0, 3, 1, 2) / 255


class Ending(nn.Module):
    """Two convolutions that tell the classes of ``images`` apart, and ``end(head, pooled)``."""

    def __init__(self, end=lambda head, x: head(x.flatten(1))):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Conv2d(4, 4, 3), nn.AdaptiveAvgPool2d(1))
        self.head, self.end = nn.Linear(4, 2), end
        for layer in self.body[:2]:
            layer.weight.data.abs_()
        self.head.weight.data = torch.tensor([[-1.0] * 4, [1.0] * 4])

    def forward(self, x):
        return self.end(self.head, self.body(x))


ENDS = {
    "view": lambda head, x: head(x.view(1, -1)),
    "vector": lambda head, x: head(x.view(-1)),
    "first": lambda head, x: head(x.flatten(1))[0],
    "mean": lambda head, x: head(x.flatten(1).mean(0, keepdim=True).expand(len(x), -1)),
    "never one": lambda head, x: head(x.squeeze()).flatten(1),
}


@pytest.mark.slow
@pytest.mark.parametrize("end", ENDS)
def test_models_that_cannot_take_every_batch_give_the_usual_results(end, images):
    X, y = (part[:65] for part in images)
    found, usual = (ShortcutAudit(model).fit(X, y) for model in (Ending(ENDS[end]), Ending()))
    assert_allclose(found.images_["score"], usual.images_["score"], atol=1e-4)
    assert not found.summary()["depth_note"]
    extractors = [LayerFeatureExtractor(model) for model in (Ending(ENDS[end]), Ending())]
    assert_allclose(*(e.fit_transform(X) for e in extractors), atol=1e-5)
    cams = [ProbeGradCAM(e, head="output", method="traced").fit(X, y) for e in extractors]
    assert_allclose(*(cam.transform(X[:17]) for cam in cams), atol=0.01)


@pytest.mark.parametrize("end", ["view", "vector", "never one"])
@pytest.mark.slow
def test_they_are_trained_and_repaired_as_others_are(end, images):
    X, y = (part[:65] for part in images)
    models = Ending(ENDS[end]), Ending()
    options = {"max_epochs": 1, "optimizer": "sgd", "mixed_precision": False}
    fitted = [TorchClassifier(model, **options).fit(X, y) for model in models]
    assert_allclose(*(one.predict_proba(X) for one in fitted), atol=1e-4)
    site = np.arange(65) // 2 % 2
    repairs = [ShortcutRepair(m, "last_layer", validate=False).fit(X, y, site) for m in models]
    assert_allclose(*(one.predict_proba(X) for one in repairs), atol=0.01)


def test_a_model_that_needs_a_batch_and_mixes_it_is_refused(images):
    with pytest.raises(InputError, match="affect one another"):
        extract(Ending(lambda head, x: head(x.squeeze()).flatten(1).softmax(0)), images[0])


def test_a_function_of_one_image(images):
    X, y = images
    audit = ShortcutAudit(lambda x: x[0, :, :, :6].mean().item()).fit(X, y)
    assert audit.performance_.auc > 0.99


class Tokens(nn.Module):
    def __init__(self, width, batch_first):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.batch_first = nn.Conv2d(3, 8, (12, width), width), batch_first
        self.block = nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=batch_first)

    def forward(self, x):
        x = self.block(
            self.embed(x).flatten(2).permute((0, 2, 1) if self.batch_first else (2, 0, 1))
        )
        return x.mean(int(self.batch_first))[:, :2], x


@pytest.mark.parametrize("n_tokens", [1, 2, 3, 4])
def test_no_count_of_tokens_is_taken_for_the_batch(n_tokens, images):
    X, width = images[0][:9], 12 // n_tokens
    expected = extract(Tokens(width, True), X)["block"]
    for size in (n_tokens, 5):
        assert_allclose(
            extract(Tokens(width, False), X, batch_size=size)["block"], expected, atol=1e-5
        )


class Merging(nn.Conv2d):
    """Folds an update into its weights for evaluation, as low-rank adapters do."""

    def __init__(self):
        super().__init__(3, 3, 1)
        self.update, self.is_merged = nn.Parameter(torch.rand_like(self.weight)), False

    def train(self, mode=True):
        if mode == self.is_merged:
            self.weight.data += -self.update.data if mode else self.update.data
            self.is_merged = not mode
        return super().train(mode)

    def forward(self, x):
        weight = self.weight + self.update if self.training else self.weight
        return self._conv_forward(x, weight, self.bias)


class Caching(Ending):
    def train(self, mode=True):
        self.ready = None if mode else copy.deepcopy(self.body.state_dict())
        return super().train(mode)

    def forward(self, x):
        weights = dict(self.body.named_parameters()) if self.training else self.ready
        return self.end(self.head, torch.func.functional_call(self.body, weights, x))


def test_a_models_own_train_is_called_on_a_copy(images):
    before = state_of(model := nn.Sequential(Merging(), Caching()))
    found = extract(model, images[0], layers="1")["1"]
    assert state_of(model) == before and not model[0].is_merged
    assert_allclose(found, model.eval()(as_tensor(images[0])).detach(), atol=1e-5)


@pytest.mark.slow
def test_what_evaluation_keeps_follows_the_weights_that_are_loaded(images):
    X, y = images
    options = {"early_stopping": True, "patience": 1, "lr": 3.0, "mixed_precision": False}
    found, usual = (TorchClassifier(m, **options).fit(X, y) for m in (Caching(), Ending()))
    assert found.best_epoch_ < len(found.history_)
    assert_allclose(found.model_(as_tensor(X)).detach(), usual.model_(as_tensor(X)).detach(), 1e-4)
    saved = {name: torch.randn_like(value) for name, value in Ending().state_dict().items()}
    monitors = [DepthMonitor(X, y, X).replay(m.eval(), [saved]) for m in (Caching(), Ending())]
    assert_array_equal(*(monitor.depths_[1] for monitor in monitors))


def pruned():
    model = Ending()
    prune.l1_unstructured(model.body[0], "weight", 0.5)
    model.kept = {"maps": [model.body[1].weight * 2]}
    return model


def test_a_pruned_model_is_copied_wherever_a_copy_is_needed(images):
    X, y = images
    assert on_device(pruned(), torch.device("meta")).body[0].weight_orig.is_meta
    trained = TorchClassifier(pruned(), max_epochs=1).fit(X, y).model_.body[0]
    assert (trained.weight == 0).float().mean() == 0.5
    lazy = LayerFeatureExtractor(pruned(), max_memory=0, batch_size=8).fit(X).transform(X)
    assert lazy.is_pending
    assert_allclose(lazy, extract(pruned(), X), atol=1e-5)
    repair = ShortcutRepair(pruned(), "last_layer", validate=False, prevalence=0.5).fit(
        X, y, np.arange(80) // 2 % 2
    )
    assert repair.score(X, y) > 0.9
    assert len(DepthMonitor(X, y, X).replay(pruned(), [pruned().state_dict()]).history_) == 1


@pytest.mark.filterwarnings("ignore")
def test_quantised_weights_are_hashed():
    quantise = pytest.importorskip("torch.ao.quantization").quantize_dynamic
    assert len({fingerprint(quantise(nn.Sequential(nn.Linear(4, 2)))) for _ in range(2)}) == 2


def test_threads_that_share_a_model_do_not_hear_each_other(images):
    model, parts = tiny_cnn(), np.split(images[0], 4)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda X: extract(model, X, batch_size=1), parts))
    assert_allclose(np.concatenate(found), extract(model, images[0]), atol=1e-5)
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize("blank", [np.nan, -np.inf])
def test_an_output_that_nobody_audits_may_be_blank(blank, rng):
    y = np.arange(200) % 2
    X = (y[:, None] + rng.normal(0, 0.2, (200, 2))).astype("f4")
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[0].weight.data, model[1].weight.data = torch.eye(2), torch.eye(2)
    model[1].bias.data[0] = blank
    names = {"classes": ["untaught", "mass"]}
    audits = [
        MultiLabelAudit(model, **names).fit(X, pd.DataFrame({"mass": y})).audits_["mass"],
        ShortcutAudit(model, output=1).fit(X, y),
    ]
    assert all(audit.performance_.auc > 0.99 for audit in audits)
    with pytest.raises(ValueError, match="NaN or infinity"):
        MultiLabelAudit(model, **names).fit(X, pd.DataFrame({"untaught": y}))
    with pytest.raises(ValueError, match="at rows 7"):
        ShortcutAudit(lambda x: np.c_[x[:, 0], np.where(x[:, 1] == X[7, 1], blank, 0)]).fit(X, y)


def test_numbers_may_be_tensors(images):
    X, y = images
    pixels = as_tensor(X)
    mean, std = pixels.mean((0, 2, 3)), pixels.std((0, 2, 3), keepdim=True)
    prepare = Preprocess(torch.tensor(12), np.int64(3), mean, std)
    assert prepare == Preprocess(12, 3, mean.tolist(), std.ravel().tolist())
    assert_allclose(prepare(pixels), (pixels - mean[:, None, None]) / std, atol=1e-6)
    given = {"classes": torch.arange(2), "pos_label": torch.tensor(1), "output": torch.tensor(1)}
    audit = ShortcutAudit(Ending(), preprocess=prepare, threshold=torch.tensor(0.25), **given)
    usual = ShortcutAudit(Ending(), preprocess=prepare, threshold=0.25, output=1).fit(X, y)
    audit.fit(X, list(torch.tensor(y).bfloat16()), groups=list(torch.arange(80)))
    assert_array_equal(audit.images_["predicted"], usual.images_["predicted"])
    with pytest.raises(InputError, match=r"Pass its .item\(\)"):
        ShortcutAudit(Ending(), alpha=torch.tensor(0.05)).fit(X, y)


def expired(*_):
    raise KeyError("licence")


def for_size(side, channels=3, *more):
    return nn.Sequential(nn.Conv2d(channels, 1, 1), nn.Flatten(), nn.Linear(side**2, 2), *more)


@pytest.mark.parametrize(
    ("model", "said", "advice"),
    [
        (Ending(expired), "KeyError: 'licence'", None),
        (expired, "KeyError: 'licence'", None),
        (lambda x: expired(x.flatten(1)), "given a tensor .* KeyError: 'licence'", None),
        (for_size(12, 3, nn.Linear(5, 2)), "mat1", None),
        (nn.Sequential(nn.Conv2d(3, 4, 1), nn.Conv2d(5, 2, 1)), "to have 5 channels", None),
        (for_size(10), "mat1", None),
        (for_size(32), "mat1", "of another size"),
        (for_size(12, 1), "to have 1 channels", r"of 1 channel\(s\)\."),
        (for_size(32, 1), "to have 1 channels", r"of 1 channel\(s\) and another size"),
        (nn.Conv2d(3, 2, 20), "Kernel size", "of another size"),
    ],
)
def test_a_failure_shows_the_models_own_error_and_only_advice_that_fits(
    model, said, advice, images
):
    with pytest.raises(InputError, match=said) as caught:
        ShortcutAudit(model).fit(*images)
    caught.match(advice or "")
    assert ("resized" in str(caught.value)) == bool(advice)


def test_timms_own_checks_of_size_and_its_cache(images):
    timm = pytest.importorskip("timm")
    sizes = {"img_size": 32, "patch_size": 16, "embed_dim": 8, "depth": 1, "num_heads": 1}
    with pytest.raises(InputError, match="doesn't match model.*another size"):
        extract(timm.models.VisionTransformer(**sizes), images[0])
    attention = timm.models.levit.Attention(8, 4, 1, resolution=2)
    model = nn.Sequential(nn.Conv2d(3, 4, (6, 3), (6, 3)), nn.Flatten(2), attention)
    extract(model, images[0], layers="2")
    assert not attention.attention_bias_cache


def test_a_function_is_given_its_tensors_on_the_device(images):
    devices = []
    with pytest.raises(InputError, match="licence"):
        ShortcutAudit(lambda x: expired(devices.append(x.device.type)), device="meta").fit(*images)
    assert set(devices) == {"meta"}
