"""An encoder's patches, reduced to a small grid of a few features, and their clusters."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from skshortcut.discovery._encoder import MAX_GRID_SIDE, patch_grid, read_patches
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch, resize

# Every encoder's patches are resampled to this grid, which is that of the default encoder.
GRID_SIDE = MAX_GRID_SIDE

# The standard deviation of the blur, in patches. It hides a transformer's stray patches, whose
# features do not describe their part of the image.
BLUR = 0.7

# These two bound the time that k-means takes.
N_COMPONENTS = 128
MAX_CLUSTERED_PATCHES = 20_000


def encode_patches(reader: ModelReader, images: Images) -> np.ndarray:
    """Describe images by the encoder's deeper layers, which tell the parts of a subject apart.

    The result has the shape ``(n_images, n_rows, n_columns, n_features)``.
    """
    batches = []

    def keep(layers: list[torch.Tensor], batch: Batch) -> None:
        deeper_layers = layers[len(layers) // 2 :]
        batches.append(torch.cat(deeper_layers, dim=2).numpy())

    read_patches(reader, images, keep)
    return np.concatenate(batches).reshape(len(images), *patch_grid(reader), -1)


@dataclass(frozen=True)
class Projection:
    """Standardises the features of patches, and keeps their principal components."""

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def learn(cls, patches: np.ndarray) -> "Projection":
        """Fit it to the result of :func:`encode_patches`."""
        rows = patches.reshape(-1, patches.shape[-1])
        mean = rows.mean(axis=0)
        scale = rows.std(axis=0).clip(min=1e-6)
        standardised = (rows - mean) / scale
        _, eigenvectors = np.linalg.eigh(standardised.T @ standardised)
        return cls(mean, eigenvectors[:, -N_COMPONENTS:] / scale[:, None])

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        """Return features of shape ``(n_images, GRID_SIDE, GRID_SIDE, n_components)``."""
        components = torch.from_numpy((patches - self.mean) @ self.matrix)
        resampled = resize(components.permute(0, 3, 1, 2), GRID_SIDE)
        return resampled.permute(0, 2, 3, 1).numpy()


def unit_length(features: np.ndarray) -> np.ndarray:
    """Scale each patch's features to a length of one."""
    return features / np.linalg.norm(features, axis=-1, keepdims=True).clip(min=1e-6)


def blurred(grids: np.ndarray) -> np.ndarray:
    """Smooth an array of shape ``(n_images, GRID_SIDE, GRID_SIDE, ...)`` within each image."""
    return ndimage.gaussian_filter(grids, BLUR, mode="nearest", axes=(1, 2))


def relative_to_image(features: np.ndarray) -> np.ndarray:
    """Subtract each image's mean from its patches, and scale them to unit length.

    In a deep layer, a patch also describes its whole image. Without this step, the clusters would
    be kinds of image, and not parts of an image.
    """
    return unit_length(features - features.mean(axis=(1, 2), keepdims=True))


def cluster_centres(features: np.ndarray, n_clusters: int, seed: int, n_starts: int) -> np.ndarray:
    """Cluster patches by k-means, and return centres of shape ``(n_clusters, n_components)``."""
    rows = features.reshape(-1, features.shape[-1])
    sample = np.random.default_rng(seed).permutation(len(rows))[:MAX_CLUSTERED_PATCHES]
    k_means = KMeans(n_clusters, n_init=n_starts, random_state=seed)
    # Plain drawings have fewer distinct patches than clusters. Some regions are then empty.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return k_means.fit(rows[sample]).cluster_centers_


def closeness(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Score each patch against each centre, along the last axis. The nearest scores highest."""
    # Minus half the squared distance, apart from a term that is the same for all centres.
    return features @ centres.T - (centres**2).sum(axis=1) / 2
