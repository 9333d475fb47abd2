"""Signs that the images, the labels or the outputs are not what they were meant to be."""

import numpy as np
import pandas as pd

from skshortcut._runtime import MIN_CLASS_SIZE, better_order, wrong_order
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import Answer, CheckResult, Outcome, Question
from skshortcut.exceptions import Code, Problem

# These put every figure in doubt, and so keep the decision open.
_ALWAYS_UNDERMINING = (Code.INPUT_SPREAD, Code.LABEL_MISSED, Code.CLASS_ORDER)
# These do if they concern more than this share of the images, which can move an AUC by 0.01.
_UNDERMINING_IF_MANY = (Code.BLANK_IMAGES, Code.CONFLICTING_COPIES, Code.FILES_SKIPPED)
MAX_SHARE_WITH_A_PROBLEM = 0.01
# A class that is hardly ever predicted suggests wrong preprocessing, or another threshold.
MIN_RECALL = 0.1
MAX_MISSED_LABELS_NAMED = 3


def check_problems(evidence: Evidence) -> CheckResult:
    """List what was noticed. A problem that undermines the audit is an open question."""
    observations = evidence.observations
    problems = [
        *observations.problems,
        *_problems_of_outputs(observations),
        *_problems_of_images(observations),
    ]
    answers = [
        Answer(Question.PROBLEM, problem.code, Outcome.OPEN)
        for problem in problems
        if _is_undermining(problem, observations.n_images)
    ]
    return CheckResult(answers=tuple(answers), problems=tuple(problems))


def refuse_wrong_class_order(observations: Observations) -> None:
    """Raise if the outputs clearly fit the labels in another order than they were read in."""
    moved = _misplaced_classes(observations)
    if moved:
        raise wrong_order(observations.cases.classes, moved)


def count_copies(observations: Observations) -> tuple[int | None, int | None]:
    """Count the exact copies, and the images whose copies differ in label; ``None`` without ids."""
    if observations.ids is None:
        return None, None
    n_labels_by_image = pd.Series(observations.cases.codes).groupby(observations.ids).nunique()
    return observations.n_images - len(n_labels_by_image), int((n_labels_by_image > 1).sum())


def _is_undermining(problem: Problem, n_images: int) -> bool:
    if problem.code in _UNDERMINING_IF_MANY:
        return problem.details["n_images"] > MAX_SHARE_WITH_A_PROBLEM * n_images
    return problem.code in _ALWAYS_UNDERMINING


def _misplaced_classes(observations: Observations) -> dict[int, int]:
    """Map each class that another output clearly fits better to that output."""
    cases = observations.cases
    if cases.is_binary and not observations.task.classes.is_assumed:
        return {}  # the positive class is known, so such a model is simply worse than chance
    return better_order(observations.margins, cases.codes, observations.patients)


def _problems_of_outputs(observations: Observations) -> list[Problem]:
    cases = observations.cases
    problems = []
    moved = _misplaced_classes(observations)
    if moved:
        problems.append(Problem(Code.CLASS_ORDER, {"labels": cases.classes[list(moved)].tolist()}))
    if observations.predicted is None:
        return problems

    sizes = np.bincount(cases.codes)
    hits = np.bincount(cases.codes, observations.is_correct)
    is_missed = (sizes >= MIN_CLASS_SIZE) & (hits < MIN_RECALL * sizes)
    for code in np.flatnonzero(is_missed)[:MAX_MISSED_LABELS_NAMED]:
        label = cases.classes[code].item()
        details = {"hits": int(hits[code]), "n_images": int(sizes[code]), "label": label}
        problems.append(Problem(Code.LABEL_MISSED, details))
    return problems


def _problems_of_images(observations: Observations) -> list[Problem]:
    n_copies, n_conflicting = count_copies(observations)
    problems = []
    if n_copies:
        problems.append(Problem(Code.COPIES, {"n_images": n_copies}))
    if n_conflicting:
        problems.append(Problem(Code.CONFLICTING_COPIES, {"n_images": n_conflicting}))
    if observations.cases.patient_names is None:
        problems.append(Problem(Code.NO_GROUPS))
    if all(count is None for count in observations.overlap.values()):
        problems.append(Problem(Code.OVERLAP_UNCHECKED))
    return problems
