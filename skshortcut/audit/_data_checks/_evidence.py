"""All that was recorded of a dataset, for one task."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skshortcut._utils.attributes import Attribute
from skshortcut.audit._budget import ErrorBudget
from skshortcut.audit._cases import Cases
from skshortcut.audit._sources._survey import Views


@dataclass(frozen=True)
class DataEvidence:
    """The labelled images' ``cases``, and the ``views`` of those at the positions ``sample``.

    There are no views of a table alone.
    """

    cases: Cases
    ids: np.ndarray
    patients: np.ndarray | None
    sample: np.ndarray
    views: Views | None
    budget: ErrorBudget
    seed: int

    @cached_property
    def groupings(self) -> dict[str, list[Attribute]]:
        """Each attribute's groupings, the main one first."""
        return {
            name: attribute.groupings(self.cases.codes, self.patients)
            for name, attribute in self.cases.attributes.items()
        }

    @property
    def attributes(self) -> dict[str, Attribute]:
        """Each attribute's main grouping."""
        return {name: groupings[0] for name, groupings in self.groupings.items()}

    @property
    def sampled_patients(self) -> np.ndarray | None:
        return None if self.patients is None else self.patients[self.sample]
