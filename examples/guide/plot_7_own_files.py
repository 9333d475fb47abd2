"""
From a folder and a CSV to a depth plot
=======================================

First, make what a user arrives with: PNG files and a table, here with a title row, semicolons and a
few uncertain labels; and a checkpoint. The patients and sites are invented. Site B marks its
images, and has most of the positives.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier
from skshortcut.datasets import load_digits, load_image_table, split_by_group
from skshortcut.displays import DepthDisplay
from skshortcut.injectors import TextInjector
from skshortcut.models import load_model

workspace = tempfile.TemporaryDirectory()
folder, digits = Path(workspace.name), load_digits("test")
marked = TextInjector(size=6, correlation=0.9).fit(digits.X, digits.y).inject(digits.X, digits.y)
lines = ["Export of study 12", "File;Finding;Patient;Site"]
for i, image in enumerate(marked.images):
    Image.fromarray(image).save(folder / f"{i}.png")
    finding = -1 if i % 50 == 0 else digits.y[i]
    lines.append(f"{i}.png;{finding};{i // 3:04};{np.where(marked.cue[i] < 0, 'A', 'B')}")
_ = (folder / "labels.csv").write_text("\n".join(lines))

# %%
# Without ``uncertain=``, loading stops and asks what -1 means.
data = load_image_table(
    folder / "labels.csv", image="file", label="finding", group="patient", uncertain="drop"
)
train, test = split_by_group(data, 1 / 3)
trained = TorchClassifier(max_epochs=5, batch_size=32, verbose=False).fit(train.X, train.y)
torch.save(trained.model_.state_dict(), folder / "weights.pt")
data.frame.head()

# %%
# ``train.X`` is lazy: files are decoded batch by batch.
model = load_model("skshortcut.models:SmallResNet", folder / "weights.pt", in_channels=1)
depth = make_pipeline(LayerFeatureExtractor(model), PredictionDepth())
depth.fit(train.X, train.y, layerfeatureextractor__groups=train.groups)
display = DepthDisplay.from_estimator(depth, test.X, by="site " + test.frame["Site"])
workspace.cleanup()
