"""The first page of a model's audit: the decision, three questions, and what to do next."""

from collections.abc import Sequence
from typing import Any

from skshortcut.reports._auc_loss import reply_on_performance
from skshortcut.reports._cue_use import reply_on_use
from skshortcut.reports._english import Row, Summary, capitalised, counted, first_few, joined
from skshortcut.reports._group_gaps import reply_on_groups
from skshortcut.reports._headline import decision_in_words, headline_reasons
from skshortcut.reports._replies import Reply
from skshortcut.reports._sites import at_a_new_site
from skshortcut.reports._steps import next_steps
from skshortcut.reports._wording import Wording

MAX_CAUTIONS = 4  # the rest are left to the last page
# The JSON also has each question's sentences under a key: for cue use, AUC loss and group gaps.
QUESTION_KEYS = ("answer", "harm", "hurt")
_SCALES = {
    "probability": "probabilities",
    "logit": "log odds",
    "score": "scores that are not probabilities",
}


def first_page(summary: Summary, cautions: Sequence[str], words: Wording) -> dict[str, Any]:
    """Return the ``status`` and the sentences of each part."""
    status = summary["decision"]["status"]
    replies = [
        reply_on_use(summary, words),
        reply_on_performance(summary, words),
        reply_on_groups(summary, words),
    ]
    decision = decision_in_words(summary, words)
    reasons = headline_reasons(summary, replies, words)
    return assemble_page(
        status,
        headline=f"{decision} {reasons}",
        figures=_figures(summary, words),
        subject=_subject(summary, words),
        questions=[_question(reply, status, words) for reply in replies],
        steps=next_steps(summary, replies, words),
        cautions=cautions,
    ) | {"reasons": reasons, "new_site": at_a_new_site(summary, words)}


def assemble_page(
    status: str,
    *,
    headline: str,
    figures: str,
    subject: str,
    questions: Sequence[Row],
    steps: Sequence[str],
    cautions: Sequence[str],
) -> dict[str, Any]:
    """Lay a first page out as the JSON has it."""
    page: dict[str, Any] = {
        "status": status,
        "headline": headline,
        "figures": figures,
        "subject": subject,
        "audited": f"{subject} {figures}".strip(),
        "questions": list(questions),
        "next": list(steps),
        "cautions": first_few(cautions, MAX_CAUTIONS, "under “Limits”, in the report"),
    }
    for key, question in zip(QUESTION_KEYS, questions, strict=True):
        page[key] = list(question["sentences"])
    return page


def count_samples(checks: Row, words: Wording) -> str:
    """Say "600 images of 200 patients"."""
    samples = counted(checks["n_images"], words.sample)
    if checks["n_groups"]:
        return f"{samples} of {counted(checks['n_groups'], 'patient')}"
    return samples


def name_threshold(threshold: Row) -> str:
    """Name the rule by which a model's answers were taken, and say if it is only a default."""
    if threshold["rule"] == "given":
        return f"a threshold of {threshold['value']:.4g}"
    if threshold["rule"] == "default":
        return f"the default threshold (a probability of {threshold['value']:g})"
    if threshold["rule"] == "own":
        return "the model's own default threshold"
    return "the likeliest class"


def assumptions(summary: Summary, words: Wording) -> str:
    """Say what the outputs were taken to mean, and what was allowed for."""
    sentences = [f"The outputs were read as {_SCALES[summary['scale']]}."]
    if summary["covariates"]:
        sentences.append(f"The score may fairly follow {words.cues(summary['covariates'])}.")
    label_noise = summary["settings"]["label_noise"]
    if label_noise:
        sentences.append(
            f"The audit allows for mistakes in up to {100 * label_noise:g}% of the recorded "
            "diagnoses."
        )
    else:
        sentences.append("The recorded diagnoses are taken to be right.")
    return " ".join(sentences)


def _question(reply: Reply, status: str, words: Wording) -> dict[str, Any]:
    if status == "no_verdict":
        sentences = ["Not known, because that can be tested only for a model that beats chance."]
        return {"question": reply.question, "answer": "not known", "sentences": sentences}
    return {"question": reply.question, "answer": reply.answer, "sentences": reply.sentences(words)}


def _subject(summary: Summary, words: Wording) -> str:
    checks = summary["checks"]
    labels = joined(f"{words.label(label)} ({n:,})" for label, n in checks["n_by_label"].items())
    model = capitalised(summary["settings"]["model"])
    sentences = [
        f"{model}, on {count_samples(checks, words)}.",
        f"The {words.sample}s are labelled {labels}.",
    ]
    if summary["positive"] is not None:
        sentences.append(f"The positive class is {words.label(summary['positive'])}.")
    elif len(summary["classes"]) == 2:
        sentences.append("No positive class was named.")
    return " ".join([*sentences, assumptions(summary, words)])


def _figures(summary: Summary, words: Wording) -> str:
    performance = summary["performance"]
    if performance["auc"] is None:
        return ""
    auc = (
        f"Its AUC is {performance['auc']:.2f} ({performance['low']:.2f} to "
        f"{performance['high']:.2f}), where 0.5 is chance and 1 is perfect."
    )
    if not summary["has_threshold"]:
        return f"{auc} Its scores have no default threshold, so no sensitivity is claimed."

    if not summary["operating_points"]:  # there are more classes than two
        recalls = [row["recall"] for row in summary["recalls"]]
        return (
            f"{auc} It gets between {min(recalls):.0%} and {max(recalls):.0%} of each class right."
        )
    of_all = summary["operating_points"][0]
    rates = [
        f"{words.measure(name)} is {of_all[name]:.0%} ({of_all[f'{name}_low']:.0%} to "
        f"{of_all[f'{name}_high']:.0%})"
        for name in (row["measure"] for row in summary["recalls"])
    ]
    return f"{auc} At {name_threshold(summary['threshold'])}, {joined(rates)}."
