from ._detector import CueDetector
from ._finder import ShortcutFinder
from ._gallery import Gallery

__all__ = ["CueDetector", "Gallery", "ShortcutFinder"]
