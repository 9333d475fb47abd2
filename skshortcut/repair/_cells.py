"""The cells that a repair weights equally, and what is missing from them.

A *cell* is the images of one label and one value of the attribute. The user guide calls it a group.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_PATIENTS
from skshortcut._utils.attributes import Attribute
from skshortcut.exceptions import InputError
from skshortcut.training._internal import cell_weights, cells_of

# A cell with fewer patients is not judged, and is weighted as if it had this many images.
MIN_CELL_SIZE = 5

# The patients to ask for in a cell that is too small, and the most such cells to name.
ADVISED_CELL_SIZE = 30
MAX_NAMED_CELLS = 6


def codes_with_blank(attribute: Attribute) -> np.ndarray:
    """Number an attribute's values from 0, with a blank as one more value."""
    return np.where(attribute.is_known, attribute.codes, len(attribute.values))


@dataclass(frozen=True)
class Cells:
    """Each image's label, value and patient. ``labels`` are positions in ``classes``."""

    classes: np.ndarray
    labels: np.ndarray
    attribute: Attribute | None
    patients: np.ndarray | None

    @cached_property
    def values(self) -> np.ndarray:
        """The code of each image's value. Without an attribute, all have the same."""
        if self.attribute is None:
            return np.zeros_like(self.labels)
        return codes_with_blank(self.attribute)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The number of each image's cell."""
        return cells_of(self.labels, self.values)

    @cached_property
    def names(self) -> list[str]:
        """Words for each cell."""
        _, first_rows = np.unique(self.numbers, return_index=True)
        return [self._name(self.labels[row], self.values[row]) for row in first_rows]

    @cached_property
    def n_patients(self) -> np.ndarray:
        """The patients of each label and value, in shape ``(n_classes, n_values + 1)``.

        The last column is for a blank.
        """
        n_values = 0 if self.attribute is None else len(self.attribute.values)
        patients = np.arange(len(self.labels)) if self.patients is None else self.patients
        by_cell = pd.Series(patients).groupby(self.numbers).transform("nunique")
        counts = np.zeros((len(self.classes), n_values + 1), dtype=int)
        counts[self.labels, self.values] = by_cell
        return counts

    @property
    def has_counterexamples(self) -> bool:
        """Whether some label has enough patients with each of two values to judge a repair by."""
        return _has_two_values(self.n_patients >= MIN_CELL_SIZE)

    @property
    def has_tiny_cells(self) -> bool:
        """Whether some value has too few patients of some label to be given its full weight."""
        is_used = self.n_patients.any(axis=0)
        return bool((self.n_patients[:, is_used] < MIN_CELL_SIZE).any())

    @property
    def is_confounded(self) -> bool:
        """Whether there is an attribute, and no label has two of its values."""
        return self.attribute is not None and not _has_two_values(self.n_patients > 0)

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Weight some images so that the classes count equally, and so do the cells of each."""
        return cell_weights(self.labels[rows], self.numbers[rows], MIN_CELL_SIZE)

    def patients_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the patients of some images."""
        return None if self.patients is None else self.patients[rows]

    def check_values(self) -> None:
        """Refuse an attribute that does not vary."""
        n_values = int(self.n_patients[:, :-1].any(axis=0).sum())
        if self.attribute is not None and n_values < 2:
            message = f"The attribute needs two values, and has {n_values}."
            if self.attribute.n_missing:
                message += " If a blank means 'no', write that."
            raise ValueError(message)

    def describe_shortage(self) -> str | None:
        """Say which images to collect, or raise if the cue cannot be told from the label at all."""
        counts = self.n_patients[:, :-1]
        is_small = (counts < MIN_PATIENTS) & counts.any(axis=0)
        small_cells = [
            f"{self._name(label, value)} ({counts[label, value]} now)"
            for label, value in np.argwhere(is_small)
        ]
        if not small_cells:
            return None

        listed = "; ".join(small_cells[:MAX_NAMED_CELLS])
        if len(small_cells) > MAX_NAMED_CELLS:
            listed += f", and {len(small_cells) - MAX_NAMED_CELLS} more cells"
        advice = f"Collect about {ADVISED_CELL_SIZE} patients each of: {listed}."
        if not _has_two_values(counts > 0):
            raise InputError(
                "No label has two values of the attribute, so a repair cannot tell it from the "
                f"label. {advice} Or say where the cue is, with cue=.",
                "cue",
            )
        return f"Some cells are empty or tiny, so the repair may leave the cue in use. {advice}"

    def _name(self, label: int, value: int) -> str:
        name = f"label {self.classes[label].item()!r}"
        if self.attribute is None:
            return name
        value_names = [*map(repr, self.attribute.values), "a blank"]
        return f"{name} with {value_names[value]}"


def _has_two_values(is_present: np.ndarray) -> bool:
    return bool((is_present.sum(axis=1) >= 2).any())
