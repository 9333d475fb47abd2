"""Images and models that several benchmarks share, and ways to run those models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from skshortcut.datasets import select
from skshortcut.discovery._internal import DEFAULT_ENCODER
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, JobWithWeights, Result, Split
from skshortcut.experiments._trial import Run
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import open_images, to_bytes

# Added to red, green and blue. It is magenta, since photographs vary too much from warm to cool.
_TINT = np.array([10, -16, 10])
_N_HELD_OUT = 1000
# Added to a job's seed, so that each of its sets of images gets independent cues.
_TEST_SEED_OFFSET = 100
_HELD_OUT_SEED_OFFSET = 200


def with_cues(data: Split, cues: Sequence[str], tie: float, seed: int) -> Split:
    """Plant each cue independently, on a share ``tie`` of class 1 and ``1 - tie`` of class 0.

    A cue is ``"tint"``, ``"mark"`` or one of ``CUES``. The result's ``cue`` has the shape
    (n_images, n_cues).
    """
    X = to_bytes(data.X, channels=3)
    y = np.asarray(data.y)
    probabilities = np.where(y == 1, tie, 1 - tie)
    draws = np.random.default_rng(seed).random((len(y), len(cues)))
    has_cue = draws < probabilities[:, np.newaxis]

    # The mark is planted last, so that no other cue changes it.
    for name in sorted(cues, key=lambda name: name == "mark"):
        mask = has_cue[:, cues.index(name)]
        if name == "tint":
            X = X.copy()
            X[mask] = (X[mask] + _TINT).clip(0, 255)
        else:
            injector = CUES["square" if name == "mark" else name]
            injector = clone(injector).set_params(random_state=seed)
            X = injector.fit(X, y).inject(X, cue=mask).images
    return Split(X, y, has_cue.astype(int))


def planted_job(scale: Scale, dataset: str, cues: Sequence[str], tie: float, seed: int) -> Job:
    """Return the job of a small network that trains with these cues, which may be none."""
    images = images_of(scale, dataset)
    settings = {"lr": 3e-3, "max_epochs": 8, "random_state": seed}
    return JobWithWeights(
        tags={"dataset": dataset, "cues": " and ".join(cues), "tie": tie, "seed": seed},
        train=with_cues(images["train"], cues, tie, seed),
        tests={"balanced": with_cues(images["test"], cues, 0.5, _TEST_SEED_OFFSET + seed)},
        training=scale.training(
            "small_resnet", small=settings, paper={**settings, "schedule": "cosine"}
        ),
    )


def held_out(scale: Scale, dataset: str, cues: Sequence[str], tie: float, seed: int) -> Split:
    """Return images with these cues that are in neither the training nor the test set."""
    unused = images_of(scale, dataset)["unused"]
    rows = np.random.default_rng(seed).permutation(len(unused.X))[:_N_HELD_OUT]
    return with_cues(unused.take(rows), cues, tie, _HELD_OUT_SEED_OFFSET + seed)


def with_attribute(data: Any, cue: Any, rows: Any = slice(None)) -> Split:
    """Return some rows of a loader's Bunch, with a real attribute as the one column of ``cue``."""
    selected = select(data, np.arange(len(data.y))[rows])
    cue_column = np.asarray(cue, dtype=int)[rows, np.newaxis]
    return Split(selected.X, selected.y, cue_column, selected.groups)


def logistic_head() -> LogisticRegression:
    """Return the classifier that the benchmarks fit on a frozen network's standardised features."""
    return LogisticRegression(C=0.01, max_iter=1000)


@dataclass(frozen=True, eq=False)
class LinearHeadJob(JobWithWeights):
    """A job that freezes a ResNet, and fits its head for two classes by logistic regression."""

    def run(self) -> Result:
        """Fit the head, and return the network's weights and its training loss."""
        model: Any = self.untrained()
        y = np.asarray(self.train.y)
        features = last_features(model, self.classifier().preprocess, self.train.X)
        scaler = StandardScaler()
        regression = logistic_head()
        pipeline = make_pipeline(scaler, regression).fit(features, y)

        # Fold the scaler into the head. Class 0 gets a logit of zero, and class 1 the log odds.
        weight = regression.coef_ / scaler.scale_
        bias = regression.intercept_ - weight @ scaler.mean_
        both_weights = np.concatenate([np.zeros_like(weight), weight])
        both_biases = np.concatenate([np.zeros_like(bias), bias])
        model.fc.weight.data = torch.tensor(both_weights, dtype=torch.float32)
        model.fc.bias.data = torch.tensor(both_biases, dtype=torch.float32)

        label_probabilities = pipeline.predict_proba(features)[np.arange(len(y)), y]
        loss = -np.log(label_probabilities).mean()
        return {"train_loss": np.array([loss]), **self._extra_results(model)}


def linear_head_job(scale: Scale, name: str, train: Split) -> Job:
    """Return the job of a pretrained, frozen ResNet-18. A smoke run takes a small random one."""
    return LinearHeadJob(
        tags={"dataset": name},
        train=train,
        tests={},
        training={"model": "small_resnet" if scale.is_smoke else "resnet18"},
        pretrained=not scale.is_smoke,
    )


def last_features(model: Any, preprocess: Any, X: Any) -> np.ndarray:
    """Return the inputs of a network's last linear layer, of shape (n_images, n_features)."""
    linear_layers = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]
    extractor = LayerFeatureExtractor(
        model, f"{linear_layers[-1]}:input", preprocess=preprocess, verbose=False
    )
    return np.asarray(extractor.fit_transform(X))


def fitted_extractor(run: Run) -> LayerFeatureExtractor:
    """Return an extractor of a run's model, fitted on the model's training images."""
    model, preprocess = run.model()
    extractor = LayerFeatureExtractor(model, preprocess=preprocess or "none", verbose=False)
    return extractor.fit(run.job.train.X, run.job.train.y)


@torch.no_grad()
def log_odds(model: Any, X: Any, preprocess: Any = None) -> np.ndarray:
    """Return the log odds of class 1 from a network with two outputs, of shape (n_images,)."""
    outputs = []
    for batch in open_images(X).batches():
        pixels = torch.as_tensor(batch.pixels)
        if preprocess is not None:
            pixels = preprocess(pixels)
        outputs.append(model(pixels))
    logits = torch.cat(outputs).numpy()
    return logits[:, 1] - logits[:, 0]


def scorer(run: Run) -> Callable[[Any], np.ndarray]:
    """Return a function from images to the log odds of a ``JobWithWeights``'s model."""
    model, preprocess = run.model()

    def score(X: Any) -> np.ndarray:
        return log_odds(model, X, preprocess)

    return score


def encoder_for(run: Run) -> Any:
    """Return the default encoder or, in a smoke run, which downloads nothing, the run's model."""
    if run.job.pretrained:
        return DEFAULT_ENCODER
    model, _ = run.model()
    return model
