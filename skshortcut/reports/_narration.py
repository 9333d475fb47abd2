"""An audit's summary of figures, with its sentences added."""

from skshortcut.exceptions import Problem
from skshortcut.reports._english import Summary, counted
from skshortcut.reports._first_page import first_page
from skshortcut.reports._notes import note
from skshortcut.reports._problems import describe_problem
from skshortcut.reports._wording import Wording

_LEFT_OUT = {
    "scores": (
        "Only saved scores were audited, so no {sample} was edited or measured, copies were not "
        "looked for, and the model's layers were not read."
    ),
    "opaque": (
        "The model's layers cannot be read, so the search for unnamed cues and the view inside the "
        "model were left out."
    ),
    "module": "",
}
_LEFT_OUT_FOR_BAGS = "The slides were given as embeddings, so no image was edited or measured."


def narrate(summary: Summary, words: Wording, title: str | None) -> Summary:
    """Put it all in the user's words."""
    problems = [Problem(**problem) for problem in summary["checks"]["problems"]]
    warnings = [describe_problem(problem, words) for problem in problems]
    summary = summary | {
        "title": title or f"Shortcut audit of {summary['settings']['model']}",
        "findings": [
            row | {"note": note(row["cue"], row["remarks"], words)} for row in summary["findings"]
        ],
        "checks": summary["checks"] | {"warnings": warnings},
        "class_names": [words.label(label) for label in summary["classes"]],
        "attribute_names": words.attributes,
        "cue_names": {row["cue"]: words.cue(row["cue"]) for row in summary["findings"]},
        "measure_names": {
            row["measure"]: words.measure(row["measure"]).removeprefix("the ")
            for row in summary["gaps"]
        },
        "left_out": _left_out(summary, words),
        "limits": _limits(summary, words),
    }
    return summary | {"first_page": first_page(summary, cautions_of(summary), words)}


def cautions_of(summary: Summary) -> list[str]:
    """List what was noticed in a narrated audit, and what was left out of it."""
    cautions = list(summary["checks"]["warnings"])
    if summary["left_out"]:
        cautions.append(summary["left_out"])
    return cautions


def _left_out(summary: Summary, words: Wording) -> str:
    text = summary["left_out"] or words.fill(_LEFT_OUT[summary["source"]], {})
    if summary["settings"]["bags"] and summary["source"] != "scores":
        return f"{_LEFT_OUT_FOR_BAGS} {text}".strip()
    return text


def _limits(summary: Summary, words: Wording) -> list[str]:
    """List the limits of the methods that this audit used."""
    limits = [
        "Only the cues listed here were examined. The model may rely on others.",
        "An association is not proof of use. If a site sees more severe cases of every diagnosis, "
        "the score rightly follows it, and that looks the same. Only an edit can show use, and an "
        "edit that shows nothing does not rule it out.",
        f"The results hold for {words.sample}s like these. Intervals cover the choice of patients. "
        "The audit assumes that wrong labels are equally common in all groups, and that the "
        "attributes are recorded correctly.",
    ]
    if summary["has_pixels"]:
        swapped = counted(summary["sample_sizes"]["swaps"], "image")
        limits += [
            "An edit shows what the score responds to. Edited images can be unlike any that the "
            "model will meet.",
            f"Regions were swapped between {swapped}, so a cue that is in very few images can be "
            "missed. A swap keeps the region's outline, so it cannot show that shapes are read.",
        ]
    if summary["layers"]:
        limits.append(
            "Leads, depth and heat maps describe the model, and the decision does not rest on "
            "them. An easy task is also decided early."
        )
    return limits
