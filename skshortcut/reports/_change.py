"""A comparison of two models in plain sentences."""

from typing import Any

from skshortcut.reports._wording import Wording, counted

_OPENINGS = {
    "better": "The second model is better",
    "worse": "The second model is worse",
    "mixed": "The second model is better in one way and worse in another",
    "unclear": "These images do not show that either model is better",
}
Row = dict[str, Any]


def _moved(row: Row, spec: str) -> str:
    before, after = format(row["before"], spec), format(row["after"], spec)
    if before == after:
        return f"stayed at {after}"
    return f"{'rose' if row['difference'] > 0 else 'fell'} from {before} to {after}"


def _certainty(row: Row) -> float:
    """Above zero where the interval leaves zero out."""
    return max(row["difference_low"], -row["difference_high"])


def describe_change(summary: dict[str, Any], words: Wording) -> dict[str, Any]:
    """Return the one-sentence ``headline``, and the ``details`` that follow it."""
    overall = {row["measure"]: row for row in summary["overall"]}
    balanced = [
        r for r in summary["harm"] if r["measure"] == "auc_balanced" and r["after"] is not None
    ]
    changes = [
        (
            row,
            f"the share right in the worst group by {words.cue(row['attribute'])} "
            f"{_moved(row, '.0%')}",
        )
        for row in summary["worst"]
        if row["after"] is not None
    ] + [
        (row, f"the AUC with {words.cue(row['attribute'])} balanced {_moved(row, '.2f')}")
        for row in balanced
    ]
    changes.sort(key=lambda change: -_certainty(change[0]))
    shown = changes[:1]
    if summary["outcome"] == "mixed":
        shown += [
            next(
                c
                for c in changes
                if _certainty(c[0]) > 0 and c[0]["difference"] * shown[0][0]["difference"] < 0
            )
        ]
    reason = ", but ".join(text for _, text in shown) or f"its AUC {_moved(overall['auc'], '.2f')}"
    cost = f"its accuracy on all of these images {_moved(overall['accuracy'], '.0%')}"
    details = [
        f"On {counted(summary['n_images'], 'image')}, the AUC {_moved(overall['auc'], '.2f')}."
    ]
    details += [
        f"T{text[1:]}{'' if _certainty(row) > 0 else ', which may be chance'}."
        for row, text in changes[:4]
    ]
    losers = sorted(
        (r for r in summary["groups"] if r["difference_high"] < 0), key=lambda r: r["difference"]
    )
    details += [
        f"Of the {words.by_label[str(row['label'])]} images whose {words.cue(row['attribute'])} is "
        f"“{row['value']}”, the share right {_moved(row, '.0%')}."
        for row in losers[:3]
    ]
    if left := [row["cue"] for row in summary["verdicts"] if row["after"] == "evidence_of_use"]:
        details.append(f"There is evidence that the second model uses {words.cues(left)}.")
    return {
        "headline": f"{_OPENINGS[summary['outcome']]}: {reason}, while {cost}.",
        "details": details,
    }
