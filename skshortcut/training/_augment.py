"""Augmentation of whole batches."""

from dataclasses import dataclass

import torch
from torch.nn import functional as F


@dataclass(frozen=True)
class RandomRotation:
    """Rotate each image of a batch about its centre, by a random angle.

    The corners that this uncovers are filled by extending the image's edges.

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
        """Rotate a batch of shape (n_images, n_channels, height, width)."""
        if batch.ndim != 4:
            raise ValueError(f"Rotation needs 2-D images; got a batch of {tuple(batch.shape)}.")
        n_images, _, height, width = batch.shape
        degrees = torch.empty(n_images).uniform_(self.low, self.high)
        angles = degrees.deg2rad().to(batch)

        # The grid runs from -1 to 1 between the centres of the outermost pixels, along both sides.
        # Without a correction, that would shear an oblong image.
        aspect_ratio = max(height - 1, 1) / max(width - 1, 1)
        matrices = angles.new_zeros(n_images, 2, 3)
        matrices[:, 0, 0] = angles.cos()
        matrices[:, 0, 1] = -angles.sin() * aspect_ratio
        matrices[:, 1, 0] = angles.sin() / aspect_ratio
        matrices[:, 1, 1] = angles.cos()

        grid = F.affine_grid(matrices, list(batch.shape), align_corners=True)
        # Clamping does what padding_mode="border" does, which Apple's GPU lacks in torch 2.9.
        return F.grid_sample(batch, grid.clamp(-1, 1), align_corners=True)
