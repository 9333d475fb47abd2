"""A job trains one model and measures it. Its result is stored under a hash of its inputs.

``"boland"`` and ``"murali"`` name the two papers that are reproduced, by their first authors.
"""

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

# Named arrays, which can be stored without pickle.
Result = dict[str, np.ndarray]

# A new version of one of these may change a result, so it makes every job run again.
_NUMERICAL_LIBRARIES = ("torch", "torchvision", "numpy", "scikit-learn")

# The papers' settings of PredictionDepth and of layer_maps.
_N_NEIGHBORS = 29
_DELTA = {"boland": 0.0, "murali": 0.1}
_HEAT_MAP_HEAD = {"boland": "output", "murali": "contrast"}

# The most training images that a probe takes its neighbours from: after training, and during it.
_MAX_REFERENCE = 2000
_MAX_MONITOR_REFERENCE = 1000

# Limits on the heat maps that a result stores.
_MAX_HEAT_MAP_LAYERS = 6
_MAX_HEAT_MAPS_PER_LAYER = 3
_MAX_HEAT_MAP_SIZE = 128


@cache
def code_digest() -> str:
    """Hash skshortcut's source, and the versions of the libraries that compute for it."""
    versions = [metadata.version(name) for name in _NUMERICAL_LIBRARIES]
    digest = xxhash.xxh3_128(repr(versions).encode())
    package_folder = Path(__file__).parents[1]
    for path in sorted(package_folder.rglob("*.py"), key=Path.as_posix):
        # Read as text, so that line endings do not matter.
        digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()


def storage_key(description: list[Any]) -> str:
    """Hash a description of some work, in JSON's types, together with the code that does it."""
    text = json.dumps([*description, code_digest()], sort_keys=True)
    return xxhash.xxh3_128_hexdigest(text.encode())


