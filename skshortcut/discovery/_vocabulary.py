"""Typical patches of a set of images, and how near each image's best patch comes to each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from torch.nn import functional as F

_N_WORDS, _WIDTH, _N_PATCHES, _N_BEST = 384, 96, 12_000, 3
_SHRINKAGE = 0.3


@dataclass(frozen=True)
class Vocabulary:
    """By layer, the ``centres`` and ``axes`` that whiten its patches; and the typical ``words``."""

    centres: Sequence[torch.Tensor]
    axes: Sequence[torch.Tensor]
    words: torch.Tensor

    @classmethod
    def learn(cls, layers: Sequence[torch.Tensor], seed: int) -> "Vocabulary":
        """Cluster patches, which have shape ``(images, patches, features)`` in each layer."""
        rng, flat = np.random.default_rng(seed), [layer.flatten(0, 1) for layer in layers]
        drawn = rng.permutation(len(flat[0]))[: 4 * _N_PATCHES]
        centres, axes = [], []
        for patches in (own[drawn[:_N_PATCHES]].float() for own in flat):
            sizes, directions = torch.linalg.eigh(torch.atleast_2d(patches.T.cov()))
            sizes, directions = sizes[-_WIDTH:].clamp(min=0), directions[:, -_WIDTH:]
            centres.append(patches.mean(dim=0))
            axes.append(directions / (sizes + _SHRINKAGE * sizes.mean() + 1e-12).sqrt())
        white = cls(centres, axes, torch.empty(0))._whitened([own[drawn] for own in flat])
        # Striking patches are rare, and would otherwise get no word.
        striking = white.norm(dim=1).argsort(descending=True)[: len(white) // 16]
        chosen = F.normalize(torch.cat([white[:_N_PATCHES], white[striking]])).numpy()
        clusters = MiniBatchKMeans(
            min(_N_WORDS, max(2, len(chosen) // 16)), max_iter=5, batch_size=2048, random_state=seed
        )
        return cls(
            centres, axes, F.normalize(torch.from_numpy(clusters.fit(chosen).cluster_centers_))
        )

    def _whitened(self, layers: Sequence[torch.Tensor]) -> torch.Tensor:
        parts = zip(layers, self.centres, self.axes, strict=True)
        return torch.cat([(own.float() - centre) @ axes for own, centre, axes in parts], dim=-1)

    def likeness(self, layers: Sequence[torch.Tensor]) -> torch.Tensor:
        """Return each patch's cosine with each word."""
        return F.normalize(self._whitened(layers), dim=-1) @ self.words.T

    def describe(self, layers: Sequence[torch.Tensor]) -> np.ndarray:
        """Return, for each image and word, the mean cosine of its best few patches."""
        likeness = self.likeness(layers)
        return likeness.topk(min(_N_BEST, likeness.shape[1]), dim=1).values.mean(dim=1).numpy()

    def arrays(self) -> dict[str, np.ndarray]:
        """Return it as named arrays, which :meth:`from_arrays` reads."""
        named = {f"centres/{i}": own for i, own in enumerate(self.centres)} | {"words": self.words}
        named |= {f"axes/{i}": own for i, own in enumerate(self.axes)}
        return {name: values.numpy() for name, values in named.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Vocabulary":
        """Rebuild one."""
        layers = range(sum(name.startswith("axes/") for name in arrays))
        centres, axes = (
            [torch.tensor(arrays[f"{kind}/{i}"]) for i in layers] for kind in ("centres", "axes")
        )
        return cls(centres, axes, torch.tensor(arrays["words"]))
