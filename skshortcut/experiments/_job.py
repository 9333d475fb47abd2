"""A job trains one model and measures it."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut._stats import depth_counts
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import class_codes
from skshortcut.depth import DepthMonitor, PredictionDepth
from skshortcut.experiments._pretrained import imagenet_model, imagenet_preprocess
from skshortcut.explain import layer_maps
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import Preprocess, open_images, to_bytes
from skshortcut.models import probe_layers
from skshortcut.training import TorchClassifier
from skshortcut.training._internal import build_model

Result = dict[str, np.ndarray]
_DELTA = {"boland": 0.0, "murali": 0.1}
_HEAD = {"boland": "output", "murali": "contrast"}
_MAPPED_LAYERS, _MAPS_PER_LAYER, _MAP_SIZE = 6, 3, 128
_LIBRARIES = ("torch", "torchvision", "numpy", "scikit-learn")


@cache
def code_digest() -> str:
    """Hash this package's source, and the versions of the libraries that compute for it."""
    digest = xxhash.xxh3_128(repr([metadata.version(name) for name in _LIBRARIES]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_text("utf-8").encode())  # as text, whatever its line ends
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Split:
    """Images with their classes, and their cues and groups where known."""

    X: Any
    y: np.ndarray | None
    cue: np.ndarray | None = None
    groups: np.ndarray | None = None

    @cached_property
    def digest(self) -> str:
        """A hash of the pixels and of all that is known about them."""
        digest = xxhash.xxh3_128(open_images(self.X).survey("auto")[0].tobytes())
        for values in (self.y, self.cue, self.groups):
            digest.update(repr(None if values is None else values.tolist()).encode())
        return digest.hexdigest()

    def take(self, rows: np.ndarray) -> "Split":
        """Keep some of the images."""
        known = (None if own is None else own[rows] for own in (self.y, self.cue, self.groups))
        return Split(self.X[rows], *known)


@dataclass(frozen=True, eq=False)
class Job:
    """One model to train, and what to measure on it.

    Attributes
    ----------
    tags : dict
        Names the job in tables. Jobs that differ only in their tags are run once.
    train, validation : Split
        What it learns from, and what stops it early.
    tests : dict of Split
        What it is scored on.
    training : dict
        Plain parameters of :class:`~skshortcut.TorchClassifier`.
    size : int or None
        Images are resized to this on their way into the model.
    paper : {"boland", "murali"} or None
        Whose probes measure depth on each test set; ``None`` measures none.
    watch : bool
        Also measure depth after each epoch, on the first test set.
    maps : bool
        Keep heat maps of a few images of the first test set, at its commonest depths.
    pretrained : bool
        Start from ImageNet's weights.
    probe : dict
        Changes to the paper's probe: ``delta``, ``max_reference``, and ``every``, the number of
        epochs between measures under ``watch``.
    """

    tags: Mapping[str, Any]
    train: Split
    tests: Mapping[str, Split]
    training: Mapping[str, Any]
    size: int | None = None
    paper: str | None = None
    watch: bool = False
    maps: bool = False
    validation: Split | None = field(default=None, kw_only=True)
    pretrained: bool = field(default=False, kw_only=True)
    probe: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    @cached_property
    def key(self) -> str:
        """A hash of the settings, the data and the code."""
        splits = [self.train, self.validation, *self.tests.values()]
        described = [
            [split and split.digest for split in splits],
            list(self.tests),
            dict(self.training),
            [self.size, self.paper, self.watch, self.maps],
            *(type(self).__name__, self.pretrained, dict(self.probe), code_digest()),
        ]
        return xxhash.xxh3_128_hexdigest(json.dumps(described, sort_keys=True).encode())

    def classifier(self) -> TorchClassifier:
        """Return the trainer, not yet fitted."""
        model = TorchClassifier(**self.training, verbose=False)
        if self.pretrained:
            factory = partial(imagenet_model, model.model)
            return model.set_params(model=factory, preprocess=imagenet_preprocess(self.size))
        return model.set_params(preprocess=Preprocess(self.size) if self.size else None)

    def run(self) -> Result:
        """Train and measure; return plain arrays, named ``test set/measure``."""
        train, first = self.train, next(iter(self.tests.values()))
        model = self.classifier()
        watcher = _Watcher(self, first)
        model.set_params(callbacks=[watcher] if self.watch else None)
        held = self.validation or Split(None, None)
        model.fit(train.X, train.y, train.groups, X_val=held.X, y_val=held.y)
        result = {"train_loss": model.history_["train_loss"].to_numpy()}
        for name, split in self.tests.items():
            result |= {f"{name}/{key}": value for key, value in _scores(model, split).items()}
        if self.paper is not None:
            result |= self._probe(model, self.paper)
        if self.watch:
            result["depths_by_epoch"] = np.stack(list(watcher.monitor.depths_.values()))
            result["watched_epochs"] = np.array(list(watcher.monitor.depths_))
            result["alarm_epoch"] = np.array(watcher.monitor.alarm_epoch_, dtype=float)
        return result | self._more(model.model_)

    def _more(self, model: nn.Module) -> Result:
        return {}

    def prediction_depth(self) -> PredictionDepth:
        """Return the paper's probe, with fewer voters only where there are too few images."""
        k = min(29, len(self.train.X) // 4) | 1
        delta = self.probe.get("delta", _DELTA[self.paper or "boland"])
        return PredictionDepth(k, delta=delta, n_jobs=1, verbose=False)

    def _probe(self, model: TorchClassifier, paper: str) -> Result:
        extractor = LayerFeatureExtractor(model, probe_layers(model, paper), verbose=False)
        extractor.set_params(max_reference=self.probe.get("max_reference", 2000))
        extractor.fit(self.train.X, self.train.y, self.train.groups)
        depth = self.prediction_depth().fit(extractor.reference_)
        result = {"layers": np.array(extractor.layer_names_)}
        for name, split in self.tests.items():
            feats = extractor.transform(split.X, groups=split.groups)
            result[f"{name}/depths"] = depth.score_samples(feats)
        if self.maps:
            name, split = next(iter(self.tests.items()))
            result |= self._maps(extractor, split, result[f"{name}/depths"], _HEAD[paper])
        return result

    def _maps(
        self, extractor: LayerFeatureExtractor, split: Split, depths: np.ndarray, head: str
    ) -> Result:
        names = extractor.layer_names_
        lacks_cue = np.zeros(len(depths)) if split.cue is None else split.cue < 0
        order = np.argsort(lacks_cue, kind="stable")
        commonest = np.argsort(-depth_counts(depths, len(names)), kind="stable")[:_MAPPED_LAYERS]
        rows = {names[i]: order[depths[order] == i][:_MAPS_PER_LAYER] for i in sorted(commonest)}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* heat maps at")  # the figures label empty maps
            found = layer_maps(
                extractor, split.X, rows, head=head, prediction_depth=self.prediction_depth()
            )
        if not len(found.indices):
            return {}
        size = min(_MAP_SIZE, found.maps.shape[-1])
        return {
            "maps/layers": found.layers,
            "maps/classes": found.explained_class,
            "maps/images": to_bytes(open_images(split.X)[found.indices], size=size),
            "maps/maps": to_bytes(found.maps, size=size)[..., 0],
        }


@dataclass(frozen=True, eq=False)
class KeptJob(Job):
    """Also keeps the weights, so that trials can use the model."""

    def untrained(self) -> nn.Module:
        """Build the network as training would."""
        trainer = self.classifier()
        example = torch.from_numpy(open_images(self.train.X).first().pixels[0])[None]
        shape = (trainer.preprocess(example) if callable(trainer.preprocess) else example).shape[1:]
        with private_randomness(0):
            model = build_model(
                trainer.model, len(np.unique(np.asarray(self.train.y))), tuple(shape)
            )
        return model.eval().to(memory_format=torch.channels_last)

    def _more(self, model: nn.Module) -> Result:
        weights = model.state_dict()
        return {f"weights/{key}": value.numpy(force=True) for key, value in weights.items()}


class _Watcher:
    """A monitor that picks its layers once there is a model to pick them from."""

    def __init__(self, job: Job, split: Split) -> None:
        self.paper, self.every = job.paper or "murali", job.probe.get("every", 1)
        self.monitor = DepthMonitor(
            job.train.X,
            job.train.y,
            split.X,
            prediction_depth=job.prediction_depth().set_params(max_reference=1000),
            groups_reference=job.train.groups,
            groups=split.groups,
            verbose=False,
        )

    def update(self, model: TorchClassifier, epoch: int) -> None:
        if epoch % self.every == 0:
            self.monitor.set_params(layers=probe_layers(model, self.paper)).update(model, epoch)


def _scores(model: TorchClassifier, split: Split) -> Result:
    proba = model.predict_proba(split.X)
    result = {"score": proba[:, -1]}
    if split.y is not None:
        codes = class_codes(split.y, model.classes_)
        result["accuracy"] = np.array(np.mean(proba.argmax(axis=1) == codes))
        result["entropy"] = -np.log2(proba[np.arange(len(codes)), codes].clip(1e-12))
        if proba.shape[1] == 2 == len(set(codes)):
            result["auc"] = np.array(roc_auc_score(codes, proba[:, 1]))
    return result
