from ._regions import RegionPicture, draw_regions
from ._text import escape_text

__all__ = ["RegionPicture", "draw_regions", "escape_text"]
