"""Keys by which the commands' tables refer to an image without naming its file.

A key is a hash of the file's name, a hyphen, and a hash of its contents. The second half tells
one study's ``0.png`` from another's. It is absent where the file was not at hand, and from keys of
format version 1.
"""

import warnings
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import xxhash

from skshortcut._utils.progress import progress
from skshortcut.exceptions import DataWarning

IMAGE_KEY = "image key"

# The start of a file is enough to tell it from another, and a slide's may be a gigabyte.
MAX_BYTES_HASHED = 2**24


def image_keys(names: pd.Series, files: Iterable[Path | bytes]) -> pd.Series:
    """Return the key of each image, given its name in the table and its file or its contents."""
    endings = []
    for file in progress(files, label="Identifying files", verbose="auto", total=len(names)):
        contents = _start_of(file)
        endings.append("" if contents is None else f"-{xxhash.xxh3_64_hexdigest(contents)}")
    return name_keys(names) + endings


def name_keys(names: pd.Series) -> pd.Series:
    """Return the first half of each image's key."""
    # The letter keeps a spreadsheet from reading a hash as a number.
    return names.map(lambda name: f"k{xxhash.xxh3_64_hexdigest(name.encode())}")


def name_half(keys: pd.Series) -> pd.Series:
    """Return the part of each key that covers the file's name."""
    return keys.str.replace("-.*", "", regex=True)


def contents_half(keys: pd.Series) -> pd.Series:
    """Return the part of each key that covers the file's contents, or ``""``."""
    return keys.str.replace("^[^-]*-?", "", regex=True)


def warn_of_names_alone(n_rows: int, source: Path) -> None:
    """Say that so many rows of a file could not be checked against the images' contents."""
    if n_rows > 0:
        warnings.warn(
            f"{n_rows:,} rows of {source} are matched to images by their names alone, since it "
            "does not record their contents, or their files are not here. Make sure that it is "
            "about these images.",
            DataWarning,
            stacklevel=2,
        )


def complete_keys(stored_keys: pd.Series, known_keys: pd.Series, source: Path) -> pd.Series:
    """Return the keys that were read from the file ``source``, with missing second halves added.

    A stored key that covers only a name becomes the first whole key in ``known_keys`` that has that
    name. Any other is returned as it is.
    """
    whole_keys = known_keys[contents_half(known_keys) != ""]
    key_by_name = pd.Series(whole_keys.to_numpy(), index=name_half(whole_keys))
    key_by_name = key_by_name[~key_by_name.index.duplicated()]
    is_name_only = stored_keys.isin(key_by_name.index)
    warn_of_names_alone(is_name_only.sum(), source)
    return stored_keys.mask(is_name_only, stored_keys.map(key_by_name))


def _start_of(file: Path | bytes) -> bytes | None:
    if isinstance(file, bytes):
        return file[:MAX_BYTES_HASHED]
    if not file.is_file():
        return None
    with file.open("rb") as opened:
        return opened.read(MAX_BYTES_HASHED)
