import numpy as np
import torch
from torch import nn


def cases(rng, n=600, tie=0.85, n_classes=2, noise=0.25):
    """In 4-pixel images, the first channels show the class, and the last ones the site."""
    y = np.arange(n) % n_classes
    site = np.where(rng.random(n) < tie, y, rng.integers(n_classes, size=n))
    levels = np.c_[
        np.eye(n_classes)[y] + rng.normal(0, noise, (n, n_classes)), np.eye(n_classes)[site]
    ]
    return (
        (levels[..., None, None] + rng.normal(0, 0.05, (n, 2 * n_classes, 4, 4))).astype("f4"),
        y,
        site,
    )


def leaning(weight=2.0, n_classes=2):
    width = 2 * n_classes
    model = nn.Sequential(
        nn.Conv2d(width, width, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(width, n_classes),
    )
    model[0].weight.data, eye = torch.eye(width)[..., None, None], torch.eye(n_classes)
    model[3].weight.data = torch.cat([eye, weight * eye], dim=1)
    nn.init.zeros_(model[0].bias), nn.init.zeros_(model[3].bias)
    return model
