"""Checks that the files of one dataset are decoded to a common scale.

If two sites' files came out on different scales, reading them would itself create a shortcut.
"""

import warnings
from typing import Any

import numpy as np

from skshortcut.exceptions import DataWarning, InputError
from skshortcut.images._decoded import Decoded

# A 16-bit file that is no brighter than this uses 14 bits or fewer, as many scanners do.
MAX_PEAK_OF_14_BITS = 1 / 4

# A 2-D image with values above this is not on the scale of 0..1, even allowing for overshoot.
MAX_PEAK_OF_UNIT_RANGE = 2

# An image whose values span no more than this probably needs a window.
NARROW_SPAN = 1 / 16


class ScaleChecks:
    """Checks decoded files one at a time, each by itself and against the earlier ones.

    Parameters
    ----------
    warn_if_reoriented : bool, default=True
        Warn of the first file that was rotated or mirrored.
    """

    def __init__(self, *, warn_if_reoriented: bool = True) -> None:
        # The first file of each kind. Files are checked on several threads, so where two threads
        # must agree on it, it is set with dict.setdefault, which is atomic.
        self._first_of_kind: dict[str, Any] = {}
        self._silenced_warnings = set() if warn_if_reoriented else {"reoriented"}

    def merge(self, other: "ScaleChecks") -> None:
        """Take over what another instance has recorded, as if its files had been checked here."""
        self._first_of_kind.update(other._first_of_kind)
        self._silenced_warnings.update(other._silenced_warnings)

    def check(self, file: Any, decoded: Decoded) -> None:
        """Raise an error or warn if the scale of this file is in doubt."""
        highest = decoded.pixels.max()
        peak = float(highest)
        span = float(highest - decoded.pixels.min())

        if decoded.is_bit_depth_assumed:
            _check_uses_16_bits(file, peak)
        if decoded.ct_window is not None:
            self._check_same_ct_window(file, decoded.ct_window)
        is_2d = decoded.pixels.ndim == 3
        if is_2d and span != 0:  # a blank image fits any scale
            self._check_same_range(file, peak)

        if decoded.is_reoriented:
            self._warn_once(
                "reoriented",
                f"Files such as {file} were turned as their EXIF or NIfTI orientation says. If the "
                "model was trained on the pixels as they are stored, pass orient=False. Otherwise, "
                "pass orient=True to silence this warning.",
            )
        if 0 < span <= NARROW_SPAN:
            self._warn_once(
                "narrow",
                f"Files such as {file} use only a sixteenth of their range. For DICOM, pass "
                "window=(center, width).",
            )

    def _check_same_ct_window(self, file: Any, window: str) -> None:
        first_file, first_window = self._first_of_kind.setdefault("CT", (file, window))
        if window != first_window:
            raise InputError(
                f"The CT file {first_file} is shown through {first_window}, and {file} through "
                f"{window}. The same tissue would get different grey levels, which could reveal an "
                "image's site. Pass window=(center, width) with the window that the model was "
                "trained on.",
                "window",
            )

    def _check_same_range(self, file: Any, peak: float) -> None:
        kind = "unscaled" if peak > MAX_PEAK_OF_UNIT_RANGE else "unit range"
        self._first_of_kind.setdefault(kind, file)
        unscaled_file = self._first_of_kind.get("unscaled")
        unit_range_file = self._first_of_kind.get("unit range")
        if unscaled_file is not None and unit_range_file is not None:
            raise ValueError(
                f"{unscaled_file} holds floats above 1, which are not scaled, and "
                f"{unit_range_file} runs from 0 to 1. Save all files on one scale."
            )

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self._silenced_warnings:
            self._silenced_warnings.add(kind)
            warnings.warn(DataWarning(message, "orient", "window"), stacklevel=3)


def _check_uses_16_bits(file: Any, peak: float) -> None:
    if 0 < peak <= MAX_PEAK_OF_14_BITS:
        highest_stored = round(peak * np.iinfo(np.uint16).max)
        raise InputError(
            f"{file} uses only {highest_stored.bit_length()} of its 16 bits, and does not say "
            "which value is white. Pass bit_depth=12 or bit_depth=14 if the scanner has that many, "
            "or bit_depth=16 if the image is dark.",
            "bit_depth",
        )
