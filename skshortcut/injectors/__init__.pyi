from ._acquisition import AcquisitionInjector
from ._base import BaseInjector
from ._marks import CurveInjector, SquareInjector, TextInjector
from ._per_class import BackgroundInjector, ClassPatchInjector, DominoInjector

__all__ = [
    "AcquisitionInjector",
    "BackgroundInjector",
    "BaseInjector",
    "ClassPatchInjector",
    "CurveInjector",
    "DominoInjector",
    "SquareInjector",
    "TextInjector",
]
