"""From what a user passes to checked cases, scores and edits."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skshortcut._runtime import are_probabilities, as_margins
from skshortcut._utils.attributes import Attribute, read_attribute
from skshortcut._utils.validation import class_codes, listing
from skshortcut.audit._observations import Cases
from skshortcut.images import Images, open_images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._edits import Edit, mask_border, mask_corners, mask_outside, plant


def read_cases(
    labels: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray | None,
    attributes: Any,
    covariates: Any,
) -> Cases:
    """Check what is known of the images."""
    named = read_columns(attributes, len(labels), "attribute")
    legitimate = read_columns(covariates, len(labels), "covariate")
    if both := set(named) & set(legitimate):
        raise ValueError(
            f"{listing(sorted(both))} is both an attribute and a covariate. An attribute is a cue "
            "that the model should not use, and a covariate a cause that it may follow."
        )
    return Cases(classes, class_codes(labels, classes), groups, named, legitimate)


def read_columns(columns: Any, n_images: int, kind: str) -> dict[str, Attribute]:
    """Read a DataFrame, a dict of columns, or one column."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping | pd.DataFrame):
        if isinstance(columns, str | list) and np.size(columns) < n_images:
            raise ValueError(
                f"{kind}s needs a value for each of the {n_images} images, not column names. "
                "Pass frame[names], or a dict of columns."
            )
        columns = {getattr(columns, "name", None) or kind: columns}
    names = pd.Index([str(name) for name in columns])
    if names.has_duplicates:
        raise ValueError(f"Two {kind}s are named {names[names.duplicated()][0]!r}. Rename one.")
    return {
        str(name): read_attribute(values, n_images, f"{kind.capitalize()} {str(name)!r}")
        for name, values in columns.items()
    }


def read_scores(scores: Any) -> np.ndarray:
    """Return saved scores with a row for each image."""
    try:
        outputs = np.array(scores.numpy(force=True) if hasattr(scores, "detach") else scores, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The scores must be numbers, with none missing: {error}") from error
    if outputs.ndim not in (1, 2) or not outputs.size:
        raise ValueError(f"The scores must have shape (N,) or (N, classes); got {outputs.shape}.")
    outputs = outputs.reshape(len(outputs), -1)
    if len(bad := np.flatnonzero(~np.isfinite(outputs).all(axis=1))):
        raise ValueError(
            f"{len(bad)} images have a score that is missing or infinite, at rows {listing(bad)}. "
            "Score them, or leave them out."
        )
    return outputs


def check_threshold(threshold: Any, cases: Cases) -> None:
    """Refuse a threshold that is no probability, or that has no positive class to apply to."""
    if threshold is None:
        return
    if not isinstance(threshold, Real) or not 0 < float(threshold) < 1:
        raise ValueError(f"threshold must be a probability between 0 and 1; got {threshold!r}.")
    if not cases.is_binary:
        raise ValueError(f"threshold needs two classes, and there are {len(cases.classes)}.")


def check_training_groups(groups: np.ndarray | None, groups_train: Any) -> None:
    """Refuse training patients that have nothing to be compared with."""
    if groups_train is not None and groups is None:
        raise ValueError("groups_train is compared with groups; pass both.")


def margins_of(outputs: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Read outputs as logits or as probabilities, whichever all images' outputs (``like``) are."""
    return as_margins(outputs, probabilities=are_probabilities(outputs if like is None else like))


def plan_edits(images: Images, labels: np.ndarray, masks: Any, injectors: Any) -> dict[str, Edit]:
    """Return the edits to try, by the name of their cue."""
    first = images.first().pixels[0]
    edits = {}
    if first.ndim >= 3 and min(first.shape[-2:]) >= 3:
        edits = {"border (masked)": mask_border(), "corners (masked)": mask_corners()}
    if masks is not None:
        is_volume = first.ndim == 4 and np.ndim(masks) == 4
        opened = open_images(np.asarray(masks)[:, None] if is_volume else masks)
        if len(opened) != len(images):
            raise ValueError(f"There are {len(opened)} masks for {len(images)} images.")
        edits["outside the anatomy (masked)"] = mask_outside(opened)
    given = [injectors] if isinstance(injectors, BaseInjector) else injectors or {}
    named = given if isinstance(given, Mapping) else {str(injector): injector for injector in given}
    for name, injector in named.items():
        fitted = clone(injector).set_params(channel_axis=1).fit(images, labels)
        edits[f"{name} (planted)"] = plant(fitted)
    return edits
