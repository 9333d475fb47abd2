"""A comparison of two models in plain sentences.

A figure *rose* or *fell* if that holds after correction for the number of rows in its table. It
*may have* if only its own interval leaves out zero. The headline names every loss of either kind.

In the summary, ``balanced`` names the attributes that the AUCs are adjusted for. ``swapped`` is
``None`` unless the models were compared on edited images, and then has the real images' figures.
A pair such as ``decisions`` has the first model at position 0, and the second at position 1.
"""

from collections.abc import Sequence
from typing import Any

from skshortcut.reports._english import (
    Row,
    Summary,
    at_least,
    at_most,
    capitalised,
    counted,
    distinct,
    figure,
    first_few,
    joined,
    sentence,
)
from skshortcut.reports._first_page import MAX_CAUTIONS, name_threshold
from skshortcut.reports._replies import MAX_GROUPS_IN_A_HEADLINE, MAX_GROUPS_IN_AN_ANSWER
from skshortcut.reports._wording import EVERYONE, Wording, groups_of

# The headline warns if the smallest group of the adjustment has fewer patients than this.
_MIN_PATIENTS_WITHOUT_WARNING = 20
_MAX_EXAMPLES = 3  # one for the AUC, and one for each of two rates
_OWN_AUDIT = {
    "flagged": "says not to rely on it yet",
    "open": "does not clear it",
    "no_verdict": "gives no verdict",
    "clear": "clears it",
}
_MEASURES_OF_ALL_CLASSES = ("auc", "accuracy", "balanced_accuracy")


def describe_change(summary: Summary, words: Wording) -> dict[str, Any]:
    """Return the ``headline``, the models, who gains and who loses, and the ``next`` steps."""
    overall, *changes = _changes(summary)  # ``overall`` is the adjusted AUC of all images
    gains = _with_trend(changes, "rose")
    losses = _with_trend(changes, "fell")
    possible_losses = _with_trend(changes, "may have fallen")

    if summary["balanced"]:  # which has an attribute if any was given
        no_gain = "No group clearly gains."
        no_loss = "No group clearly loses."
    else:
        no_gain = no_loss = "No attribute was given, so no groups were compared."
    gain_sentences = _name_all(gains, "It gains", words) or [no_gain]
    loss_sentences = _name_all(losses, "It loses", words) or [no_loss]
    losing_groups = groups_of(losses)
    elsewhere = [row for row in possible_losses if groups_of([row])[0] not in losing_groups]
    loss_sentences += _name_all(elsewhere, "It may lose", words, n_examples=1)
    if set(groups_of(gains)) & set(losing_groups):
        loss_sentences.append("A group can gain in one measure, and lose in another.")
    subject = _subject(summary, words)
    return {
        "headline": _headline(summary, overall, changes, words),
        "figures": _rates_in_use(summary, words),
        "subject": subject,
        "gains": gain_sentences,
        "losses": loss_sentences,
        "details": [subject, *gain_sentences, *loss_sentences],
        "next": _steps(summary, losses + possible_losses, words),
        "cautions": first_few(summary["warnings"], MAX_CAUTIONS, "under “Limits”, in the report"),
    }


def comparison_page(summary: Summary) -> dict[str, Any]:
    """Lay a described comparison out as an audit's first page is."""
    page = {key: summary[key] for key in ("headline", "figures", "subject", "next", "cautions")}
    questions = [
        {"question": "Who gains with the second model?", "sentences": summary["gains"]},
        {"question": "Who loses with the second model?", "sentences": summary["losses"]},
    ]
    status = summary["outcome"]
    has_a_cost = any(trend(row) in ("fell", "may have fallen") for row in _changes(summary))
    if status == "better" and (has_a_cost or summary["decisions"][1] == "flagged"):
        status = "mixed"  # which colours the headline as a warning
    return page | {"status": status, "questions": questions}


