"""
Heat maps at any layer
======================

:class:`~skshortcut.ProbeGradCAM` has three heads. This model has learned a square, and at a late
layer nearly all neighbours agree, which leaves the soft vote of the paper without a gradient.

Each map is the evidence for the class named above it. The square belongs to class 1, so a map for
class 0 does not mark it.
"""

import warnings

import matplotlib.pyplot as plt

from skshortcut import LayerFeatureExtractor, ProbeGradCAM, TorchClassifier
from skshortcut.datasets import load_digits
from skshortcut.displays import HeatMapDisplay
from skshortcut.injectors import SquareInjector

train, test = load_digits("train"), load_digits("test")
square = SquareInjector(location="random", size=3)
X_train = square.fit_transform(train.X, train.y)
model = TorchClassifier(max_epochs=5, lr=3e-3, schedule="cosine", verbose=False)
extractor = LayerFeatureExtractor(model.fit(X_train, train.y))
marked = square.inject(test.X[:6], cue=0).images

warnings.filterwarnings("ignore", ".* heat maps at")  # the figure labels empty maps
figure = plt.figure(figsize=(8, 10), layout="constrained")
for part, head in zip(figure.subfigures(3), ["contrast", "soft_knn", "output"], strict=True):
    cam = ProbeGradCAM(extractor, "layer3.1.conv1", head=head).fit(X_train, train.y)
    part.suptitle(f"head={head!r}")
    HeatMapDisplay.from_estimator(cam, marked, ax=part.subplots(2, 6))
