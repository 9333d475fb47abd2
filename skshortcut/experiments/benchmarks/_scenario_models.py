"""A scenario's images, the cue that is planted on them, and the network that is trained on them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from scipy import ndimage, special
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler
from torch import nn

from skshortcut._utils.seeds import private_randomness
from skshortcut.datasets import sample_classes
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.experiments._pretrained import imagenet_model, imagenet_preprocess
from skshortcut.experiments._standins import load
from skshortcut.experiments.benchmarks._looks import plain_network
from skshortcut.experiments.benchmarks._scenarios import Cohort, Scenario, draw_cohort
from skshortcut.images import to_bytes
from skshortcut.training import TorchClassifier

# Each task's dataset, and its "healthy" and "ill" classes.
_TASK_DATA = {
    "T-shirt or shirt": ("fashion_mnist", (0, 6)),
    "pullover or coat": ("fashion_mnist", (2, 4)),
    "airplane or automobile": ("cifar10", (0, 1)),
}
_IMAGE_SIZE = 32
_PRETRAINED_IMAGE_SIZE = 64
_N_TRAINING_IMAGES = 800
N_EPOCHS = 5


@dataclass(frozen=True)
class ImagePool:
    """Images of shape ``(n, 3, side, side)`` in 0..1, with each one's class and severity."""

    images: np.ndarray
    is_ill: np.ndarray
    severity: np.ndarray

    def take(self, rows: np.ndarray) -> "ImagePool":
        """Keep some of the images."""
        return ImagePool(self.images[rows], self.is_ill[rows], self.severity[rows])


@lru_cache(maxsize=len(_TASK_DATA))
def load_task(scale: Scale, task: str) -> Split:
    """Return all images of a task's two classes, as bytes in colour."""
    dataset, classes = _TASK_DATA[task]
    parts = [
        sample_classes(load(scale, dataset, split), classes=classes) for split in ("train", "test")
    ]
    images = np.concatenate([to_bytes(part.X, size=_IMAGE_SIZE, channels=3) for part in parts])
    labels = np.concatenate([part.y == classes[1] for part in parts])
    return Split(images, labels.astype(int))


