"""A bag of visual words: typical patches, and how closely each image matches each of them.

``layers`` always holds a tensor of shape ``(n_images, n_patches, n_features)`` for each layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from torch.nn import functional as F

# The size of the vocabulary, given enough patches.
MAX_WORDS = 384

# Each layer is reduced to this many principal components.
MAX_COMPONENTS = 96

# Whitening adds this share of the mean variance to each component's, so as not to amplify noise.
SHRINKAGE = 0.3

# The number of random patches that the whitening and the words are learned from.
N_TRAINING_PATCHES = 12_000

# Unusual patches are rare, and would get no word. So a larger pool is drawn, and the most unusual
# share of it is clustered too.
N_POOL_PATCHES = 4 * N_TRAINING_PATCHES
UNUSUAL_SHARE = 1 / 16

# An image's match with a word is the mean over this many of its best patches.
N_BEST_PATCHES = 3


@dataclass(frozen=True)
class Vocabulary:
    """Visual words, in the whitened features of several layers.

    Attributes
    ----------
    centres : sequence of Tensor of shape (n_features,)
        Each layer's mean patch.
    axes : sequence of Tensor of shape (n_features, n_components)
        Each layer's whitening matrix.
    words : Tensor of shape (n_words, total number of components)
        The direction of each cluster of patches, with unit length.
    """

    centres: Sequence[torch.Tensor]
    axes: Sequence[torch.Tensor]
    words: torch.Tensor

    @classmethod
    def learn(cls, layers: Sequence[torch.Tensor], seed: int) -> "Vocabulary":
        """Whiten a sample of the patches, and cluster it by k-means."""
        n_images, n_patches, _ = layers[0].shape
        rng = np.random.default_rng(seed)
        pool_rows = rng.permutation(n_images * n_patches)[:N_POOL_PATCHES]
        pool = [layer.flatten(0, 1)[pool_rows] for layer in layers]

        centres = []
        axes = []
        for patches in pool:
            training_patches = patches[:N_TRAINING_PATCHES].float()
            centres.append(training_patches.mean(dim=0))
            axes.append(_whitening_matrix(training_patches))
        whitened = _whiten(pool, centres, axes)

        n_unusual = int(UNUSUAL_SHARE * len(whitened))
        unusual_rows = whitened.norm(dim=1).argsort(descending=True)[:n_unusual]
        points = F.normalize(torch.cat([whitened[:N_TRAINING_PATCHES], whitened[unusual_rows]]))

        min_patches_per_word = 16
        n_words = min(MAX_WORDS, max(2, len(points) // min_patches_per_word))
        kmeans = MiniBatchKMeans(n_words, max_iter=5, batch_size=2048, random_state=seed)
        kmeans.fit(points.numpy())
        return cls(centres, axes, F.normalize(torch.from_numpy(kmeans.cluster_centers_)))

    def similarities(self, layers: Sequence[torch.Tensor]) -> torch.Tensor:
        """Return the cosine similarities, of shape ``(n_images, n_patches, n_words)``."""
        whitened = _whiten(layers, self.centres, self.axes)
        return F.normalize(whitened, dim=-1) @ self.words.T

    def describe(self, layers: Sequence[torch.Tensor]) -> np.ndarray:
        """Return how well each image's best patches match each word: ``(n_images, n_words)``."""
        similarities = self.similarities(layers)
        n_best = min(N_BEST_PATCHES, similarities.shape[1])
        return similarities.topk(n_best, dim=1).values.mean(dim=1).numpy()

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the vocabulary as named arrays, for :meth:`from_arrays`."""
        arrays = {f"centres/{index}": centre.numpy() for index, centre in enumerate(self.centres)}
        arrays["words"] = self.words.numpy()
        for index, axes in enumerate(self.axes):
            arrays[f"axes/{index}"] = axes.numpy()
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Vocabulary":
        """Rebuild a vocabulary from the result of :meth:`arrays`. Other keys are ignored."""
        n_layers = sum(name.startswith("axes/") for name in arrays)
        centres = [torch.tensor(arrays[f"centres/{index}"]) for index in range(n_layers)]
        axes = [torch.tensor(arrays[f"axes/{index}"]) for index in range(n_layers)]
        return cls(centres, axes, torch.tensor(arrays["words"]))


@dataclass(frozen=True)
class Descriptions:
    """A set of images, described in a vocabulary.

    Attributes
    ----------
    vocabulary : Vocabulary
        The words, which were learned from these images.
    ids : ndarray of shape (n_images,)
        The images' sample ids, sorted.
    rows : ndarray of shape (n_images, n_words)
        Each image's match with each word.
    """

    vocabulary: Vocabulary
    ids: np.ndarray
    rows: np.ndarray


def _whitening_matrix(patches: torch.Tensor) -> torch.Tensor:
    """Return the PCA whitening matrix of patches of shape ``(n_patches, n_features)``."""
    covariance = torch.atleast_2d(patches.T.cov())
    variances, components = torch.linalg.eigh(covariance)  # in ascending order
    variances = variances[-MAX_COMPONENTS:].clamp(min=0)
    components = components[:, -MAX_COMPONENTS:]
    return components / (variances + SHRINKAGE * variances.mean() + 1e-12).sqrt()


def _whiten(
    layers: Sequence[torch.Tensor], centres: Sequence[torch.Tensor], axes: Sequence[torch.Tensor]
) -> torch.Tensor:
    """Whiten each layer's features, and concatenate them along the last axis."""
    whitened = [
        (patches.float() - centre) @ matrix
        for patches, centre, matrix in zip(layers, centres, axes, strict=True)
    ]
    return torch.cat(whitened, dim=-1)
