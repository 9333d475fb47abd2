"""Attributes that were made from leads, and so cannot flag a model.

A lead is a pattern in a model's own layers, which its score follows by construction. If it is the
disease, a sound model reads it, loses its AUC without it, and misses the cases that lack it. Only a
person who has seen its images can say that it is something else, and does so by naming it.
``_utils.columns.find_lead_columns`` says which attributes have no such name yet.
"""

from skshortcut.audit._evidence import Evidence
from skshortcut.audit._result import CheckResult
from skshortcut.exceptions import Code, Problem


def check_unnamed_leads(evidence: Evidence) -> CheckResult:
    """List the cues that may be the disease, for the decision, and warn of them."""
    leads = evidence.observations.cases.leads
    if not leads:
        return CheckResult()
    problem = Problem(Code.UNNAMED_LEADS, {"leads": list(leads)})
    return CheckResult(problems=(problem,), may_be_disease=evidence.may_be_disease)
