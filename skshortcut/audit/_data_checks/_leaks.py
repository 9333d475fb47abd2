"""Copies and near-copies in a dataset, and whether its split leaks: ``copies_``."""

import numpy as np
import pandas as pd

from skshortcut.audit._cases import UNLABELLED
from skshortcut.audit._result import Answer, CheckResult, Outcome, Question
from skshortcut.audit._sources._copies import Copies

# A few near-copies may be mistakes of the search, so they count from this share of the images. That
# few cannot move an accuracy by more than half a point.
MAX_SHARE_OF_COPIES = 0.005


def count_shared_patients(groups: np.ndarray | None, split: pd.Series | None) -> int | None:
    """Count the patients who are on more than one side of the split, if both are known."""
    if groups is None or split is None:
        return None
    return int((split.groupby(groups).nunique() > 1).sum())


def check_leaks(
    copies: Copies | None,
    labels: np.ndarray,
    split: pd.Series | None,
    n_shared_patients: int | None,
) -> CheckResult:
    """A leak is a harm, and many copies with different labels leave the decision open.

    ``labels`` has a column for each task. Near-copies are counted in each part of the split, since
    a few of a large training set can be much of a small test set.
    """
    pairs = _tabulate_pairs(copies, labels, split)
    parts = _tabulate_parts(copies, split)
    has_exact_leak = (pairs["across_split"] & (pairs["kind"] == "copy")).any()
    has_near_leak = (parts["copied"] > MAX_SHARE_OF_COPIES * parts["images"]).any()

    answers = []
    if n_shared_patients or has_exact_leak or has_near_leak:
        answers.append(Answer(Question.RISK, "split", Outcome.HARM))
    if pairs["labels_differ"].sum() > MAX_SHARE_OF_COPIES * len(labels):
        answers.append(Answer(Question.PROBLEM, "labels", Outcome.OPEN))
    return CheckResult(answers=tuple(answers), tables={"copies": pairs, "split": parts})


def _tabulate_pairs(
    copies: Copies | None, labels: np.ndarray, split: pd.Series | None
) -> pd.DataFrame:
    """Pair each repeat with its first exact copy or, if it has none, with its first near-copy."""
    everyone = np.arange(len(labels))
    first_equal = everyone if copies is None else copies.first_equal
    first_alike = everyone if copies is None else copies.first_alike
    exact = np.flatnonzero(first_equal != everyone)
    near = np.flatnonzero((first_equal == everyone) & (first_alike != everyone))
    rows = np.concatenate([first_equal[exact], first_alike[near]])
    others = np.concatenate([exact, near])

    part = np.zeros(len(labels)) if split is None else split.to_numpy()
    both_labelled = (labels[rows] != UNLABELLED) & (labels[others] != UNLABELLED)
    pairs = pd.DataFrame(
        {
            "row": rows,
            "other": others,
            "kind": np.repeat(["copy", "near-copy"], [len(exact), len(near)]),
            "across_split": part[rows] != part[others],
            "labels_differ": ((labels[rows] != labels[others]) & both_labelled).any(axis=1),
        }
    )
    return pairs.sort_values(
        ["across_split", "labels_differ"], ascending=False, kind="stable", ignore_index=True
    )


def _tabulate_parts(copies: Copies | None, split: pd.Series | None) -> pd.DataFrame:
    """Count each part's ``images``, and those that are ``copied`` in another part."""
    if copies is None or split is None:
        return pd.DataFrame({"images": [], "copied": []}).rename_axis("part")
    is_copied = split.groupby(copies.sets).transform("nunique") > 1
    return is_copied.groupby(split).agg(images="size", copied="sum").rename_axis("part")
