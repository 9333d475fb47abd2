"""From what a user passes to checked cases and named injectors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from skshortcut._utils.attributes import read_columns
from skshortcut._utils.validation import as_groups, listing
from skshortcut.audit._observations import Cases

if TYPE_CHECKING:
    from skshortcut.injectors import BaseInjector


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


def named_injectors(injectors: Any) -> Mapping[str, BaseInjector]:
    """Name them as the user did, or by their settings unless those may hold paths or images."""
    given = [injectors] if hasattr(injectors, "inject") else injectors or {}
    if isinstance(given, Mapping):
        return given
    names = [
        f"{type(one).__name__} {i}" if re.search(r"[/\\\[]|\.[a-z]", str(one)) else str(one)
        for i, one in enumerate(given, 1)
    ]
    return dict(zip(names, given, strict=True))
