"""The experiments of Boland et al. (2024)."""

from skshortcut.experiments.boland import _table1, _table2

EXPERIMENTS = {
    "boland-table1": _table1.EXPERIMENT,
    "boland-table2": _table2.EXPERIMENT,
}
