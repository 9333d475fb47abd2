"""One file becomes one float image."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps

from skshortcut._utils.validation import check_choice, check_number
from skshortcut.images._decoded import Decoded, Window
from skshortcut.images._dicom import is_dicom, read_dicom
from skshortcut.images._nifti import is_nifti, read_nifti, turns_of
from skshortcut.images._pixels import with_channels
from skshortcut.images._preprocess import resized_array

_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".jp2", ".tif", ".tiff", ".bmp", ".webp", ".gif"),
    *(".pgm", ".ppm", ".nii", ".nii.gz"),
)
UNREADABLE = " cannot be read: "
_GREY_MODES = ("1", "L", "LA", "La")
_ORIENTATION = 274
# From upright to stored, by EXIF's value: quarter turns to the left, and whether to mirror then.
_UNDO: dict[Any, tuple[int, bool]] = {
    2: (0, True),
    3: (2, False),
    4: (2, True),
    5: (3, True),
    6: (1, False),
    7: (1, True),
    8: (3, False),
}


def read_image(
    source: Any,
    *,
    channels: int | None = None,
    size: int | Sequence[int] | None = None,
    bit_depth: int | None = None,
    window: Window = "file",
    orient: bool = True,
) -> np.ndarray:
    """Decode an image to float32, channels first.

    No image is ever stretched between its own darkest and brightest pixel, since that would turn
    a bright marker into a change of the whole picture.

    Parameters
    ----------
    source : path or PIL image
        PNG, JPEG, TIFF or another format of Pillow's; DICOM; or NIfTI (``.nii``, ``.nii.gz``).
    channels : {None, 1, 3}, default=None
        By default 1 for a grey file and 3 for a colour file. Transparency is dropped.
    size : int or tuple of int, default=None
        Resize to this.
    bit_depth : int, default=None
        The bits in use in 16-bit PNG and TIFF files: with 12, the value 4095 is white.
    window : "file", None or (center, width), default="file"
        The DICOM values shown from black to white: the file's own window or lookup table, the
        whole range that the file can store (``None``, and where it has no window), or one window
        for all files, in rescaled units. Only the last applies to NIfTI, whose values otherwise
        pass unchanged.
    orient : bool, default=True
        Turn a picture as its EXIF tag says, and a NIfTI volume to RAS+ if it has an orientation.
        Pass ``False`` for a model that was trained on the stored pixels, as torchvision's
        ``ImageFolder`` gives them.

    Returns
    -------
    ndarray of shape (C, H, W) or (C, D, H, W)

    Examples
    --------
    >>> read_image(PIL.Image.new("L", (4, 2), 255), channels=3).shape
    (3, 2, 4)
    """
    check_reading_options(channels, bit_depth, window)
    pixels = decode_file(source, bit_depth, window, orient).pixels
    return conformed(pixels, channels, size)


def conformed(
    pixels: np.ndarray, channels: int | None, size: int | Sequence[int] | None
) -> np.ndarray:
    """Give decoded pixels their channels and their size."""
    wanted = channels or len(pixels)
    fewest = with_channels(pixels, min(wanted, len(pixels)))  # grey is repeated once it is small
    pixels = np.ascontiguousarray(fewest, dtype=np.float32)
    if size is not None:
        pixels = resized_array(pixels, size)
    return with_channels(pixels, wanted)


def decode_file(source: Any, bit_depth: int | None, window: Window, orient: bool) -> Decoded:
    """Read the pixels, or say why that cannot be done."""
    with naming_faults(source):
        return _decode(source, bit_depth, window, orient)


@contextmanager
def naming_faults(source: Any) -> Iterator[None]:
    """Turn whatever a damaged file raises into an error that names it."""
    try:
        yield
    except (FileNotFoundError, ImportError, MemoryError):
        raise
    except Exception as error:  # decoders raise all kinds on a damaged file
        reason = str(error).strip() or type(error).__name__
        raise ValueError(f"{source}{UNREADABLE}{reason}") from error


def _decode(source: Any, bit_depth: int | None, window: Window, orient: bool) -> Decoded:
    if isinstance(source, PIL.Image.Image):
        return _oriented(source, bit_depth, orient)
    if is_nifti(source):
        return read_nifti(Path(source), window, turns_of(Path(source)) if orient else None)
    if is_dicom(Path(source)):
        return read_dicom(Path(source), window)
    with PIL.Image.open(source) as image:
        image.verify()  # decoding skips PNG's checksums; this leaves the image unusable
    # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is turned.
    with Path(source).open("rb") as file, PIL.Image.open(file) as image:
        return _oriented(image, bit_depth, orient)


def _oriented(image: PIL.Image.Image, bit_depth: int | None, orient: bool) -> Decoded:
    is_assumed = bit_depth is None and _stored_bits(image) == 16
    # Loading turns a TIFF and drops its tag. Looking for a PNG's tag loads it, so that comes last.
    tag = image.getexif().get(_ORIENTATION) if image.format == "TIFF" else None
    upright = _from_pillow(image, bit_depth)
    tag = tag or image.getexif().get(_ORIENTATION)
    if orient or tag not in _UNDO:
        return Decoded(upright, tag in _UNDO, is_assumed)
    quarters, is_mirrored = _UNDO[tag]
    stored = np.rot90(upright, quarters, axes=(1, 2))
    return Decoded(stored[..., ::-1] if is_mirrored else stored, False, is_assumed)


def is_image_file(path: Path) -> bool:
    """Say whether a file is, by its name or its first bytes, of a kind that is read as an image."""
    return path.name.lower().endswith(_SUFFIXES) or is_dicom(path)


def check_reading_options(channels: int | None, bit_depth: int | None, window: Window) -> None:
    """Refuse options that :func:`read_image` does not know."""
    check_choice("channels", channels, (None, 1, 3))
    if bit_depth is not None:
        check_number("bit_depth", bit_depth, 1, 16, integer=True)
    if isinstance(window, tuple | list) and len(window) == 2:
        check_number("window, in its width,", window[1], 1e-9)
    elif window not in ("file", None):
        raise ValueError(f"window must be 'file', None or (center, width); got {window!r}.")


def _stored_bits(image: PIL.Image.Image) -> int:
    if image.mode.startswith("I"):
        return min(16, max(getattr(image, "tag_v2", {}).get(258, (16,))))  # TIFF's BitsPerSample
    is_deep = any(";16" in str(tile[3]) for tile in getattr(image, "tile", []))
    return 16 if is_deep and image.format in ("PNG", "TIFF") else 8


def _from_pillow(image: PIL.Image.Image, bit_depth: int | None) -> np.ndarray:
    if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
        raise ValueError("it has several pages; save one image a file, or a volume as NIfTI")
    tags = getattr(image, "tag_v2", {})
    stored_bits = _stored_bits(image)
    if stored_bits > 8 and image.mode in ("RGB", "RGBA"):
        return _scale_deep(_read_deep_colour(image), bit_depth or 16)
    image = PIL.ImageOps.exif_transpose(image) or image
    if image.mode == "F":
        return np.asarray(image)[None]
    if image.mode.startswith("I"):
        values = _scale_deep(np.asarray(image)[None], bit_depth or stored_bits)
        # Pillow undoes TIFF's WhiteIsZero for 8 bits only.
        return 1 - values if tags.get(262) == 0 else values
    if image.mode in _GREY_MODES:
        return np.asarray(image.convert("L"))[None] / np.float32(255)
    colour = image.convert("RGBA") if image.mode in ("P", "PA") else image
    return np.asarray(colour.convert("RGB")).transpose(2, 0, 1) / np.float32(255)


def _read_deep_colour(image: Any) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour; OpenCV keeps both."""
    import cv2

    image.fp.seek(0)
    encoded = np.frombuffer(image.fp.read(), np.uint8)
    pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise OSError("image file is truncated or damaged")
    return pixels[..., ::-1].transpose(2, 0, 1)


def _scale_deep(values: np.ndarray, bits: int) -> np.ndarray:
    white = 2**bits - 1
    if values.min() < 0 or values.max() > white:
        raise ValueError(
            f"its values run from {values.min()} to {values.max()}, outside the 0 to {white} of "
            f"{bits} bits; correct bit_depth, or save it as floats"
        )
    return values / white
