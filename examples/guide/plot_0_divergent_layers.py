"""
Which layers take the shortcut?
===============================

:class:`~skshortcut.ShortcutLocalizer` is the method of Boland et al. (2024). It compares a model
that may use a shortcut with a clean one, and names the layers at which the two differ.
"""

import matplotlib.pyplot as plt
from sklearn.base import clone

from skshortcut import LayerFeatureExtractor, ShortcutLocalizer, TorchClassifier
from skshortcut.datasets import load_marked_digits
from skshortcut.displays import DivergenceDisplay

# %%
# In the training images, a square in one corner marks every digit from 5 to 9 (``tie=1``). The
# shortcut model is trained on those images, and the clean model on ``X_plain``, which holds the
# same images without the squares.
train = load_marked_digits("train", tie=1)
classifier = TorchClassifier(lr=3e-3, schedule="cosine", batch_size=32, max_epochs=4, verbose=False)
clean_model = clone(classifier).fit(train.X_plain, train.y)
shortcut_model = clone(classifier).fit(train.X, train.y)

# %%
# In the test images, half of each class has the square, so it says nothing about the label.
test = load_marked_digits("test", tie=0.5)
print(f"Accuracy of the clean model: {clean_model.score(test.X, test.y):.0%}")
print(f"Accuracy of the shortcut model: {shortcut_model.score(test.X, test.y):.0%}")

# %%
# Fit each extractor on the images that its model was trained on. Then give both the same test
# images, and pass the clean model's features first.
clean_feats = LayerFeatureExtractor(clean_model).fit(train.X_plain, train.y).transform(test.X)
shortcut_feats = LayerFeatureExtractor(shortcut_model).fit(train.X, train.y).transform(test.X)

localizer = ShortcutLocalizer().fit(clean_feats, shortcut_feats)
localizer.divergent_layers_

# %%
# The upper panel shows the layer at which each model decides each image. The lower one shows where
# the shortcut model decides more images than the clean one. Its bars are coloured only if the
# models differ by more than retraining explains.
#
# This figure is 3.3 inches wide, like a paper's column. ``figure.savefig("divergence.pdf")`` saves
# it. In a wider figure, the layers are named as well as numbered.
figure, axes = plt.subplots(2, figsize=(3.3, 4.2), layout="constrained")
display = DivergenceDisplay.from_estimator(localizer, ax=axes)
