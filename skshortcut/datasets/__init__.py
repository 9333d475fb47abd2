"""Loaders for your own files and for the datasets of the papers, and ways to split and sample them.

Every loader returns a Bunch of ``X`` (images), ``y`` (classes), ``groups`` (patients, or ``None``)
and ``frame`` (one row of metadata for each image).
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
