"""What the reader of an audit can do next. Every harm and every doubt has its step."""

from collections import Counter
from collections.abc import Sequence

from skshortcut.reports._auc_loss import shown_losses
from skshortcut.reports._cue_use import BACKGROUND, used_cues
from skshortcut.reports._english import Summary, distinct, joined
from skshortcut.reports._group_gaps import shown_gaps
from skshortcut.reports._headline import deciding_doubts, mostly_missed, undermining_problems
from skshortcut.reports._notes import note
from skshortcut.reports._problems import advice_for
from skshortcut.reports._replies import (
    MAX_GROUPS_IN_A_HEADLINE,
    Doubt,
    Reply,
    by_obstacle,
    has_attributes,
)
from skshortcut.reports._wording import Wording

_MAX_CELLS_NAMED = 4  # those of two values and two labels. More are left to a table.
_MAX_CELLS_NAMED_TO_READ_AGAIN = 2

_ASK_THE_MAKER = (
    "Send this report to the model's maker, and ask for an audit of the model itself on the "
    "{sample}s, which can tell whether it uses {cues}."
)
_RECORD_SEVERITY = (
    "Record how severe each case is, and audit again with that as a covariate, to learn whether it "
    "accounts for the difference by {cues}."
)
_COMPARE = "Then compare the new model with this one, on other {sample}s."
_CHECK_BACKGROUND = (
    "Make sure that the disease cannot show in the background. With --thumbnails, the figure of "
    "the regions outlines it on some images."
)
_RETRAIN = (
    "Ask the model's maker to train it on data in which every value of {cues} has the same mix of "
    f"diagnoses. {_COMPARE}"
)
_JUDGE_SIZE = "Have a clinician judge whether the difference by {cues} is acceptable."

# By what was audited. Only a torch module can be repaired here.
_FOR_AN_ATTRIBUTE = {
    "module": (
        "Repair the model for {cues} (skshortcut repair), on held-out {sample}s in which every "
        f"value of {{cues}} occurs with every diagnosis. {_COMPARE}"
    ),
    "opaque": _RETRAIN,
    "scores": _RETRAIN,
}
_FOR_A_BACKGROUND = {
    "module": (
        f"{_CHECK_BACKGROUND} Then run skshortcut repair with --remove background, and this "
        "audit's flags or its --config."
    ),
    "opaque": f"{_CHECK_BACKGROUND} Then ask the model's maker to train it on mixed backgrounds.",
}
_FOR_ANOTHER_CUE = (
    "Remove {cues} from the images, or have the model trained on images in which it says nothing "
    "about the diagnosis."
)
_FOR_AN_ASSOCIATION = {
    "module": _RECORD_SEVERITY,
    "opaque": _RECORD_SEVERITY,
    "scores": _ASK_THE_MAKER,
}
_FOR_AN_OBSTACLE = {
    "may_be_disease": (
        "Look at the images of {cues}. If what they share is not the disease, say so, and audit "
        "again."
    ),
    "explained": (
        "Have a clinician judge whether {confounders} is a fair reason for the scores to differ by "
        "{cues}."
    ),
    "uncertain_size": _JUDGE_SIZE,
    "false_alarms": _JUDGE_SIZE,
    "exact_values": (
        "If the numbers in {cues} are names, write them with a word, such as “site 7”, and audit "
        "again."
    ),
    "no_threshold": "Audit again with the threshold that is in use.",
    "blanks": "Fill in {cues} where it is blank. If a blank means “no”, write that.",
    "no_attributes": "Audit again with each {sample}'s site, scanner and other attributes.",
}


def next_steps(summary: Summary, replies: Sequence[Reply], words: Wording) -> list[str]:
    """List the steps, the most pressing first. There is always one."""
    status = summary["decision"]["status"]
    if status == "no_verdict":
        return [advice_for(summary["performance"]["code"], words)]

    steps = [advice_for(problem.code, words) for problem in undermining_problems(summary)]
    against_harms = _against_harms(summary, words)
    if against_harms:  # settling the doubts would not change the decision
        steps += against_harms
    else:
        doubts = [d for reply in replies for d in deciding_doubts(reply, is_required=True)]
        against_doubts = _against_doubts(summary, doubts, words)
        reply_on_use = replies[0]
        for_regions = _for_regions(summary, reply_on_use.doubts)
        if has_attributes(summary):
            steps += against_doubts + for_regions
        else:  # the user may have no attributes to give, and the regions need none
            steps += for_regions + against_doubts
        if mostly_missed(summary) and not summary["decision"]["problems"]:
            steps.append(_for_missed_classes(summary))

    leads = [row["cue"] for row in summary["leads"] if row["priority"] and not row["matches"]]
    if leads:
        steps.append(f"Look at the images of {joined(leads)}, which the score also follows.")
    return distinct(steps) or ["Audit again when the sites, the scanners or the patients change."]


def _against_harms(summary: Summary, words: Wording) -> list[str]:
    source = summary["source"]
    used = used_cues(summary)
    attributes = [row["cue"] for row in used if row["kind"] in ("attribute", "pair")]
    attributes += [row["attribute"] for row in shown_losses(summary)]
    regions = [row["cue"] for row in used if row["kind"] == "masked"]
    others = [row["cue"] for row in used if row["kind"] == "planted"]

    steps = []
    if attributes:
        steps.append(words.fill(_FOR_AN_ATTRIBUTE[source], {"cues": attributes}))
    if BACKGROUND in regions:
        steps.append(_FOR_A_BACKGROUND[source])
    elif not attributes:  # the attribute's repair covers the region that shows it
        others = regions + others
    if others:
        steps.append(words.fill(_FOR_ANOTHER_CUE, {"cues": others}))

    gaps = shown_gaps(summary)
    if gaps:
        steps.append(
            "Have a clinician review the model's errors "
            f"{words.groups(gaps, MAX_GROUPS_IN_A_HEADLINE)}."
        )
    return steps


