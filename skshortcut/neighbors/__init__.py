"""The k nearest rows of a matrix, fast. Nothing here knows of models or labels."""

from skshortcut.neighbors._index import ALGORITHMS, METRICS, NeighborIndex
from skshortcut.neighbors._request import Exclusions, Shortlist, row_blocks, spans

__all__ = [
    "ALGORITHMS",
    "METRICS",
    "Exclusions",
    "NeighborIndex",
    "Shortlist",
    "row_blocks",
    "spans",
]
