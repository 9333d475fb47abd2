"""DICOM's lookup tables, as in PS3.3 C.11.1, C.11.2 and C.7.6.3.1.5.

pydicom's own functions hold an index in the type of the entries, so that it wraps past 255, and
each reads only one of the ways in which 8-bit entries are stored.
"""

from typing import Any, NamedTuple

import numpy as np


class LookupTable(NamedTuple):
    """Entries along the last axis, the input that the first is for, and the highest possible."""

    entries: np.ndarray
    first: int
    white: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Look values up; those beyond an end get its entry."""
        places = np.rint(values).astype(np.int64) - self.first
        return self.entries.take(places, axis=-1, mode="clip")


def grey_table(dataset: Any, sequence: str, *, is_input_signed: bool) -> LookupTable | None:
    """Return the first table of a sequence that is not empty."""
    for item in dataset.get(sequence) or ():
        if item.get("LUTDescriptor") and item.get("LUTData") not in (None, b"", []):
            count, first, bits = item.LUTDescriptor
            entries = _entries(dataset, count, item.LUTData, may_be_packed=bits == 8)
            return _table(entries, first, bits, is_input_signed)
    return None


def palette(dataset: Any) -> LookupTable:
    """Return the table of red, green and blue."""
    descriptor = dataset.get("RedPaletteColorLookupTableDescriptor")
    stored = [
        dataset.get(f"{name}PaletteColorLookupTableData") for name in ("Red", "Green", "Blue")
    ]
    if not (descriptor and all(stored)):
        raise ValueError("its palette is empty")
    entries = np.stack(
        [_entries(dataset, descriptor[0], data, may_be_packed=True) for data in stored]
    )
    # Some writers declare 16 bits and fill 8; no palette is meant to be black throughout.
    bits = descriptor[2] if entries.max() > 255 else 8
    return _table(entries, descriptor[1], bits, bool(dataset.PixelRepresentation))


def _entries(dataset: Any, count: int, data: Any, *, may_be_packed: bool) -> np.ndarray:
    count = count % 2**16 or 2**16
    if isinstance(data, bytes):
        data = np.frombuffer(data, "<u2" if dataset.original_encoding[1] else ">u2")
    entries = np.ravel(data).astype("<u2")
    if may_be_packed and len(entries) == (count + 1) // 2:
        entries = entries.view(np.uint8)  # two to a word, the low byte first
    if len(entries) < count:
        raise ValueError(f"its lookup table has {len(entries)} entries, and declares {count}")
    return entries[:count]


def _table(entries: np.ndarray, first: int, bits: int, is_input_signed: bool) -> LookupTable:
    if bits == 8 and entries.max() >= 2**15:
        entries = entries >> 8  # they fill the high byte of each word
    if entries.max() >= 2**bits:
        raise ValueError(f"its lookup table runs to {entries.max()}, and declares {bits} bits")
    # With implicit VR, the file does not say whether this number has a sign.
    is_negative = is_input_signed and first >= 2**15
    return LookupTable(entries, first - 2**16 if is_negative else first, 2**bits - 1)
