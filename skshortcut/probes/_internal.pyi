from ._attribute import decode, sample_by_label

__all__ = ["decode", "sample_by_label"]
