import copy
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from networks import tiny_cnn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from skshortcut import DepthMonitor, LayerFeatureExtractor, PredictionDepth, TorchClassifier
from skshortcut.injectors import SquareInjector


@pytest.fixture
def monitor(images):
    X, y = images
    return DepthMonitor(X[:60], y[:60], X[60:], prediction_depth=PredictionDepth(4, delta=0.1))


def tensors(X, y):
    return torch.from_numpy(X).permute(0, 3, 1, 2) / 255, torch.from_numpy(y)


def with_classifier(images, monitor):
    callbacks = monitor and [monitor]
    return TorchClassifier(tiny_cnn(), max_epochs=2, callbacks=callbacks).fit(*images).model_


def with_skorch(images, monitor):
    skorch = pytest.importorskip("skorch")
    net = skorch.NeuralNetClassifier(
        tiny_cnn(),
        criterion=nn.CrossEntropyLoss,
        max_epochs=2,
        iterator_train__shuffle=True,
        callbacks=monitor and [monitor.skorch_callback()],
        verbose=0,
    )
    return net.fit(*tensors(*images)).module_


def with_lightning(images, monitor, package="lightning"):
    lightning = pytest.importorskip(package)

    class Lit(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = tiny_cnn()

        def training_step(self, batch, index):
            return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    model, callbacks = Lit(), monitor and [monitor.lightning_callback()]
    trainer = lightning.Trainer(
        max_epochs=2, accelerator="cpu", barebones=True, callbacks=callbacks
    )
    trainer.fit(model, DataLoader(TensorDataset(*tensors(*images)), 16, shuffle=True))
    return model.net


def with_pytorch_lightning(images, monitor):
    return with_lightning(images, monitor, "pytorch_lightning")


@pytest.mark.filterwarnings("ignore:::lightning", "ignore:::pytorch_lightning")
@pytest.mark.parametrize(
    "train", [with_classifier, with_skorch, with_lightning, with_pytorch_lightning]
)
def test_it_records_each_epoch_and_leaves_training_alone(train, images, monitor):
    models = []
    for watcher in (None, monitor):
        torch.manual_seed(0)
        models.append(train(images, watcher))
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict(), rtol=0, atol=0)
    X, y = images
    depth = make_pipeline(LayerFeatureExtractor(models[0]), PredictionDepth(4, delta=0.1))
    expected = depth.fit(X[:60], y[:60]).score_samples(X[60:])
    assert_array_equal(monitor.depths_[2], expected)
    assert monitor.history_.index.tolist() == [1, 2]
    summary = [np.nanmean(expected), np.isnan(expected).mean(), np.mean(expected == 0)]
    assert monitor.history_.loc[2].iloc[:3].tolist() == pytest.approx(summary)


def test_checkpoints_give_the_history_of_the_loop(monitor, tmp_path):
    paths = [tmp_path / f"{epoch}.pt" for epoch in (1, 2)]
    for epoch, path in enumerate(paths, 1):
        monitor.update(model := tiny_cnn(), epoch)
        torch.save({"state_dict": model.state_dict()}, path)
    before = copy.deepcopy((blank := tiny_cnn()).state_dict())
    pd.testing.assert_frame_equal(clone(monitor).replay(blank, paths).history_, monitor.history_)
    torch.testing.assert_close(blank.state_dict(), before)
    assert monitor.update(blank, 1).history_.index.tolist() == [1]  # a new training run


def test_a_patch_raises_the_alarm_and_rare_noise_does_not(rng):
    X, y = rng.random((900, 8, 8, 3)) / 2, (np.arange(900) < 45).astype(int)
    patched = SquareInjector(size=4).fit_transform(X, y)
    monitors = [DepthMonitor(Z, y, Z[::9]) for Z in (X, patched)]
    for monitor in monitors:
        training = {"max_epochs": 2, "balance": True, "batch_size": 8, "callbacks": [monitor]}
        TorchClassifier(**training).fit(monitor.X_reference, y)
    assert [monitor.alarm_epoch_ for monitor in monitors] == [None, 1]


def test_the_heads_input_does_not_add_to_the_early_layers(images):
    X, y = images[0], np.arange(80) // 2 % 2
    monitor = DepthMonitor(X, y, X, prediction_depth=PredictionDepth(5), early_fraction=0.3)
    depths = monitor.update(tiny_cnn(), 1).depths_[1]
    assert len(monitor.layer_names_) == 4 and (depths == 1).any()
    assert monitor.history_.loc[1, "early_share"] == np.mean(depths == 0)


def test_losing_a_classifiers_preprocess_is_refused(images):
    X, y = images
    monitor = DepthMonitor(X, y, X[:9])
    trained = TorchClassifier(tiny_cnn(), preprocess=torch.neg, max_epochs=1, callbacks=[monitor])
    weights = trained.fit(X, y).model_.state_dict()
    with pytest.raises(ValueError, match="Pass preprocess="):
        monitor.replay(tiny_cnn(), [weights])


@pytest.mark.parametrize("absent", [None, "lightning"])
def test_pytorch_lightning_takes_two_monitors_as_its_own(absent, images, monkeypatch):
    package = pytest.importorskip("pytorch_lightning")
    monkeypatch.delitem(sys.modules, "skshortcut.depth._lightning", raising=False)
    if absent:
        monkeypatch.setitem(sys.modules, absent, None)
    callbacks = [DepthMonitor(*images, images[0]).lightning_callback() for _ in range(2)]
    trainer = package.Trainer(callbacks=[*callbacks], logger=False, enable_checkpointing=False)
    assert all(isinstance(one, package.Callback) and one in trainer.callbacks for one in callbacks)
    del sys.modules["skshortcut.depth._lightning"]