def trend(row: Row) -> str:
    """Say what a row shows of its figure: that it rose or fell, that it may have, or nothing.

    A row's ``change`` is the result of the corrected test. A table without that column is not
    corrected, so there the row's own interval decides.
    """
    if row.get("change") in ("rose", "fell"):
        return row["change"]
    is_corrected = "change" in row
    if row["difference_high"] is not None and row["difference_high"] < 0:
        return "may have fallen" if is_corrected else "fell"
    if row["difference_low"] is not None and row["difference_low"] > 0:
        return "may have risen" if is_corrected else "rose"
    return ""


def _changes(summary: Summary) -> list[Row]:
    """List every AUC and rate with its ``measure`` and its group, the AUC of all images first."""
    changes = [row | {"measure": "auc"} for row in summary["ranking"]]
    changes += [{**row, "attribute": EVERYONE, "value": EVERYONE} for row in _rates(summary)]
    changes += [row | {"measure": rate_name(summary, row["label"])} for row in summary["groups"]]
    return changes


def _rates(summary: Summary) -> list[Row]:
    """Return the rate of each of two classes, over all images as they are."""
    overall = (summary["swapped"] or summary)["overall"]
    rates = [row for row in overall if row["measure"] not in _MEASURES_OF_ALL_CLASSES]
    return [row for row in rates if row["before"] is not None]


def rate_name(summary: Summary, label: Any) -> str:
    """Name the share of a class that is right, as an audit does."""
    if summary["positive"] is None:
        return f"recall ({label})"
    return "sensitivity" if label == summary["positive"] else "specificity"


def _with_trend(changes: Sequence[Row], name: str) -> list[Row]:
    """Pick the changes with one trend, the largest first."""
    rows = [row for row in changes if trend(row) == name]
    return sorted(rows, key=lambda row: -abs(row["difference"]))


def _movement(row: Row) -> str:
    """Say "rose from 0.80 to 0.93"."""
    before = figure(row["before"], row["measure"])
    after = figure(row["after"], row["measure"])
    if before != after:
        return f"{trend(row) or 'went'} from {before} to {after}"
    if trend(row):
        return f"{trend(row)} very slightly, from {before}"
    return f"stayed at {after}"


def _change_in_words(row: Row, words: Wording) -> str:
    group = words.where(row["attribute"], row["value"])
    return f"{group}, {words.measure(row['measure'])} {_movement(row)}"


def _name_all(
    rows: Sequence[Row], opening: str, words: Wording, n_examples: int = _MAX_EXAMPLES
) -> list[str]:
    """Give every change or else name every group, with the largest change in each measure."""
    if len(rows) <= n_examples:
        return [" ".join(sentence(_change_in_words(row, words)) for row in rows)] if rows else []

    largest_by_measure: dict[str, Row] = {}
    for row in rows:
        largest_by_measure.setdefault(row["measure"], row)
    examples = [_change_in_words(row, words) for row in largest_by_measure.values()]
    groups = words.groups(rows, MAX_GROUPS_IN_AN_ANSWER)
    if len(groups_of(rows)) > MAX_GROUPS_IN_AN_ANSWER:
        groups += ", which the tables mark"
    return [f"{opening} {groups}. For example: {'; '.join(examples[:n_examples])}."]


