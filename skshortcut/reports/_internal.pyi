from ._change import describe_change
from ._data import narrate_data
from ._figures import Exhibits
from ._grid import narrate_findings
from ._narration import narrate
from ._notes import REVIEW_REASONS, Remark, note
from ._page import findings_report, leads_page, render, report
from ._problems import describe_problem
from ._questions import questions_page
from ._wording import Wording, name_scores, presences_among

__all__ = [
    "REVIEW_REASONS",
    "Exhibits",
    "Remark",
    "Wording",
    "describe_change",
    "describe_problem",
    "findings_report",
    "leads_page",
    "name_scores",
    "narrate",
    "narrate_data",
    "narrate_findings",
    "note",
    "presences_among",
    "questions_page",
    "render",
    "report",
]
