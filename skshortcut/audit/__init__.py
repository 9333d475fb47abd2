"""Observations, effects and verdicts as plain data, by one path for every kind of audit."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
