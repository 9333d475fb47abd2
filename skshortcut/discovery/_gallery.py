"""Choosing the images that show a lead best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skshortcut.discovery._leads import Leads
from skshortcut.discovery._maps import lead_maps
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import thumbnail

# A gallery has room for the images of this many labels.
MAX_LABELS = 2


@dataclass(frozen=True)
class Gallery:
    """Pairs of images of one label, with and without a lead. Each list has an entry for a pair.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The labels.
    codes : list of int
        The position of the pair's label in ``classes``.
    most : list of ndarray
        Thumbnails of the images in which the lead is strongest.
    maps : list of ndarray
        Where the lead lies in those.
    least : list of ndarray
        Thumbnails of the images in which it is weakest.
    """

    classes: np.ndarray
    codes: list[int]
    most: list[np.ndarray]
    maps: list[np.ndarray]
    least: list[np.ndarray]


def galleries(
    reader: ModelReader,
    images: Images,
    leads: Leads,
    label_codes: np.ndarray,
    classes: np.ndarray,
    *,
    n_images: int = 4,
    cues: Sequence[str] | None = None,
    encoder: ModelReader | None = None,
) -> dict[str, Gallery]:
    """Make a gallery of up to ``n_images`` pairs a label, for all leads or for those in ``cues``.

    ``leads.strengths`` must be those in ``images``, and ``label_codes`` holds each image's index
    into ``classes``. ``reader`` runs the audited model. ``encoder`` runs the pretrained network in
    which some leads were found, if there was one. A gallery needs a label with two images.
    """
    gallery_by_name = {}
    for index, (name, lead) in enumerate(leads.leads.items()):
        if cues is not None and name not in cues:
            continue
        strength = leads.strengths[:, index]

        codes: list[int] = []
        strongest_rows: list[int] = []
        weakest_rows: list[int] = []
        for code in _choose_labels(strength, label_codes, len(classes)):
            rows = np.flatnonzero(label_codes == code)
            weakest_first = rows[np.argsort(strength[rows])]
            n_pairs = min(n_images, len(rows) // 2)
            codes.extend([code] * n_pairs)
            strongest_rows.extend(weakest_first[::-1][:n_pairs].tolist())
            weakest_rows.extend(weakest_first[:n_pairs].tolist())
        if not codes:
            continue

        lead_reader = encoder if lead.is_in_encoder and encoder is not None else reader
        strongest_images = images.take(strongest_rows)
        gallery_by_name[name] = Gallery(
            classes,
            codes,
            maps=lead_maps(lead_reader, strongest_images, lead, as_thumbnails=True),
            most=_thumbnails(strongest_images),
            least=_thumbnails(images.take(weakest_rows)),
        )
    return gallery_by_name


def _choose_labels(strength: np.ndarray, label_codes: np.ndarray, n_classes: int) -> list[int]:
    """Return the labels that have the most images both with and without the lead."""
    # A lead is present where its strength is above zero.
    n_present = np.bincount(label_codes[strength > 0], minlength=n_classes)
    n_absent = np.bincount(label_codes[strength <= 0], minlength=n_classes)
    n_pairs = np.minimum(n_present, n_absent)
    n_total = n_present + n_absent
    best_first = np.lexsort((-n_total, -n_pairs))  # by pairs, and then by size
    return sorted(best_first[:MAX_LABELS].tolist())


def _thumbnails(images: Images) -> list[np.ndarray]:
    return [thumbnail(batch.pixels[0]) for batch in images.batches(1)]
