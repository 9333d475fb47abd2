"""The third question: is any group served worse?"""

from collections.abc import Sequence
from functools import partial

from skshortcut._stats import MIN_PATIENTS
from skshortcut.reports._english import (
    Row,
    Summary,
    at_least,
    at_most,
    capitalised,
    counted,
    distinct,
    figure,
    joined,
)
from skshortcut.reports._replies import (
    MAX_EXAMPLES,
    MAX_GROUPS_IN_A_HEADLINE,
    MAX_GROUPS_IN_AN_ANSWER,
    Reply,
    gather_doubts,
)
from skshortcut.reports._wording import Wording, groups_of

QUESTION = "Is any group served worse?"
_MAX_MEASURES_NAMED = 2


def reply_on_groups(summary: Summary, words: Wording) -> Reply:
    """A group is, if its AUC or one of its rates is more than ``max_gap`` below the others'."""
    gaps = shown_gaps(summary)
    settled_cues = [row["attribute"] for row in gaps]
    describe = partial(_describe, summary, words)
    doubts = gather_doubts(summary, ["served", "threshold"], settled_cues, describe)
    in_doubt = {cue for doubt in doubts for cue in doubt.cues}
    return Reply(
        QUESTION,
        whether=partial(_whether, words),
        reason=_reason(gaps, words),
        shown=_shown(gaps, words),
        doubts=doubts,
        ruled_out=_ruled_out(summary, in_doubt, words),
    )


def shown_gaps(summary: Summary) -> list[Row]:
    """List the gaps that wrong labels cannot explain, the widest first.

    A pair's group is left out if it is part of a group that is listed.
    """
    gaps = [row for row in summary["decision"]["worse"] if not row["explained_by"]]
    groups = groups_of(gaps)

    def is_part_of_a_group(row: Row) -> bool:
        if row["attribute"] not in summary["pairs"]:
            return False
        # A pair's value joins those of its two attributes, as in "site A / female".
        first, second = summary["pairs"][row["attribute"]]
        return any(
            (name == first and row["value"].startswith(f"{value} / "))
            or (name == second and row["value"].endswith(f" / {value}"))
            for name, value in groups
        )

    return [row for row in gaps if not is_part_of_a_group(row)]


def cleared_only_together(summary: Summary) -> list[str]:
    """Name the attributes of which some groups are too small to be cleared on their own."""
    with_open_rows = {row["attribute"] for row in summary["gaps"] if row["outcome"] == "open"}
    return [name for name in summary["decision"]["cleared_together"] if name in with_open_rows]


def gap_that_counts(summary: Summary) -> str:
    """Give ``max_gap`` in both units."""
    max_gap = summary["settings"]["max_gap"]
    return f"{100 * max_gap:g} percentage points (or, for the AUC, {max_gap:g})"


def gap_table(summary: Summary) -> list[dict[str, object]]:
    """Return the rows of ``gaps`` with the page's ``answer`` for each, the gravest first."""
    answer_by_obstacle = {
        "wrong_labels": "yes, unless labels are wrong",
        "may_be_disease": "not known: it may be the disease",
        "false_alarms": "not known: the false alarms may matter",
    }
    answers = {
        _key(row): answer_by_obstacle.get(row["obstacle"], "not known")
        for row in summary["decision"]["unsettled"]
        if "measure" in row
    }
    together = summary["decision"]["cleared_together"]
    rows = []
    for row in summary["gaps"]:
        answer = {"worse": "yes", "open": "not known", "ruled_out": "no"}[row["outcome"]]
        if row["outcome"] == "open" and row["attribute"] in together:
            answer = "no, taken with the others"
        rows.append(row | {"answer": answers.get(_key(row), answer)})
    return sorted(rows, key=lambda row: (row["answer"] != "yes", not row["explained_by"]))


def _key(row: Row) -> tuple[str, str, str]:
    return row["attribute"], row["value"], row["measure"]


def gap_in_words(row: Row, words: Wording) -> str:
    """Give a group's figure beside the other groups', with no full stop."""
    measure = row["measure"]
    return (
        f"{capitalised(words.where(row['attribute'], row['value']))}, {words.measure(measure)} is "
        f"{figure(row['own'], measure)}, against {figure(row['rest'], measure)} elsewhere"
    )


def _reason(gaps: Sequence[Row], words: Wording) -> str:
    if not gaps:
        return ""
    if len(groups_of(gaps)) == 1:
        return f"It serves a group worse. {gap_in_words(gaps[0], words)}."
    groups = words.groups(gaps, MAX_GROUPS_IN_A_HEADLINE)
    return f"In at least one measure, it serves patients worse {groups}."


