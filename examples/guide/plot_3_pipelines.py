"""
Pipelines and grid search
=========================

An injector before a classifier is the papers' protocol: the cue follows the label in ``fit`` and
ignores it in ``score``.
"""

import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier, probe_accuracy
from skshortcut.datasets import load_digits
from skshortcut.injectors import SquareInjector

train, test = load_digits("train", size=8), load_digits("test", size=8)
protocol = make_pipeline(SquareInjector(size=2), TorchClassifier(max_epochs=4, verbose=False))
for correlation in (1.0, 0.8, 0.0):
    protocol.set_params(squareinjector__correlation=correlation).fit(train.X, train.y)
    print(f"correlation {correlation}: test accuracy {protocol.score(test.X, test.y):.0%}")

# %%
# Mean depth describes a model, and neither more nor less of it is better. To choose the probes'
# settings, score them with :func:`~skshortcut.probe_accuracy`.
depth = make_pipeline(LayerFeatureExtractor(protocol[-1]), PredictionDepth())
grid = {"layerfeatureextractor__pool": [1, 4], "predictiondepth__n_neighbors": [5, 29]}
search = GridSearchCV(depth, grid, scoring=probe_accuracy, cv=2).fit(test.X, test.y)
pd.DataFrame(search.cv_results_["params"]).assign(accuracy=search.cv_results_["mean_test_score"])
