"""An audit's summary of figures, with its sentences added."""

from typing import Any

from skshortcut.exceptions import Problem
from skshortcut.reports._first_page import first_page
from skshortcut.reports._notes import note
from skshortcut.reports._problems import describe_problem
from skshortcut.reports._wording import Wording

LIMITS = [
    "Only the cues listed here were examined. The model may rely on others.",
    (
        "An association is not proof of use. If a site sees more severe cases of every label, the "
        "score rightly follows it, and that looks the same. Only an edit of the images can show "
        "use, and an edit that shows nothing does not rule it out."
    ),
    (
        "An intervention shows what the score responds to. Changed images can be unlike any that "
        "the model will meet."
    ),
    (
        "Regions are swapped between at most 160 images, so a cue that is in very few images can "
        "be missed. A region keeps its outline, so what the model reads of shapes is in no share."
    ),
    (
        "The results hold for images like these. Intervals cover the choice of patients. The "
        "decision allows for wrong labels that are as common in every group, and not for errors in "
        "the attributes."
    ),
    (
        "Leads, depth and heat maps describe the model; no verdict rests on them. An easy task is "
        "also decided early."
    ),
]
_LEFT_OUT = {
    "scores": (
        "Only saved scores were audited. So no image was edited or measured, copies were not "
        "looked for, and nothing is known of the model's layers."
    ),
    "opaque": (
        "The model's layers cannot be read, so decoding, depth, heat maps and the search for "
        "unnamed cues were left out."
    ),
    "module": "",
}
_LEFT_OUT_FOR_BAGS = "The slides were given as embeddings, so no image was edited or measured."


def narrate(summary: dict[str, Any], words: Wording, title: str | None) -> dict[str, Any]:
    """Put it all in the user's words."""
    cautions = [
        describe_problem(Problem(**problem), words) for problem in summary["checks"]["problems"]
    ]
    summary = summary | {
        "title": title or f"Shortcut audit of {summary['settings']['model']}",
        "findings": [
            row | {"note": note(row["cue"], row["remarks"], words)} for row in summary["findings"]
        ],
        "checks": summary["checks"] | {"warnings": cautions},
        "class_names": [words.label(label) for label in summary["classes"]],
        "attribute_names": words.attributes,
        "measure_names": {
            row["measure"]: words.measure(row["measure"]).removeprefix("the ")
            for row in summary["gaps"]
        },
        "left_out": _left_out(summary),
        "limits": list(LIMITS),
    }
    return summary | {"first_page": first_page(summary, words)}


def _left_out(summary: dict[str, Any]) -> str:
    text = summary["left_out"] or _LEFT_OUT[summary["source"]]
    if summary["settings"]["bags"] and summary["source"] != "scores":
        return f"{_LEFT_OUT_FOR_BAGS} {text}".strip()
    return text
