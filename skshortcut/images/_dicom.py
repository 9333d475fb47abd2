"""DICOM, decoded so that one picture looks the same however it was stored."""

from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from skshortcut._utils.validation import import_extra
from skshortcut.images._decoded import Decoded, Window, check_size, through_window
from skshortcut.images._lookup import grey_table, palette

_PADDING_TAGS = ("PixelPaddingValue", "PixelPaddingRangeLimit")
_ENHANCED_TAGS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_SCALE_TAGS = ("RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth")
_CT_IMAGE_STORAGE = "1.2.840.10008.5.1.4.1.1.2"


def is_dicom(path: Path) -> bool:
    """Recognise DICOM by its name or, since many files have no suffix, by its first bytes."""
    if path.suffix.lower() in (".dcm", ".dicom"):
        return True
    with path.open("rb") as file:
        start = file.read(132)
    # Without a preamble, a file opens with an early tag of group 2 or 8.
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def read_dicom(path: Path, window: Window) -> Decoded:
    """Decode to 0..1 with white high: rescale, then window, then polarity, then padding."""
    pydicom = import_extra("pydicom", "Reading DICOM")
    dataset = _open(pydicom, path)
    _check_decoder(pydicom, path, dataset)
    sides = ("NumberOfFrames", "Rows", "Columns", "SamplesPerPixel")
    check_size([int(dataset.get(side) or 1) for side in sides])
    stored, kind, ct_window = dataset.pixel_array, dataset.PhotometricInterpretation, None
    if kind.startswith("MONOCHROME"):
        grey, ct_window = _grey(stored, dataset, window)
        # A radiograph may say in both ways that it is inverted. It is still inverted once.
        is_inverted = kind == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
        shown = (1 - grey if is_inverted else grey)[None]
    elif kind != "PALETTE COLOR":
        return Decoded(np.moveaxis(stored, -1, 0) / (2**dataset.BitsStored - 1))
    elif dataset.get("SegmentedRedPaletteColorLookupTableData"):
        colour = pydicom.pixels.apply_color_lut(stored, dataset)[..., :3]
        shown = np.moveaxis(colour, -1, 0) / np.iinfo(colour.dtype).max
    else:
        table = palette(dataset)
        shown = table(stored) / table.white
    if "PixelPaddingValue" in dataset:
        shown[:, _is_padding(stored, dataset)] = 0
    return Decoded(shown, ct_window=ct_window)


def _open(pydicom: Any, path: Path) -> Any:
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
    for name in ("NumberOfFrames", *_SCALE_TAGS, *_PADDING_TAGS, *_ENHANCED_TAGS):
        if name in dataset and dataset[name].is_empty:
            del dataset[name]
    return dataset


def _check_decoder(pydicom: Any, path: Path, dataset: Any) -> None:
    """Raise ``ImportError``, so that a sound file is never skipped as a damaged one."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed:
        return
    plugins = set(pydicom.pixels.get_decoder(syntax).available_plugins)
    is_jpeg_2000 = syntax in pydicom.uid.JPEG2000TransferSyntaxes
    # These accept the syntax, and then fail on more than 8 bits.
    if dataset.BitsStored > 8 and syntax == pydicom.uid.JPEGExtended12Bit:
        plugins -= {"pillow", "gdcm"}
    if dataset.BitsStored > 8 and is_jpeg_2000 and dataset.SamplesPerPixel > 1:
        plugins -= {"pillow"}
    if not plugins:
        raise ImportError(
            f"{path} is compressed as {syntax.name}, which needs a decoder: pip install pylibjpeg "
            f"pylibjpeg-{'openjpeg' if is_jpeg_2000 else 'libjpeg'}"
        )


def _grey(stored: np.ndarray, dataset: Any, window: Window) -> tuple[np.ndarray, str | None]:
    """Return values in 0..1 and, where a CT file chose its own window, which that was."""
    if any(name in dataset for name in _ENHANCED_TAGS):
        raise ValueError(
            "it is enhanced DICOM, whose frames have their own scale and order; convert it to NIfTI"
        )
    values, low, high = _in_modality_units(stored, dataset)
    if isinstance(window, tuple | list):
        return through_window(values, *window), None
    is_ct = dataset.get("Modality") == "CT" or dataset.get("SOPClassUID") == _CT_IMAGE_STORAGE
    if window and (table := grey_table(dataset, "VOILUTSequence", is_input_signed=low < 0)):
        shown = table(values) / table.white
        digest = xxhash.xxh32_hexdigest((table.entries / table.white).tobytes())
        used = f"lookup table {digest} from {table.first}"
    elif window and "WindowCenter" in dataset and _first(dataset.get("WindowWidth", 0)) > 0:
        shown, used = _through_own_window(values, dataset)
    elif window and is_ct:
        raise ValueError("it is CT with no window of its own; pass window=(center, width)")
    else:
        shown, used = (values - low) / (high - low), f"the range {low:g} to {high:g}"
    return shown, used if is_ct else None


def _first(value: Any) -> float:
    """Some scanners repeat a value, or give a second one as an alternative."""
    return float(np.ravel(value)[0])


def _in_modality_units(stored: np.ndarray, dataset: Any) -> tuple[np.ndarray, float, float]:
    """Return the rescaled values, and the lowest and the highest that the file could hold."""
    is_signed = bool(dataset.get("PixelRepresentation"))
    if table := grey_table(dataset, "ModalityLUTSequence", is_input_signed=is_signed):
        return table(stored).astype(np.float64), 0, table.white
    slope = _first(dataset.get("RescaleSlope", 1))
    intercept = _first(dataset.get("RescaleIntercept", 0))
    if not slope:
        raise ValueError("its RescaleSlope is 0, which would make every pixel alike")
    levels = 2 if stored.dtype.kind == "f" else 2**dataset.BitsStored  # floats pass unchanged
    ends = (np.array([0, levels - 1]) - is_signed * (levels // 2)) * slope + intercept
    return stored.astype(np.float64) * slope + intercept, ends.min(), ends.max()


def _through_own_window(values: np.ndarray, dataset: Any) -> tuple[np.ndarray, str]:
    """Apply the first window as PS3.3 C.11.2.1 defines it, with an output of 0..1, and name it."""
    center, width = _first(dataset.WindowCenter), _first(dataset.WindowWidth)
    function, name = dataset.get("VOILUTFunction"), f"window ({center:g}, {width:g})"
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - center) / width), f"the sigmoid {name}"
    if function == "LINEAR_EXACT":
        return through_window(values, center, width), f"the {name}"
    return through_window(values, center - 0.5, max(width - 1, 1e-9)), f"the {name}"


def _is_padding(stored: np.ndarray, dataset: Any) -> np.ndarray:
    """Mark what PS3.3 C.7.5.1.1.2 says is no part of the picture."""
    ends = np.array([_first(dataset.get(name)) for name in _PADDING_TAGS if name in dataset], int)
    # Writers mix up the tag's signed and unsigned forms: 63536 stands for -2000.
    ends = ends.astype(np.int16 if stored.dtype.kind == "i" else np.uint16)
    return (stored >= ends.min()) & (stored <= ends.max())
