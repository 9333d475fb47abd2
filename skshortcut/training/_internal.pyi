from ._building import build_model
from ._sampling import Examples, cell_weights, cells_of

__all__ = ["Examples", "build_model", "cell_weights", "cells_of"]
