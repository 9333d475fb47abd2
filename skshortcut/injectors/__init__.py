"""Synthetic cues that correlate with the label in training, but not at test time."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
