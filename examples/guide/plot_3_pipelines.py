"""
Pipelines and grid search
=========================

A Pipeline of an injector and a classifier repeats the papers' experiments. The injector plants a
cue that is correlated with the label in ``fit``, and independent of it in ``score``.
"""

import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, PredictionDepth, TorchClassifier, probe_accuracy
from skshortcut.datasets import load_digits
from skshortcut.injectors import SquareInjector

train = load_digits("train", size=8)
test = load_digits("test", size=8)
experiment = make_pipeline(SquareInjector(size=2), TorchClassifier(max_epochs=4, verbose=False))
# At 1 the label always decides which training images get the square, and at 0 it never does.
for correlation in (1.0, 0.8, 0.0):
    experiment.set_params(squareinjector__correlation=correlation)
    experiment.fit(train.X, train.y)
    accuracy = experiment.score(test.X, test.y)
    print(f"correlation {correlation}: test accuracy {accuracy:.0%}")

# %%
# Neither a higher nor a lower mean depth is better, so depth cannot be the score of a search. To
# choose the probes' settings, score them with :func:`~skshortcut.probe_accuracy`.
model = experiment[-1]
depth = make_pipeline(LayerFeatureExtractor(model), PredictionDepth())
grid = {"layerfeatureextractor__pool": [1, 4], "predictiondepth__n_neighbors": [5, 29]}
search = GridSearchCV(depth, grid, scoring=probe_accuracy, cv=2)
search.fit(test.X, test.y)

results = pd.DataFrame(search.cv_results_["params"])
results["accuracy"] = search.cv_results_["mean_test_score"]
results
