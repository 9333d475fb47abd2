"""Images and models that the benchmarks of the finder and of the repair share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshortcut.datasets import select
from skshortcut.discovery._internal import DEFAULT_ENCODER
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, KeptJob, Result, Split
from skshortcut.experiments._trial import Run
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import open_images, to_bytes

_TINT = np.array([10, -16, 10])  # magenta, since photographs vary too much from warm to cool


def with_cues(data: Split, cues: Sequence[str], tie: float, seed: int) -> Split:
    """Plant each cue on its own draw: on a share ``tie`` of class 1, and the rest of class 0.

    The result's ``cue`` has a column for each.
    """
    X, y, rng = to_bytes(data.X, channels=3), np.asarray(data.y), np.random.default_rng(seed)
    has = rng.random((len(y), len(cues))) < np.where(y == 1, tie, 1 - tie)[:, None]
    for name, chosen in sorted(zip(cues, has.T, strict=True), key=lambda pair: pair[0] == "mark"):
        if name == "tint":
            X = (X + chosen[:, None, None, None] * _TINT).clip(0, 255).astype(np.uint8)
        else:
            kind = clone(CUES["square" if name == "mark" else name])
            X = kind.set_params(random_state=seed).fit(X, y).inject(X, cue=chosen).images
    return Split(X, y, has.astype(int))


def planted_job(scale: Scale, dataset: str, cues: Sequence[str], tie: float, seed: int) -> Job:
    """A small network, trained from scratch with these cues."""
    images = images_of(scale, dataset)
    settings = {"lr": 3e-3, "max_epochs": 8, "random_state": seed}
    return KeptJob(
        {"dataset": dataset, "cues": " and ".join(cues), "tie": tie, "seed": seed},
        with_cues(images["train"], cues, tie, seed),
        {"balanced": with_cues(images["test"], cues, 0.5, 100 + seed)},
        scale.training("small_resnet", settings, settings | {"schedule": "cosine"}),
    )


def held_out(scale: Scale, dataset: str, cues: Sequence[str], tie: float, seed: int) -> Split:
    """1,000 images that are in neither the training nor the test set, with these cues."""
    images = images_of(scale, dataset)
    spare = images["spare"]  # it ends with the test set
    rows = np.random.default_rng(seed).permutation(len(spare.X) - len(images["test"].X))[:1000]
    return with_cues(Split(spare.X[rows], np.asarray(spare.y)[rows]), cues, tie, 200 + seed)


def with_attribute(data: Any, cue: Any, rows: Any = slice(None)) -> Split:
    """Take some of a loader's images, with one real cue."""
    part = select(data, np.arange(len(data.y))[rows])
    return Split(part.X, part.y, np.asarray(cue, dtype=int)[rows, None], part.groups)


@dataclass(frozen=True, eq=False)
class LinearHeadJob(KeptJob):
    """Keeps a network's pretrained weights, and fits its head by logistic regression."""

    def run(self) -> Result:
        """Fit the head, and return the weights."""
        model: Any = self.untrained()
        features = last_features(model, self.classifier().preprocess, self.train.X)
        head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
        scaler, linear = head.fit(features, self.train.y)
        weight = linear.coef_ / scaler.scale_
        bias = linear.intercept_ - weight @ scaler.mean_
        model.fc.weight.data = torch.tensor(np.r_[0 * weight, weight], dtype=torch.float32)
        model.fc.bias.data = torch.tensor(np.r_[0, bias], dtype=torch.float32)
        loss = -np.log(head.predict_proba(features)[np.arange(len(features)), self.train.y]).mean()
        return {"train_loss": np.array([loss])} | self._more(model)


def linear_head_job(scale: Scale, name: str, train: Split) -> Job:
    """A frozen ResNet-18 with a fitted last layer."""
    training = {"model": "small_resnet" if scale.preset == "smoke" else "resnet18"}
    return LinearHeadJob({"dataset": name}, train, {}, training, pretrained=scale.preset != "smoke")


def last_features(model: Any, preprocess: Any, X: Any) -> np.ndarray:
    """Return what a network's last linear layer is given."""
    *_, last = (name for name, own in model.named_modules() if isinstance(own, torch.nn.Linear))
    extractor = LayerFeatureExtractor(model, f"{last}:input", preprocess=preprocess, verbose=False)
    return np.asarray(extractor.fit_transform(X))


def scorer(run: Run) -> Callable[[Any], np.ndarray]:
    """Return a function from images to the log odds of a kept model of two classes."""
    model, preprocess = run.model()
    prepare = preprocess or torch.nn.Identity()

    @torch.no_grad()
    def score(X: Any) -> np.ndarray:
        outputs = [
            model(prepare(torch.as_tensor(batch.pixels))) for batch in open_images(X).batches()
        ]
        return torch.cat(outputs).diff(dim=1)[:, 0].numpy()

    return score


def encoder_for(run: Run) -> Any:
    """Choose the second pair of eyes. A smoke run downloads nothing."""
    return DEFAULT_ENCODER if run.job.pretrained else run.model()[0]
