"""Corrected models."""

from skshortcut.repair._repair import METHODS, ShortcutRepair

__all__ = ["METHODS", "ShortcutRepair"]
