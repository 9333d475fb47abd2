"""The models and the numbers of CIFAR-10 images that speed is measured on."""

from collections.abc import Callable
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import pytest
import torch
from realdata import AT_64_PIXELS, IMAGENET, pretrained, sample

from skshortcut.images import Preprocess
from skshortcut.models import load_model


class Workload(NamedTuple):
    build: Callable[[], torch.nn.Module]
    preprocess: Preprocess
    n_reference: int
    n_queries: int
    rounds: int = 1


def pictures(split, count):
    """Equally many of each class. Past those in the file, they come again, moved and mirrored."""
    X, y = sample("cifar10", split, min(count // 10, 800 if split == "train" else 200))
    moves = product(*[(0, 1, -1, 2, -2, 3, -3)] * 2, (1, -1))
    n_copies = -(-count // 10 // np.bincount(y).min())
    copies = [np.roll(X[:, :, ::step], (a, b), (1, 2)) for a, b, step in islice(moves, n_copies)]
    labels = np.tile(y, n_copies)
    rows = np.sort([np.flatnonzero(labels == c)[: count // 10] for c in range(10)], axis=None)
    return np.concatenate(copies)[rows], labels[rows]


def untrained(name, preprocess):
    """Random weights, with batch norm fitted to real images so that the layers keep their scale."""
    model = load_model(f"torchvision/{name}", pretrained=False)
    batch = torch.from_numpy(pictures("train", 40)[0]).permute(0, 3, 1, 2) / 255
    torch.optim.swa_utils.update_bn([preprocess(batch)], model)
    return model


def vit():
    transformers = pytest.importorskip("transformers")
    name = "google/vit-base-patch16-224"
    return transformers.AutoModelForImageClassification.from_pretrained(name).eval()


AT_224, AT_128 = Preprocess(224, **IMAGENET), Preprocess(128, **IMAGENET)
WORKLOADS = {
    "resnet18": Workload(pretrained, AT_64_PIXELS, 2000, 1000, rounds=3),
    "resnet34": Workload(lambda: untrained("resnet34", AT_224), AT_224, 600, 300),
    "densenet121": Workload(lambda: untrained("densenet121", AT_128), AT_128, 600, 300),
    "vit": Workload(vit, Preprocess(224, mean=0.5, std=0.5), 120, 60),
    "more_queries": Workload(pretrained, AT_64_PIXELS, 2000, 10_000),
    "more_reference": Workload(pretrained, AT_64_PIXELS, 20_000, 1000),
}
