"""Reading DICOM, so that one picture gives the same floats however it was stored.

Grey images go through the steps of the standard (PS3.3 C.11). Stored values are rescaled to the
modality's units, such as Hounsfield units; a window maps those to 0..1; and an image in which
0 is white is inverted.
"""

from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from skshortcut._utils.validation import import_extra
from skshortcut.images._decoded import MIN_WINDOW_WIDTH, Decoded, Window, apply_window, check_size
from skshortcut.images._dicom_tables import read_grey_table, read_palette

PREAMBLE_BYTES = 128
CT_IMAGE_STORAGE = "1.2.840.10008.5.1.4.1.1.2"  # the SOP class of CT slices

SHAPE_TAGS = ("NumberOfFrames", "Rows", "Columns", "SamplesPerPixel")
SCALE_TAGS = ("RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth")
PADDING_TAGS = ("PixelPaddingValue", "PixelPaddingRangeLimit")
ENHANCED_TAGS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")


def is_dicom(path: Path) -> bool:
    """Recognise DICOM by its suffix or, since many files have none, by its first bytes."""
    if path.suffix.lower() in (".dcm", ".dicom"):
        return True
    with path.open("rb") as file:
        header = file.read(PREAMBLE_BYTES + len(b"DICM"))
    if header[PREAMBLE_BYTES:] == b"DICM":
        return True
    # Without a preamble, the file starts with a tag: a group and an element, of two little-endian
    # bytes each. The first tag is in group 2 or 8, and its element is below 256.
    group = header[:2]
    element_high_byte = header[3:4]
    return group in (b"\x02\x00", b"\x08\x00") and element_high_byte == b"\x00"


def read_dicom(path: Path, window: Window) -> Decoded:
    """Decode a file to values from 0 (black) to 1 (white), with channels first."""
    pydicom = import_extra("pydicom", "Reading DICOM")
    dataset = _read_dataset(pydicom, path)
    _check_decoder_is_installed(pydicom, path, dataset)
    check_size([int(dataset.get(tag) or 1) for tag in SHAPE_TAGS])

    stored = dataset.pixel_array
    interpretation = dataset.PhotometricInterpretation
    if interpretation.startswith("MONOCHROME"):
        decoded = _decode_grey(stored, dataset, window)
    elif interpretation == "PALETTE COLOR":
        decoded = Decoded(_apply_palette(pydicom, stored, dataset))
    else:
        # pydicom has converted the colours to RGB. Padding is not defined for such images.
        white = 2**dataset.BitsStored - 1
        return Decoded(np.moveaxis(stored, -1, 0) / white)

    if "PixelPaddingValue" in dataset:
        decoded.pixels[:, _is_padding(stored, dataset)] = 0
    return decoded


def _read_dataset(pydicom: Any, path: Path) -> Any:
    """Read a file, which may lack its header, and drop the optional tags that are empty."""
    dataset = pydicom.dcmread(path, force=True)
    if "Rows" not in dataset:
        raise ValueError("it is not DICOM, or it holds no image")

    if not dataset.file_meta.get("TransferSyntaxUID"):
        # pydicom has worked out the encoding of the tags, but wants it stated for the pixels.
        is_implicit_vr, is_little_endian = dataset.original_encoding
        if is_implicit_vr:
            syntax = pydicom.uid.ImplicitVRLittleEndian
        elif is_little_endian:
            syntax = pydicom.uid.ExplicitVRLittleEndian
        else:
            syntax = pydicom.uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = syntax

    for tag in ("NumberOfFrames", *SCALE_TAGS, *PADDING_TAGS, *ENHANCED_TAGS):
        if tag in dataset and dataset[tag].is_empty:
            del dataset[tag]
    return dataset


def _check_decoder_is_installed(pydicom: Any, path: Path, dataset: Any) -> None:
    """Raise ``ImportError`` if no installed plugin can decompress the pixels.

    pydicom's own error would be taken for a sign of damage, and a sound file might be skipped.
    """
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed:
        return

    plugins = set(pydicom.pixels.get_decoder(syntax).available_plugins)
    is_jpeg_2000 = syntax in pydicom.uid.JPEG2000TransferSyntaxes
    if dataset.BitsStored > 8:
        # These plugins are listed for the syntax, but fail on more than 8 bits.
        if syntax == pydicom.uid.JPEGExtended12Bit:
            plugins -= {"pillow", "gdcm"}
        if is_jpeg_2000 and dataset.SamplesPerPixel > 1:
            plugins -= {"pillow"}
    if not plugins:
        package = "pylibjpeg-openjpeg" if is_jpeg_2000 else "pylibjpeg-libjpeg"
        raise ImportError(
            f"{path} is compressed as {syntax.name}, which needs a decoder: pip install pylibjpeg "
            f"{package}"
        )


def _apply_palette(pydicom: Any, stored: np.ndarray, dataset: Any) -> np.ndarray:
    """Return the red, green and blue of each stored value, in 0..1, on a new first axis."""
    if dataset.get("SegmentedRedPaletteColorLookupTableData"):
        rgb = pydicom.pixels.apply_color_lut(stored, dataset)[..., :3]
        return np.moveaxis(rgb, -1, 0) / np.iinfo(rgb.dtype).max
    palette = read_palette(dataset)
    return palette.apply(stored) / palette.white


