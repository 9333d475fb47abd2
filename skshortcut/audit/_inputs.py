"""From what a user passes to checked cases and edits."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from skshortcut._utils.attributes import read_columns
from skshortcut._utils.validation import as_groups, listing
from skshortcut.audit._observations import Cases
from skshortcut.images import Images, open_images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._edits import Edit, mask_border, mask_corners, mask_outside, plant


def read_cases(n_images: int, groups: Any, attributes: Any, covariates: Any) -> Cases:
    """Check what is known of the images besides their labels, which each task adds."""
    named = read_columns(attributes, n_images, "attribute")
    legitimate = read_columns(covariates, n_images, "covariate")
    if both := set(named) & set(legitimate):
        raise ValueError(
            f"{listing(sorted(both))} is both an attribute and a covariate. An attribute is a cue "
            "that the model should not use, and a covariate a cause that it may follow."
        )
    return Cases(
        np.arange(2), np.full(n_images, -1), as_groups(groups, n_images), named, legitimate
    )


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
    for name, injector in named_injectors(injectors).items():
        fitted = clone(injector).set_params(channel_axis=1).fit(images, labels)
        edits[f"{name} (planted)"] = plant(fitted)
    return edits


def named_injectors(injectors: Any) -> Mapping[str, BaseInjector]:
    """Name them as the user did, or by their settings unless those may hold paths or images."""
    given = [injectors] if isinstance(injectors, BaseInjector) else injectors or {}
    if isinstance(given, Mapping):
        return given
    names = [
        f"{type(one).__name__} {i}" if re.search(r"[/\\\[]|\.[a-z]", str(one)) else str(one)
        for i, one in enumerate(given, 1)
    ]
    return dict(zip(names, given, strict=True))
