"""Fast search for the k nearest rows of a matrix, with no knowledge of models or labels."""

from skshortcut.neighbors._index import NeighborIndex

__all__ = ["NeighborIndex"]
