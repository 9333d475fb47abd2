import copy

import numpy as np
import pytest
import torch
from leaning import cases, leaning
from networks import Awkward, state_of, tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from torch import nn
from torch.utils.data import Dataset

from skshortcut import TorchClassifier
from skshortcut.images import Preprocess
from skshortcut.injectors import SquareInjector
from skshortcut.models import make_model
from skshortcut.training import RandomRotation


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "AdamW"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_linear_model_reaches_the_maximum_likelihood(optimizer, n_outputs, rng):
    X = rng.normal(size=(200, 3))
    y = np.where(X[:, 0] + rng.logistic(size=200) > 0, "ill", "well")
    settings = {"lr": 0.1, "weight_decay": 0, "max_epochs": 150, "batch_size": 200}
    fitted = TorchClassifier(
        nn.Linear(3, n_outputs), optimizer=optimizer, mixed_precision=False, **settings
    )
    expected = LogisticRegression(C=1e9).fit(X, y).predict_proba(X)
    assert_allclose(fitted.fit(X, y).predict_proba(X), expected, atol=0.005)


@pytest.mark.parametrize("model", ["small_resnet", tiny_cnn, tiny_cnn(), Awkward()])
def test_a_seed_repeats_and_nothing_outside_changes(model, images):
    watched = model if isinstance(model, nn.Module) else nn.Identity()
    before = state_of(watched)
    template = TorchClassifier(model, max_epochs=1, batch_size=79, augment="rotation")
    first, again, other = (
        template.set_params(random_state=seed).fit(*images).predict_proba(images[0])
        for seed in (3, 3, 4)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other) and state_of(watched) == before


def test_a_factory_may_return_lazy_modules(images):
    def factory(n_classes):
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(n_classes))

    X, y = images
    fitted = TorchClassifier(factory, max_epochs=1).fit(X, y)
    assert fitted.model_[1].weight.shape == (2, X[0].size)


def test_early_stopping_restores_the_best_weights(rng):
    X, y = rng.normal(size=(120, 60)), rng.integers(2, size=120)
    model = TorchClassifier(
        nn.Linear(60, 2), lr=0.01, max_epochs=99, early_stopping=True, patience=3
    )
    losses = model.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:]).history_["validation_loss"]
    assert len(losses) == model.best_epoch_ + 3 and losses.idxmin() == model.best_epoch_
    assert log_loss(y[60:], model.predict_proba(X[60:])) == pytest.approx(losses.min())


def test_balancing_undersamples_and_validation_keeps_groups_apart():
    seen = []
    y, groups = (np.arange(200) < 40).astype(int), np.arange(200) // 4
    model = TorchClassifier(
        nn.Linear(1, 2), max_epochs=1, augment=lambda x: seen.extend(x[:, 0].int().tolist()) or x
    )
    model.set_params(balance=True).fit(np.arange(200.0)[:, None], y)
    assert np.bincount(y[seen]).tolist() == [40, 40] and len(set(seen)) == 80
    seen.clear()
    model.set_params(balance=False, early_stopping=True).fit(np.arange(200.0)[:, None], y, groups)
    assert set(np.bincount(groups[seen], minlength=50)) == {0, 4}


def test_a_dataset_draws_fresh_augmentation_at_each_step():
    class Noisy(Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, i):
            return torch.rand(1), i % 2

    seen = []
    record = lambda x: seen.extend(x.ravel().tolist()) or x  # noqa: E731
    TorchClassifier(nn.Linear(1, 2), max_epochs=2, batch_size=4, augment=record).fit(Noisy())
    assert len(set(seen)) == 16


