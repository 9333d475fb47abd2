"""
Layers, features and depth
==========================

:class:`~skshortcut.TorchClassifier` trains a model, :class:`~skshortcut.LayerFeatureExtractor`
reads its layers, and :class:`~skshortcut.PredictionDepth` says where each image is decided.
"""

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier
from skshortcut.datasets import load_digits
from skshortcut.displays import DepthDisplay, SubgroupRocDisplay

train, test = load_digits("train", size=8), load_digits("test", size=8)
model = TorchClassifier(max_epochs=4, early_stopping=True, verbose=False).fit(train.X, train.y)
model.history_

# %%
# The table shows which layers were found, and what their features cost.
extractor = LayerFeatureExtractor(model)
train_feats = extractor.fit_transform(train.X, train.y)
extractor.layer_table_

# %%
# Digits are easy, so most are decided at the first layer although there is no shortcut.
depth = PredictionDepth(delta=0.1).fit(train_feats)
classes = ["5 to 9" if label else "0 to 4" for label in test.y]
display = DepthDisplay.from_estimator(depth, extractor.transform(test.X), by=classes)

# %%
# Performance can differ between subgroups. Here each high digit is set against all low ones.
high = test.frame["digit"].where(test.y == 1, 9)
display = SubgroupRocDisplay.from_estimator(model, test.X, test.y, high, negatives="all")
