"""Paired edits of images, each with its control."""

from skshortcut.interventions._transfer import CueTransfer

__all__ = ["CueTransfer"]
