from ._forest import draw_forest, forest_height
from ._regions import RegionPicture, draw_regions
from ._text import escape_text

__all__ = ["RegionPicture", "draw_forest", "draw_regions", "escape_text", "forest_height"]
