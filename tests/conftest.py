import matplotlib
import numpy as np
import pytest
import torch
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def seeded_and_tidy():
    torch.manual_seed(0)
    yield
    pyplot.close("all")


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