def _shown(gaps: Sequence[Row], words: Wording) -> list[str]:
    sentences = []
    for row in gaps[:MAX_EXAMPLES]:
        bound = at_least(row["at_least"], row["measure"])
        sentences.append(
            f"{gap_in_words(row, words)}. Allowing for chance, the gap is at least {bound}."
        )
    if len(groups_of(gaps)) > len(groups_of(gaps[:MAX_EXAMPLES])):
        sentences.append(f"It falls behind in at least one measure {_all_groups(gaps, words)}.")
    elif len(gaps) > MAX_EXAMPLES:
        sentences.append(f"The table of gaps lists all {len(gaps)} such gaps.")
    return sentences


def _all_groups(rows: Sequence[Row], words: Wording) -> str:
    groups = words.groups(rows, MAX_GROUPS_IN_AN_ANSWER)
    if len(groups_of(rows)) > MAX_GROUPS_IN_AN_ANSWER:
        return f"{groups}, which the table of gaps lists"
    return groups


def _whether(words: Wording, rows: Sequence[Row]) -> str:
    """Name the measures and the groups that are open. Some doubts are of a whole attribute."""
    of_groups = [row for row in rows if "measure" in row]
    of_attributes = [row["cue"] for row in rows if "measure" not in row]
    if of_attributes:
        cues = words.cues([*of_attributes, *(row["cue"] for row in of_groups)], "or")
        return f"some group by {cues} is served worse"
    if not of_groups:
        return "any group is served worse"
    measures = distinct(row["measure"] for row in of_groups)
    groups = words.groups(of_groups, MAX_GROUPS_IN_A_HEADLINE)
    if len(measures) > _MAX_MEASURES_NAMED:
        return f"it does worse {groups}"
    return f"{joined(map(words.measure, measures), 'or')} is lower {groups}"


def _describe(summary: Summary, words: Wording, obstacle: str, rows: Sequence[Row]) -> list[str]:
    if obstacle == "no_threshold":
        return ["Without one, the groups' sensitivity and specificity cannot be compared."]
    rows = [row for row in rows if "measure" in row]
    if not rows:
        return []

    sentences = []
    example = _clearest_gap(rows)
    if obstacle == "few_patients":
        sentences.append(
            f"A gap of {gap_that_counts(summary)} is not ruled out {_all_groups(rows, words)}."
        )
    elif example is None or len(groups_of(rows)) > 1:
        sentences.append(f"It may do worse {_all_groups(rows, words)}.")
    if example is not None:
        size = counted(example["patients"], words.unit)
        sentences.append(
            f"{gap_in_words(example, words)}. That is from {size}. Allowing for chance, "
            f"{_range(example)}."
        )
    if obstacle == "wrong_labels":
        sentences.append(
            "Where a diagnosis is rare, a few mistakes overall can be most of its recorded cases."
        )
    if obstacle == "uncertain_size":
        sentences.append(f"It counts from {gap_that_counts(summary)}.")
    return sentences


def _range(row: Row) -> str:
    upper_bound = at_most(row["at_most"], row["measure"])
    if row["at_least"] < 0.01:  # which would be written as zero, or less
        return f"the gap may be up to {upper_bound}"
    return (
        f"the gap is at least {at_least(row['at_least'], row['measure'])} and at most {upper_bound}"
    )


def _clearest_gap(rows: Sequence[Row]) -> Row | None:
    """Pick the gap that comes nearest to being shown, of those that a reader would see as one."""
    visible = [
        row
        for row in rows
        if row["gap"] is not None
        and row["patients"] >= MIN_PATIENTS
        and round(100 * row["own"]) < round(100 * row["rest"])
    ]
    return max(visible, key=lambda row: row["at_least"], default=None)


def _ruled_out(summary: Summary, in_doubt: set[str], words: Wording) -> list[str]:
    cleared = [row["attribute"] for row in summary["harm"] if row["attribute"] not in in_doubt]
    together = [name for name in cleared_only_together(summary) if name in cleared]
    one_by_one = [name for name in cleared if name not in together]

    sentences = []
    if one_by_one:
        sentences.append(
            f"No group by {words.cues(one_by_one, 'or')} is more than {gap_that_counts(summary)} "
            "below the others."
        )
    if together:
        sentences.append(
            f"Taken together, the groups by {words.cues(together)} differ little. A single small "
            f"one could still be {gap_that_counts(summary)} below the others."
        )
    return sentences
