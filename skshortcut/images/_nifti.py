"""NIfTI, decoded so that one volume lies the same way however it was stored."""

import gzip
import os
from pathlib import Path

import numpy as np

from skshortcut._utils.validation import import_extra
from skshortcut.images._decoded import Decoded, Window, check_size, through_window


def is_nifti(path: str | os.PathLike[str]) -> bool:
    """Recognise NIfTI by its name."""
    return os.fspath(path).lower().endswith((".nii", ".nii.gz"))


def turns_of(path: Path) -> np.ndarray | None:
    """Return where each axis goes in RAS+ and its direction, or ``None`` if the file does not say.

    nibabel's ``affine`` will not do: for such a file it makes one up, which is mirrored.
    """
    nibabel = import_extra("nibabel", "Reading NIfTI")
    volume = nibabel.load(path)
    for get_form in (volume.get_sform, volume.get_qform):
        if (affine := get_form(coded=True)[0]) is not None:
            turns = nibabel.io_orientation(affine)[: volume.ndim]
            if np.isfinite(turns).all():
                turns[:, 0] = turns[:, 0].argsort().argsort()  # a slice has two of the three axes
                return turns
    return None


def read_nifti(path: Path, window: Window, turns: np.ndarray | None) -> Decoded:
    """Decode a slice or a volume, and turn it as :func:`turns_of` says."""
    nibabel = import_extra("nibabel", "Reading NIfTI")
    volume = nibabel.load(path)
    check_size(volume.shape)
    if path.suffix.lower() == ".gz":  # nibabel stops short of the checksum at the end
        with gzip.open(path) as file:
            file.seek(0, os.SEEK_END)
    if volume.ndim > 4:
        raise ValueError(f"it has {volume.ndim} axes; at most three and one of channels are read")
    values = volume.get_fdata()
    is_turned = turns is not None and turns.tolist() != [[axis, 1] for axis in range(len(turns))]
    if is_turned:
        values = nibabel.apply_orientation(values, turns)
    if isinstance(window, tuple | list):
        values = through_window(values, *window)
    return Decoded(np.moveaxis(values, -1, 0) if values.ndim == 4 else values[None], is_turned)
