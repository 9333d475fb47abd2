"""The images whose depth is measured: fewer than the other steps use, since depth costs the most.

The search for neighbours grows with the square of the number of images, and needs hundreds of
kilobytes of features for each.
"""

from dataclasses import dataclass

import numpy as np
import torch

from skshortcut._utils.seeds import random_keys
from skshortcut.features._internal import Layer, PooledFeatures

# The report shows each layer's share of the depths. With two classes of this size, a share's
# sampling error is at most 4.4 percentage points, at 95% confidence. The sample is also the probes'
# reference; tests/benchmarks/test_sample_sizes.py measures how much deeper that makes the depths.
IMAGES_PER_CLASS = 250


@dataclass(frozen=True)
class DepthSample:
    """A random sample in which each image's own hash decides whether it is chosen.

    So an image can be chosen as it is read, before the others are known, and the sample does not
    depend on the order of the images.

    Attributes
    ----------
    probabilities : ndarray of shape (n_images,)
        The probability that each image is chosen.
    seed : int
        With the same seed, ``balanced_order`` puts the chosen images of each class first.
    """

    probabilities: np.ndarray
    seed: int

    @classmethod
    def of_classes(cls, codes: np.ndarray, seed: int) -> "DepthSample":
        """Choose about ``IMAGES_PER_CLASS`` of each class, and all of a class that has no more."""
        class_sizes = np.bincount(codes)
        return cls(np.minimum(1, IMAGES_PER_CLASS / class_sizes[codes]), seed)

    @classmethod
    def empty(cls, n_images: int) -> "DepthSample":
        """Choose none of the images."""
        return cls(np.zeros(n_images), seed=0)

    @property
    def max_size(self) -> int:
        """The number of images that could be chosen."""
        return int(np.count_nonzero(self.probabilities))

    def take(self, rows: np.ndarray | slice) -> "DepthSample":
        """Return the rule for some of the images."""
        return DepthSample(self.probabilities[rows], self.seed)

    def contains(self, ids: np.ndarray) -> np.ndarray:
        """Mark the chosen images, given the ids of all."""
        # A float holds 53 bits exactly, so no key is rounded up to 1.
        uniform = (random_keys(ids, self.seed) >> np.uint64(11)) / 2**53
        return uniform < self.probabilities


class SampledFeatures:
    """A listener that stores the pooled features of a sample's images, in the order of their rows.

    Call :meth:`choose` with each batch before it passes through the model.
    """

    def __init__(self, layers: list[Layer], sample: DepthSample) -> None:
        self._sample = sample
        self.is_chosen = np.zeros(len(sample.probabilities), dtype=bool)
        # Only the rows that are written take up memory.
        self._store = PooledFeatures(layers if sample.max_size else [], sample.max_size)

    @property
    def layers(self) -> dict[str, np.ndarray]:
        """Each layer's features, of shape ``(n_chosen, width)``."""
        n_chosen = self.is_chosen.sum()
        return {name: values[:n_chosen] for name, values in self._store.layers.items()}

    def choose(self, ids: np.ndarray, rows: slice) -> None:
        """Find out which of these images are in the sample."""
        self.is_chosen[rows] = self._sample.take(rows).contains(ids)

    def __call__(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        chosen = np.flatnonzero(self.is_chosen[rows])
        if len(chosen):
            by_image = tensor.movedim(layer.batch_axis, 0)
            self._store(layer, by_image[chosen].movedim(0, layer.batch_axis), self._places(rows))

    def add(self, features: dict[str, np.ndarray], rows: slice) -> None:
        """Store the ``layers`` that another process computed for these images."""
        for name, values in features.items():
            self._store.layers[name][self._places(rows)] = values

    def _places(self, rows: slice) -> slice:
        """Return where the chosen images among ``rows`` are stored."""
        start = self.is_chosen[: rows.start].sum()
        return slice(start, start + self.is_chosen[rows].sum())
