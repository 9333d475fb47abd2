"""Training a torch model as a scikit-learn classifier."""

from skshortcut.training._augment import RandomRotation
from skshortcut.training._classifier import TorchClassifier

__all__ = ["RandomRotation", "TorchClassifier"]
