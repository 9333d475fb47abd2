"""The experiments of Murali et al. (2023)."""

from skshortcut.experiments.murali import _peaks, _tables

EXPERIMENTS = _tables.EXPERIMENTS | _peaks.EXPERIMENTS
