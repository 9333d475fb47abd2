"""What must be known before any verdict: does the model perform, and are the images sound?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.utils import Bunch

from skshortcut._runtime import are_probabilities, lie_in_unit_range
from skshortcut._stats import auc, bounded_interval, count_units, interval, mean_of
from skshortcut._utils.attributes import MISSING
from skshortcut._utils.progress import progress
from skshortcut._utils.validation import as_groups, listing
from skshortcut.audit._harm import observed_auc
from skshortcut.audit._observations import Observations
from skshortcut.audit._wording import counted
from skshortcut.features._reader import ModelReader
from skshortcut.images._pixels import hash_rows
from skshortcut.repair import ShortcutRepair

REPAIR_OVERLAP = "The repair was fitted on"
_FEWEST_OF_A_CLASS = 5
_LEAST_RECALL = 0.1
_MOST_SPREAD = 2
_LEAST_GAIN = 0.1  # in AUC, from reading the outputs in another order
_MOST_NAMED = 3


def check_performance(seen: Observations, alpha: float) -> Bunch:
    """Require an AUC whose interval lies above chance."""
    codes = seen.cases.codes
    everyone = np.arange(len(codes))
    found = bounded_interval(observed_auc(seen, everyone), seen.units, alpha)
    shown = f"AUC {found.value:.2f}, interval {found.low:.2f} to {found.high:.2f}"
    commonest = np.bincount(codes).argmax()
    sides = (np.flatnonzero(codes == commonest), np.flatnonzero(codes != commonest))
    is_few = min(count_units(seen.units, side) for side in sides) < _FEWEST_OF_A_CLASS
    message = ""
    if (np.ptp(seen.margins, axis=0) <= 1e-6 * np.abs(seen.margins).max()).all():
        message = "The model gives every image the same output. Check the range of its input."
    elif is_few and (seen.cases.is_binary or len(sides[1]) < _FEWEST_OF_A_CLASS):
        message = f"It needs two classes with {_FEWEST_OF_A_CLASS} or more patients or images each."
    elif found.high < 0.5:
        message = doubt_about_classes(seen) or (
            f"The model is worse than chance ({shown}). Check its preprocessing, and that its "
            f"outputs are {listing(seen.cases.classes)} in that order, or pass classes=. If those "
            "are right, a shortcut may be reversed in these images."
        )
    elif found.low > 0.5 or _performs_by_patient(seen, alpha):
        pass
    elif found.high > 0.9:
        message = f"There are too few images to tell the model from chance ({shown})."
    else:
        message = doubt_about_classes(seen) or (
            f"The model is no better than chance ({shown}). Check its weights and preprocessing; "
            "if those are right, it may rely wholly on a cue that says nothing in these images."
        )
    return Bunch(
        auc=found.value, low=found.low, high=found.high, performs=not message, message=message
    )


def _performs_by_patient(seen: Observations, alpha: float) -> bool:
    """Try one image of each patient, since one with very many makes the interval of all wide."""
    if seen.units is None:
        return False
    rows = np.unique(seen.units, return_index=True)[1]
    return bool(bounded_interval(observed_auc(seen, rows), None, alpha).low > 0.5)


def doubt_about_classes(seen: Observations) -> str:
    """Notice outputs that fit the labels much better in another order."""
    codes, classes = seen.cases.codes, seen.cases.classes
    if seen.cases.is_binary:
        return ""
    means = pd.DataFrame(seen.margins).groupby(codes).mean()
    labels, outputs = linear_sum_assignment(means - means.mean(), maximize=True)
    moved = [
        (label, output)
        for label, output in zip(means.index[labels], outputs, strict=True)
        if label != output and (codes == label).sum() >= _FEWEST_OF_A_CLASS
    ]
    gains = [
        auc(seen.margins[:, output], codes == label) - auc(seen.margins[:, label], codes == label)
        for label, output in moved
    ]
    if not gains or not interval(mean_of(gains), seen.units, 1e-3).low > _LEAST_GAIN:
        return ""
    pairs = [f"{classes[label].item()!r} fits output {output}" for label, output in moved[:8]]
    return (
        f"The model's outputs seem to be in another order than {listing(classes)}: "
        f"{', '.join(pairs)}. Pass classes= in the order of the outputs."
    )


def doubts_about_outputs(seen: Observations, outputs: np.ndarray) -> list[str]:
    """List the signs that the outputs are misread, or that the input was prepared wrongly."""
    doubts = []
    if lie_in_unit_range(outputs) and not are_probabilities(outputs):
        doubts.append(
            "The outputs all lie in 0..1 but do not add up to 1, and were read as logits. If they "
            "are independent sigmoids, pass output= with one's position, or use MultiLabelAudit."
        )
    codes = seen.cases.codes
    sizes, hits = np.bincount(codes), np.bincount(codes, seen.is_correct)
    missed = np.flatnonzero((sizes >= _FEWEST_OF_A_CLASS) & (hits < _LEAST_RECALL * sizes))
    doubts += [
        f"The model gets {hits[code]:.0f} of the {sizes[code]} images of label "
        f"{seen.cases.classes[code].item()!r} right. Unless it is used with another threshold, "
        "check the preprocessing."
        for code in missed[:_MOST_NAMED]
    ]
    return [*doubts, *filter(None, [doubt_about_classes(seen)])]


def doubts_about_input(seen: Observations, input_spread: float) -> list[str]:
    """List the signs of wrong images, which a model can survive with a fair AUC."""
    doubts = []
    if input_spread > _MOST_SPREAD or input_spread < 1 / _MOST_SPREAD:
        doubts.append(
            f"The model's first batch norm sees {input_spread:.2g} times the spread that it saw in "
            "training. Unless it was frozen, or these images are of another kind, the "
            "preprocessing is wrong, and so are these results."
        )
    if seen.properties.shape[1] and len(flat := np.flatnonzero(seen.properties.iloc[:, 1] < 1e-6)):
        shared = [
            f", all with {name} {values.values[values.codes[flat[0]]]!r}"
            for name, values in seen.cases.attributes.items()
            if len(flat) > 1 and not np.ptp(values.codes[flat]) and values.codes[flat[0]] != MISSING
        ]
        doubts.append(
            "Blank, with one value in every pixel: "
            f"{counted(len(flat), 'image')}{''.join(shared[:1])} (rows {listing(flat, 5)}). Check "
            "how they were exported."
        )
    return doubts


def doubts_about_order(*given: Any) -> list[str]:
    """Notice pandas columns that hold one table's rows in two orders, which would hide a cue."""
    columns = [
        c for part in given for c in (part.values() if isinstance(part, Mapping) else [part])
    ]
    indexes = [v.index for v in columns if isinstance(v, pd.Series | pd.DataFrame)]
    if all(index.equals(indexes[0]) or set(index) != set(indexes[0]) for index in indexes):
        return []
    return [
        "The labels, attributes and patients have the same pandas index in different orders. They "
        "were matched to the images by position; check that each is in the images' order."
    ]


