"""The answer to one of the first page's three questions: yes, no, or not known and why."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skshortcut.reports._english import Row, Summary, distinct, sentence
from skshortcut.reports._wording import Wording

MAX_GROUPS_IN_A_HEADLINE = 3  # and in a step. More are counted.
MAX_GROUPS_IN_AN_ANSWER = 8  # more are counted, and left to the table
MAX_EXAMPLES = 2  # of the cues or groups whose figures an answer spells out

# By the obstacle, as the JSON's ``unsettled`` names it, and the gravest first. The last three are
# not in the JSON: only the page raises them.
_BECAUSE = {
    "may_be_disease": "{cues} came from the model's own layers, and may be the disease itself",
    "wrong_labels": "a difference by {cues} was seen, but wrong labels could explain it",
    "associated": "its scores differ by {cues}, but that can have other causes",
    "explained": "its scores differ by {cues}, though something else may account for that",
    "uncertain_size": "there is a difference by {cues}, but it may be too small to count",
    "false_alarms": "a few more false alarms can matter where the disease is this rare",
    "exact_values": "the exact values of {cues} differ from each other",
    "no_threshold": "no threshold was given",
    "blanks": "the {sample}s with a blank for {cues} score differently",
    "not_comparable": "these {sample}s allow no fair comparison by {cues}",
    "few_patients": "there are too few {unit}s",
    "no_attributes": "no site, scanner or other attribute was given",
    "unknown_anatomy": "only a person can tell which parts of the image may show the disease",
    "uncertain_share": "the share of {cues} is too uncertain",
}


@dataclass(frozen=True)
class Doubt:
    """Something that is not known, for one reason.

    Attributes
    ----------
    obstacle : str
    rows : sequence of dict
        The unsettled questions that it is about. Each has a ``cue``.
    details : sequence of str
        Sentences that give its size.
    is_required : bool
        Whether it keeps the model from being cleared.
    """

    obstacle: str
    rows: Sequence[Row] = ()
    details: Sequence[str] = ()
    is_required: bool = True

    @property
    def cues(self) -> list[str]:
        return distinct(row["cue"] for row in self.rows)


@dataclass(frozen=True)
class Reply:
    """What is shown, what is in doubt and what is ruled out, for one question.

    Attributes
    ----------
    question : str
    whether : callable
        Completes "It is not known whether ...", for some of the doubts' rows.
    reason : str
        For the headline, if something is shown.
    shown, ruled_out : sequence of str
        Sentences.
    doubts : sequence of Doubt
    """

    question: str
    whether: Callable[[Sequence[Row]], str]
    reason: str
    shown: Sequence[str]
    doubts: Sequence[Doubt]
    ruled_out: Sequence[str]

    @property
    def answer(self) -> str:
        if self.shown:
            return "yes"
        return "not known" if self.doubts else "no"

    def not_known(self, doubts: Sequence[Doubt]) -> str:
        """Say what some doubts are about, as a clause that starts with "whether"."""
        return f"whether {self.whether([row for doubt in doubts for row in doubt.rows])}"

    def sentences(self, words: Wording) -> list[str]:
        """Give the answer in paragraphs, of which the first starts with it."""
        if self.shown:
            paragraphs = [" ".join(["Yes.", *self.shown])]
            about_other_cues = [doubt for doubt in self.doubts if doubt.rows]
            if about_other_cues:
                paragraphs.append(f"It is not known {self.not_known(about_other_cues)}.")
            return paragraphs
        if not self.doubts:
            return [" ".join(["No, as far as was examined.", *self.ruled_out])]

        paragraphs = []
        for doubt in self.doubts:
            opening = "Also," if paragraphs else "Not known, because"
            paragraphs.append(" ".join([f"{opening} {because([doubt], words)}.", *doubt.details]))
        if self.ruled_out:
            paragraphs.append(" ".join(["For the other cues, the answer is no.", *self.ruled_out]))
        return paragraphs


def because(doubts: Sequence[Doubt], words: Wording) -> str:
    """Give the reason for doubts that share an obstacle, as a clause."""
    cues = [cue for doubt in doubts for cue in doubt.cues]
    return words.fill(_BECAUSE[doubts[0].obstacle], {"cues": cues})


def by_obstacle(doubts: Sequence[Doubt]) -> dict[str, list[Doubt]]:
    """Gather doubts by their obstacle, the gravest first."""
    obstacles = sorted({doubt.obstacle for doubt in doubts}, key=list(_BECAUSE).index)
    return {name: [doubt for doubt in doubts if doubt.obstacle == name] for name in obstacles}


def reasons_for(doubts: Sequence[Doubt], words: Wording) -> str:
    """Give each reason for some doubts once, as a sentence."""
    reasons = [because(alike, words) for alike in by_obstacle(doubts).values()]
    return " ".join(map(sentence, reasons))


def has_attributes(summary: Summary) -> bool:
    """Say whether the audit was given any."""
    return bool(summary["harm"])  # which has a row for each


def gather_doubts(
    summary: Summary,
    questions: Sequence[str],
    settled_cues: Sequence[str],
    describe: Callable[[str, Sequence[Row]], list[str]],
) -> list[Doubt]:
    """Make a doubt of each obstacle to some questions, for the cues that have no "yes".

    ``describe`` takes an obstacle and its rows, and returns the details.
    """
    doubts = [] if has_attributes(summary) else [Doubt("no_attributes")]
    rows_by_kind: dict[tuple[str, bool], list[Row]] = {}
    for row in summary["decision"]["unsettled"]:
        cues = {row["cue"], *summary["pairs"].get(row["cue"], ())}
        if row["question"] in questions and cues.isdisjoint(settled_cues):
            rows_by_kind.setdefault((row["obstacle"], row["is_required"]), []).append(row)
    for (obstacle, is_required), rows in rows_by_kind.items():
        doubts.append(Doubt(obstacle, rows, describe(obstacle, rows), is_required))
    return doubts


def either(clauses: Sequence[str]) -> str:
    """Join clauses with a comma before the last "or", since they may hold one themselves."""
    *others, last = clauses
    return f"{', '.join(others)}, or {last}" if others else last
