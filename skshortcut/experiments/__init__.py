"""Whole experiments."""

from skshortcut.experiments._demo import run_demo

__all__ = ["run_demo"]
