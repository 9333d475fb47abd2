"""A mark that global max pooling sees anywhere, and that neighbours among the maps cannot see."""

import numpy as np
import torch
from torch import nn

SIDE = 8


def noisy_images(rng, n_images):
    """Return two channels: the first is brighter for class 1, and the second is noise."""
    y = np.arange(n_images) % 2
    X = rng.random((n_images, 2, SIDE, SIDE)) / 4
    X[:, 0] += y[:, None, None] / 8
    return X, y


def with_moving_mark(X, has_mark, rng):
    """Set one random pixel of the second channel above all of its noise."""
    X = X.copy()
    rows, columns = rng.integers(SIDE, size=(2, has_mark.sum()))
    X[has_mark, 1, rows, columns] = 0.5
    return X


@torch.no_grad()
def max_pooling_network(reads_mark):
    """Build two layers that copy the image, a global maximum, and a head that reads one channel."""
    copies = [nn.Conv2d(2, 2, 1, bias=False) for _ in range(2)]
    for layer in copies:
        nn.init.dirac_(layer.weight)
    head = nn.Linear(2, 1, bias=False)
    head.weight[:] = torch.tensor([0.0, 1.0] if reads_mark else [1.0, 0.0])
    return nn.Sequential(*copies, nn.AdaptiveMaxPool2d(1), nn.Flatten(), head)
