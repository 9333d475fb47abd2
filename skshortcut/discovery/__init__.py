"""Cues that nobody named: what else a model's score follows."""

from skshortcut.discovery._finder import ShortcutFinder
from skshortcut.discovery._leads import CUE_COLUMNS, FEWEST_IMAGES, Leads, Scored, find_leads
from skshortcut.discovery._maps import Gallery, galleries

__all__ = [
    "CUE_COLUMNS",
    "FEWEST_IMAGES",
    "Gallery",
    "Leads",
    "Scored",
    "ShortcutFinder",
    "find_leads",
    "galleries",
]
