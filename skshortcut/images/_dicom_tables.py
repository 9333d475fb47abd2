"""DICOM's lookup tables, as defined in PS3.3 C.11.1, C.11.2 and C.7.6.3.1.5.

pydicom's functions are not used for these. They compute the index into a table in the type of its
entries, so that it wraps past 255, and each reads only one of the ways to store 8-bit entries.

A table's descriptor is three numbers: how many entries it has, the input value that its first entry
is for, and the bits in an entry. Its data is a sequence of 16-bit words.
"""

from typing import Any, NamedTuple

import numpy as np


class LookupTable(NamedTuple):
    """A table from input values to grey levels or colours.

    Attributes
    ----------
    entries : ndarray of shape (n_entries,) or (3, n_entries)
        The outputs for consecutive input values.
    first_input : int
        The input value that the first entry is for.
    white : int
        The highest value that an entry can have.
    """

    entries: np.ndarray
    first_input: int
    white: int

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Look values up. Those outside the table get its first or last entry."""
        positions = np.rint(values).astype(np.int64) - self.first_input
        return self.entries.take(positions, axis=-1, mode="clip")


def read_grey_table(dataset: Any, sequence: str, *, is_input_signed: bool) -> LookupTable | None:
    """Return the first table that is not empty in the sequence tag of this name, if any."""
    for item in dataset.get(sequence) or ():
        is_empty = not item.get("LUTDescriptor") or item.get("LUTData") in (None, b"", [])
        if is_empty:
            continue
        n_entries, first_input, bits = item.LUTDescriptor
        entries = _read_entries(dataset, item.LUTData, n_entries, may_be_packed=bits == 8)
        return _make_table(entries, first_input, bits, is_input_signed)
    return None


def read_palette(dataset: Any) -> LookupTable:
    """Return the table from stored values to red, green and blue."""
    descriptor = dataset.get("RedPaletteColorLookupTableDescriptor")
    colours = [
        dataset.get(f"{colour}PaletteColorLookupTableData") for colour in ("Red", "Green", "Blue")
    ]
    if not descriptor or not all(colours):
        raise ValueError("its palette is empty")

    n_entries, first_input, bits = descriptor
    entries = np.stack(
        [_read_entries(dataset, data, n_entries, may_be_packed=True) for data in colours]
    )
    if entries.max() <= 255:
        # Some writers declare 16 bits and use 8. No palette is meant to be all black.
        bits = 8
    return _make_table(entries, first_input, bits, bool(dataset.PixelRepresentation))


def _read_entries(dataset: Any, data: Any, n_entries: int, *, may_be_packed: bool) -> np.ndarray:
    """Unpack a table's data, given as bytes or as numbers, to ``n_entries`` values."""
    n_entries %= 2**16  # the count is unsigned, even where it was read as signed
    if n_entries == 0:
        n_entries = 2**16  # which does not fit the descriptor's 16 bits

    if isinstance(data, bytes):
        _, is_little_endian = dataset.original_encoding
        data = np.frombuffer(data, "<u2" if is_little_endian else ">u2")
    entries = np.ravel(data).astype("<u2")

    n_words_if_packed = (n_entries + 1) // 2
    if may_be_packed and len(entries) == n_words_if_packed:
        entries = entries.view(np.uint8)  # two entries to a word, the low byte first
    if len(entries) < n_entries:
        raise ValueError(f"its lookup table has {len(entries)} entries, and declares {n_entries}")
    return entries[:n_entries]


def _make_table(
    entries: np.ndarray, first_input: int, bits: int, is_input_signed: bool
) -> LookupTable:
    if bits == 8 and entries.max() >= 2**15:
        entries = entries >> 8  # each entry was stored in the high byte of its word
    white = 2**bits - 1
    if entries.max() > white:
        raise ValueError(f"its lookup table runs to {entries.max()}, and declares {bits} bits")
    if is_input_signed and first_input >= 2**15:
        # A file in implicit VR does not say that this number is signed, so it was read unsigned.
        first_input -= 2**16
    return LookupTable(entries, first_input, white)
