"""The cells of label and value that a repair evens out, and what is missing from them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_PATIENTS
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.training._internal import cell_weights, cells_of

FEWEST_TO_JUDGE = 5  # patients of a cell
_ENOUGH = 30
_ERROR_WEIGHT = 4  # AFR's gamma


@dataclass(frozen=True)
class Cells:
    """Each image's class and value. Without an attribute, ``chances`` of its class stand in."""

    classes: np.ndarray
    codes: np.ndarray
    attribute: Attribute | None
    patients: np.ndarray | None
    chances: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def values(self) -> np.ndarray:
        """Codes from 0, of which the last is for a missing value."""
        if self.attribute is None:
            return np.zeros_like(self.codes)
        return np.where(
            self.attribute.codes == MISSING, len(self.attribute.values), self.attribute.codes
        )

    @cached_property
    def index(self) -> np.ndarray:
        return cells_of(self.codes, self.values)

    @cached_property
    def names(self) -> list[str]:
        """Words for each cell that occurs."""
        first = np.unique(self.index, return_index=True)[1]
        return [self._name(self.codes[row], self.values[row]) for row in first]

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Weigh some images so that the cells, or else the model's errors, count alike."""
        codes = self.codes[rows]
        if self.attribute is not None:
            return cell_weights(codes, self.index[rows], FEWEST_TO_JUDGE)
        weights = np.exp(-_ERROR_WEIGHT * self.chances[rows])
        weights /= np.bincount(codes, weights)[codes]
        return weights / weights.mean()

    def n_patients(self, rows: np.ndarray) -> np.ndarray:
        """Count each cell's patients among some rows."""
        patients = rows if self.patients is None else self.patients[rows]
        counts = pd.Series(patients).groupby(self.index[rows]).nunique()
        return counts.reindex(range(len(self.names)), fill_value=0).to_numpy()

    @property
    def has_counterexamples(self) -> bool:
        """Whether some label has enough patients with each of two values to judge a repair by."""
        is_large = self.n_patients(np.arange(len(self.codes))) >= FEWEST_TO_JUDGE
        first = np.unique(self.index, return_index=True)[1]
        return bool(np.bincount(self.codes[first], is_large).max() > 1)

    @property
    def is_confounded(self) -> bool:
        """Whether no label has two values at all."""
        return self.attribute is not None and len(self.names) == len(self.classes)

    def shortage(self, *, is_pointed_at: bool = False) -> str:
        """Say which images to collect, or raise if the cue cannot be told from the label at all."""
        if self.attribute is None:
            return ""
        counts = np.zeros((len(self.classes), len(self.attribute.values) + 1), dtype=int)
        counts[self.codes, self.values] = self.n_patients(np.arange(len(self.codes)))[self.index]
        known = counts[:, :-1][:, present := counts[:, :-1].any(axis=0)]
        thin = [
            f"{self._name(code, value)} ({counts[code, value]} now)"
            for code, value in np.argwhere((counts[:, :-1] < MIN_PATIENTS) & present)
        ]
        more = f", and {len(thin) - 6} more cells" * (len(thin) > 6)
        advice = f"Collect about {_ENOUGH} patients each of: {'; '.join(thin[:6])}{more}."
        if known.shape[1] < 2:
            blanks = " If a blank means 'no', write that." * bool(counts[:, -1].any())
            raise ValueError(f"The attribute needs two values, and has {known.shape[1]}.{blanks}")
        if is_pointed_at:
            return ""
        if ((known > 0).sum(axis=1) < 2).all():
            raise ValueError(
                "No label has two values of the attribute, so a repair cannot tell it from the "
                f"label. {advice} Or point at the cue with cue=: masks, an injector or a detector."
            )
        return (
            f"Some cells are empty or tiny, so the repair may leave the cue in use. {advice}"
            * bool(thin)
        )

    def _name(self, code: int, value: int) -> str:
        label = f"label {self.classes[code].item()!r}"
        if self.attribute is None:
            return label
        return f"{label} with {[*map(repr, self.attribute.values), 'a blank'][value]}"