def _against_doubts(summary: Summary, doubts: Sequence[Doubt], words: Wording) -> list[str]:
    steps = []
    lacking_patients = []
    for obstacle, alike in by_obstacle(doubts).items():
        cues = distinct(cue for doubt in alike for cue in doubt.cues)
        if obstacle == "wrong_labels":
            steps.append(_read_again(summary, words))
        elif obstacle == "associated":
            steps.append(words.fill(_FOR_AN_ASSOCIATION[summary["source"]], {"cues": cues}))
        elif obstacle in ("few_patients", "not_comparable"):
            lacking_patients += cues
        elif obstacle in _FOR_AN_OBSTACLE:
            findings = [row for row in summary["findings"] if row["cue"] in cues]
            confounders = [row["explained_by"] for row in findings if row["explained_by"]]
            details = {"cues": cues, "confounders": confounders}
            steps.append(words.fill(_FOR_AN_OBSTACLE[obstacle], details))
    return steps + _collect(summary, distinct(lacking_patients), words)


def _collect(summary: Summary, cues: Sequence[str], words: Wording) -> list[str]:
    """Ask for patients. More of them would not clear a cue that the score is known to follow."""
    requests = [row for row in summary["decision"]["requests"] if row["attribute"] in cues]
    steps = [_request_in_words(requests, words)] if requests else []

    requested = [request["attribute"] for request in requests]
    for row in summary["findings"]:
        if row["cue"] not in cues or row["cue"] in requested or row["verdict"] == "associated":
            continue
        advice = note(row["cue"], row["remarks"], words, "collect") or (
            f"No number of {words.unit}s would do. Audit scores with fewer ties, or allow a larger "
            "difference."
        )
        steps.append(f"For {words.cue(row['cue'])}: {advice}")
    return steps


def _request_in_words(requests: Sequence[Summary], words: Wording) -> str:
    needed = _needed_by_class(requests, words)
    total = f"{sum(needed.values()):,}"
    if len(requests) > 1:
        total = f"at least {total}"
    cells = [
        f"{cell['needed']:,} {words.label(cell['label'])} "
        + words.having(request["attribute"], [cell["value"]])
        for request in requests
        for cell in request["cells"]
    ]
    quotas = joined(
        f"{request['quota']:,} for each of the {request['n_groups']} {request['kind']}s of "
        + words.cue(request["attribute"])
        for request in requests
    )
    if len(requests) == 1 and len(cells) <= _MAX_CELLS_NAMED:
        sentences = [f"Collect {total} more {words.unit}s: {joined(cells)}."]
    else:
        by_class = joined(f"{number:,} {name}" for name, number in needed.items())
        sentences = [
            f"Collect {total} more {words.unit}s: {by_class}.",
            "The table “What to collect” says how many from each group.",
        ]
    sentences.append(f"The aim, for every diagnosis, is {quotas}.")
    for request in requests:
        if request["alike_in"]:
            sentences.append(
                f"The groups by {words.cue(request['attribute'])} must be alike in "
                f"{words.cues(request['alike_in'])}."
            )
    sentences.append("If the groups do not differ, that is enough to show it 8 or 9 times in 10.")
    return " ".join(sentences)


def _needed_by_class(requests: Sequence[Summary], words: Wording) -> Counter[str]:
    """Take the most that any request needs, since a new patient counts towards each of them."""
    most: Counter[str] = Counter()
    for request in requests:
        needed: Counter[str] = Counter()
        for cell in request["cells"]:
            needed[words.label(cell["label"])] += cell["needed"]
        most |= needed  # the larger count of each class
    return most


def _read_again(summary: Summary, words: Wording) -> str:
    """Name the images whose labels would settle the doubt."""
    cells = summary["decision"]["read_again"]
    which = joined(
        f"the {cell['images']:,} labelled {words.label(cell['label'])} "
        + words.having(cell["attribute"], [cell["value"]])
        for cell in cells
    )
    if len(cells) > _MAX_CELLS_NAMED_TO_READ_AGAIN:
        which = "all that the table “Labels to check” lists"
    return (
        f"Have these {words.sample}s read again, without the model's scores: {which}. Then audit "
        "again with the corrected labels, marked as confirmed (--label-noise 0)."
    )


def _for_regions(summary: Summary, doubts: Sequence[Doubt]) -> list[str]:
    """Ask which regions are the anatomy, or say how to have regions examined."""
    if summary["has_masks"] or not summary["has_pixels"]:
        return []
    if summary["regions"]:
        return ["Pick out the regions that can show the disease, and audit again with --anatomy."]
    if any(doubt.obstacle in ("no_attributes", "unknown_anatomy") for doubt in doubts):
        return [
            "Regions were not examined. To see which carry the decision, audit again with "
            "--encoder facebook/dinov2-small."
        ]
    return []


def _for_missed_classes(summary: Summary) -> str:
    if summary["threshold"]["rule"] == "given":
        return "Have a clinician judge whether so many errors are acceptable at this threshold."
    if len(summary["classes"]) == 2:
        return "Choose a threshold at which the errors are acceptable, and audit again with it."
    return "Have a clinician judge whether so many errors are acceptable."
