"""What must be known before any verdict: does the model perform, and are the images sound?"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._runtime import FEWEST_OF_A_CLASS, MOST_SPREAD, better_order, wrong_order
from skshortcut._stats import bounded_interval, count_units
from skshortcut._utils.attributes import MISSING
from skshortcut._utils.validation import as_groups
from skshortcut.audit._harm import observed_auc
from skshortcut.audit._observations import Cases, Observations
from skshortcut.exceptions import Code, InputError, Problem
from skshortcut.reports._internal import Wording, describe_problem

_USEFUL_AUC = 0.65  # while the interval reaches this, more images may show a working model
_LEAST_RECALL = 0.1
_MOST_NAMED = 3


def check_performance(seen: Observations, alpha: float) -> Bunch:
    """Require an AUC whose interval lies above chance."""
    codes = seen.cases.codes
    found = bounded_interval(observed_auc(seen, np.arange(len(codes))), seen.units, alpha)
    commonest = np.bincount(codes).argmax()
    sides = (np.flatnonzero(codes == commonest), np.flatnonzero(codes != commonest))
    is_few = min(count_units(seen.units, side) for side in sides) < FEWEST_OF_A_CLASS
    code = None
    if (np.ptp(seen.margins, axis=0) <= 1e-6 * np.abs(seen.margins).max()).all():
        code = Code.CONSTANT_OUTPUT
    elif is_few and (seen.cases.is_binary or len(sides[1]) < FEWEST_OF_A_CLASS):
        code = Code.SMALL_CLASS
    elif found.high < 0.5:
        code = Code.WORSE_THAN_CHANCE
    elif not (found.low > 0.5 or _performs_by_patient(seen, alpha)):
        code = Code.TOO_FEW_IMAGES if found.high > _USEFUL_AUC else Code.NO_BETTER_THAN_CHANCE
    figures = {"auc": found.value, "low": found.low, "high": found.high}
    problem = code and Problem(code, figures | {"fewest": FEWEST_OF_A_CLASS})
    message = describe_problem(problem, Wording(seen.cases.classes)) if problem else ""
    return Bunch(**figures, performs=code is None, message=message, code=code)


def _performs_by_patient(seen: Observations, alpha: float) -> bool:
    """Try one image of each patient, since one with very many makes the interval of all wide."""
    if seen.units is None:
        return False
    rows = np.unique(seen.units, return_index=True)[1]
    return bool(bounded_interval(observed_auc(seen, rows), None, alpha).low > 0.5)


def problems_of_outputs(seen: Observations, *, is_order_stated: bool) -> list[Problem]:
    """Refuse outputs that fit the labels in another order, and notice a label that is missed."""
    codes, classes, problems = seen.cases.codes, seen.cases.classes, []
    is_doubted = seen.task.classes.is_assumed or not seen.cases.is_binary
    if is_doubted and (moved := better_order(seen.margins, codes, seen.units)):
        if not is_order_stated:
            raise wrong_order(classes, moved)
        problems.append(Problem(Code.CLASS_ORDER, {"labels": classes[list(moved)].tolist()}))
    sizes, hits = np.bincount(codes), np.bincount(codes, seen.is_correct).astype(int)
    missed = np.flatnonzero((sizes >= FEWEST_OF_A_CLASS) & (hits < _LEAST_RECALL * sizes))
    for code in missed[:_MOST_NAMED] if seen.cut is not None else ():
        details = {
            "hits": int(hits[code]),
            "n_images": int(sizes[code]),
            "label": classes[code].item(),
        }
        problems.append(Problem(Code.LABEL_MISSED, details))
    return problems


def problems_of_input(properties: pd.DataFrame, cases: Cases, input_spread: float) -> list[Problem]:
    """List the signs of wrong images, which a model can survive with a fair AUC."""
    problems = []
    if max(input_spread, 1 / input_spread) > MOST_SPREAD:
        problems.append(Problem(Code.INPUT_SPREAD, {"ratio": input_spread}))
    if properties.shape[1] and len(flat := np.flatnonzero(properties.iloc[:, 1] < 1e-6)):
        details = {"n_images": len(flat), "rows": flat.tolist()}
        for name, values in cases.attributes.items():
            if len(flat) > 1 and not np.ptp(own := values.codes[flat]) and own[0] != MISSING:
                details |= {"attribute": name, "value": values.values[own[0]]}
        problems.append(Problem(Code.BLANK_IMAGES, details))
    return problems


def find_overlap(
    ids: np.ndarray | None,
    groups: np.ndarray | None,
    training_ids: Any,
    training_groups: Any,
    model: Any,
) -> tuple[np.ndarray | bool, dict[str, int | None]]:
    """Mark the images that were in training or in the repair, with all their patients' others."""
    counts: dict[str, int | None] = {"n_images_in_training": None, "n_groups_in_training": None}
    if training_groups is not None:
        training_groups = as_groups(training_groups, len(training_groups), "groups_train")
    is_used: Any = False
    known = [own for own in (training_ids, getattr(model, "sample_ids_", None)) if own is not None]
    if ids is not None and known:
        is_used = np.isin(ids, np.concatenate(known))
        counts["n_images_in_training"] = int(is_used.sum())
    known = [own for own in (training_groups, getattr(model, "groups_", None)) if own is not None]
    if groups is not None:
        if known:
            as_groups(both := np.concatenate([groups, *known]), len(both), "groups_train")
            is_used |= np.isin(groups, np.concatenate(known))
        is_used = np.isin(groups, groups[np.broadcast_to(is_used, len(groups))])
        counts["n_groups_in_training"] = len(set(groups[is_used])) if known else None
    if np.all(is_used):
        raise InputError(
            "Every one of these images, or its patient, was used in training or in the repair. "
            "Audit other images. If the two sets only number their patients alike, renumber one."
        )
    return is_used, counts


def check_data(seen: Observations) -> Bunch:
    """Count images, patients, copies and overlap with training; ``None`` is not checked."""
    ids, labels, groups = seen.ids, seen.cases.labels, seen.cases.groups
    labels_per_image = pd.Series() if ids is None else pd.Series(labels).groupby(ids).nunique()
    checks = Bunch(
        n_images=len(labels),
        n_by_label={
            str(k): int(n) for k, n in zip(*np.unique(labels, return_counts=True), strict=True)
        },
        n_groups=None if groups is None else len(pd.unique(groups)),
        n_copies=None if ids is None else len(ids) - len(labels_per_image),
        n_conflicting_copies=None if ids is None else int((labels_per_image > 1).sum()),
        **seen.overlap,
    )
    counted = {Code.COPIES: checks.n_copies, Code.CONFLICTING_COPIES: checks.n_conflicting_copies}
    unchecked = {
        Code.NO_GROUPS: groups is None,
        Code.OVERLAP_UNCHECKED: set(seen.overlap.values()) == {None},
    }
    checks.problems = [
        *seen.problems,
        *(Problem(code, {"n_images": n}) for code, n in counted.items() if n),
        *(Problem(code) for code, is_so in unchecked.items() if is_so),
    ]
    checks.warnings = [describe_problem(p, Wording(seen.cases.classes)) for p in checks.problems]
    return checks
