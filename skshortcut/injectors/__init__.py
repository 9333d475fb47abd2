"""Planted cues: in training they follow the label, and at test time they ignore it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
