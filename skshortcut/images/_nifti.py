"""Reading NIfTI, so that a volume has the same orientation however it was stored."""

import gzip
import os
from pathlib import Path

import numpy as np

from skshortcut._utils.validation import import_extra
from skshortcut.images._decoded import Decoded, Window, apply_window, check_size


def is_nifti(path: Path) -> bool:
    """Recognise NIfTI by its suffix."""
    return path.name.lower().endswith((".nii", ".nii.gz"))


def read_orientation(path: Path) -> np.ndarray | None:
    """Return how to reorient a file to RAS+, or ``None`` if it has no valid orientation.

    The result is nibabel's orientation array, of shape ``(n_spatial_axes, 2)``. Each row has the
    new position of a stored axis, and -1 if that axis is to be reversed, or else 1.
    """
    nibabel = import_extra("nibabel", "Reading NIfTI")
    volume = nibabel.load(path)
    # Not volume.affine: for a file without an orientation, nibabel makes up a mirrored one.
    for get_affine in (volume.get_sform, volume.get_qform):
        affine, _ = get_affine(coded=True)
        if affine is None:
            continue
        orientation = nibabel.io_orientation(affine)[: volume.ndim]
        if np.isfinite(orientation).all():
            # A slice has only two of the three axes, so their positions are replaced by ranks.
            orientation[:, 0] = orientation[:, 0].argsort().argsort()
            return orientation
    return None


def read_nifti(path: Path, window: Window, orientation: np.ndarray | None) -> Decoded:
    """Decode a slice or a volume, and apply an ``orientation`` from :func:`read_orientation`."""
    nibabel = import_extra("nibabel", "Reading NIfTI")
    volume = nibabel.load(path)
    check_size(volume.shape)
    if path.suffix.lower() == ".gz":
        # nibabel stops reading before the checksum, which gzip verifies on reaching the end.
        with gzip.open(path) as file:
            file.seek(0, os.SEEK_END)
    if volume.ndim > 4:
        raise ValueError(f"it has {volume.ndim} axes; at most three and one of channels are read")

    values = volume.get_fdata()
    is_reoriented = orientation is not None and not _is_identity(orientation)
    if is_reoriented:
        values = nibabel.apply_orientation(values, orientation)
    if isinstance(window, tuple | list):
        values = apply_window(values, *window)

    has_channels = values.ndim == 4
    pixels = np.moveaxis(values, -1, 0) if has_channels else values[None]
    return Decoded(pixels, is_reoriented=is_reoriented)


def _is_identity(orientation: np.ndarray) -> bool:
    return orientation.tolist() == [[axis, 1] for axis in range(len(orientation))]
