"""Prediction depth, and what is built on it: the localizer and the monitor."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
