"""
Watch depth during training
===========================

:class:`~skshortcut.DepthMonitor` raises an alarm when most images are decided in the first layers.
That is so with a patch for each class, and not without. The digits get noise here, since clean
ones are easy enough to raise the alarm by themselves.
"""

import matplotlib.pyplot as plt
import numpy as np

from skshortcut import DepthMonitor, TorchClassifier
from skshortcut.datasets import load_digits
from skshortcut.displays import DepthHistoryDisplay
from skshortcut.injectors import ClassPatchInjector

digits = load_digits(size=12)
y = digits.y
noisy = (digits.X / 400 + np.random.default_rng(0).normal(0, 0.35, digits.X.shape)).clip(0, 1)
tasks = {"no patch": noisy, "patch": ClassPatchInjector(size=4).fit_transform(noisy, y)}

figure, axes = plt.subplots(2, figsize=(8, 8), layout="constrained")
for ax, (name, X) in zip(axes, tasks.items(), strict=True):
    monitor = DepthMonitor(X[:900], y[:900], X[900:])
    TorchClassifier(max_epochs=4, callbacks=[monitor], verbose=False).fit(X[:900], y[:900])
    DepthHistoryDisplay.from_estimator(monitor, ax=ax)
    ax.set_title(f"{name}: alarm_epoch_ is {monitor.alarm_epoch_}")

monitor.history_
