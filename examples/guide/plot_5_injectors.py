"""
The planted cues
================

All seven injectors, on crops of a photograph that comes with scikit-learn (by danielbuechele,
CC BY 2.0). The columns are four draws, for alternating classes where each has its own cue.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from skshortcut import injectors

photograph = load_sample_image("china.jpg")[::4, ::4]
X, y = np.stack([photograph[30:94, left : left + 64] for left in (0, 25, 50, 75)]), [0, 1, 0, 1]
cues = [
    injectors.SquareInjector("random"),
    injectors.CurveInjector(),
    injectors.TextInjector("AP", location="random"),
    injectors.AcquisitionInjector("compression", strength=5),
    injectors.ClassPatchInjector(color=(0, 0, 1)),
    injectors.BackgroundInjector(),
    injectors.DominoInjector(),
]
figure, axes = plt.subplots(len(cues), 4, figsize=(6, 10), layout="constrained")
for row, injector in zip(axes, cues, strict=True):
    planted = injector.fit(X, y).inject(X, cue=y if injector.one_cue_per_class else 0)
    for ax, image in zip(row, planted.images, strict=True):
        ax.imshow(image)
        ax.set(xticks=[], yticks=[])
    row[0].set_ylabel(type(injector).__name__.removesuffix("Injector"))
