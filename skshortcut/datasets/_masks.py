"""Telling the masks in a tree of files from the images that they lie among."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

# This many files are read from each series, evenly spaced. Reading stops at the first non-mask.
N_FILES_READ = 20

# A mask is piecewise constant: even at 16 pixels a side, this share of its pixels equal the next.
MIN_SHARE_OF_EQUAL_NEIGHBOURS = 0.75
# With more grey levels than this, a label map cannot be told from a picture of low contrast.
MAX_REGIONS = 32
# Values this close to black, or to the maximum, count as equal to it, since JPEG adds ripples.
TOLERANCE = 0.1
# The blurred edge of a resized mask is at most this large, relative to the area that it encloses.
MAX_EDGE_TO_AREA = 0.25

EXTENSION_PATTERN = r"\.\w+(\.gz)?$"
MASK_WORD_PATTERN = "(?:masks?|seg|segmentations?|gt)"
MASK_SUFFIX_PATTERN = rf"[-_. ]+{MASK_WORD_PATTERN}([-_ ]?\d+)?$"  # NAME_mask, NAME_mask_2
MASK_PREFIX_PATTERN = rf"(?<=/){MASK_WORD_PATTERN}[-_ ]+"  # mask_NAME


def is_in_series_of_masks(root: Path, files: pd.Series) -> pd.Series:
    """Mark the files, given relative to ``root``, whose series holds nothing but masks.

    A *series* is the files whose paths differ only in their numbers, as ``case1_tumor.png`` and
    ``case2_tumor.png`` do. It is judged as a whole, since one blank image looks like an empty mask.
    """
    is_mask = pd.Series(False, index=files.index)
    for _, series in files.groupby(files.map(_without_numbers)):
        positions = np.unique(np.linspace(0, len(series) - 1, N_FILES_READ).astype(int))
        files_read = series.iloc[positions]
        if all(
            _looks_like_a_mask(root / file, may_be_empty=len(series) > 1) for file in files_read
        ):
            is_mask[series.index] = True
    return is_mask


def is_called_a_mask(files: pd.Series) -> pd.Series:
    """Mark the files in a folder ``masks``, and those named as the mask of another file.

    A soft mask, such as a network's probabilities, can be recognised only by its name.
    """
    stems = files.str.casefold().str.replace(EXTENSION_PATTERN, "", regex=True)
    is_in_mask_folder = stems.str.contains(f"/{MASK_WORD_PATTERN}/")
    image_stems = stems.str.replace(f"{MASK_SUFFIX_PATTERN}|{MASK_PREFIX_PATTERN}", "", regex=True)
    is_named_after_image = (image_stems != stems) & image_stems.isin(stems)
    return is_in_mask_folder | is_named_after_image


def _without_numbers(file: str) -> str:
    """Reduce a path to its first folder, which is the class, and the words of the rest."""
    class_folder, _, rest = file.partition("/")
    words = re.findall(r"[^\W\d_]+", rest.casefold())
    # A hash or a UUID is a number too, so drop the words that are only hexadecimal digits.
    words = [word for word in words if not re.fullmatch("[a-f]+", word)]
    return "/".join([class_folder, *words])


def _looks_like_a_mask(path: Path, *, may_be_empty: bool) -> bool:
    """Return whether a file shows a few flat regions on black, or one with a blurred edge."""
    from skshortcut.images import read_image  # slow, because it imports torch

    try:
        values = read_image(path, channels=1, window=None)
    except (ValueError, FileNotFoundError):
        return False  # it is reported later, with all other unreadable files

    equals_next = values[..., 1:] == values[..., :-1]
    if equals_next.sum() < MIN_SHARE_OF_EQUAL_NEIGHBOURS * equals_next.size:
        return False
    if abs(values.min()) > TOLERANCE:
        return False
    is_black = values.max(axis=0) <= TOLERANCE * values.max()
    if is_black.all():
        return may_be_empty
    # A plot or a scanned page has flat regions too, but on white.
    borders = [is_black[..., [0, -1]].ravel(), is_black[..., [0, -1], :].ravel()]
    black_share_of_border = np.concatenate(borders).mean()
    if black_share_of_border < 0.5:
        return False
    if len(np.unique(values)) <= MAX_REGIONS:
        return True
    brightness = values / values.max()
    n_inside = np.sum(brightness >= 1 - TOLERANCE)
    n_on_edge = np.sum(brightness > TOLERANCE) - n_inside
    return bool(n_on_edge <= MAX_EDGE_TO_AREA * n_inside)
