"""
Usable information
==================

:class:`~skshortcut.UsableInformation` measures how many bits about the label a family of
classifiers can use. Here the family is logistic regression, on the features of each layer.
"""

from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier, UsableInformation
from skshortcut.datasets import load_digits
from skshortcut.displays import DepthEntropyDisplay

train = load_digits("train", size=8)
test = load_digits("test", size=8)
model = TorchClassifier(max_epochs=3, verbose=False).fit(train.X, train.y)
# Read the first convolution and the last of each block, each averaged down to a 2 x 2 grid.
extractor = LayerFeatureExtractor(model, ["conv1", "*.conv2"], pool=2)

information = make_pipeline(extractor, UsableInformation(cv=3, verbose=False))
information.fit(train.X, train.y)
information[-1].layer_information_.to_frame()

# %%
# The model was trained on those images, so the figures for its late layers are too high. Held-out
# images give a fair one. With two equally common classes, the most that is possible is one bit.
print(f"{information.score(test.X, test.y):.2f} bits")

# %%
# ``transform`` gives each image's pointwise information about each class. A negative value for its
# true class means that the image is misleading.
bits_by_class = information.transform(test.X)
pointwise_bits = bits_by_class[range(len(test.y)), test.y]
print(f"{(pointwise_bits < 0).mean():.0%} of the test images are misleading")

# %%
# The labels of images that are decided late tend to be the hardest to predict.
depth = make_pipeline(extractor, PredictionDepth()).fit(train.X, train.y)
display = DepthEntropyDisplay.from_estimator(depth, information, test.X, test.y, bin_size=2)
