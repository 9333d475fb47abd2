from ._repair import ShortcutRepair

__all__ = ["ShortcutRepair"]
