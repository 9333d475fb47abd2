"""
Usable information
==================

:class:`~skshortcut.UsableInformation` counts the bits about the label that a family of classifiers
can use: here a linear one, at each layer.
"""

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier, UsableInformation
from skshortcut.datasets import load_digits
from skshortcut.displays import DepthEntropyDisplay

train, test = load_digits("train", size=8), load_digits("test", size=8)
model = TorchClassifier(max_epochs=3, verbose=False).fit(train.X, train.y)
extractor = LayerFeatureExtractor(model, ["conv1", "*.conv2"], pool=2)
train_feats, test_feats = extractor.fit_transform(train.X, train.y), extractor.transform(test.X)

information = UsableInformation(cv=3, verbose=False).fit(train_feats)
information.layer_information_.to_frame()

# %%
# The model has seen the training images, so its late layers flatter them. Score held-out ones.
print(f"{information.score(test_feats, test.y):.2f} bits of at most 1")

# %%
# Images that are decided late tend to be the ones with the most entropy left.
depth = PredictionDepth().fit(train_feats)
display = DepthEntropyDisplay.from_estimator(depth, information, test_feats, test.y, bin_size=2)
