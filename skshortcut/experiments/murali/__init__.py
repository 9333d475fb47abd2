"""The experiments of Murali et al. (2023)."""

from skshortcut.experiments.murali import (
    _context,
    _difficulty,
    _dominoes,
    _dynamics,
    _entropy,
    _medical,
)

EXPERIMENTS = {
    "murali-table1": _dominoes.EXPERIMENT,
    "murali-table2": _entropy.EXPERIMENT,
    "murali-difficulty": _difficulty.EXPERIMENT,
    "murali-medical": _medical.EXPERIMENT,
    "murali-dynamics": _dynamics.EXPERIMENT,
    "murali-context": _context.EXPERIMENT,
}