def _headline(summary: Summary, overall: Row, changes: Sequence[Row], words: Wording) -> str:
    outcome = summary["outcome"]
    losses = _with_trend(changes, "fell")
    possible_losses = _with_trend(changes, "may have fallen")
    sentences = [_decision(outcome, losses, possible_losses), _overall_auc(summary, overall, words)]

    # An AUC that rose in some group is a reason for the outcome, or what keeps it from "worse".
    aucs = [row for row in changes if row["measure"] == "auc"]
    rises = _with_trend(aucs, "rose")
    if outcome == "unclear" and trend(overall) == "fell":
        rises += _with_trend(aucs, "may have risen")
    if rises and (outcome == "mixed" or trend(overall) != "rose"):
        sentences.append(sentence(_change_in_words(rises[0], words)))
    if outcome == "unclear" and trend(overall):
        leader = _position_of_higher_auc(overall)
        if not summary["beats_chance"][leader]:
            sentences.append("The one with the higher AUC is not shown to beat chance.")
    sentences += _losses_in_brief(losses, possible_losses, outcome, overall, words)

    preferred = _position_of_preferred(summary)
    if summary["decisions"][preferred] == "flagged":
        sentences.append(sentence(_own_audit(summary, preferred)))
    if outcome == "better" and summary["fewest_patients"] < _MIN_PATIENTS_WITHOUT_WARNING:
        few = counted(summary["fewest_patients"], "patient")
        sentences.append(f"The adjustment leans on a handful: the smallest group has {few}.")
    if summary["swapped"]:
        sentences.append(
            f"This rests on images whose {summary['swapped']['region']} was swapped with another "
            "image's. No real image has shown it."
        )
    return " ".join(sentences)


def _position_of_preferred(summary: Summary) -> int:
    """Return 1 if the second model is to be preferred, and else 0."""
    return int(summary["outcome"] == "better")


def _own_audit(summary: Summary, position: int) -> str:
    model = ("first", "second")[position]
    return f"the {model} model's own audit {_OWN_AUDIT[summary['decisions'][position]]}"


def _position_of_higher_auc(overall: Row) -> int:
    """Return 1 if the second model has the higher AUC, and else 0."""
    return int(overall["difference"] > 0)


def _decision(outcome: str, losses: Sequence[Row], possible_losses: Sequence[Row]) -> str:
    if outcome == "worse":
        return "The second model is worse."
    if outcome == "mixed":
        return "The second model is better for some patients, and worse for others."
    if outcome == "unclear":
        return "Neither model is shown to be better."
    if losses:
        return "The second model is better, but at a cost."
    if possible_losses:
        return "The second model is better, but perhaps at a cost."
    return "The second model is better."


def _overall_auc(summary: Summary, overall: Row, words: Wording) -> str:
    if overall["after"] is None:
        return f"No group by {words.cues(summary['balanced'])} has both diagnoses."
    clause = f"the AUC {_movement(overall)}"
    if summary["balanced"]:
        clause = f"adjusted for {words.cues(summary['balanced'])}, {clause}"
    if summary["may_be_wrong_labels"]:
        return sentence(f"{clause}, but wrong labels could explain that")
    if not trend(overall):
        if not overall["difference_high"]:  # the two rank all images alike
            return sentence(clause)
        low = at_least(overall["difference_low"], "auc")
        high = at_most(overall["difference_high"], "auc")
        return sentence(f"{clause}; allowing for chance, the change lies between {low} and {high}")

    unadjusted = _unadjusted_auc(summary)
    move_in_opposite_directions = unadjusted["difference"] * overall["difference"] < 0
    if move_in_opposite_directions:
        return (
            f"{sentence(clause)} Unadjusted, it {_movement(unadjusted)}, but that gives credit "
            f"for guessing the diagnosis from {words.cues(summary['balanced'], 'or')}."
        )
    return sentence(clause)


def _unadjusted_auc(summary: Summary) -> Row:
    (row,) = [row for row in summary["overall"] if row["measure"] == "auc"]
    return row


def _losses_in_brief(
    losses: Sequence[Row],
    possible_losses: Sequence[Row],
    outcome: str,
    overall: Row,
    words: Wording,
) -> list[str]:
    """Give the largest loss, and the largest in an AUC, on which the outcome rests."""
    rows = [*losses, *possible_losses]
    if not rows:
        return []
    in_auc = [row for row in rows if row["measure"] == "auc"]
    examples = in_auc[:1]
    largest = max(rows, key=lambda row: -row["difference"])
    if largest not in examples:
        examples.append(largest)
    clauses = [_change_in_words(row, words) for row in examples]
    sentences = [sentence(clause) for clause in clauses]
    if outcome in ("better", "mixed") or trend(overall) == "rose":
        sentences[0] = sentence(f"but {clauses[0]}")
    if not set(groups_of(rows)) <= set(groups_of(examples)):
        verb = "loses"
        if possible_losses:
            verb = "loses or may lose" if losses else "may lose"
        groups = words.groups(rows, MAX_GROUPS_IN_A_HEADLINE)
        sentences.append(f"In at least one measure, it {verb} {groups}.")
    return sentences


