"""What the user knows of each image: its label, its patient, its attributes and its covariates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import join_copies, rarest_finding
from skshortcut._utils.attributes import Attribute
from skshortcut._utils.columns import find_lead_columns, read_columns
from skshortcut._utils.validation import as_groups, listing

UNLABELLED = -1
ONLY_TASK = ""  # the name of the task, where there are classes and not several findings


@dataclass(frozen=True)
class Cases:
    """By image. ``codes`` index ``classes``, or are ``UNLABELLED``.

    Of two classes, the positive one is the second. ``patient_names`` is the user's ``groups``.
    ``leads`` names the attributes that were made from a model's leads.
    """

    classes: np.ndarray
    codes: np.ndarray
    patient_names: np.ndarray | None
    attributes: Mapping[str, Attribute]
    covariates: Mapping[str, Attribute]
    leads: tuple[str, ...] = ()

    @property
    def labels(self) -> np.ndarray:
        return self.classes[self.codes]

    @property
    def has_labels(self) -> bool:
        return bool((self.codes != UNLABELLED).any())

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def take(self, rows: np.ndarray) -> "Cases":
        """Keep some of the images."""
        return Cases(
            self.classes,
            self.codes[rows],
            None if self.patient_names is None else self.patient_names[rows],
            {name: attribute.take(rows) for name, attribute in self.attributes.items()},
            {name: covariate.take(rows) for name, covariate in self.covariates.items()},
            self.leads,
        )


def read_cases(
    n_images: int,
    groups: Any,
    attributes: Any,
    covariates: Any = None,
    not_disease: Collection[str] = (),
) -> Cases:
    """Read all but the labels, which each task then fills in."""
    leads = tuple(name for name in find_lead_columns(attributes) if name not in not_disease)
    attributes = read_columns(attributes, n_images, "attribute")
    covariates = read_columns(covariates, n_images, "covariate")
    in_both = sorted(set(attributes) & set(covariates))
    if in_both:
        raise ValueError(
            f"{listing(in_both)} is both an attribute and a covariate. An attribute is a cue that "
            "the model should not use, and a covariate a cause that it may follow."
        )
    # A copy, so that the result does not change with the user's array.
    patients = None if groups is None else np.array(as_groups(groups, n_images))
    codes = np.full(n_images, UNLABELLED)
    classes = np.arange(2)  # a finding's, absent and present; a task of classes replaces them
    return Cases(classes, codes, patients, attributes, covariates, leads)


def read_findings(Y: Any, n_images: int) -> pd.DataFrame:
    """Return 1, 0 and ``UNLABELLED``, with a column for each finding."""
    table = pd.DataFrame(Y if isinstance(Y, pd.DataFrame | Mapping) else np.asarray(Y))
    table = table.reset_index(drop=True).rename(columns=str)
    if len(table) != n_images or table.empty or table.columns.has_duplicates:
        raise ValueError(
            f"Y needs a row for each of the {n_images} images, and one column for each finding; it "
            f"has {len(table)} rows, and the columns {listing(table.columns)}."
        )
    for name, column in table.items():
        invalid = [value for value in column.dropna().unique() if value not in (0, 1)]
        if invalid:
            raise ValueError(
                f"Y's column {name!r} holds {listing(invalid)}. Use 1 for present and 0 for "
                "absent, and leave what is unknown or uncertain missing."
            )
    if table.isna().all(axis=None):
        raise ValueError("Every label in Y is missing.")
    return table.astype("Float64").fillna(UNLABELLED).astype(np.intp)


def number_patients(groups: np.ndarray | None, ids: np.ndarray | None) -> np.ndarray | None:
    """Give each image its patient's number, or return ``None`` if all images are independent.

    Patients who share a copy of an image, by its hash in ``ids``, count as one.
    """
    if ids is not None:
        return join_copies(ids, groups)
    if groups is None:
        return None
    return np.unique(groups, return_inverse=True)[1]


def sampling_strata(tasks: Sequence[Cases]) -> np.ndarray:
    """Return the strata that a sample takes in turn, so that it has some images of each.

    They are the classes or, with several findings, each image's rarest finding, with 0 for none.
    """
    if len(tasks) == 1:
        return tasks[0].codes.clip(min=0)  # images without a label join the first class
    return rarest_finding(np.column_stack([cases.codes == 1 for cases in tasks]))
