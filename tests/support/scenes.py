"""Red discs on a background, and models whose use of each part has a closed form."""

import numpy as np
import torch
from torch import nn

DISC = np.hypot(*(np.indices((32, 32)) - 15.5)) < 9


def colour_encoder():
    """An encoder that describes each pixel by its colour."""
    encoder = nn.Conv2d(3, 3, 1, bias=False)
    encoder.weight.data = torch.eye(3).view(3, 3, 1, 1)
    return encoder


def discs(rng, n=160, tie=1.0):
    """The disease makes the disc redder by 0.1, and the other place makes the rest bluer by 0.1."""
    y = np.arange(n) % 2
    place = np.where(rng.random(n) < tie, y, 1 - y)
    X = rng.normal(0.2, 0.01, (n, 3, 32, 32)).astype("f4")
    X[:, 0, DISC] += (0.5 + 0.1 * y + rng.normal(0, 0.02, n))[:, None]
    X[:, 2, ~DISC] += 0.1 * place[:, None]
    return X, y, place


def reads(background):
    """Score the middle's red, plus so much of the blue near the rim. The weights add up to one."""

    def model(x):
        red = x[:, 0, 12:20, 12:20].mean(axis=(1, 2)) - 0.75
        blue = x[:, 2, :3].mean(axis=(1, 2)) - 0.25
        return 30 * ((1 - background) * red + background * blue)

    return model
