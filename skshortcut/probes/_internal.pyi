from ._attribute import sample_by_label
from ._decoding import decode

__all__ = ["decode", "sample_by_label"]
