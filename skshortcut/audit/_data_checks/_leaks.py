"""Copies and near-copies in a dataset, and whether its split leaks: ``copies_``."""

import numpy as np
import pandas as pd

from skshortcut._stats import near_pairs, unit_rows
from skshortcut.audit._cases import UNLABELLED
from skshortcut.audit._result import Answer, CheckResult, Outcome, Question
from skshortcut.audit._sources._survey import Survey

# Two images are near-copies if their signatures have both of these cosine similarities: the first
# after removing what all images share, and the second as they are.
MIN_WHITENED_SIMILARITY = 0.95
MIN_SIMILARITY = 0.98
MIN_EMBEDDING_WIDTH = 16  # fewer numbers agree that well by chance
# A few near-copies may be patients who look alike, so they count from this share of the images.
MAX_SHARE_OF_COPIES = 0.005

_NO_PAIRS = np.empty((0, 2), dtype=np.intp)


def count_shared_patients(groups: np.ndarray | None, split: np.ndarray | None) -> int:
    """Count the patients who are on more than one side of the split."""
    if groups is None or split is None:
        return 0
    return int((pd.Series(split).groupby(groups).nunique() > 1).sum())


def check_leaks(
    survey: Survey | None,
    labels: np.ndarray,
    split: np.ndarray | None,
    n_shared_patients: int,
    seed: int,
) -> CheckResult:
    """A leak is a harm, and many copies with different labels leave the decision open.

    ``labels`` has a column for each task.
    """
    exact, near = (_NO_PAIRS, _NO_PAIRS) if survey is None else _find_copies(survey, seed)
    rows, others = np.concatenate([exact, near]).T
    both_labelled = (labels[rows] != UNLABELLED) & (labels[others] != UNLABELLED)
    across_split = np.zeros(len(rows), bool) if split is None else split[rows] != split[others]
    copies = pd.DataFrame(
        {
            "row": rows,
            "other": others,
            "kind": np.repeat(["copy", "near-copy"], [len(exact), len(near)]),
            "across_split": across_split,
            "labels_differ": ((labels[rows] != labels[others]) & both_labelled).any(axis=1),
        }
    )
    copies = copies.sort_values(
        ["across_split", "labels_differ"], ascending=False, kind="stable", ignore_index=True
    )

    max_copies = MAX_SHARE_OF_COPIES * len(labels)
    leaked = copies[copies["across_split"]]
    answers = []
    if n_shared_patients or (leaked["kind"] == "copy").any() or len(leaked) > max_copies:
        answers.append(Answer(Question.RISK, "split", Outcome.HARM))
    if copies["labels_differ"].sum() > max_copies:
        answers.append(Answer(Question.PROBLEM, "labels", Outcome.OPEN))
    return CheckResult(answers=tuple(answers), tables={"copies": copies})


def _find_copies(survey: Survey, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of rows that are exact copies, and those that are near-copies."""
    _, first_rows, image_of_row = np.unique(survey.ids, return_index=True, return_inverse=True)
    originals = first_rows[image_of_row]
    repeats = np.flatnonzero(originals != np.arange(len(originals)))
    exact = np.column_stack([originals[repeats], repeats])
    if survey.kind == "embeddings" and survey.signatures.shape[1] < MIN_EMBEDDING_WIDTH:
        return exact, _NO_PAIRS

    candidates = near_pairs(survey.signatures[first_rows], MIN_WHITENED_SIMILARITY, seed)
    candidates = np.sort(first_rows[candidates])
    first = unit_rows(survey.signatures[candidates[:, 0]])
    second = unit_rows(survey.signatures[candidates[:, 1]])
    return exact, candidates[(first * second).sum(axis=1) > MIN_SIMILARITY]
