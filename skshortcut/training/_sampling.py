"""Which images an epoch uses, and how much each one's loss counts.

A *cell* is a combination of a class and a value of an attribute, such as the ill patients of one
site. Sagawa et al. (2020) call it a group; in this library, ``groups`` are patients.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from skshortcut._utils.validation import as_column
from skshortcut.images import Images


@dataclass(frozen=True)
class TrainingSet:
    """A training or a validation set.

    Attributes
    ----------
    images : Images
        The inputs.
    codes : ndarray of shape (n_samples,)
        Each image's class, as an index into ``classes_``.
    cells : ndarray of shape (n_samples,)
        Each image's cell, numbered from 0. Without an attribute, the cells are the classes.
    weights : ndarray of shape (n_samples,) or None
        The sample weights.
    """

    images: Images
    codes: np.ndarray
    cells: np.ndarray
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "TrainingSet":
        """Select examples by position or by a boolean mask."""
        weights = None if self.weights is None else self.weights[rows]
        return TrainingSet(self.images.take(rows), self.codes[rows], self.cells[rows], weights)


def check_sample_weight(sample_weight: object, n_samples: int) -> np.ndarray | None:
    """Return ``sample_weight`` as floats of shape (n_samples,), or ``None`` if there is none."""
    if sample_weight is None:
        return None
    if np.asarray(sample_weight).ndim != 1:
        raise ValueError("sample_weight should be a 1d array with one weight for each sample.")
    weights = as_column(sample_weight, n_samples, "sample_weight").astype(float)
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("sample_weight must be finite, and not negative.")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one number that is not zero.")
    return weights


def cells_of(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each sample's cell, numbering from 0 the pairs of class and value that occur.

    ``codes`` and ``values`` are integers of shape (n_samples,). A missing value, -1, counts as a
    value like the others.
    """
    values_from_zero = values + 1
    n_values = values_from_zero.max() + 1
    _, cells = np.unique(codes * n_values + values_from_zero, return_inverse=True)
    return cells


def cell_weights(codes: np.ndarray, cells: np.ndarray, min_cell_size: int = 1) -> np.ndarray:
    """Weight samples so that all classes count equally, and so do the cells within a class.

    Parameters
    ----------
    codes, cells : ndarray of shape (n_samples,)
        Each sample's class and cell.
    min_cell_size : int, default=1
        A smaller cell is weighted as if it had this many samples, so that one image cannot
        outweigh hundreds.

    Returns
    -------
    ndarray of shape (n_samples,)
        The weights, whose mean is 1.
    """
    cell_sizes = np.maximum(np.bincount(cells), min_cell_size)
    weights = 1 / cell_sizes[cells]
    class_totals = np.bincount(codes, weights=weights)
    weights = weights / class_totals[codes]
    return weights / weights.mean()


def epoch_order(
    examples: TrainingSet, balance: bool | str, batch_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the rows that one epoch trains on, in order. ``balance`` is ``TorchClassifier``'s."""
    rows = rng.permutation(len(examples.codes))
    if balance == "groups":
        rows = rng.permutation(_resample_cells(examples, rows, rng))
    elif balance:
        rows = rng.permutation(_undersample_classes(examples, rows))

    last_batch_has_one_row = len(rows) > batch_size and len(rows) % batch_size == 1
    if last_batch_has_one_row:  # batch norm cannot train on one sample
        return rows[:-1]
    return rows


def _resample_cells(
    examples: TrainingSet, shuffled_rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw as many rows as there are, with replacement, in proportion to ``cell_weights``.

    This is systematic resampling: the draws are evenly spaced along the cumulative weights, so
    every cell gets its share in each epoch, and not only on average.
    """
    rows_by_cell = shuffled_rows[np.argsort(examples.cells[shuffled_rows], kind="stable")]
    weights = cell_weights(examples.codes, examples.cells)
    cumulative_weights = weights[rows_by_cell].cumsum()  # ends at n_rows, as the mean is 1

    n_rows = len(shuffled_rows)
    points = np.arange(n_rows) + rng.random()
    positions = np.searchsorted(cumulative_weights, points)
    positions = np.minimum(positions, n_rows - 1)  # rounding can leave the sum just short
    return rows_by_cell[positions]


def _undersample_classes(examples: TrainingSet, shuffled_rows: np.ndarray) -> np.ndarray:
    """Keep as many rows of each class as the rarest class has."""
    codes = examples.codes[shuffled_rows]
    classes, counts = np.unique(codes, return_counts=True)
    n_per_class = counts.min()
    return np.concatenate([shuffled_rows[codes == code][:n_per_class] for code in classes])


class GroupDro:
    """The loss of group distributionally robust optimisation (Sagawa et al., 2020).

    It is a weighted sum of the cells' mean losses. Every batch raises each cell's weight by a
    factor of ``exp(step_size * loss)``, so that training concentrates on the worst cells.
    """

    def __init__(self, n_cells: int, step_size: float) -> None:
        self.log_weights = torch.zeros(n_cells)
        self.step_size = step_size

    def __call__(self, losses: torch.Tensor, cells: np.ndarray) -> torch.Tensor:
        """Update the weights and return the batch's loss. Both inputs have shape (batch_size,)."""
        batch_cells, positions = torch.from_numpy(cells).unique(return_inverse=True)
        membership = F.one_hot(positions).T.to(losses)  # (n_batch_cells, batch_size)
        cell_losses = membership @ losses / membership.sum(dim=1)

        self.log_weights[batch_cells] += self.step_size * cell_losses.detach().float().cpu()
        weights = self.log_weights.softmax(dim=0)[batch_cells]
        return weights.to(cell_losses) @ cell_losses


def worst_cell_loss(losses: np.ndarray, cells: np.ndarray) -> float:
    """Return the highest mean loss of any cell. Both inputs have shape (n_samples,)."""
    return float(pd.Series(losses).groupby(cells).mean().max())
