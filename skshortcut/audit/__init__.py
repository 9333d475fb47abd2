"""The audit of one model, and its report."""

from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._bare import bare_verdicts
from skshortcut.audit._comparison import AuditComparison, compare_audits
from skshortcut.audit._multilabel import MultiLabelAudit
from skshortcut.audit._page import leads_page
from skshortcut.audit._verdicts import VERDICTS, is_moot

__all__ = [
    "VERDICTS",
    "AuditComparison",
    "MultiLabelAudit",
    "ShortcutAudit",
    "bare_verdicts",
    "compare_audits",
    "is_moot",
    "leads_page",
]
