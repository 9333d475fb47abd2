"""A comparison of two models in plain sentences. Only corrected intervals make a gain or a loss."""

from typing import Any

from skshortcut.reports._headline import Summary, group_in_words
from skshortcut.reports._wording import Wording, counted, sentence

_OPENINGS = {
    "better": "The second model ranks images better",
    "worse": "The second model ranks images worse",
    "mixed": "The second model ranks images better for some patients and worse for others",
    "unclear": "These images do not show that either model ranks images better",
}
_STEPS = {
    "better": (
        "Check the second model's rates at the threshold in use, and read its own audit, before it "
        "replaces the first."
    ),
    "worse": "Keep the first model.",
    "mixed": (
        "Keep the first model for those who lose, and have a person review the second's errors "
        "there."
    ),
    "unclear": "Keep the first model, or compare again on more patients of the smallest groups.",
}
_MOST_NAMED, _HANDFUL = 3, 20
_MEASURES_OF_ALL_CLASSES = ("auc", "accuracy", "balanced_accuracy")
Row = dict[str, Any]


def _moved(row: Row, spec: str) -> str:
    before, after = format(row["before"], spec), format(row["after"], spec)
    return (
        f"{row['change']} from {before} to {after}"
        if row["change"] != "unclear"
        else f"is {before} and {after}, which may differ by chance"
    )


def _ranked(row: Row, summary: Summary, words: Wording) -> str:
    if row["after"] is None:
        return f"no value of {words.cues(summary['balanced'])} has both labels"
    if row is not summary["ranking"][0]:
        return f"{group_in_words(row, words)}, the AUC {_moved(row, '.2f')}"
    balanced = f"with {words.cues(summary['balanced'])} balanced, " * bool(summary["balanced"])
    if summary["may_be_wrong_labels"]:
        return (
            f"{balanced}the AUC is {row['before']:.2f} and {row['after']:.2f}, which wrong labels "
            "could explain"
        )
    return f"{balanced}the AUC {_moved(row, '.2f')}"


def _at_threshold(row: Row, summary: Summary, words: Wording) -> str:
    name = f"recall ({row['label']})"
    if summary["positive"] is not None:
        name = "sensitivity" if row["label"] == summary["positive"] else "specificity"
    return (
        f"{group_in_words(row, words)}, {words.measure(name)} {_moved(row, '.0%')} "
        f"({counted(row['images'], 'image')})"
    )


def _rates_in_use(summary: Summary, words: Wording) -> str:
    """Open the headline with the rate of each of two classes, on real images."""
    overall = (summary["swapped"] or summary)["overall"]
    rates = [row for row in overall if row["measure"] not in _MEASURES_OF_ALL_CLASSES]
    if not rates or rates[0]["before"] is None:
        return ""
    first, second = (words.measure(row["measure"]) for row in rates)
    first_change, second_change = (
        f"from {row['before']:.0%} to {row['after']:.0%}" for row in rates
    )
    return f"At the threshold in use, {first} goes {first_change}, and {second} {second_change}. "


def _caveats(summary: Summary) -> list[str]:
    """Say what the outcome rests on, where that is less than the reader would assume."""
    caveats = []
    if summary["outcome"] == "better" and summary["fewest_patients"] < _HANDFUL:
        few = counted(summary["fewest_patients"], "patient")
        caveats.append(f"That rests on a handful: the smallest group has {few}.")
    if summary["swapped"]:
        caveats.append(
            f"That, and all below, rests on images whose {summary['swapped']['region']} was "
            "swapped with another image's. No real image has shown it."
        )
    return caveats


def describe_change(summary: Summary, words: Wording) -> dict[str, Any]:
    """Return the ``headline``, the models, who gains and who loses, and the ``next`` step."""
    whole, settings, sides = summary["ranking"][0], summary["settings"], {}
    for change in ("rose", "fell"):
        ranks, rates = (
            sorted(
                (row for row in summary[table] if row["change"] == change),
                key=lambda row: (row is not whole, -abs(row["difference"])),
            )
            for table in ("ranking", "groups")
        )
        sides[change] = (
            [_ranked(row, summary, words) for row in ranks],
            [_at_threshold(row, summary, words) for row in rates],
        )
    reasons = [
        text for ranks, _ in sides.values() for text in ranks[:1] if summary["outcome"] != "unclear"
    ]
    gains, losses = (
        [f"{sentence(text)}." for texts in sides[change] for text in texts[:_MOST_NAMED]]
        for change in sides
    )
    names = [settings[side] for side in ("before", "after")]
    if names[0] == names[1] and settings["before_weights_xxh3"]:
        names = [
            f"{settings[side]} (weights {settings[f'{side}_weights_xxh3'][:8]})"
            for side in ("before", "after")
        ]
    auc = next(row for row in summary["overall"] if row["measure"] == "auc")
    both = f"The first is {names[0]}, and the second is {names[1]}."
    state = "after swapping" if summary["swapped"] else "as they are"
    subject = (
        f"{both if names[0] != names[1] else f'Both are {names[0]}.'} On "
        f"{counted(summary['n_images'], 'image')} {state}, their AUCs are {auc['before']:.2f} "
        f"and {auc['after']:.2f}. Their own "
        "audits' decisions are "
        + " and ".join(f"“{status.replace('_', ' ')}”" for status in summary["decisions"])
        + "."
    )
    evidence = ", but ".join(reasons) or _ranked(whole, summary, words)
    outcome = f"{_OPENINGS[summary['outcome']]}: {evidence}."
    return {
        "headline": _rates_in_use(summary, words) + " ".join([outcome, *_caveats(summary)]),
        "subject": subject,
        "gains": gains or ["No group clearly gains."],
        "losses": losses or ["No group clearly loses."],
        "details": [subject, *gains, *losses],
        "next": [_STEPS[summary["outcome"]]],
    }
