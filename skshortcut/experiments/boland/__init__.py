"""The experiments of Boland et al. (2024)."""

from skshortcut.experiments.boland._tables import EXPERIMENTS

__all__ = ["EXPERIMENTS"]
