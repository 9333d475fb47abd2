"""The experiments of Murali et al. (2023)."""

from skshortcut.experiments.murali import _difficulty, _dominoes, _peaks, _tables

EXPERIMENTS = (
    _dominoes.EXPERIMENTS | _tables.EXPERIMENTS | _difficulty.EXPERIMENTS | _peaks.EXPERIMENTS
)
