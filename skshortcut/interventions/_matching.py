"""Template matching by normalised cross-correlation.

The search runs on ``details``: small high-pass filtered images, of shape
``(n_images, n_channels, height, width)``. A template is a square window of such an image, with an
odd side. A position is the index of a window's centre in the flattened image.
"""

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from skshortcut.interventions._pixels import downsample

# Images are searched at this size, for speed.
SEARCH_SIDE = 48

# The side of the window whose mean is subtracted. Anything much wider is background.
HIGH_PASS_WINDOW = 7

# Bounds the memory that the maps of correlations take.
IMAGES_PER_BATCH = 16


def extract_details(images: np.ndarray) -> torch.Tensor:
    """Downsample images and subtract the local mean, so a mark looks alike on any background."""
    small = downsample(images, SEARCH_SIDE)
    local_mean = F.avg_pool2d(
        small, HIGH_PASS_WINDOW, stride=1, padding=HIGH_PASS_WINDOW // 2, count_include_pad=False
    )
    return small - local_mean


def local_energy(details: torch.Tensor, window: int) -> torch.Tensor:
    """Return the mean square in the window around each pixel: ``(n_images, 1, height, width)``."""
    squares = (details**2).mean(dim=1, keepdim=True)
    return F.avg_pool2d(squares, kernel_size=window, stride=1, padding=window // 2)


def match_templates(
    details: torch.Tensor, templates: torch.Tensor, energy_floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find the best match of each template in each image.

    ``energy_floor`` is added to each window's energy, so that nearly flat windows do not match.

    Returns
    -------
    correlations, positions : ndarray of shape (n_images, n_templates)
        How good each match is, and where it lies.
    """
    window = templates.shape[-1]
    unit_templates = F.normalize(templates.flatten(start_dim=1)).view_as(templates)
    # A window's length is the root of its energy times its size. The size is divided out here.
    kernels = unit_templates / templates[0].numel() ** 0.5

    correlations = []
    positions = []
    for batch in details.split(IMAGES_PER_BATCH):
        products = F.conv2d(batch, kernels, padding=window // 2)
        correlation_maps = products * (local_energy(batch, window) + energy_floor).rsqrt()
        best = correlation_maps.flatten(start_dim=2).max(dim=2)
        correlations.append(best.values)
        positions.append(best.indices)
    return torch.cat(correlations).numpy(), torch.cat(positions).numpy()


def propose_templates(details: torch.Tensor, window: int, n_per_image: int) -> torch.Tensor:
    """Cut out the windows around the highest local maxima of each image's energy."""
    energy = local_energy(details, window=3)
    is_peak = energy == F.max_pool2d(energy, kernel_size=5, stride=1, padding=2)
    peak_energy = (energy * is_peak).flatten(start_dim=1)
    positions_by_rank = peak_energy.topk(n_per_image).indices.T.numpy()
    return torch.cat([_crop(details, positions, window) for positions in positions_by_rank])


def refine_templates(
    details: torch.Tensor, templates: torch.Tensor, energy_floor: float
) -> torch.Tensor:
    """Replace each template with the mean of the better half of its matches, centred anew."""
    window = templates.shape[-1]
    correlations, positions = match_templates(details, templates, energy_floor)

    refined = []
    for index in range(len(templates)):
        best_rows = np.argsort(-correlations[:, index])[: len(details) // 2]
        # Crop wider than the template, to leave room for centring.
        matches = _crop(details[best_rows], positions[best_rows, index], 2 * window - 1)
        refined.append(_crop_around_mark(matches.mean(dim=0), window))
    return torch.stack(refined)


def _crop(details: torch.Tensor, positions: np.ndarray, window: int) -> torch.Tensor:
    """Cut one window out of each image, with zeros beyond the image's edge."""
    margin = window // 2
    padded = F.pad(details, (margin, margin, margin, margin))
    rows, columns = np.unravel_index(positions, details.shape[2:])
    crops = [
        image[:, row : row + window, column : column + window]
        for image, row, column in zip(padded, rows, columns, strict=True)
    ]
    return torch.stack(crops)


def _crop_around_mark(image: torch.Tensor, window: int) -> torch.Tensor:
    """Cut out the window that is centred on an image's strongest details."""
    # The fourth power makes the faint background weigh next to nothing.
    mass = (image**4).sum(dim=0).numpy() + 1e-30
    centre = np.rint(ndimage.center_of_mass(mass)).astype(int)
    top, left = (centre - window // 2).clip(0, image.shape[-1] - window)
    return image[:, top : top + window, left : left + window]