def split_pool(scenario: Scenario, data: Split) -> tuple[ImagePool, ImagePool]:
    """Return the images to train on, and all the others."""
    images = np.moveaxis(data.X, -1, 1).astype(np.float32) / 255
    is_ill = np.asarray(data.y) == 1
    pool = ImagePool(images, is_ill, _severity(images, is_ill))
    order = np.random.default_rng(scenario.seed).permutation(len(images))
    n_training = min(_N_TRAINING_IMAGES, len(images) // 2)
    return pool.take(order[:n_training]), pool.take(order[n_training:])


def _severity(images: np.ndarray, is_ill: np.ndarray) -> np.ndarray:
    """Say how ill each image looks to a linear model, as a normal score within its class."""
    thumbnails = images.mean(axis=1)[:, ::2, ::2].reshape(len(images), -1)
    judge = LogisticRegression(C=0.1, max_iter=300)
    scores = cross_val_predict(judge, thumbnails, is_ill, cv=2, method="decision_function")
    by_class = pd.Series(scores).groupby(is_ill)
    return special.ndtri(by_class.rank() / (by_class.transform("size") + 1)).to_numpy()


def draw_images(
    scenario: Scenario, pool: ImagePool, n_images: int, rng: np.random.Generator
) -> tuple[Cohort, np.ndarray]:
    """Draw a cohort at the scenario's prevalence, and its images without the cue."""
    n_ill = rng.binomial(n_images, scenario.prevalence)
    ill_rows = rng.permutation(np.flatnonzero(pool.is_ill))[:n_ill]
    healthy_rows = rng.permutation(np.flatnonzero(~pool.is_ill))[: n_images - n_ill]
    sample = pool.take(rng.permutation(np.concatenate([ill_rows, healthy_rows])))
    return draw_cohort(scenario, sample.is_ill, sample.severity, rng), sample.images


def plant_cue(
    scenario: Scenario, images: np.ndarray, has_cue: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a copy of the images, with the scenario's cue on some of them."""
    planted = images.copy()
    for row in np.flatnonzero(has_cue):
        planted[row] = _with_cue(scenario, images[row], rng).clip(0, 1)
    return planted


def _with_cue(scenario: Scenario, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def between(faintest: float, strongest: float) -> float:
        return faintest + scenario.cue_size * (strongest - faintest)

    match scenario.cue:
        case "tint":
            magenta = np.array([1, -1.3, 1])[:, None, None]
            return image + between(0.02, 0.1) * magenta
        case "gamma":
            return image ** between(0.8, 0.4)
        case "blur":
            return ndimage.gaussian_filter(image, between(0.5, 1.2), axes=(1, 2))
        case "noise":
            return image + rng.normal(0, between(0.03, 0.12), image.shape[1:])
        case "ripples":  # in a random phase, so that none of the audit's edits can copy them
            phase = np.indices(image.shape[1:]).sum(axis=0) / 5 + rng.random()
            return image + between(0.03, 0.09) * np.sin(2 * np.pi * phase)
        case "frame":
            width = int(between(1, 4))
            inner = image[:, width:-width, width:-width]
            return np.pad(inner, [(0, 0), (width, width), (width, width)], constant_values=0.3)
        case _:
            return _with_mark(scenario, image, int(between(3, 7)), rng)


def _with_mark(
    scenario: Scenario, image: np.ndarray, side: int, rng: np.random.Generator
) -> np.ndarray:
    """Paint a square of the scenario's own colour, in the scenario's own place or in any."""
    scenario_rng = np.random.default_rng(scenario.seed)
    colour = scenario_rng.permutation([1.0, *scenario_rng.random(2)])
    place_rng = rng if scenario.cue == "moving mark" else scenario_rng
    top, left = place_rng.integers(_IMAGE_SIZE - side + 1, size=2)
    marked = image.copy()
    marked[:, top : top + side, left : left + side] = colour[:, None, None]
    return marked


def train_model(scenario: Scenario, pool: ImagePool) -> nn.Module:
    """Train the scenario's network, which takes the pool's images as they are and gives two logits.

    The training images have no case mix and no wrong labels, and the classes are equally common.
    """
    rng = np.random.default_rng([scenario.seed, 1])
    correlation = scenario.correlation if scenario.exposure == "correlated" else 0.5
    frequency = 0.0 if scenario.exposure == "absent" else scenario.cue_frequency
    in_training = replace(scenario, correlation=correlation, cue_frequency=frequency, case_mix=0.0)
    cohort = draw_cohort(in_training, pool.is_ill, pool.severity, rng)
    images = plant_cue(scenario, pool.images, cohort.has_cue, rng)
    return fit_network(scenario, images, pool.is_ill.astype(int))


def fit_network(
    scenario: Scenario, images: np.ndarray, labels: np.ndarray, n_epochs: int = N_EPOCHS
) -> nn.Module:
    """Train the scenario's architecture on these images."""
    if scenario.architecture == "pretrained head":
        return fit_pretrained_head(images, labels, _PRETRAINED_IMAGE_SIZE)
    networks = {"residual": "small_resnet", "plain": plain_network, "max pooling": _max_pooling}
    trainer = TorchClassifier(
        networks[scenario.architecture],
        lr=3e-3,
        schedule="cosine",
        batch_size=32,
        max_epochs=n_epochs,
        channel_axis=1,
        random_state=scenario.seed,
        verbose=False,
    )
    return trainer.fit(images, labels).model_.eval()


def _max_pooling(n_classes: int, in_channels: int) -> nn.Module:
    """Build three convolutions and a global maximum, for which a cue's place does not matter."""
    layers: list[nn.Module] = []
    for n_inputs, n_outputs in ((in_channels, 16), (16, 32), (32, 32)):
        convolution = nn.Conv2d(n_inputs, n_outputs, 3, padding=1)
        layers += [convolution, nn.BatchNorm2d(n_outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(32, n_classes))


class _Preprocessed(nn.Module):
    """A pretrained network, with its resizing and normalisation inside."""

    def __init__(self, network: nn.Module, image_size: int) -> None:
        super().__init__()
        self.preprocess = imagenet_preprocess(image_size)
        self.network = network

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return the network's outputs."""
        return self.network(self.preprocess(images))


def fit_pretrained_head(images: np.ndarray, labels: np.ndarray, image_size: int) -> nn.Module:
    """Fit a logistic regression on a frozen ResNet-18, and make it that network's last layer."""
    with private_randomness(0):
        network = imagenet_model("resnet18", len(np.unique(labels)))
    head = network.get_submodule("fc")
    network.fc = nn.Identity()
    model = _Preprocessed(network, image_size).eval()
    features = model_outputs(model, images)

    scaler = StandardScaler().fit(features)
    regression = LogisticRegression(C=0.01, max_iter=1000).fit(scaler.transform(features), labels)
    weights = regression.coef_ / scaler.scale_
    intercepts = regression.intercept_ - weights @ scaler.mean_
    if len(weights) == 1:  # of two classes, the first has a logit of zero
        weights = np.pad(weights, [(1, 0), (0, 0)])
        intercepts = np.pad(intercepts, (1, 0))
    head.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(intercepts)})
    network.fc = head
    return model


@torch.no_grad()
def model_outputs(model: nn.Module, images: np.ndarray) -> np.ndarray:
    """Run a model on channels-first images in 0..1."""
    batches = torch.as_tensor(images, dtype=torch.float32).split(64)
    return torch.cat([model(batch) for batch in batches]).numpy()


def log_odds_of_illness(model: nn.Module, images: np.ndarray) -> np.ndarray:
    """Return each image's score from a model that gives two logits."""
    logits = model_outputs(model, images)
    return logits[:, 1] - logits[:, 0]
