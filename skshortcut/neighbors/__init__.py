"""The k nearest rows of a matrix, fast. Nothing here knows of models or labels."""

from skshortcut.neighbors._index import ALGORITHMS, METRICS, NeighborIndex
from skshortcut.neighbors._request import Shortlist, row_blocks

__all__ = ["ALGORITHMS", "METRICS", "NeighborIndex", "Shortlist", "row_blocks"]
