"""
Is a cue easier than the label?
===============================

To Murali et al. (their Definition 3), a cue is a potential shortcut only if the model finds it
easier to predict than the label. :func:`~skshortcut.compare_difficulty` trains on both.
"""

import matplotlib.pyplot as plt

from skshortcut import TorchClassifier, compare_difficulty
from skshortcut.datasets import load_digits
from skshortcut.injectors import SquareInjector

digits = load_digits(size=12)
classifier = TorchClassifier(max_epochs=4, lr=3e-3, schedule="cosine", verbose=False)
cues = {
    "bright square": SquareInjector(size=3),
    "faint dot": SquareInjector("random", size=1, opacity=0.03),
}

figure, ax = plt.subplots(figsize=(7, 2.5), layout="constrained")
for name, injector in cues.items():
    planted = injector.fit(digits.X, digits.y).inject(digits.X)  # the cue ignores the label
    result = compare_difficulty(classifier, planted.images, digits.y, planted.cue)
    print(f"{name}: potential_shortcut={result.potential_shortcut}\n{result.table.round(2)}\n")
    ax.plot(result.interval, [name] * 2, linewidth=8, solid_capstyle="butt")
ax.axvline(0, color="black")
ax.set(xlabel="How much easier the cue is than the label (95% interval)", ylim=(-0.7, 1.7))
plt.show()
