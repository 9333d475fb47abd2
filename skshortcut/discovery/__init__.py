"""Finding cues and regions in images without any metadata, and learning a cue from examples."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