@pytest.mark.parametrize(("mixed", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_mixed_precision_is_for_training_only(mixed, dtype, images):
    seen = set()
    model = tiny_cnn()
    model[0].register_forward_hook(lambda module, args, out: seen.add((module.training, out.dtype)))
    TorchClassifier(model, max_epochs=1, mixed_precision=mixed).fit(*images)
    assert seen == {(True, dtype), (False, torch.float32)}


def test_rotation_is_rigid_on_an_oblong_image():
    image = torch.zeros(1, 1, 21, 41)
    image[0, 0, 10, 27] = 1
    assert RandomRotation(90, 90)(image)[0, 0, 3, 20] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("shape", [(9, 14), (14, 9)])
def test_rotation_extends_the_edges_as_scipy_does(shape, rng):
    image = rng.random(shape)
    expected = ndimage.rotate(image, 25, reshape=False, order=1, mode="nearest")
    assert_allclose(RandomRotation(25, 25)(torch.tensor(image)[None, None])[0, 0], expected, 1e-5)


@pytest.mark.parametrize("source", ["ours", "weights", "preprocess", "augment"])
def test_no_batch_norm_gets_channels_last_where_that_is_unsafe(source, images, monkeypatch):
    """The CPU stands in for Apple's GPU."""
    for module in ("_utils.devices", "_runtime._borrowing", "training._building"):
        monkeypatch.setattr(f"skshortcut.{module}.needs_contiguous", lambda device: True)
    model = make_model("small_resnet", 2, in_channels=3, image_size=12)
    options = {}
    if source == "weights":
        model.to(memory_format=torch.channels_last)
    elif source != "ours":
        options[source] = lambda batch: batch.contiguous(memory_format=torch.channels_last)

    is_contiguous = set()
    norm = next(module for module in model.modules() if isinstance(module, nn.BatchNorm2d))
    norm.register_forward_pre_hook(
        lambda _, inputs: is_contiguous.add(
            inputs[0].is_contiguous() or not inputs[0].requires_grad
        )
    )
    TorchClassifier(model, max_epochs=1, **options).fit(*images)
    assert is_contiguous == {True}


def test_the_papers_protocol_shows_harm(rng):
    X, y = rng.random((300, 8, 8)) / 2, np.arange(300) % 2
    square = SquareInjector(size=4)
    protocol = make_pipeline(square, TorchClassifier(max_epochs=4, batch_size=16)).fit(
        X[:150], y[:150]
    )
    assert protocol[-1].score(copy.copy(square).fit_transform(X[150:], y[150:]), y[150:]) > 0.95
    assert protocol.score(X[150:], y[150:]) < 0.62


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": tiny_cnn(n_outputs=14)}, "is for 14 classes, and y has 2"),
        ({"model": "resnet19"}, "one of 'small_resnet'"),
        ({"optimizer": "lion"}, "one of 'sgd'"),
        ({"model": Awkward(), "output": "scores"}, "keys 'logits', 'embedding'"),
        ({"augment": lambda x: x / 0}, "NaN or infinite in epoch 1"),
    ],
)
def test_bad_settings_are_named(options, message, images):
    with pytest.raises(ValueError, match=message):
        TorchClassifier(**options).fit(*images)


class ClampedSigmoid(nn.Module):
    def forward(self, x):
        return x.sigmoid().clamp(1e-6, 1 - 1e-6).double()


class SecondOfSoftmax(nn.Module):
    def forward(self, x):
        return nn.functional.pad(x, (1, 0)).softmax(dim=1)[:, 1]


@pytest.mark.parametrize(
    ("n_outputs", "last"),
    [(1, nn.Sigmoid()), (1, ClampedSigmoid()), (1, SecondOfSoftmax()), (2, nn.Softmax(dim=1))],
)
def test_a_final_sigmoid_or_softmax_is_not_applied_twice(n_outputs, last, rng):
    X, linear = rng.normal(size=(100, 2)), nn.Linear(2, n_outputs)
    plain, squashed = (
        TorchClassifier(model, lr=0.03, mixed_precision=False).fit(X, X[:, 0] > 0).predict_proba(X)
        for model in (linear, nn.Sequential(linear, last))
    )
    assert_allclose(squashed, plain, atol=1e-4)