def doubt_about_repair(model: Any, seen: Observations) -> str:
    """Notice images or patients that the audited repair was fitted on."""
    if not isinstance(model, ShortcutRepair) or seen.ids is None:
        return ""
    is_used, groups = np.isin(seen.ids, model.sample_ids_), seen.cases.groups
    if groups is not None and model.groups_ is not None:
        is_used |= np.isin(groups, model.groups_)
    if not is_used.any():
        return ""
    return (
        f"{REPAIR_OVERLAP} {is_used.sum()} of these images, or their patients, which flatters it."
    )


def ids_in_any_colour(reader: ModelReader, X: Any) -> np.ndarray | None:
    """Return ids, with those that a grey image has in one channel and in three."""
    if X is None:
        return None
    images, ids, verbose = reader.open(X), [], reader.verbose
    with progress(label="Reading", verbose=verbose, total=len(images), unit="image") as bar:
        for batch in images.batches(images.how_many_fit()):
            grey = [p[:1] for p in batch.pixels if p.ndim > 2 and (p == p[:1]).all()]
            ids += [batch.ids, hash_rows([*grey, *(p.repeat(3, axis=0) for p in grey)])]
            bar.update(len(batch.pixels))
    return np.concatenate(ids)


def check_data(
    seen: Observations, doubts: list[str], training_ids: np.ndarray | None, training_groups: Any
) -> Bunch:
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
        n_images_in_training=None
        if training_ids is None or ids is None
        else int(np.isin(ids, training_ids).sum()),
        n_groups_in_training=None,
    )
    if groups is not None and training_groups is not None:
        trained_on = np.asarray(as_groups(training_groups, len(training_groups)))
        checks.n_groups_in_training = len(np.intersect1d(groups, trained_on))
    counts = {
        "n_copies": "images are exact copies of others",
        "n_conflicting_copies": "images appear with different labels",
        "n_images_in_training": "images were also used in training, which flatters the model",
        "n_groups_in_training": "patients were also used in training, which flatters the model",
    }
    checks.warnings = doubts + [
        f"{checks[key]} {text}." for key, text in counts.items() if checks[key]
    ]
    if groups is None:
        checks.warnings.append(
            "No patients were given. If some have several images, the intervals are too narrow."
        )
    if training_ids is None and checks.n_groups_in_training is None:
        checks.warnings.append("Overlap with the training data was not checked.")
    return checks
