"""Two models' accuracies on the same images, by cell, under the Bayesian bootstrap."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skshortcut._stats._estimates import patient_codes
from skshortcut._utils.seeds import random_keys

# Leaves 25 draws beyond each end of a 95% interval.
N_DRAWS = 1000

# Bounds the memory that the patients' weights take.
DRAWS_PER_BATCH = 20

# Jeffreys' prior: each cell gains half an image that only the first model gets right, and half that
# only the second does. Without it, models that agree on a few images would be proven equal.
DISCORDANT_PSEUDOCOUNT = 0.5


@dataclass(frozen=True)
class PairedCells:
    """The accuracies of two models in each cell of images.

    Attributes
    ----------
    before, after : ndarray of shape (1 + n_draws, n_cells)
        The observed accuracies in the first row, and then one row for each draw.
    n_patients : ndarray of shape (n_cells,)
        The number of patients in each cell.
    """

    before: np.ndarray
    after: np.ndarray
    n_patients: np.ndarray

    def worst(self, min_patients: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each model's lowest accuracy among the cells with ``min_patients`` or more.

        Both have shape ``(1 + n_draws,)``, and are NaN if no cell is that large.
        """
        is_large = self.n_patients >= min_patients
        if not is_large.any():
            return np.full(len(self.before), np.nan), np.full(len(self.after), np.nan)
        return self.before[:, is_large].min(axis=1), self.after[:, is_large].min(axis=1)


def _number_patients_by_outcome(
    before: np.ndarray, after: np.ndarray, cell: np.ndarray, patients: np.ndarray | None
) -> np.ndarray:
    """Number each image's patient, in an order that neither their names nor their rows affect.

    Patients are sorted by a hash of their images' cells and outcomes. Those with equal hashes are
    interchangeable, so it does not matter which of them gets which random weight.
    """
    patient = patient_codes(patients, len(cell))
    # A different number for each combination of a cell and two booleans.
    outcome = 4 * cell.astype(np.int64) + 2 * before + after
    hashes = np.zeros(patient.max() + 1, dtype=np.uint64)
    np.add.at(hashes, patient, random_keys(outcome, seed=0))
    rank = np.argsort(np.argsort(hashes))
    return rank[patient]


def paired_cells(
    before: np.ndarray, after: np.ndarray, cell: np.ndarray, patients: np.ndarray | None, seed: int
) -> PairedCells:
    """Draw two models' accuracies by the Bayesian bootstrap (Rubin 1981) of the patients.

    Parameters
    ----------
    before, after : ndarray of bool, of shape (n_images,)
        Whether each model is right.
    cell : ndarray of int, of shape (n_images,)
        Each image's cell, numbered from 0 with no number left out.
    patients : ndarray of shape (n_images,) or None
        Each image's patient.
    seed : int
        Seeds the draws.
    """
    patient = _number_patients_by_outcome(before, after, cell, patients)
    n_patients = patient.max() + 1
    n_cells = cell.max() + 1

    def by_patient_and_cell(counts: np.ndarray) -> sparse.csr_array:
        entries = (counts.astype(float), (patient, cell))
        return sparse.csr_array(entries, shape=(n_patients, n_cells))

    n_images = by_patient_and_cell(np.ones(len(cell)))
    n_right_before = by_patient_and_cell(before)
    n_right_after = by_patient_and_cell(after)

    accuracies_before = [n_right_before.sum(axis=0) / n_images.sum(axis=0)]
    accuracies_after = [n_right_after.sum(axis=0) / n_images.sum(axis=0)]
    # Stacked and transposed once, since ``weights @ counts`` would transpose in every batch.
    counts = sparse.hstack([n_images, n_right_before, n_right_after]).T.tocsr()
    rng = np.random.default_rng(seed)
    for _ in range(N_DRAWS // DRAWS_PER_BATCH):
        weights = rng.exponential(size=(DRAWS_PER_BATCH, n_patients))
        only_before = rng.gamma(DISCORDANT_PSEUDOCOUNT, size=(DRAWS_PER_BATCH, n_cells))
        only_after = rng.gamma(DISCORDANT_PSEUDOCOUNT, size=(DRAWS_PER_BATCH, n_cells))
        images, right_before, right_after = np.hsplit((counts @ weights.T).T, 3)
        totals = images + only_before + only_after
        accuracies_before.append((right_before + only_before) / totals)
        accuracies_after.append((right_after + only_after) / totals)

    patients_by_cell = (n_images > 0).sum(axis=0)
    return PairedCells(np.vstack(accuracies_before), np.vstack(accuracies_after), patients_by_cell)


def change(before: np.ndarray, after: np.ndarray, alpha: float) -> dict[str, float]:
    """Return a figure before and after, and the difference with its percentile interval.

    Each argument has shape ``(1 + n_draws,)``: the observed figure, and then its draws. The
    interval is widened, if need be, to hold the observed difference.
    """
    differences = after - before
    observed = differences[0]
    low, high = np.quantile(differences[1:], [alpha / 2, 1 - alpha / 2])
    return {
        "before": before[0],
        "after": after[0],
        "difference": observed,
        "difference_low": np.minimum(low, observed),
        "difference_high": np.maximum(high, observed),
    }
