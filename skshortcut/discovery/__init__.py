"""Cues that nobody named: what else a model's score follows."""

from skshortcut.discovery._finder import ShortcutFinder

__all__ = ["ShortcutFinder"]
