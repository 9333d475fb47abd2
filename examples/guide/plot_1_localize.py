"""
Find the layer of a shortcut
============================

Train one model on clean images and one on images where a square marks a class. Then ask
:class:`~skshortcut.ShortcutLocalizer` where they part, and look at the images decided there.
"""

from skshortcut import LayerFeatureExtractor, ShortcutLocalizer, TorchClassifier
from skshortcut.datasets import load_digits
from skshortcut.displays import DivergenceDisplay, HeatMapDisplay
from skshortcut.explain import divergent_maps
from skshortcut.injectors import SquareInjector

train, test = load_digits("train"), load_digits("test")
square = SquareInjector(location="random", size=3)
X_train_sc = square.fit_transform(train.X, train.y)  # the square follows the label
X_eval = square.transform(test.X)  # the square ignores the label

settings = {"max_epochs": 5, "lr": 3e-3, "schedule": "cosine", "verbose": False}
clean_model = TorchClassifier(**settings).fit(train.X, train.y)
sc_model = TorchClassifier(**settings).fit(X_train_sc, train.y)
print(
    f"clean {clean_model.score(X_eval, test.y):.0%}, shortcut {sc_model.score(X_eval, test.y):.0%}"
)

# %%
# Each extractor is fitted on its own model's training images, and both see the same test images.
clean = LayerFeatureExtractor(clean_model).fit(train.X, train.y)
shortcut = LayerFeatureExtractor(sc_model).fit(X_train_sc, train.y)
localizer = ShortcutLocalizer().fit(clean.transform(X_eval), shortcut.transform(X_eval))
DivergenceDisplay.from_estimator(localizer)
localizer.divergent_layers_

# %%
# Images without the square can be decided there too, by its absence; their maps show no square.
found = divergent_maps(localizer, shortcut, X_eval, max_images=12)
titles = [f"for class {label}" for label in found.explained_class]
display = HeatMapDisplay(X_eval[found.indices], found.maps, titles).plot()
