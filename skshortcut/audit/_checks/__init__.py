"""The checks of a model's audit. Each module measures one thing.

A check is a function from ``Evidence`` to a ``CheckResult``. To add one, write its module and list
it here. Its verdicts and answers then reach the decision, and its tables the JSON and the report's
template.
"""

from collections.abc import Callable

from skshortcut.audit._checks._auc_loss import check_auc_loss
from skshortcut.audit._checks._auc_table import tabulate_aucs
from skshortcut.audit._checks._cue_verdicts import check_cues
from skshortcut.audit._checks._edit_verdicts import check_edits
from skshortcut.audit._checks._explained_shares import tabulate_explained_shares
from skshortcut.audit._checks._group_gaps import check_group_gaps
from skshortcut.audit._checks._group_performance import tabulate_group_performance
from skshortcut.audit._checks._leads import tabulate_leads
from skshortcut.audit._checks._new_site import tabulate_new_site
from skshortcut.audit._checks._problems import check_problems
from skshortcut.audit._checks._regions import check_regions
from skshortcut.audit._checks._unnamed_leads import check_unnamed_leads
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._result import CheckResult

CHECKS: tuple[Callable[[Evidence], CheckResult], ...] = (
    # These give verdicts: does the model read a cue?
    check_cues,
    check_edits,
    check_regions,
    # These give answers: is there a harm, or a reason to doubt the audit?
    check_auc_loss,
    check_group_gaps,
    check_unnamed_leads,
    check_problems,
    # These only describe.
    tabulate_explained_shares,
    tabulate_aucs,
    tabulate_group_performance,
    tabulate_new_site,
    tabulate_leads,
)
