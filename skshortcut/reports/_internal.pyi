from ._change import comparison_page, describe_change
from ._data import narrate_data
from ._english import attributed
from ._figures import Exhibits
from ._grid import narrate_findings
from ._narration import narrate
from ._notes import REVIEW_REASONS, Remark, note
from ._page import comparison_report, data_report, findings_report, leads_page, render, report
from ._problems import describe_problem
from ._questions import questions_page
from ._text import page_as_text
from ._wording import EVERYONE, Wording, name_scores, presences_among

__all__ = [
    "EVERYONE",
    "REVIEW_REASONS",
    "Exhibits",
    "Remark",
    "Wording",
    "attributed",
    "comparison_page",
    "comparison_report",
    "data_report",
    "describe_change",
    "describe_problem",
    "findings_report",
    "leads_page",
    "name_scores",
    "narrate",
    "narrate_data",
    "narrate_findings",
    "note",
    "page_as_text",
    "presences_among",
    "questions_page",
    "render",
    "report",
]
