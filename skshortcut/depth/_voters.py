"""A k-NN probe at every layer, and the depth that their answers give."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import listing
from skshortcut.depth._votes import count_votes, is_settled, leads, tally, winners
from skshortcut.exceptions import ResultWarning
from skshortcut.features import LayerFeatures
from skshortcut.neighbors import NeighborIndex
from skshortcut.neighbors._internal import Exclusions, row_blocks

_LAST_PROBES = 3  # Murali et al. ask for clear votes at this many
# From a layer, some rows and a lead: the answers, and leads that are on the right side of it.
Poll = Callable[[str, np.ndarray, int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Voters:
    """The reference at each layer, with its class codes; ``k`` of them vote on a sample."""

    indexes: dict[str, NeighborIndex]
    codes: np.ndarray
    k: int

    def depths(
        self, feats: LayerFeatures, exclude: Exclusions, verbose: Verbose, *, clear_lead: int
    ) -> np.ndarray:
        """Return the depths; NaN where one of the last probes leads by less than ``clear_lead``."""
        names = list(self.indexes)
        poll = self._open_polls(feats, exclude, names, verbose)
        depth = np.zeros(len(feats))
        final = np.zeros(len(feats), dtype=np.intp)
        agreeing, defined = np.ones((2, len(feats)), dtype=bool)
        # From the last layer back: once a probe disagrees, the earlier ones cannot matter.
        for layer in progress(range(len(names))[::-1], label="Depth", verbose=verbose):
            lead = clear_lead if layer >= len(names) - _LAST_PROBES else 0
            rows = np.flatnonzero(defined if lead else defined & agreeing)
            answer, margin = poll(names[layer], rows, lead)
            defined[rows[margin < lead]] = False
            if layer == len(names) - 1:
                final[rows] = answer
            dissent = rows[(answer != final[rows]) & agreeing[rows]]
            depth[dissent], agreeing[dissent] = layer + 1, False
        return np.where(defined, depth, np.nan)

    def answers(
        self, feats: LayerFeatures, exclude: Exclusions, verbose: Verbose, *, names: Sequence[str]
    ) -> np.ndarray:
        """Return the class code that each of some probes gives, in a column each."""
        poll, rows = self._open_polls(feats, exclude, names, verbose), np.arange(len(feats))
        shown = progress(names, label="Probes", verbose=verbose)
        return np.column_stack([poll(name, rows, 0)[0] for name in shown])

    def check_votes(self, exclude: Exclusions, n_queries: int, classes: np.ndarray) -> None:
        """A class that loses many voters to the exclusions loses each vote, faking depth 0."""
        k, sizes = self.k, np.bincount(self.codes)
        fewest = sizes.copy()
        for part in row_blocks(n_queries, len(self.codes)):
            barred = np.any([own[part, None] == keys for own, keys in exclude], axis=0)
            query, row = np.divmod(np.flatnonzero(barred), len(self.codes))
            lost = tally(query, self.codes[row], len(barred), len(sizes))
            fewest = np.minimum(fewest, sizes - lost.max(axis=0))
        is_outvoted = fewest < k / len(sizes)
        is_weak = is_outvoted | ((fewest < 0.7 * sizes) & (fewest < 2 * k) & (k > 1))
        if is_weak.any():
            message = (
                f"Once a sample's own copies and group are left out, class "
                f"{listing(classes[is_weak])} has as few as {fewest[is_weak].min()} references for "
                f"{k} votes. Where it is outvoted, depths are too shallow. Use more samples and "
                "groups, or lower n_neighbors."
            )
            if is_outvoted.any():
                raise ValueError(message)
            warnings.warn(message, ResultWarning, stacklevel=4)

    def _open_polls(
        self, feats: LayerFeatures, exclude: Exclusions, names: Sequence[str], verbose: Verbose
    ) -> Poll:
        if not self.indexes[names[0]].use_torch:
            return partial(self._poll, feats, exclude)
        # On a GPU, waiting for each layer's answers would cost more than searching them all.
        on_device = [
            self.indexes[name].search_on_device(feats[name], self.k, exclude=exclude)
            for name in progress(names, label="Neighbours", verbose=verbose)
        ]
        found = dict(zip(names, torch.stack(on_device).numpy(force=True), strict=True))
        return lambda name, rows, lead: self._count(found[name][rows])

    def _poll(
        self, feats: LayerFeatures, exclude: Exclusions, name: str, rows: np.ndarray, lead: int
    ) -> tuple[np.ndarray, np.ndarray]:
        n_classes = self.codes.max() + 1
        settled = partial(
            is_settled, codes=self.codes, n_classes=n_classes, k=self.k, lead=lead or 1
        )
        index = self.indexes[name]
        return self._count(
            index.search(feats[name], self.k, rows=rows, exclude=exclude, settled=settled)
        )

    def _count(self, neighbors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        votes = count_votes(self.codes[neighbors], self.codes.max() + 1)
        return winners(self.codes[neighbors], votes), leads(votes)