def trainer(model=None, **options):
    settings = {"lr": 0.05, "max_epochs": 12, "schedule": "cosine", "channel_axis": 1}
    return TorchClassifier(leaning() if model is None else model, **settings | options)


@pytest.mark.parametrize("way", ["plain", "sample_weight", "groups", "group_dro"])
def test_the_trainer_evens_out_groups_when_asked(way, rng):
    X, y, site = cases(rng, 1200, 0.85, noise=0.5)
    weights = 1 / np.bincount(2 * y + site)[2 * y + site]
    options = {"groups": {"balance": "groups"}, "group_dro": {"group_dro": 0.1}}.get(way, {})
    given = {"plain": {}, "sample_weight": {"sample_weight": weights}}.get(way, {"attribute": site})
    fitted = trainer(**options).fit(X, y, **given)
    X_new, y_new, site_new = cases(rng, 2000, 0, noise=0.5)
    accuracy = fitted.score(X_new[y_new != site_new], y_new[y_new != site_new])
    assert accuracy < 0.75 if way == "plain" else accuracy > 0.85


def test_training_on_keeps_preprocess_rates_and_frozen_statistics(rng):
    X, y, _ = cases(rng, 100)
    model = nn.Sequential(nn.BatchNorm2d(4).requires_grad_(False), *leaning())
    first = trainer(model, preprocess=Preprocess(mean=3.0), max_epochs=1).fit(X, y)
    assert_allclose(
        trainer(first, lr=0, max_epochs=1).fit(X, y).predict_proba(X), first.predict_proba(X)
    )
    assert not first.model_[0].running_mean.any()

    def two_rates(parameters, **_):
        *body, bias = parameters
        return torch.optim.SGD([{"params": body, "lr": 0}, {"params": [bias]}], lr=0.1)

    tuned = trainer(optimizer=two_rates, max_epochs=2).fit(X, y).model_
    assert torch.equal(tuned[3].weight, leaning()[3].weight) and tuned[3].bias.any()


def test_safetensors_saves_the_model_during_training_and_after(images, tmp_path):
    safetensors = pytest.importorskip("safetensors.torch")

    class Saver:
        def update(self, classifier, epoch):
            safetensors.save_file(classifier.model_.state_dict(), tmp_path / f"{epoch}")

    fitted = TorchClassifier(max_epochs=2, callbacks=[Saver()]).fit(*images)
    safetensors.save_model(fitted.model_, tmp_path / "last")
    torch.testing.assert_close(*(safetensors.load_file(tmp_path / name) for name in ("2", "last")))


class Squashed(torch.nn.Linear):
    def __init__(self, squash, bias):
        super().__init__(1, 2)
        self.squash, self.weight.data, self.bias.data = (
            squash,
            torch.ones(2, 1),
            torch.full((2,), bias),
        )

    def forward(self, x):
        return self.squash(super().forward(x))


@pytest.mark.parametrize(
    ("squash", "bias", "dtype"),
    [
        (lambda z: z[:, 1].sigmoid(), 9.0, torch.float32),
        (lambda z: torch.sigmoid(z)[:, 1:], 30.0, torch.float32),
        (lambda z: torch.sigmoid(z)[:, 1], 9.0, torch.bfloat16),
        (lambda z: 1 / (1 + (-z[:, 1]).exp()), 9.0, torch.float32),
    ],
)
def test_confident_errors_keep_their_gradient_through_a_sigmoid(squash, bias, dtype):
    options = {"optimizer": "sgd", "lr": 1.0, "max_epochs": 1, "mixed_precision": True}
    fitted = TorchClassifier(Squashed(squash, bias).to(dtype), scale="probability", **options)
    fitted.fit(np.zeros((8, 1)), np.arange(8) % 2)
    # Half of the images are wrong, each with a loss of the logit and a gradient of 1.
    assert fitted.history_["train_loss"][1] == pytest.approx(bias / 2, rel=0.01)
    assert fitted.model_.bias[1].item() == pytest.approx(bias - 0.5, abs=0.01)
