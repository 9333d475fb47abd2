"""What the pipeline still calls. The decision now knows which cues may be the disease."""

from skshortcut.audit._result import CheckResult


def without_convictions_by_leads(checked: CheckResult, *_: object) -> CheckResult:
    """Return the result as it is."""
    return checked
