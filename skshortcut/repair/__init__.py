"""Corrected models."""

from skshortcut.repair._repair import ShortcutRepair

__all__ = ["ShortcutRepair"]
