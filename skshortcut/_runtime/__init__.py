"""One description of a model, one loop that runs it, and one reading of its outputs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
