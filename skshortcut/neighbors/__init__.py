"""The k nearest rows of a matrix, fast. Nothing here knows of models or labels."""

from skshortcut.neighbors._index import NeighborIndex

__all__ = ["NeighborIndex"]