def _rates_in_use(summary: Summary, words: Wording) -> str:
    """Give each model's threshold, and the rate of each of two classes on real images."""
    rules = [threshold["rule"] for threshold in summary["thresholds"]]
    if "none" in rules:
        return "A threshold is missing, so sensitivity and specificity were not compared."
    rates = _rates(summary)
    if not rates:  # there are more classes than two
        (accuracy,) = [row for row in summary["overall"] if row["measure"] == "accuracy"]
        return f"The share of right answers {_movement(accuracy)}."

    thresholds = distinct(map(name_threshold, summary["thresholds"]))
    at = thresholds[0]
    if len(thresholds) == 2:
        at = f"{thresholds[0]} for the first model and {thresholds[1]} for the second"
    changes = [f"{words.measure(row['measure'])} {_movement(row)}" for row in rates]
    real = " on the real images" if summary["swapped"] else ""
    text = f"At {at}, {joined(changes)}{real}."
    if len(thresholds) == 2:
        text += " The different thresholds may account for some of that."
    return text


def _subject(summary: Summary, words: Wording) -> str:
    settings = summary["settings"]
    first = settings["before"]
    second = settings["after"]
    if first == second and settings["before_weights_xxh3"] != settings["after_weights_xxh3"]:
        first += f" (weights {str(settings['before_weights_xxh3'])[:8]})"
        second += f" (weights {str(settings['after_weights_xxh3'])[:8]})"
    models = f"The first is {first}, and the second is {second}."
    if first == second:
        models = f"Both are {first}."

    auc = _unadjusted_auc(summary)
    samples = counted(summary["n_images"], words.sample)
    if summary["swapped"]:
        samples += " after swapping"
    return (
        f"{models} On {samples}, their unadjusted AUCs are {_auc(auc['before'])} and "
        f"{_auc(auc['after'])}. {capitalised(_own_audit(summary, 0))}, and "
        f"{_own_audit(summary, 1)}."
    )


def _auc(value: float | None) -> str:
    return "not known" if value is None else figure(value, "auc")


def _steps(summary: Summary, losses: Sequence[Row], words: Wording) -> list[str]:
    """No step moves some groups to the second model, since a loss in them may have been missed."""
    outcome = summary["outcome"]
    groups = words.groups(losses, MAX_GROUPS_IN_A_HEADLINE)
    steps = []
    if outcome == "worse":
        steps.append("Keep the first model.")
    elif outcome != "better":
        steps.append("Keep the first model for now.")
        if any(row["measure"] == "auc" for row in losses):
            steps.append(f"Have a clinician review the second model's errors {groups}.")
    elif losses:
        steps.append(
            "Before the second model replaces the first, have a clinician judge whether its "
            f"results are acceptable {groups}."
        )
    if summary["ranking"][0]["after"] is None:
        steps.append(
            f"Compare again on {words.sample}s that have both diagnoses for one value of "
            f"{words.cues(summary['balanced'])}."
        )
    if any(threshold["rule"] == "none" for threshold in summary["thresholds"]):
        steps.append("Compare again with the threshold that each model is used with.")
    if outcome == "better" and not losses:
        steps.insert(0, "Prefer the second model to the first.")

    preferred = _position_of_preferred(summary)
    if summary["decisions"][preferred] != "clear":
        steps.append(f"Note that {_own_audit(summary, preferred)}. Follow that audit's steps.")
    return steps
