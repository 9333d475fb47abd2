"""
The planted cues
================

Each row shows one of the seven injectors, on four crops of a photograph that comes with
scikit-learn (by danielbuechele, CC BY 2.0). The crops alternate between two classes. Some injectors
have a single cue, and others have a different cue for each class.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from skshortcut import injectors

photograph = load_sample_image("china.jpg")[::4, ::4]
X = np.stack([photograph[30:94, left : left + 64] for left in (0, 25, 50, 75)])
y = [0, 1, 0, 1]

all_injectors = [
    injectors.SquareInjector("random"),
    injectors.CurveInjector(),
    injectors.TextInjector("AP", location="random"),
    injectors.AcquisitionInjector("compression", strength=5),
    injectors.ClassPatchInjector(color=(0, 0, 1)),
    injectors.BackgroundInjector(),
    injectors.DominoInjector(),
]

figure, axes = plt.subplots(len(all_injectors), len(X), figsize=(6, 10), layout="constrained")
for row, injector in zip(axes, all_injectors, strict=True):
    # Cues are numbered from 0, so an injector with a single cue plants cue 0 in every image.
    cue_numbers = y if injector.one_cue_per_class else 0
    planted = injector.fit(X, y).inject(X, cue=cue_numbers)
    for ax, image in zip(row, planted.images, strict=True):
        ax.imshow(image)
        ax.set(xticks=[], yticks=[])
    row[0].set_ylabel(type(injector).__name__.removesuffix("Injector"))
