"""The audit of one model, and its report."""

from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._bare import bare_verdicts
from skshortcut.audit._verdicts import VERDICTS, is_moot

__all__ = ["VERDICTS", "ShortcutAudit", "bare_verdicts", "is_moot"]
