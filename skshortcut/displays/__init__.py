"""Figures. Each display holds results, is built by a ``from_*`` method and drawn by ``plot``."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
