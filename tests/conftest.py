import gc
import os
import shutil

import matplotlib
import numpy as np
import pytest
import torch
from matplotlib import pyplot
from threadpoolctl import threadpool_limits

matplotlib.use("agg")


def pytest_collectstart():
    torch.manual_seed(0)  # some tests' parameters are models, made while their file is imported


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all that the libraries have imported
    if "PYTEST_XDIST_WORKER" in os.environ:  # or the workers' threads fight over the cores
        torch.set_num_threads(1)
        threadpool_limits(1)


@pytest.fixture(scope="session", autouse=True)
def auto_means_cpu():
    """Tests compare with tensors on the CPU, often exactly. Those of test_gpu.py name a device."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skshortcut._utils.devices._best_device", lambda dtype: "cpu")
        yield


@pytest.fixture(autouse=True)
def seeded_and_tidy():
    torch.default_generator.manual_seed(0)  # torch.manual_seed takes a millisecond, for the GPUs
    yield
    pyplot.close("all")


@pytest.fixture
def few_penalties(monkeypatch):
    """Shorten the searches for a linear model's penalty, where that is not what is tested."""
    monkeypatch.setattr("skshortcut.probes._linear.C_GRID", np.array([1e-2, 1]))
    monkeypatch.setattr("skshortcut.probes._linear.N_FOLDS", 2)
    monkeypatch.setattr("skshortcut.repair._linear.C_GRID", np.array([1e-3, 1e-1, 10]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def images(rng):
    """Eighty RGB images of two classes, the second a little brighter on the left."""
    y = np.arange(80) % 2
    X = rng.integers(0, 180, (80, 12, 12, 3)).astype(np.uint8)
    X[y == 1, :, :6] += 30
    return X, y


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)
