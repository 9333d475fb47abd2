"""Cues that nobody named: what else a model's score follows."""

from skshortcut.discovery._detector import CueDetector
from skshortcut.discovery._finder import ShortcutFinder
from skshortcut.discovery._maps import Gallery

__all__ = ["CueDetector", "Gallery", "ShortcutFinder"]
