from ._text import plain

__all__ = ["plain"]
