"""Observations, effects and verdicts as plain data, by one path for every kind of audit."""

from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._comparison import AuditComparison, compare_audits
from skshortcut.audit._dataset import DatasetAudit
from skshortcut.audit._multilabel import MultiLabelAudit

__all__ = ["AuditComparison", "DatasetAudit", "MultiLabelAudit", "ShortcutAudit", "compare_audits"]
