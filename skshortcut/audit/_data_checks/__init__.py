"""The checks of a dataset's audit. Each module measures one thing.

A check is a function from ``DataEvidence`` to a ``CheckResult``, and runs for each task. ``_leaks``
is the exception: it concerns the whole dataset, and runs once.
"""

from collections.abc import Callable

from skshortcut.audit._data_checks._baselines import check_baselines
from skshortcut.audit._data_checks._cells import tabulate_cells
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._data_checks._neighbours import tabulate_neighbours
from skshortcut.audit._data_checks._risks import check_risks
from skshortcut.audit._result import CheckResult

DATA_CHECKS: tuple[Callable[[DataEvidence], CheckResult], ...] = (
    check_risks,
    check_baselines,
    # These only describe.
    tabulate_cells,
    tabulate_neighbours,
)
