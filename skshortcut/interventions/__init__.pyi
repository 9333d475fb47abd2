from ._transfer import CueTransfer

__all__ = ["CueTransfer"]
