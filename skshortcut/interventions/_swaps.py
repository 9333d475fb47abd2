"""Giving a region of an image the content of the same region of another image, the *donor*.

Images have the shape ``(n_channels, *sides)``. A mask is boolean, has no channel axis, and may have
any resolution. Each ``swap_*`` function is a :data:`Swap`, and returns a new image or the old one.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from skshortcut.interventions._pixels import mirror_offsets, sized_like

# (image, its mask, donor, the donor's mask) -> the edited image
Swap = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]

# Where each pixel comes from is worked out at no more than this size, and then scaled up.
MAX_WORKING_SIDE = 128


def swap_in_place(
    image: np.ndarray, mask: np.ndarray, donor: np.ndarray, donor_mask: np.ndarray
) -> np.ndarray:
    """Refill a region that keeps its place from image to image, such as the background.

    The region keeps its outline. Where the donor's region does not reach, it is mirrored outwards,
    so that none of the donor's other pixels are copied. A donor without the region changes nothing.
    """
    if np.array_equal(mask, donor_mask):  # as for the border, where nothing needs mirroring
        return np.where(resample_mask(mask, image.shape[1:]), sized_like(donor, image), image)
    return _refill(image, mask, donor, donor_mask, shift=np.zeros(image.ndim - 1))


def swap_area(
    image: np.ndarray, mask: np.ndarray, donor: np.ndarray, donor_mask: np.ndarray
) -> np.ndarray:
    """Refill a region that may move, such as a bird, after aligning the two regions' centres."""
    if not mask.any() or not donor_mask.any():
        return swap_mark(image, mask, donor, donor_mask)
    return _refill(image, mask, donor, donor_mask, shift=_centre(donor_mask) - _centre(mask))


def swap_mark(
    image: np.ndarray, mask: np.ndarray, donor: np.ndarray, donor_mask: np.ndarray
) -> np.ndarray:
    """Cover the image's mark with its surroundings, and paste the donor's where the donor has it.

    Either image may lack the mark. Mirroring the donor's to fill the image's outline, as for larger
    regions, would make several copies of it.
    """
    covered = swap_in_place(image, mask, image, ~mask)
    is_pasted = resample_mask(donor_mask, image.shape[1:])
    return np.where(is_pasted, sized_like(donor, image), covered)


def resample_mask(mask: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """Resize a mask, or any array of one value for each pixel, by taking the nearest value."""
    for axis, (old_side, side) in enumerate(zip(mask.shape, sides, strict=True)):
        if old_side != side:
            nearest = (np.arange(side) + 0.5) * old_side / side
            mask = mask.take(nearest.astype(int), axis=axis)
    return mask


def covering_mask(mask: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """Resize a mask so that it loses no pixel, however thin its parts are."""
    for axis, (old_side, side) in enumerate(zip(mask.shape, sides, strict=True)):
        if side < old_side:
            cell_of_pixel = resample_mask(np.arange(side), (old_side,))
            first_pixels = np.searchsorted(cell_of_pixel, np.arange(side))
            mask = np.logical_or.reduceat(mask, first_pixels, axis=axis)
    return resample_mask(mask, sides)


def _centre(mask: np.ndarray) -> np.ndarray:
    """Return a mask's centre of mass, as a share of each side."""
    return (np.array(ndimage.center_of_mass(mask)) + 0.5) / mask.shape


def _refill(
    image: np.ndarray,
    mask: np.ndarray,
    donor: np.ndarray,
    donor_mask: np.ndarray,
    shift: np.ndarray,
) -> np.ndarray:
    """Fill the image's ``mask`` with pixels from inside the donor's mask.

    Each pixel is read at its position plus ``shift``, which is a share of each side.
    """
    sides = image.shape[1:]
    working_sides = tuple(min(side, MAX_WORKING_SIDE) for side in sides)
    is_source = resample_mask(donor_mask, working_sides)
    if not mask.any() or not is_source.any():
        return image

    # Each of these has a row for each axis, and a column for each pixel to fill.
    targets = np.array(np.nonzero(resample_mask(mask, sides)))
    side_column = np.array(sides)[:, None]
    scale = side_column / np.array(working_sides)[:, None]
    sources = _reflected(targets + np.rint(shift[:, None] * side_column).astype(int), side_column)
    working_sources = ((sources + 0.5) / scale).astype(int)
    offsets = mirror_offsets(~is_source)[:, *working_sources]
    sources = (sources + np.rint(offsets * scale).astype(int)).clip(0, side_column - 1)

    edited = image.copy()
    edited[:, *targets] = sized_like(donor, image)[:, *sources]
    return edited


def _reflected(positions: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Reflect positions that lie beyond an edge back into the image."""
    last = sides - 1
    return last - np.abs(last - np.abs(positions))