def depth_estimator(n_reference: int, **parameters: Any) -> PredictionDepth:
    """Return a ``PredictionDepth`` with the papers' number of neighbours.

    With few reference images, as in a smoke run, the neighbours are about a quarter of them.
    """
    n_neighbors = min(_N_NEIGHBORS, n_reference // 4)
    if n_neighbors % 2 == 0:
        n_neighbors += 1  # so that two classes cannot tie
    return PredictionDepth(n_neighbors, n_jobs=1, verbose=False, **parameters)


@dataclass(frozen=True, eq=False)
class Split:
    """Images with their classes, and their cues and groups where known.

    Attributes
    ----------
    X : images
        The images, in any container that can be indexed by rows.
    y : ndarray of shape (n_images,) or None
        Each image's class.
    cue : ndarray of int, of shape (n_images,), or None
        The index of each image's cue, or -1 for none. Some benchmarks instead use 1 for an image
        with their cue, and 0 for one without it.
    groups : ndarray of shape (n_images,) or None
        Each image's patient.
    """

    X: Any
    y: np.ndarray | None
    cue: np.ndarray | None = None
    groups: np.ndarray | None = None

    @cached_property
    def digest(self) -> str:
        """A hash of the pixels, classes, cues and groups."""
        image_ids, _ = open_images(self.X).survey(verbose="auto")
        digest = xxhash.xxh3_128(image_ids.tobytes())
        for column in (self.y, self.cue, self.groups):
            values = None if column is None else column.tolist()
            digest.update(repr(values).encode())
        return digest.hexdigest()

    def take(self, rows: np.ndarray) -> "Split":
        """Return the images at these rows, which are indices or a boolean mask."""
        return Split(
            self.X[rows],
            y=None if self.y is None else self.y[rows],
            cue=None if self.cue is None else self.cue[rows],
            groups=None if self.groups is None else self.groups[rows],
        )


@dataclass(frozen=True, eq=False)
class Job:
    """One model to train, and what to measure on it.

    Attributes
    ----------
    tags : dict
        Names the job in tables. Jobs that differ only in their tags are run once.
    train, validation : Split
        The images to train on, and those for early stopping.
    tests : dict of Split
        The images to score the model on.
    training : dict
        Parameters of :class:`~skshortcut.TorchClassifier`, as numbers and strings.
    size : int or None
        Images are resized to this many pixels a side on their way into the model.
    paper : {"boland", "murali"} or None
        The paper whose layers and settings are used to measure prediction depth on each test set.
        With ``None``, depth is not measured after training.
    watch : bool
        Whether to also measure depth after each epoch, on the first test set.
    maps : bool
        Whether to keep heat maps of a few images of the first test set, at its commonest depths.
    pretrained : bool
        Whether to start from ImageNet's weights.
    probe : dict
        Overrides how depth is measured. The keys are ``PredictionDepth``'s ``delta``,
        ``LayerFeatureExtractor``'s ``max_reference``, and ``every``: the number of epochs between
        measurements under ``watch``.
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
        return storage_key(
            [
                [None if split is None else split.digest for split in splits],
                list(self.tests),
                dict(self.training),
                [self.size, self.paper, self.watch, self.maps],
                type(self).__name__,
                self.pretrained,
                dict(self.probe),
            ]
        )

    def classifier(self) -> TorchClassifier:
        """Return the classifier to train."""
        classifier = TorchClassifier(**self.training, verbose=False)
        if self.pretrained:
            factory = partial(imagenet_model, classifier.model)
            return classifier.set_params(model=factory, preprocess=imagenet_preprocess(self.size))
        return classifier.set_params(preprocess=Preprocess(self.size) if self.size else None)

    def prediction_depth(self) -> PredictionDepth:
        """Return the estimator of depth with the paper's settings, not yet fitted."""
        delta = self.probe.get("delta", _DELTA[self.paper or "boland"])
        return depth_estimator(len(self.train.X), delta=delta)

    def run(self) -> Result:
        """Train the model and measure it. A test set's measures have keys such as ``test/auc``."""
        recorder = _DepthRecorder(self) if self.watch else None
        classifier = self.classifier()
        classifier.set_params(callbacks=None if recorder is None else [recorder])
        validation = self.validation or Split(X=None, y=None)
        classifier.fit(
            self.train.X, self.train.y, self.train.groups, X_val=validation.X, y_val=validation.y
        )

        result = {"train_loss": classifier.history_["train_loss"].to_numpy()}
        for test_name, split in self.tests.items():
            for measure, value in _evaluate(classifier, split).items():
                result[f"{test_name}/{measure}"] = value
        if self.paper is not None:
            result.update(self._measure_depth(classifier, self.paper))
        if recorder is not None:
            result.update(recorder.result())
        result.update(self._extra_results(classifier.model_))
        return result

    def _extra_results(self, model: nn.Module) -> Result:
        """Return whatever else a subclass stores about the trained network."""
        return {}

    def _measure_depth(self, classifier: TorchClassifier, paper: str) -> Result:
        """Return the probed layers, each test image's depth and, if asked for, heat maps."""
        extractor = LayerFeatureExtractor(
            classifier,
            probe_layers(classifier, paper),
            max_reference=self.probe.get("max_reference", _MAX_REFERENCE),
            verbose=False,
        )
        extractor.fit(self.train.X, self.train.y, self.train.groups)
        depth = self.prediction_depth().fit(extractor.reference_)

        result = {"layers": np.array(extractor.layer_names_)}
        for test_name, split in self.tests.items():
            features = extractor.transform(split.X, groups=split.groups)
            result[f"{test_name}/depths"] = depth.score_samples(features)
        if self.maps:
            first_test = next(iter(self.tests))
            depths = result[f"{first_test}/depths"]
            result.update(self._heat_maps(extractor, self.tests[first_test], depths, paper))
        return result

    def _heat_maps(
        self, extractor: LayerFeatureExtractor, split: Split, depths: np.ndarray, paper: str
    ) -> Result:
        """Return a few images and their heat maps as bytes, each at the layer of its depth."""
        rows_by_layer = _choose_images_to_explain(split, depths, extractor.layer_names_)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* heat maps at")  # the figures label empty maps
            explained = layer_maps(
                extractor,
                split.X,
                rows_by_layer,
                head=_HEAT_MAP_HEAD[paper],
                prediction_depth=self.prediction_depth(),
            )
        if len(explained.indices) == 0:
            return {}
        size = min(_MAX_HEAT_MAP_SIZE, explained.maps.shape[-1])
        return {
            "maps/layers": explained.layers,
            "maps/classes": explained.explained_class,
            "maps/images": to_bytes(open_images(split.X)[explained.indices], size=size),
            "maps/maps": to_bytes(explained.maps, size=size)[..., 0],
        }


@dataclass(frozen=True, eq=False)
class JobWithWeights(Job):
    """A job that also stores the trained weights, so that trials can use the model."""

    def untrained(self) -> nn.Module:
        """Build the network as training would, ready to load the weights into."""
        classifier = self.classifier()
        first_image = open_images(self.train.X).first().pixels[0]
        batch = torch.from_numpy(first_image).unsqueeze(0)
        if callable(classifier.preprocess):
            batch = classifier.preprocess(batch)
        n_classes = len(np.unique(np.asarray(self.train.y)))
        with private_randomness(0):
            model = build_model(classifier.model, n_classes, tuple(batch.shape[1:]))
        return model.eval().to(memory_format=torch.channels_last)

    def _extra_results(self, model: nn.Module) -> Result:
        weights = model.state_dict()
        return {f"weights/{key}": value.numpy(force=True) for key, value in weights.items()}


class _DepthRecorder:
    """A training callback that measures depth on a job's first test set.

    It wraps a ``DepthMonitor``, whose layers can be chosen only once training has built the model.
    """

    def __init__(self, job: Job) -> None:
        self.paper = job.paper or "murali"
        self.epochs_between_measures = job.probe.get("every", 1)
        first_test = next(iter(job.tests.values()))
        depth = job.prediction_depth().set_params(max_reference=_MAX_MONITOR_REFERENCE)
        self.monitor = DepthMonitor(
            job.train.X,
            job.train.y,
            first_test.X,
            prediction_depth=depth,
            groups_reference=job.train.groups,
            groups=first_test.groups,
            verbose=False,
        )

    def update(self, model: TorchClassifier, epoch: int) -> None:
        """Measure depth, if it is due at this epoch."""
        if epoch % self.epochs_between_measures == 0:
            self.monitor.set_params(layers=probe_layers(model, self.paper))
            self.monitor.update(model, epoch)

    def result(self) -> Result:
        """Return the depths, their epochs, and the epoch of the monitor's alarm or NaN."""
        depths_by_epoch = self.monitor.depths_
        return {
            "depths_by_epoch": np.stack(list(depths_by_epoch.values())),
            "watched_epochs": np.array(list(depths_by_epoch.keys())),
            "alarm_epoch": np.array(self.monitor.alarm_epoch_, dtype=float),
        }


def _evaluate(classifier: TorchClassifier, split: Split) -> Result:
    """Measure a classifier on one test set.

    ``"score"`` is each image's probability of the last class. With labels, there are also the
    ``"accuracy"``, each image's cross-entropy in bits as ``"entropy"`` and, for two classes, the
    ``"auc"``.
    """
    probabilities = classifier.predict_proba(split.X)
    result = {"score": probabilities[:, -1]}
    if split.y is None:
        return result

    labels = class_codes(split.y, classifier.classes_)
    result["accuracy"] = np.array(np.mean(probabilities.argmax(axis=1) == labels))
    label_probabilities = probabilities[np.arange(len(labels)), labels]
    result["entropy"] = -np.log2(label_probabilities.clip(min=1e-12))
    if len(classifier.classes_) == 2 and len(set(labels)) == 2:
        result["auc"] = np.array(roc_auc_score(labels, probabilities[:, 1]))
    return result


def _choose_images_to_explain(
    split: Split, depths: np.ndarray, layers: list[str]
) -> dict[str, np.ndarray]:
    """Return the rows of a few images at each of the commonest depths, those with a cue first."""
    rows = np.arange(len(depths))
    if split.cue is not None:
        lacks_cue = split.cue < 0
        rows = np.argsort(lacks_cue, kind="stable")

    counts = depth_counts(depths, len(layers))
    commonest_depths = np.argsort(-counts, kind="stable")[:_MAX_HEAT_MAP_LAYERS]
    rows_by_layer = {}
    for depth in sorted(commonest_depths):
        rows_at_depth = rows[depths[rows] == depth]
        rows_by_layer[layers[depth]] = rows_at_depth[:_MAX_HEAT_MAPS_PER_LAYER]
    return rows_by_layer
