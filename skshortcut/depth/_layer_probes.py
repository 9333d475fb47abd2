"""A k-nearest-neighbour classifier at every layer, and the depth that their predictions give.

The *reference* samples are the labelled ones that vote, and the *queries* are those classified.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import listing
from skshortcut.depth._votes import (
    count_pairs,
    count_votes,
    is_vote_settled,
    majority_vote,
    vote_margins,
)
from skshortcut.exceptions import ResultWarning
from skshortcut.features import LayerFeatures
from skshortcut.neighbors import NeighborIndex
from skshortcut.neighbors._internal import Exclusions, row_blocks

# A close vote in any of the last three layers leaves a depth undefined (Murali et al., 2023).
N_LAYERS_WITH_MARGIN = 3

# A class that keeps less than this share of its reference samples is at a disadvantage in a vote.
MIN_REMAINING_SHARE = 0.7


@dataclass(frozen=True)
class LayerProbes:
    """The k-NN classifiers ("probes") of all layers, which share one set of reference samples.

    The methods take ``exclusions``, which keep a query's own copies and patient out of its
    neighbours. Each is a pair of arrays, such as sample ids, with a key for each query and one for
    each reference sample. A reference sample is never the neighbour of a query with the same key.

    Attributes
    ----------
    indexes : dict of NeighborIndex
        The reference's features by layer name, in execution order.
    reference_codes : ndarray of shape (n_reference,)
        Each reference sample's class, as an index into ``classes``.
    classes : ndarray of shape (n_classes,)
        The class labels.
    n_neighbors : int
        The number of neighbours that vote.
    """

    indexes: dict[str, NeighborIndex]
    reference_codes: np.ndarray
    classes: np.ndarray
    n_neighbors: int

    def depths(
        self, queries: LayerFeatures, exclusions: Exclusions, verbose: Verbose, *, min_margin: int
    ) -> np.ndarray:
        """Return the index of each query's first layer from which all probes agree with the last.

        The depth is NaN where one of the last probes wins by fewer than ``min_margin`` votes.
        """
        layers = list(self.indexes)
        n_layers = len(layers)
        prefetched = self._prefetch_neighbors(queries, exclusions, layers, verbose)

        depths = np.zeros(len(queries))
        final_prediction = np.zeros(len(queries), dtype=np.intp)
        is_defined = np.ones(len(queries), dtype=bool)
        agrees_so_far = np.ones(len(queries), dtype=bool)

        # Go backwards: once a probe disagrees with the last one, earlier layers need no search.
        for position in progress(range(n_layers - 1, -1, -1), label="Depth", verbose=verbose):
            layer = layers[position]
            if min_margin > 0 and position >= n_layers - N_LAYERS_WITH_MARGIN:
                # A close vote here voids even a depth that is already found, so check every query.
                required_margin = min_margin
                rows = np.flatnonzero(is_defined)
            else:
                required_margin = 0
                rows = np.flatnonzero(is_defined & agrees_so_far)

            if prefetched is None:
                neighbors = self._search(queries, exclusions, layer, rows, required_margin)
            else:
                neighbors = prefetched[layer][rows]
            prediction, margin = self._vote(neighbors)

            is_defined[rows[margin < required_margin]] = False
            if position == n_layers - 1:
                final_prediction[rows] = prediction
            disagrees = prediction != final_prediction[rows]
            newly_disagreeing = rows[disagrees & agrees_so_far[rows]]
            depths[newly_disagreeing] = position + 1
            agrees_so_far[newly_disagreeing] = False

        return np.where(is_defined, depths, np.nan)

    def predict(
        self,
        queries: LayerFeatures,
        exclusions: Exclusions,
        verbose: Verbose,
        *,
        layers: Sequence[str],
    ) -> np.ndarray:
        """Return the labels that the probes predict, with shape (n_queries, len(layers))."""
        prefetched = self._prefetch_neighbors(queries, exclusions, layers, verbose)
        rows = np.arange(len(queries))
        predictions = []
        for layer in progress(layers, label="Probes", verbose=verbose):
            if prefetched is None:
                neighbors = self._search(queries, exclusions, layer, rows, min_margin=0)
            else:
                neighbors = prefetched[layer]
            prediction, _ = self._vote(neighbors)
            predictions.append(prediction)
        return self.classes[np.column_stack(predictions)]

    def check_class_sizes(self, exclusions: Exclusions, n_queries: int) -> None:
        """Raise or warn if the exclusions leave a class too few samples for a fair vote.

        Such a class would lose the vote at every layer, which looks like a depth of 0.
        """
        n_total = np.bincount(self.reference_codes)
        n_remaining = n_total - self._max_excluded_per_class(exclusions, n_queries)

        # The winning class has at least an equal share of the votes.
        cannot_win = n_remaining < self.n_neighbors / len(self.classes)
        lost_many = n_remaining < MIN_REMAINING_SHARE * n_total
        # A class that still has enough to fill the neighbourhood twice can afford that loss.
        has_few = n_remaining < 2 * self.n_neighbors
        is_too_small = cannot_win
        if self.n_neighbors > 1:  # a single neighbour cannot be outvoted
            is_too_small = cannot_win | (lost_many & has_few)
        if not is_too_small.any():
            return

        message = (
            "Once a sample's own copies and group are left out, class "
            f"{listing(self.classes[is_too_small])} has as few as "
            f"{n_remaining[is_too_small].min()} references for {self.n_neighbors} votes. So small "
            "a class can be outvoted at every layer, which makes depths too shallow. Use more "
            "samples and groups, or lower n_neighbors."
        )
        if cannot_win.any():
            raise ValueError(message)
        # The level is that of the caller of PredictionDepth's public methods.
        warnings.warn(message, ResultWarning, stacklevel=4)

    def _max_excluded_per_class(self, exclusions: Exclusions, n_queries: int) -> np.ndarray:
        """Return, for each class, the most reference samples that any one query excludes."""
        n_reference = len(self.reference_codes)
        n_classes = len(self.classes)
        max_excluded = np.zeros(n_classes, dtype=np.intp)
        for block in row_blocks(n_queries, n_reference):
            same_key = [
                query_keys[block, None] == reference_keys
                for query_keys, reference_keys in exclusions
            ]
            is_excluded = np.any(same_key, axis=0)
            # The same as np.nonzero, which is several times slower on a matrix.
            query_rows, reference_rows = np.divmod(np.flatnonzero(is_excluded), n_reference)
            excluded_codes = self.reference_codes[reference_rows]
            n_excluded = count_pairs(query_rows, excluded_codes, len(is_excluded), n_classes)
            max_excluded = np.maximum(max_excluded, n_excluded.max(axis=0))
        return max_excluded

    def _prefetch_neighbors(
        self,
        queries: LayerFeatures,
        exclusions: Exclusions,
        layers: Sequence[str],
        verbose: Verbose,
    ) -> dict[str, np.ndarray] | None:
        """Return all queries' neighbours by layer if the search runs in torch, and else ``None``.

        On a GPU, waiting for each layer's result costs more than the searches that it could save.
        """
        if not self.indexes[layers[0]].use_torch:
            return None
        on_device = []
        for layer in progress(layers, label="Neighbours", verbose=verbose):
            index = self.indexes[layer]
            on_device.append(
                index.search_on_device(queries[layer], self.n_neighbors, exclude=exclusions)
            )
        neighbors = torch.stack(on_device).numpy(force=True)
        return dict(zip(layers, neighbors, strict=True))

    def _search(
        self,
        queries: LayerFeatures,
        exclusions: Exclusions,
        layer: str,
        rows: np.ndarray,
        min_margin: int,
    ) -> np.ndarray:
        """Return neighbours of ``queries[rows]``, with shape (len(rows), n_neighbors).

        To save time, the search skips the exact distances where they cannot change the vote. So the
        neighbours may not be the nearest, but the same class wins, and it wins by ``min_margin``
        exactly when it would among the nearest.
        """
        is_settled = partial(
            is_vote_settled,
            reference_codes=self.reference_codes,
            n_classes=len(self.classes),
            n_neighbors=self.n_neighbors,
            min_margin=max(min_margin, 1),  # breaking a tie takes exact distances
        )
        return self.indexes[layer].search(
            queries[layer], self.n_neighbors, rows=rows, exclude=exclusions, settled=is_settled
        )

    def _vote(self, neighbors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the winning class's code and its margin, for each row of neighbours."""
        neighbor_codes = self.reference_codes[neighbors]
        votes = count_votes(neighbor_codes, len(self.classes))
        return majority_vote(neighbor_codes, votes), vote_margins(votes)
