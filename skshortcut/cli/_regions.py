"""Dividing the images into regions, so that every command gives them the same numbers."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sklearn.utils import Bunch

from skshortcut._utils.validation import check_number
from skshortcut.cli._errors import INPUT_ERRORS, in_flags
from skshortcut.cli._help import AddFlag
from skshortcut.discovery._internal import DEFAULT_ENCODER
from skshortcut.exceptions import InputError, ResultWarning

if TYPE_CHECKING:
    from skshortcut.discovery import RegionSegmenter

NO_ENCODER = "none"


def add_encoder_flag(add: AddFlag) -> None:
    """Add ``--encoder`` to a group of flags."""
    add(
        "--encoder",
        metavar="NAME",
        help=f"The pretrained network that divides the images into regions, or {NO_ENCODER} to "
        f"leave regions out. Default: {DEFAULT_ENCODER}, which is downloaded once.",
    )


def has_pixels(arguments: argparse.Namespace) -> bool:
    """Say whether the command reads images, and not scores, embeddings or bags."""
    return not (arguments.scores or arguments.embeddings or arguments.bags)


def check_region_flags(arguments: argparse.Namespace, numbers: Sequence[int], flag: str) -> None:
    """Refuse an ``--encoder``, or a ``flag``'s region numbers, that cannot be used."""
    names_encoder = arguments.encoder not in (None, NO_ENCODER)
    if (numbers or names_encoder) and not has_pixels(arguments):
        raise ValueError(
            f"--encoder and {flag} need images, and --scores, --embeddings and --bags read none."
        )
    if not numbers:
        return
    if arguments.encoder == NO_ENCODER:
        raise ValueError(f"{flag} names regions, which --encoder {NO_ENCODER} leaves out.")

    from skshortcut.discovery import RegionSegmenter  # which imports torch

    for number in numbers:
        check_number(flag, number, 0, RegionSegmenter().n_regions - 1, integer=True)


def fitted_segmenter(arguments: argparse.Namespace, data: Bunch) -> RegionSegmenter | None:
    """Find the regions of the held-out images, or return ``None`` if the flags rule that out.

    The regions' numbers depend on the images and the labels, so pass all of them, before any split.
    """
    name = arguments.encoder or DEFAULT_ENCODER
    if name == NO_ENCODER or not has_pixels(arguments):
        return None

    from skshortcut.discovery import RegionSegmenter  # which imports torch

    if arguments.encoder is None:
        print(
            f"Finding regions with {name}, which is downloaded once (90 MB). No image leaves this "
            f"machine. --encoder {NO_ENCODER} leaves regions out.",
            flush=True,
        )
    try:
        return RegionSegmenter(name, device=arguments.device).fit(data.X, data.y)
    except INPUT_ERRORS as error:
        raise InputError(
            f"The encoder {name} cannot be used: {in_flags(error).rstrip('. ')}. An encoder needs "
            "two-dimensional images, and pip install 'skshortcut[models]'. Without internet "
            "access, pass a copy of it as --encoder transformers/FOLDER."
        ) from error


def segmenter_if_possible(arguments: argparse.Namespace, data: Bunch) -> RegionSegmenter | None:
    """Return the :func:`fitted_segmenter`, or warn if the default encoder is unavailable."""
    try:
        return fitted_segmenter(arguments, data)
    except InputError as error:
        if arguments.encoder not in (None, DEFAULT_ENCODER):
            raise
        warnings.warn(f"Regions are not examined. {error}", ResultWarning, stacklevel=2)
        return None
