"""What must be known before any verdict: does the model perform, and are the images sound?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import as_groups, listing
from skshortcut.audit._evidence import Evidence
from skshortcut.images import Images, hash_rows
from skshortcut.probes import count_units

_FEWEST_OF_A_CLASS = 5
_LEAST_RECALL = 0.1
_MOST_SPREAD = 2


def check_performance(evidence: Evidence) -> Bunch:
    """Require an AUC whose interval lies above chance."""
    auc = evidence.auc(np.arange(len(evidence.codes)))
    pools = [np.flatnonzero(evidence.codes == code) for code in np.unique(evidence.codes)]
    shown = f"AUC {auc['value']:.2f}, interval {auc['low']:.2f} to {auc['high']:.2f}"
    message = ""
    if (np.ptp(evidence.margins, axis=0) <= 1e-6 * np.abs(evidence.margins).max()).all():
        message = "The model gives every image the same output. Check the range of its input."
    elif sorted(count_units(evidence.units, pool) for pool in pools)[-2] < _FEWEST_OF_A_CLASS:
        message = f"It needs two classes with {_FEWEST_OF_A_CLASS} or more patients or images each."
    elif auc["high"] < 0.5:
        message = (
            f"The model is worse than chance ({shown}). Check its preprocessing, and that its "
            f"outputs are {listing(evidence.classes)} in that order, or pass classes=. If those "
            "are right, a shortcut may be reversed in these images."
        )
    elif not auc["low"] > 0.5:
        message = (
            f"The model is no better than chance ({shown}). Check its weights and preprocessing; "
            "if those are right, it may rely wholly on a cue that says nothing in these images."
        )
    return Bunch(
        auc=auc["value"], low=auc["low"], high=auc["high"], performs=not message, message=message
    )


def doubts_about_input(evidence: Evidence, input_spread: float) -> list[str]:
    """List the signs of wrong preprocessing, which a model can survive with a fair AUC."""
    doubts = []
    if input_spread > _MOST_SPREAD or input_spread < 1 / _MOST_SPREAD:
        doubts.append(
            f"The model's first batch norm sees {input_spread:.2g} times the spread that it saw in "
            "training. Unless it was frozen, or these images are of another kind, the "
            "preprocessing is wrong, and so are these results."
        )
    for code in np.unique(evidence.codes):
        correct = evidence.predicted[evidence.codes == code] == code
        if correct.mean() < _LEAST_RECALL:
            doubts.append(
                f"The model gets {correct.sum()} of the {len(correct)} images of label "
                f"{evidence.classes[code].item()!r} right. Unless it is used with another "
                "threshold, check the preprocessing."
            )
    return doubts


def doubts_about_order(y: Any, attributes: Any, groups: Any) -> list[str]:
    """Notice pandas columns that hold one table's rows in two orders, which would hide a cue."""
    columns = attributes.values() if isinstance(attributes, Mapping) else [attributes]
    indexes = [v.index for v in (y, *columns, groups) if isinstance(v, pd.Series | pd.DataFrame)]
    if all(index.equals(indexes[0]) or set(index) != set(indexes[0]) for index in indexes):
        return []
    return [
        "The labels, attributes and patients have the same pandas index in different orders. They "
        "were matched to the images by position; check that each is in the images' order."
    ]


def ids_in_any_colour(images: Images, verbose: Verbose) -> np.ndarray:
    """Return ids, with those that a grey image has in one channel and in three."""
    ids = []
    with progress(label="Reading", verbose=verbose, total=len(images), unit="image") as bar:
        for batch in images.batches():
            grey = [p[:1] for p in batch.pixels if p.ndim > 2 and (p == p[:1]).all()]
            ids += [batch.ids, hash_rows([*grey, *(p.repeat(3, axis=0) for p in grey)])]
            bar.update(len(batch.pixels))
    return np.concatenate(ids)


def check_data(
    ids: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray | None,
    training_ids: np.ndarray | None,
    training_groups: Any,
) -> Bunch:
    """Count images, patients, copies and overlap with training; ``None`` is not checked."""
    labels_per_image = pd.Series(labels).groupby(ids).nunique()
    checks = Bunch(
        n_images=len(ids),
        n_by_label={
            str(k): int(n) for k, n in zip(*np.unique(labels, return_counts=True), strict=True)
        },
        n_groups=None if groups is None else len(np.unique(groups)),
        n_copies=len(ids) - len(labels_per_image),
        n_conflicting_copies=int((labels_per_image > 1).sum()),
        n_images_in_training=None
        if training_ids is None
        else int(np.isin(ids, training_ids).sum()),
        n_groups_in_training=None,
    )
    if groups is not None and training_groups is not None:
        trained_on = np.asarray(as_groups(training_groups, len(training_groups)))
        checks.n_groups_in_training = len(np.intersect1d(groups, trained_on))
    counted = {
        "n_copies": "images are exact copies of others",
        "n_conflicting_copies": "images appear with different labels",
        "n_images_in_training": "images were also used in training, which flatters the model",
        "n_groups_in_training": "patients were also used in training, which flatters the model",
    }
    checks.warnings = [f"{checks[key]} {text}." for key, text in counted.items() if checks[key]]
    if groups is None:
        checks.warnings.append(
            "No patients were given. If some have several images, the intervals are too narrow."
        )
    if training_ids is None and checks.n_groups_in_training is None:
        checks.warnings.append("Overlap with the training data was not checked.")
    return checks
