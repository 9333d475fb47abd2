"""DICOM and NIfTI, decoded so that one picture looks the same however it was stored."""

import gzip
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skshortcut._utils.limits import check_limit
from skshortcut._utils.validation import import_extra

Window = str | tuple[float, float] | None


def is_dicom(path: Path) -> bool:
    """Recognise DICOM by its name or, since many files have no suffix, by its preamble."""
    if path.suffix.lower() in (".dcm", ".dicom"):
        return True
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read_dicom(path: Path, window: Window) -> np.ndarray:
    """Decode to 0..1 with white high: rescale, then window, then polarity."""
    pydicom = import_extra("pydicom", "Reading DICOM")
    dataset = pydicom.dcmread(path)
    syntax = dataset.file_meta.TransferSyntaxUID
    decoder = pydicom.pixels.get_decoder(syntax)
    if not decoder.is_available:
        raise ImportError(
            f"{path} is compressed as {syntax.name}. Install one of these decoders: "
            + "; ".join(decoder.missing_dependencies)
        )
    sides = ("NumberOfFrames", "Rows", "Columns", "SamplesPerPixel")
    _check_size([int(dataset.get(side) or 1) for side in sides])
    stored = dataset.pixel_array
    kind = dataset.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        colour = pydicom.pixels.apply_color_lut(stored, dataset)[..., :3]
        return np.moveaxis(colour, -1, 0) / np.iinfo(colour.dtype).max
    if not kind.startswith("MONOCHROME"):
        return np.moveaxis(stored, -1, 0) / (2**dataset.BitsStored - 1)
    if "PerFrameFunctionalGroupsSequence" in dataset or "SharedFunctionalGroupsSequence" in dataset:
        raise ValueError(
            "it is enhanced DICOM, whose frames have their own scale and order; convert it to NIfTI"
        )
    values = pydicom.pixels.apply_modality_lut(stored, dataset).astype(np.float64)
    if isinstance(window, tuple | list):
        shown = _through_window(values, *window)
    elif window == "file" and dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        shown = pydicom.pixels.apply_voi(values.round().astype(int), dataset) / (2**bits - 1)
    elif (
        window == "file" and dataset.get("WindowWidth") and dataset.get("WindowCenter") is not None
    ):
        shown = _through_own_window(values, dataset)
    elif window == "file" and dataset.get("Modality") == "CT":
        raise ValueError("it is CT with no window of its own; pass window=(center, width)")
    else:
        low, high = _storable_range(dataset)
        shown = (values - low) / (high - low)
    return (1 - shown if kind == "MONOCHROME1" else shown)[None]


def _check_size(shape: Sequence[int]) -> None:
    check_limit("it", math.prod(map(int, shape)), "values in an image", "Crop or resample it.")


def _through_window(values: np.ndarray, center: float, width: float) -> np.ndarray:
    return ((values - (center - width / 2)) / width).clip(0, 1)


def _through_own_window(values: np.ndarray, dataset: Any) -> np.ndarray:
    """Apply the first window as DICOM PS3.3 C.11.2.1 defines it, with an output of 0..1."""
    center, width = (
        float(np.ravel(value)[0]) for value in (dataset.WindowCenter, dataset.WindowWidth)
    )
    function = dataset.get("VOILUTFunction") or "LINEAR"
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - center) / width)
    if function == "LINEAR_EXACT":
        return _through_window(values, center, width)
    return _through_window(values, center - 0.5, max(width - 1, 1e-9))


def _storable_range(dataset: Any) -> tuple[float, float]:
    if dataset.get("ModalityLUTSequence"):
        return 0, 2 ** dataset.ModalityLUTSequence[0].LUTDescriptor[2] - 1
    levels = 2**dataset.BitsStored
    ends = np.array([0, levels - 1]) - (levels // 2 if dataset.PixelRepresentation else 0)
    ends = ends * float(dataset.get("RescaleSlope", 1)) + float(dataset.get("RescaleIntercept", 0))
    return ends.min(), ends.max()


def read_nifti(path: Path, window: Window) -> np.ndarray:
    """Decode a volume whose axes D, H and W run to the patient's right, front and top (RAS+)."""
    nibabel = import_extra("nibabel", "Reading NIfTI")
    volume = nibabel.load(path)
    _check_size(volume.shape)
    if path.suffix.lower() == ".gz":  # nibabel stops short of the checksum at the end
        with gzip.open(path) as file:
            file.seek(0, os.SEEK_END)
    values = nibabel.as_closest_canonical(volume).get_fdata()
    if values.ndim > 4:
        raise ValueError(f"it has {values.ndim} axes; at most three and one of channels are read")
    if isinstance(window, tuple | list):
        values = _through_window(values, *window)
    return np.moveaxis(values, -1, 0) if values.ndim == 4 else values[None]
