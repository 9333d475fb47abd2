"""Decoding one image file, of any format, to floats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from skshortcut._utils.validation import check_choice, check_number
from skshortcut.images._decoded import MIN_WINDOW_WIDTH, Decoded, Window
from skshortcut.images._dicom import is_dicom, read_dicom
from skshortcut.images._nifti import is_nifti, read_nifti, read_orientation
from skshortcut.images._pillow import PILLOW_SUFFIXES, read_pillow_file, read_pillow_image
from skshortcut.images._pixels import with_channels
from skshortcut.images._resizing import resized_array


class DecodingError(ValueError):
    """One file cannot be decoded. The message names the file; ``reason`` only says why."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


def read_image(
    source: Any,
    *,
    channels: int | None = None,
    size: int | Sequence[int] | None = None,
    bit_depth: int | None = None,
    window: Window = "file",
    orient: bool = True,
) -> np.ndarray:
    """Decode an image file to a float32 array with channels first.

    Integer pixels are scaled to 0..1 by their bit depth. An image is never stretched between its
    darkest and its brightest pixel, since a bright marker would then change the whole picture.

    Parameters
    ----------
    source : path or PIL image
        The image, in PNG, JPEG, TIFF or another format that Pillow reads, in DICOM, or in NIfTI
        (``.nii`` or ``.nii.gz``).
    channels : {None, 1, 3}, default=None
        The number of channels to return. By default, it is 1 for a grey file and 3 for a colour
        file. Transparency is dropped.
    size : int or tuple of int, default=None
        The side, or the height and width, to resize to. By default, the size is kept.
    bit_depth : int, default=None
        The number of bits in use in 16-bit PNG and TIFF files. With 12, the value 4095 is white.
    window : "file", None or (center, width), default="file"
        The range of DICOM values that is mapped from black to white.

        - ``"file"`` uses the file's window or lookup table. A file without one is read as for
          ``None``, unless it is CT, which is refused.
        - ``None`` uses the whole range that the file can store.
        - ``(center, width)`` is in rescaled units, such as Hounsfield units. It also applies to
          NIfTI, whose values are otherwise unchanged.
    orient : bool, default=True
        Whether to rotate a picture as its EXIF tag says, and a NIfTI volume to RAS+ if it has an
        orientation. Pass ``False`` for a model that was trained on the pixels as they are stored,
        which is how torchvision's ``ImageFolder`` gives them.

    Returns
    -------
    ndarray of shape (C, H, W) or (C, D, H, W)
        The pixels of a picture or of a volume.

    Examples
    --------
    >>> read_image(PIL.Image.new("L", (4, 2), 255), channels=3).shape
    (3, 2, 4)
    """
    check_reading_options(channels, bit_depth, window)
    decoded = decode_file(source, bit_depth, window, orient)
    return with_channels_and_size(decoded.pixels, channels, size)


def check_reading_options(channels: int | None, bit_depth: int | None, window: Window) -> None:
    """Validate these parameters of :func:`read_image`."""
    check_choice("channels", channels, (None, 1, 3))
    if bit_depth is not None:
        check_number("bit_depth", bit_depth, 1, 16, integer=True)
    if isinstance(window, tuple | list) and len(window) == 2:
        _, width = window
        check_number("window, as its width,", width, MIN_WINDOW_WIDTH)
    elif window not in ("file", None):
        raise ValueError(f"window must be 'file', None or (center, width); got {window!r}.")


def is_image_file(path: Path) -> bool:
    """Return whether a file is of a supported format, judging by its name or its first bytes."""
    return path.name.lower().endswith(PILLOW_SUFFIXES) or is_nifti(path) or is_dicom(path)


def decode_file(source: Any, bit_depth: int | None, window: Window, orient: bool) -> Decoded:
    """Decode a path or a PIL image with the reader for its format; see :func:`read_image`."""
    with errors_naming(source):
        if isinstance(source, PIL.Image.Image):
            return read_pillow_image(source, bit_depth, orient)
        path = Path(source)
        if is_nifti(path):
            orientation = read_orientation(path) if orient else None
            return read_nifti(path, window, orientation)
        if is_dicom(path):
            return read_dicom(path, window)
        return read_pillow_file(path, bit_depth, orient)


@contextmanager
def errors_naming(source: Any) -> Iterator[None]:
    """Turn an error in decoding ``source`` into a :class:`DecodingError` that names it.

    The error's message follows the file's name, which is why the readers' messages say "it".
    """
    try:
        yield
    except (FileNotFoundError, ImportError, MemoryError):
        raise  # these do not mean that the file is damaged
    except Exception as error:  # decoders raise many kinds of error on a damaged file
        reason = str(error).strip() or type(error).__name__
        raise DecodingError(f"{source} cannot be read: {reason}", reason) from error


def with_channels_and_size(
    pixels: np.ndarray, channels: int | None = None, size: int | Sequence[int] | None = None
) -> np.ndarray:
    """Convert decoded pixels to float32, with this many channels and this size if given."""
    if channels is None:
        channels = len(pixels)
    # Resizing is slow, so channels are merged before it, and repeated only after it.
    if channels < len(pixels):
        pixels = with_channels(pixels, channels)
    pixels = np.ascontiguousarray(pixels, dtype=np.float32)
    if size is not None:
        pixels = resized_array(pixels, size)
    return with_channels(pixels, channels)
