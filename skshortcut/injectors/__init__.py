"""Planted cues: in training they follow the label, and at test time they ignore it."""

from skshortcut.injectors._acquisition import AcquisitionInjector
from skshortcut.injectors._base import BaseInjector
from skshortcut.injectors._marks import CurveInjector, SquareInjector, TextInjector
from skshortcut.injectors._per_class import BackgroundInjector, ClassPatchInjector, DominoInjector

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
