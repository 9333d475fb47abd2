"""DICOM and NIfTI, decoded so that one picture looks the same however it was stored."""

import gzip
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skshortcut._utils.limits import check_limit
from skshortcut._utils.validation import import_extra

Window = str | tuple[float, float] | None


_OPTIONAL_TAGS = (
    *(
        "NumberOfFrames",
        "RescaleSlope",
        "RescaleIntercept",
        "ModalityLUTSequence",
        "VOILUTSequence",
    ),
    *(
        "WindowCenter",
        "WindowWidth",
        "SharedFunctionalGroupsSequence",
        "PerFrameFunctionalGroupsSequence",
    ),
)


class Decoded(NamedTuple):
    """Pixels with channels first, and what was decided in reading them."""

    pixels: np.ndarray
    is_turned: bool = False  # from the way in which they were stored
    is_depth_assumed: bool = False  # to be 16 bits


def is_dicom(path: Path) -> bool:
    """Recognise DICOM by its name or, since many files have no suffix, by its first bytes."""
    if path.suffix.lower() in (".dcm", ".dicom"):
        return True
    with path.open("rb") as file:
        start = file.read(132)
    # Without a preamble, a file opens with an early tag of group 2 or 8.
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def _open_dicom(pydicom: Any, path: Path) -> Any:
    """Read a dataset, with or without its file header, less the optional tags that are empty."""
    dataset = pydicom.dcmread(path, force=True)
    if "Rows" not in dataset:
        raise ValueError("it is not DICOM, or it holds no image")
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = {
            (True, True): pydicom.uid.ImplicitVRLittleEndian,
            (False, True): pydicom.uid.ExplicitVRLittleEndian,
            (False, False): pydicom.uid.ExplicitVRBigEndian,
        }[dataset.original_encoding]
    for name in _OPTIONAL_TAGS:
        if name in dataset and dataset[name].is_empty:
            del dataset[name]
    return dataset


def _first(value: Any) -> float:
    """Some scanners repeat a value, or give a second one as an alternative."""
    return float(np.ravel(value)[0])


def _rescaled(stored: np.ndarray, dataset: Any) -> np.ndarray:
    if not (slope := _first(dataset.get("RescaleSlope", 1))):
        raise ValueError("its RescaleSlope is 0, which would make every pixel alike")
    return stored.astype(np.float64) * slope + _first(dataset.get("RescaleIntercept", 0))


def read_dicom(path: Path, window: Window) -> np.ndarray:
    """Decode to 0..1 with white high: rescale, then window, then polarity."""
    pydicom = import_extra("pydicom", "Reading DICOM")
    dataset = _open_dicom(pydicom, path)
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
    if "ModalityLUTSequence" in dataset:
        values = pydicom.pixels.apply_modality_lut(stored, dataset).astype(np.float64)
    else:
        values = _rescaled(stored, dataset)
    if isinstance(window, tuple | list):
        shown = _through_window(values, *window)
    elif window == "file" and dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        shown = pydicom.pixels.apply_voi(values.round().astype(int), dataset) / (2**bits - 1)
    elif (
        window == "file" and "WindowCenter" in dataset and _first(dataset.get("WindowWidth", 0)) > 0
    ):
        shown = _through_own_window(values, dataset)
    elif window == "file" and dataset.get("Modality") == "CT":
        raise ValueError("it is CT with no window of its own; pass window=(center, width)")
    else:
        low, high = _storable_range(dataset)
        shown = (values - low) / (high - low)
    # A radiograph may say in both ways that it is inverted. It is still inverted once.
    is_inverted = kind == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    return (1 - shown if is_inverted else shown)[None]


def _check_size(shape: Sequence[int]) -> None:
    check_limit("it", math.prod(map(int, shape)), "values in an image", "Crop or resample it.")


def _through_window(values: np.ndarray, center: float, width: float) -> np.ndarray:
    return ((values - (center - width / 2)) / width).clip(0, 1)


def _through_own_window(values: np.ndarray, dataset: Any) -> np.ndarray:
    """Apply the first window as DICOM PS3.3 C.11.2.1 defines it, with an output of 0..1."""
    center, width = _first(dataset.WindowCenter), _first(dataset.WindowWidth)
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
    ends = _rescaled(ends, dataset)
    return ends.min(), ends.max()


def read_nifti(path: Path, window: Window, orient: bool) -> Decoded:
    """Decode a slice or a volume; with ``orient``, its axes run right, forward and up (RAS+)."""
    nibabel = import_extra("nibabel", "Reading NIfTI")
    volume = nibabel.load(path)
    _check_size(volume.shape)
    if path.suffix.lower() == ".gz":  # nibabel stops short of the checksum at the end
        with gzip.open(path) as file:
            file.seek(0, os.SEEK_END)
    if volume.ndim > 4:
        raise ValueError(f"it has {volume.ndim} axes; at most three and one of channels are read")
    values, turns = volume.get_fdata(), nibabel.io_orientation(volume.affine)[: volume.ndim]
    turns[:, 0] = turns[:, 0].argsort().argsort()  # a slice has only two of the three axes
    is_turned = bool(orient and (turns != [[axis, 1] for axis in range(len(turns))]).any())
    if is_turned:
        values = nibabel.apply_orientation(values, turns)
    if isinstance(window, tuple | list):
        values = _through_window(values, *window)
    return Decoded(np.moveaxis(values, -1, 0) if values.ndim == 4 else values[None], is_turned)
