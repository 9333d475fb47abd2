"""Small pictures with a lesion, the looks that a site may give them, and models that read each."""

import numpy as np
from scipy import ndimage, special

SIDE, LESION = 24, np.s_[..., 9:15, 9:15]


def pictures(rng, n=320, tie=0.7, severity=0.0, channels=3):
    """Site 1 has most of the lesions and, with ``severity``, plainer ones in both labels."""
    y = np.arange(n) % 2
    site = np.where(rng.random(n) < tie, y, 1 - y)
    X = 0.15 * ndimage.gaussian_filter(rng.normal(size=(n, 1, SIDE, SIDE)), 0.8, axes=(2, 3))
    X = X + rng.normal(0.4, 0.03, (n, 1, 1, 1)) + rng.normal(0, 0.01, (n, channels, 1, 1))
    X[LESION] += 0.08 * (2 * y + severity * site + rng.normal(size=n))[:, None, None, None]
    return X.astype("f4"), y, site


def _cross(X, rng):
    for image, (row, column) in zip(X, rng.integers(2, SIDE - 2, (len(X), 2)), strict=True):
        image[:, row - 2 : row + 3, column] = image[:, row, column - 2 : column + 3] = 1
    return X


def _stamp(X, rng):
    X[..., 1:5, 1:5] = 0.9
    return X


def _frame(X, rng):
    return np.pad(X[..., 2:-2, 2:-2], [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=0.1)


def _stripes(X, rng):
    """Turn the grain one way, which leaves the tones and the rings of the spectrum much alike."""
    return X + 0.04 * np.sin(2 * np.pi * (np.arange(SIDE) / 4 + rng.random((len(X), 1, 1, 1))))


def _roughness(X, axis):
    return np.abs(np.diff(X, axis=axis)).mean(axis=(1, 2, 3))


def _mean(X):
    return X.mean(axis=tuple(range(1, X.ndim)))


# By name: its aspect, what plants it, and a reading of it that the look moves by about 1.
LOOKS = {
    "tint": (
        "colour",
        lambda X, rng: X + np.array([0.06, 0, -0.06])[:, None, None],
        lambda X: _mean(X[:, 0] - X[:, 2]) / 0.12,
    ),
    "gamma": ("colour", lambda X, rng: X.clip(0) ** 0.7, lambda X: _mean(X) / 0.12),
    "noise": (
        "texture",
        lambda X, rng: X + rng.normal(0, 0.06, X[:, :1].shape),
        lambda X: _roughness(X, 2) / 0.04,
    ),
    "blur": (
        "texture",
        lambda X, rng: ndimage.gaussian_filter(X, 1, axes=(2, 3)),
        lambda X: -_roughness(X, 2) / 0.02,
    ),
    "stamp": ("layout", _stamp, lambda X: _mean(X[..., 1:5, 1:5]) / 0.5),
    "frame": ("layout", _frame, lambda X: -_mean(X[..., :2]) / 0.3),
    "cross": ("patch", _cross, lambda X: special.expit(60 * (X.max(axis=(1, 2, 3)) - 0.92))),
    "stripes": (None, _stripes, lambda X: (_roughness(X, 3) - _roughness(X, 2)) / 0.015),
}


def with_looks(X, site, rng, *names):
    X = X.copy()
    for name in names:
        X[site == 1] = LOOKS[name][1](X[site == 1], rng)
    return X.clip(0, 1)


def reader(*names):
    """Score the lesion against its surroundings, and so much of each look."""

    def score(X):
        lesion = (_mean(X[LESION]) - _mean(X[..., 6:9, 6:18])) / 0.08
        return lesion - 1 + sum(3 * (LOOKS[name][2](X) - _typical(name)) for name in names)

    return score


def _typical(name):
    return LOOKS[name][2](pictures(np.random.default_rng(0), 20)[0]).mean() + 0.5
