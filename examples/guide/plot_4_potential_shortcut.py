"""
Is a cue easier than the label?
===============================

Murali et al. call a cue a potential shortcut only if the model finds it easier to predict than the
label (their Definition 3). :func:`~skshortcut.compare_difficulty` trains the model to predict
each, and compares the two.
"""

import matplotlib.pyplot as plt

from skshortcut import TorchClassifier, compare_difficulty
from skshortcut.datasets import load_digits
from skshortcut.injectors import SquareInjector

digits = load_digits(size=12)
classifier = TorchClassifier(max_epochs=4, lr=3e-3, schedule="cosine", verbose=False)
injectors = {
    "bright square": SquareInjector(size=3),
    "faint dot": SquareInjector("random", size=1, opacity=0.03),
}

figure, ax = plt.subplots(figsize=(7, 2.5), layout="constrained")
for name, injector in injectors.items():
    injector.fit(digits.X, digits.y)
    planted = injector.inject(digits.X)  # the cue is independent of the label
    result = compare_difficulty(classifier, planted.images, digits.y, planted.cue)
    print(f"{name}: potential_shortcut={result.potential_shortcut}")
    print(result.table.round(2), end="\n\n")

    low, high = result.interval
    ax.plot([low, high], [name, name], linewidth=8, solid_capstyle="butt")

ax.axvline(0, color="black")
ax.set(xlabel="How much easier the cue is than the label (95% interval)", ylim=(-0.7, 1.7))
plt.show()
