from ._building import build_model
from ._loss import LogitConverter
from ._sampling import TrainingSet, cell_weights, cells_of

__all__ = ["LogitConverter", "TrainingSet", "build_model", "cell_weights", "cells_of"]
