from ._detector import CueDetector
from ._finder import ShortcutFinder
from ._gallery import Gallery
from ._segmenter import RegionSegmenter

__all__ = ["CueDetector", "Gallery", "RegionSegmenter", "ShortcutFinder"]
