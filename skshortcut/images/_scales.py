"""Checks that the files of one set are read on one scale, made as they are decoded."""

import warnings
from typing import Any

import numpy as np

from skshortcut.exceptions import DataWarning, InputError
from skshortcut.images._decoded import Decoded


class ScaleChecks:
    """Remembers one file of each kind that it was shown, and refuses kinds that do not mix."""

    def __init__(self, *, is_turn_chosen: bool = False) -> None:
        self.examples: dict[str, Any] = {"turned": None} if is_turn_chosen else {}

    def add(self, file: Any, found: Decoded) -> None:
        """Check one more file."""
        peak, span = float(found.pixels.max()), float(np.ptp(found.pixels))
        if found.is_depth_assumed and 0 < peak <= 1 / 4:
            bits = round(peak * 65535).bit_length()
            raise InputError(
                f"{file} uses only {bits} of its 16 bits, and does not say which value is white. "
                "Pass bit_depth=12 or bit_depth=14 if the scanner has that many, or bit_depth=16 "
                "if the image is dark.",
                "bit_depth",
            )
        if found.ct_window:
            other, window = self.examples.setdefault("CT", (file, found.ct_window))
            if window != found.ct_window:
                raise InputError(
                    f"The CT file {other} is shown through {window}, and {file} through "
                    f"{found.ct_window}. One tissue would get two greys, which can give a site "
                    "away. Pass window=(center, width), the one that the model was trained on.",
                    "window",
                )
        if found.pixels.ndim == 3 and span:
            self.examples.setdefault("above one" if peak > 2 else "within one", file)
            if {"above one", "within one"} <= self.examples.keys():
                raise ValueError(
                    f"{self.examples['above one']} holds floats above 1, which are not scaled, and "
                    f"{self.examples['within one']} runs from 0 to 1. Save all files on one scale."
                )
        doubts = {
            "turned": found.is_turned
            and "were turned as their EXIF or NIfTI orientation says. If the model was trained on "
            "the stored pixels, pass orient=False; if not, orient=True silences this.",
            "narrow": 0 < span <= 1 / 16
            and "use only a sixteenth of their range. For DICOM, pass window=(center, width).",
        }
        for kind, text in doubts.items():
            if text and kind not in self.examples:
                self.examples[kind] = file
                warnings.warn(
                    DataWarning(f"Files such as {file} {text}", "orient", "window"), stacklevel=2
                )
