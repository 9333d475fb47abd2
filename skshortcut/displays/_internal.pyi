from ._text import escape_text

__all__ = ["escape_text"]
