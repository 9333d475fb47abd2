"""Reading PNG, JPEG, TIFF and Pillow's other formats."""

from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL.ExifTags import Base as Tag

from skshortcut.images._decoded import Decoded

# The files that count as images in a folder. Pillow also opens PDF, HDF5 and others that do not.
PILLOW_SUFFIXES = (
    ".bmp",
    ".gif",
    ".jfif",
    ".jp2",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)

GREY_MODES = ("1", "L", "LA", "La")
PALETTE_MODES = ("P", "PA")

# The value of TIFF's PhotometricInterpretation tag for an inverted grey image.
WHITE_IS_ZERO = 0

# For each EXIF orientation but the upright one, how to get the stored pixels from the upright
# image: the number of anticlockwise quarter turns, and whether to mirror left and right after them.
UNDO_ORIENTATION = {
    2: (0, True),
    3: (2, False),
    4: (2, True),
    5: (3, True),
    6: (1, False),
    7: (1, True),
    8: (3, False),
}


def read_pillow_file(path: Path, bit_depth: int | None, orient: bool) -> Decoded:
    """Verify and decode a file."""
    # Decoding skips PNG's checksums. Verifying them leaves the image unusable, so it is reopened.
    with PIL.Image.open(path) as image:
        image.verify()
    # Given a path, Pillow memory-maps an uncompressed TIFF, and scrambles it if it is rotated.
    with path.open("rb") as file, PIL.Image.open(file) as image:
        return read_pillow_image(image, bit_depth, orient)


def read_pillow_image(image: PIL.Image.Image, bit_depth: int | None, orient: bool) -> Decoded:
    """Decode a PIL image to an array of shape ``(n_channels, height, width)``."""
    stored_bits = _stored_bits(image)
    is_bit_depth_assumed = bit_depth is None and stored_bits == 16

    # Loading a TIFF rotates it and drops its orientation, which must therefore be read first.
    # Reading a PNG's orientation loads it and closes the file, which 16-bit colour still needs.
    if image.format == "TIFF":
        orientation = image.getexif().get(Tag.Orientation)
        pixels = _upright_pixels(image, stored_bits, bit_depth)
    else:
        pixels = _upright_pixels(image, stored_bits, bit_depth)
        orientation = image.getexif().get(Tag.Orientation)

    if orientation not in UNDO_ORIENTATION:
        return Decoded(pixels, is_bit_depth_assumed=is_bit_depth_assumed)
    if not orient:
        # Pillow and OpenCV both rotate some files unasked, so the rotation is undone afterwards.
        n_turns, is_mirrored = UNDO_ORIENTATION[orientation]
        pixels = np.rot90(pixels, n_turns, axes=(1, 2))
        if is_mirrored:
            pixels = pixels[..., ::-1]
    return Decoded(pixels, is_reoriented=orient, is_bit_depth_assumed=is_bit_depth_assumed)


def _stored_bits(image: PIL.Image.Image) -> int:
    """Return the bits of each value in the file, up to 16. The image must not be loaded yet."""
    if image.mode.startswith("I"):  # grey, with more than 8 bits
        bits_per_sample = _tiff_tags(image).get(Tag.BitsPerSample, (16,))
        return min(16, max(bits_per_sample))
    if image.format in ("PNG", "TIFF"):
        # 16-bit colour has the mode "RGB". Only the decoder's raw mode, such as "RGB;16B", differs.
        for *_, decoder_arguments in getattr(image, "tile", []):
            if ";16" in str(decoder_arguments):
                return 16
    return 8


def _tiff_tags(image: PIL.Image.Image) -> Any:
    return getattr(image, "tag_v2", {})


def _upright_pixels(image: PIL.Image.Image, stored_bits: int, bit_depth: int | None) -> np.ndarray:
    """Return the pixels with channels first, in 0..1 unless they are stored as floats."""
    if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
        raise ValueError("it has several pages; save each as a file, or a volume as NIfTI")
    used_bits = stored_bits if bit_depth is None else bit_depth
    if stored_bits > 8 and image.mode in ("RGB", "RGBA"):
        return _scale_integers(_read_16_bit_colour(image), used_bits)

    upright: Any = PIL.ImageOps.exif_transpose(image)
    if image.mode == "F":
        return np.asarray(upright)[None]
    if image.mode.startswith("I"):
        grey = _scale_integers(np.asarray(upright)[None], used_bits)
        if _tiff_tags(image).get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
            return 1 - grey  # Pillow does this itself only up to 8 bits
        return grey
    if image.mode in GREY_MODES:
        return np.asarray(upright.convert("L"))[None] / np.float32(255)
    if image.mode in PALETTE_MODES:
        upright = upright.convert("RGBA")  # going straight to RGB warns if there is transparency
    return np.asarray(upright.convert("RGB")).transpose(2, 0, 1) / np.float32(255)


def _read_16_bit_colour(image: Any) -> np.ndarray:
    """Decode an image's file with OpenCV, since Pillow keeps only the high byte of each value."""
    import cv2

    image.fp.seek(0)
    encoded = np.frombuffer(image.fp.read(), np.uint8)
    bgr = cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if bgr is None:
        raise OSError("image file is truncated or damaged")
    rgb = bgr[..., ::-1]
    return rgb.transpose(2, 0, 1)


def _scale_integers(values: np.ndarray, bits: int) -> np.ndarray:
    """Scale integers of this many bits to 0..1."""
    white = 2**bits - 1
    if values.min() < 0 or values.max() > white:
        raise ValueError(
            f"its values run from {values.min()} to {values.max()}, outside the 0 to {white} of "
            f"{bits} bits; correct bit_depth=, or save it as floats"
        )
    return values / white
