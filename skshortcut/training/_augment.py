"""Augmentation of whole batches."""

from dataclasses import dataclass

import torch
from torch.nn import functional as F


@dataclass(frozen=True)
class RandomRotation:
    """Turn each image of a batch about its centre by its own angle; edges are extended.

    Parameters
    ----------
    low, high : float, default=0 and 10
        The range of angles in degrees, anticlockwise. The default is Boland et al.'s.

    Examples
    --------
    >>> RandomRotation(90, 90)(torch.tensor([[[[1.0, 2.0], [3.0, 4.0]]]])).round()
    tensor([[[[2., 4.],
              [1., 3.]]]])
    """

    low: float = 0.0
    high: float = 10.0

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        if batch.ndim != 4:
            raise ValueError(f"Rotation needs 2-D images; got a batch of {tuple(batch.shape)}.")
        angles = torch.empty(len(batch)).uniform_(self.low, self.high).deg2rad().to(batch)
        cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
        aspect = batch.shape[2] / batch.shape[3]  # the grid runs from -1 to 1 along both sides
        turns = torch.stack([cos, -sin * aspect, zero, sin / aspect, cos, zero], dim=1)
        grid = F.affine_grid(turns.view(-1, 2, 3), list(batch.shape), align_corners=False)
        return F.grid_sample(batch, grid, padding_mode="border", align_corners=False)
