"""Real images for tests and benchmarks, which skip where there are none."""

import numpy as np
import pytest

from skshortcut.datasets import get_data_home
from skshortcut.images import Preprocess

DATA = get_data_home()
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
AT_64_PIXELS = Preprocess(size=64, channels=3, **IMAGENET)


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}; set SKSHORTCUT_DATA to a folder that has it")
    return DATA / name


def sample(name, split, per_class, classes=None, seed=0):
    """Draw equally many images of each class, shuffled."""
    with np.load(data_file(f"{name}.npz")) as file:
        X, y = file[f"x_{split}"], file[f"y_{split}"].ravel()
    rng = np.random.default_rng(seed)
    pools = [np.flatnonzero(y == label) for label in classes or np.unique(y)]
    rows = rng.permutation(np.concatenate([rng.permutation(pool)[:per_class] for pool in pools]))
    return X[rows], y[rows]


def pretrained(name="resnet18.a1_in1k"):
    timm = pytest.importorskip("timm")
    try:
        return timm.create_model(name, pretrained=True).eval()
    except OSError as error:
        pytest.skip(f"{name} could not be downloaded: {error}")
