"""Training a torch model as a scikit-learn classifier."""

from skshortcut.training._augment import RandomRotation
from skshortcut.training._building import build_model
from skshortcut.training._classifier import TorchClassifier
from skshortcut.training._sampling import Examples, cell_weights, cells_of

__all__ = [
    "Examples",
    "RandomRotation",
    "TorchClassifier",
    "build_model",
    "cell_weights",
    "cells_of",
]
