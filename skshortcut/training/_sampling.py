"""Which images an epoch sees, and how much each one's loss counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from skshortcut._utils.validation import as_column
from skshortcut.images import Images


@dataclass(frozen=True)
class Examples:
    """Images with their classes, their cells of class and attribute, and any weights."""

    images: Images
    codes: np.ndarray
    cells: np.ndarray
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Examples":
        """Keep some."""
        weights = None if self.weights is None else self.weights[rows]
        return Examples(self.images.take(rows), self.codes[rows], self.cells[rows], weights)


def read_weights(sample_weight: object, n_samples: int) -> np.ndarray | None:
    """Check ``sample_weight``."""
    if sample_weight is None:
        return None
    if np.ndim(np.asarray(sample_weight)) != 1:
        raise ValueError("sample_weight should be a 1d array with one weight for each sample.")
    weights = as_column(sample_weight, n_samples, "sample_weight").astype(float)
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("sample_weight must be finite, and not negative.")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one number that is not zero.")
    return weights


def cells_of(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Number the pairs of class and value that occur. A missing value is one of its own."""
    return np.unique(codes * (values.max() + 2) + values + 1, return_inverse=True)[1]


def cell_weights(codes: np.ndarray, cells: np.ndarray, fewest: int = 1) -> np.ndarray:
    """Give every class one total weight, and each of its cells an equal share; the mean is 1.

    A cell of under ``fewest`` images gets less, so that one image cannot outweigh hundreds.
    """
    weights = 1 / np.bincount(cells)[cells].clip(fewest)
    weights /= np.bincount(codes, weights)[codes]
    return weights / weights.mean()


def epoch_order(
    examples: Examples, balance: bool | str, batch_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the rows of one epoch."""
    codes = examples.codes
    order = rng.permutation(len(codes))
    if balance == "groups":
        # Evenly spaced draws, so that each cell gets its share exactly and not only on average.
        order = order[np.argsort(examples.cells[order], kind="stable")]
        ends = cell_weights(codes, examples.cells)[order].cumsum()
        drawn = np.searchsorted(ends, np.arange(len(order)) + rng.random()).clip(max=len(order) - 1)
        order = rng.permutation(order[drawn])
    elif balance:
        classes, counts = np.unique(codes, return_counts=True)
        kept = [order[codes[order] == code][: counts.min()] for code in classes]
        order = rng.permutation(np.concatenate(kept))
    is_one_left = len(order) > batch_size and len(order) % batch_size == 1
    return order[:-1] if is_one_left else order  # batch norm cannot train on one sample


class GroupDro:
    """The online weights of Sagawa et al. (2020): a cell's weight grows with its loss."""

    def __init__(self, n_cells: int, step: float) -> None:
        self.log_weights, self.step = torch.zeros(n_cells), step

    def __call__(self, losses: torch.Tensor, cells: np.ndarray) -> torch.Tensor:
        present, position = (torch.from_numpy(a) for a in np.unique(cells, return_inverse=True))
        members = torch.nn.functional.one_hot(position).T.to(losses)
        means = members @ losses / members.sum(dim=1)
        self.log_weights[present] += self.step * means.detach().float().cpu()
        return self.log_weights.softmax(0)[present].to(means) @ means


def worst_cell_loss(losses: np.ndarray, cells: np.ndarray) -> float:
    """Return the highest mean loss of a cell."""
    return float(pd.Series(losses).groupby(cells).mean().max())
