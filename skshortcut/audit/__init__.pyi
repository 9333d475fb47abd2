from ._audit import ShortcutAudit
from ._comparison import AuditComparison, compare_audits
from ._dataset import DatasetAudit
from ._multilabel import MultiLabelAudit

__all__ = ["AuditComparison", "DatasetAudit", "MultiLabelAudit", "ShortcutAudit", "compare_audits"]