def _decode_grey(stored: np.ndarray, dataset: Any, window: Window) -> Decoded:
    """Rescale, window and, if need be, invert a grey image."""
    if any(tag in dataset for tag in ENHANCED_TAGS):
        raise ValueError(
            "it is enhanced DICOM, whose frames have their own scale and order; convert it to NIfTI"
        )
    values, lowest, highest = _rescale(stored, dataset)

    if isinstance(window, tuple | list):
        grey = apply_window(values, *window)
        description = None  # all files get the user's window, so they need no comparison
    elif window == "file":
        grey, description = _apply_window_of_file(values, dataset, lowest, highest)
    else:
        grey, description = _apply_full_range(values, lowest, highest)

    # A radiograph may say in both ways that it is inverted. It is still inverted only once.
    is_inverted = (
        dataset.PhotometricInterpretation == "MONOCHROME1"
        or dataset.get("PresentationLUTShape") == "INVERSE"
    )
    if is_inverted:
        grey = 1 - grey
    return Decoded(grey[None], ct_window=description if _is_ct(dataset) else None)


def _rescale(stored: np.ndarray, dataset: Any) -> tuple[np.ndarray, float, float]:
    """Return the values in the modality's units, and the lowest and highest that are possible."""
    is_signed = bool(dataset.get("PixelRepresentation"))
    table = read_grey_table(dataset, "ModalityLUTSequence", is_input_signed=is_signed)
    if table is not None:
        return table.apply(stored).astype(np.float64), 0, table.white

    slope = _first_value(dataset.get("RescaleSlope", 1))
    intercept = _first_value(dataset.get("RescaleIntercept", 0))
    if slope == 0:
        raise ValueError("its RescaleSlope is 0, which would give every pixel the same value")

    # Floats count as having the two levels 0 and 1, so that their full range leaves them unchanged.
    n_levels = 2 if stored.dtype.kind == "f" else 2**dataset.BitsStored
    stored_range = np.array([0, n_levels - 1])
    if is_signed:
        stored_range -= n_levels // 2
    rescaled_range = stored_range * slope + intercept
    values = stored.astype(np.float64) * slope + intercept
    return values, rescaled_range.min(), rescaled_range.max()


def _apply_window_of_file(
    values: np.ndarray, dataset: Any, lowest: float, highest: float
) -> tuple[np.ndarray, str]:
    """Map rescaled values to 0..1 by the file's first lookup table or window (PS3.3 C.11.2.1).

    Returns the result and a description of the mapping, by which CT files are compared. A file that
    has neither is shown from ``lowest`` to ``highest``, unless it is CT.
    """
    table = read_grey_table(dataset, "VOILUTSequence", is_input_signed=lowest < 0)
    if table is not None:
        digest = xxhash.xxh32_hexdigest((table.entries / table.white).tobytes())
        return table.apply(values) / table.white, f"lookup table {digest} from {table.first_input}"

    has_window = "WindowCenter" in dataset and _first_value(dataset.get("WindowWidth", 0)) > 0
    if not has_window:
        if _is_ct(dataset):
            raise ValueError("it is CT and has no window; pass window=(center, width)")
        return _apply_full_range(values, lowest, highest)

    center = _first_value(dataset.WindowCenter)
    width = _first_value(dataset.WindowWidth)
    name = f"window ({center:g}, {width:g})"
    function = dataset.get("VOILUTFunction")
    if function == "SIGMOID":
        # This equals the standard's logistic function, and cannot overflow.
        return 0.5 + 0.5 * np.tanh(2 * (values - center) / width), f"the sigmoid {name}"
    if function != "LINEAR_EXACT":
        # The default function, LINEAR, is defined with these offsets.
        center -= 0.5
        width = max(width - 1, MIN_WINDOW_WIDTH)
    return apply_window(values, center, width), f"the {name}"


def _apply_full_range(values: np.ndarray, lowest: float, highest: float) -> tuple[np.ndarray, str]:
    """Map all possible values to 0..1, and return them with a description of that mapping."""
    return (values - lowest) / (highest - lowest), f"the range {lowest:g} to {highest:g}"


def _is_ct(dataset: Any) -> bool:
    return dataset.get("Modality") == "CT" or dataset.get("SOPClassUID") == CT_IMAGE_STORAGE


def _is_padding(stored: np.ndarray, dataset: Any) -> np.ndarray:
    """Return a mask of the pixels that only pad the picture (PS3.3 C.7.5.1.1.2)."""
    limits = np.array(
        [_first_value(dataset.get(tag)) for tag in PADDING_TAGS if tag in dataset], dtype=int
    )
    # Writers mix up the signed and unsigned forms of these tags: 63536 may stand for -2000.
    limits = limits.astype(np.int16 if stored.dtype.kind == "i" else np.uint16)
    return (stored >= limits.min()) & (stored <= limits.max())


def _first_value(value: Any) -> float:
    """Return the first of a tag's values. Some scanners repeat it, or add alternatives."""
    return float(np.ravel(value)[0])
