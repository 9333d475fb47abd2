"""
Layers, features and depth
==========================

:class:`~skshortcut.TorchClassifier` trains a model, and :class:`~skshortcut.LayerFeatureExtractor`
reads its layers. :class:`~skshortcut.PredictionDepth` then finds the layer at which each image is
decided.
"""

import numpy as np

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier
from skshortcut.datasets import load_digits
from skshortcut.displays import DepthDisplay, SubgroupRocDisplay

train = load_digits("train", size=8)
test = load_digits("test", size=8)
model = TorchClassifier(max_epochs=4, early_stopping=True, verbose=False)
model.fit(train.X, train.y)
model.history_

# %%
# The table lists the layers that the extractor found, and the size of their features.
extractor = LayerFeatureExtractor(model)
train_feats = extractor.fit_transform(train.X, train.y)
test_feats = extractor.transform(test.X)
extractor.layer_table_

# %%
# Digits are easy, so most are decided at the first layer although there is no shortcut. With
# ``delta``, an image has an undefined depth if its last layers are still uncertain.
depth = PredictionDepth(delta=0.1).fit(train_feats)
class_names = np.where(test.y == 1, "5 to 9", "0 to 4")
display = DepthDisplay.from_estimator(depth, test_feats, by=class_names)

# %%
# Performance can differ between subgroups. Each curve compares one of the digits from 5 to 9 with
# all images of the other class. With ``negatives="all"`` those images belong to every curve, so
# the subgroup that they are given here, 9, does not matter.
subgroups = np.where(test.y == 1, test.frame["digit"], 9)
display = SubgroupRocDisplay.from_estimator(model, test.X, test.y, subgroups, negatives="all")
