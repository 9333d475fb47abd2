from ._axes import plain

__all__ = ["plain"]
