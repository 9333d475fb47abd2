"""The aspect "patch" of an appearance: a small mark that may lie anywhere, such as a sticker.

Each value of an attribute, such as each site, may have one mark. It is found by matching templates
against ``details``, which are small high-pass filtered copies of the images; see ``_matching``.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage

from skshortcut.images._internal import resized_array
from skshortcut.interventions._matching import (
    extract_details,
    local_energy,
    match_templates,
    propose_templates,
    refine_templates,
)
from skshortcut.interventions._pixels import fill_by_mirroring, resized_mask
from skshortcut.interventions._sample import Sample

# Smaller images have no room for a mark that moves.
MIN_SEARCHED_SIDE = 12

# The search is slow, so it is run only for this many of the most frequent values.
MAX_SEARCHED_VALUES = 6

# Candidate templates are ranked and refined on this many images.
N_SEARCHED_IMAGES = 96

# Candidate templates are cut out of this many of a value's images, and this many out of each.
N_PROPOSING_IMAGES = 16
N_CANDIDATES_PER_IMAGE = 4

# This many of the best candidates are refined, this many times each.
N_FINALISTS = 3
N_REFINEMENTS = 3

# A template that also follows a label may be a lesion. So this many times the label's effect on its
# correlation is subtracted from the value's.
LABEL_EFFECT_PENALTY = 2

# A template is accepted if it matches a value's images better than the others by this many
# standard deviations...
MIN_EFFECT_SIZE = 1.0

# ...and by this many standard errors.
MIN_Z_SCORE = 6

# The threshold for a match lies midway between this quantile of the correlations in a value's
# images and in the others. Being above the median, it finds a mark that only half of them have.
THRESHOLD_QUANTILE = 0.6

# The number of copies of a mark that are stored for pasting. A rarer mark is ignored.
N_COPIES = 12

# A pixel of a template belongs to the mark if it reaches this share of the template's peak.
MIN_MARK_AMPLITUDE = 0.3


@dataclass(frozen=True)
class MarkDetector:
    """Locates a mark at its template's best match in an image, if that match is good enough.

    Attributes
    ----------
    template : Tensor of shape (n_channels, window, window)
        The mark, after high-pass filtering.
    energy_floor : float
        Added to the mean square of each window of an image, so that flat regions do not match.
    threshold : float
        The correlation above which an image has the mark.
    image_size : tuple of int
        The size of the images that the template was learned from.
    """

    template: torch.Tensor
    energy_floor: float
    threshold: float
    image_size: tuple[int, ...]

    def locate(self, image: np.ndarray) -> np.ndarray:
        """Return a mask of the mark, of the image's size. It is empty if there is no mark."""
        details = extract_details(resized_array(image, self.image_size)[None])
        correlation, position = match_templates(details, self.template[None], self.energy_floor)
        has_mark = correlation.item() > self.threshold
        if not has_mark:
            return np.zeros(image.shape[1:], dtype=bool)

        # Draw on a padded canvas, since the window may reach beyond the edge of the image.
        height, width = details.shape[2:]
        window = self.template.shape[-1]
        margin = window // 2
        canvas = np.zeros((height + 2 * margin, width + 2 * margin), dtype=bool)
        row, column = np.unravel_index(position.item(), (height, width))
        canvas[row : row + window, column : column + window] = self._silhouette
        mask = ndimage.binary_dilation(canvas[margin:-margin, margin:-margin])
        return resized_mask(mask, image.shape[1:])

    @cached_property
    def _silhouette(self) -> np.ndarray:
        """The pixels of the template that belong to the mark."""
        amplitude = self.template.abs().amax(dim=0).numpy()
        return ndimage.binary_fill_holes(amplitude > MIN_MARK_AMPLITUDE * amplitude.max())


@dataclass(frozen=True)
class Mark:
    """The mark of one value.

    Attributes
    ----------
    detector : MarkDetector
        Locates the mark in an image.
    prevalence : float
        The share of the value's images that have the mark.
    copies : list of (image, mask)
        Examples of the mark, cut from the value's images.
    """

    detector: MarkDetector
    prevalence: float
    copies: list[tuple[np.ndarray, np.ndarray]]

    def remove(self, image: np.ndarray) -> np.ndarray:
        """Cover the mark, if the image has it."""
        return fill_by_mirroring(image, self.detector.locate(image))

    def add(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Paste the mark with the probability ``prevalence``, unless the image has it already."""
        if rng.random() > self.prevalence or self.detector.locate(image).any():
            return image
        pixels, mask = self.copies[rng.integers(len(self.copies))]
        size = image.shape[1:]
        return np.where(resized_mask(mask, size), resized_array(pixels, size), image)


@dataclass(frozen=True)
class Patches:
    """The ``Step`` of an appearance that replaces one value's mark with another's.

    ``marks`` is keyed by the index of the value, and omits the values that have none.
    """

    name = "patch"
    is_local = True

    marks: dict[int, Mark]

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Remove the mark of the value ``source`` from an image, and add that of ``target``."""
        if source in self.marks:
            image = self.marks[source].remove(image)
        if target in self.marks:
            image = self.marks[target].add(image, rng)
        return image


def learn_patches(sample: Sample) -> Patches | None:
    """Learn the values' marks, or return None if no value has a mark that moves."""
    details = extract_details(sample.pixels)
    if min(details.shape[2:]) < MIN_SEARCHED_SIDE:
        return None

    marks = {}
    for code in sample.codes_by_frequency[:MAX_SEARCHED_VALUES].tolist():
        mark = _learn_mark(sample, details, code)
        if mark is not None:
            marks[code] = mark
    return Patches(marks) if marks else None


def _learn_mark(sample: Sample, details: torch.Tensor, code: int) -> Mark | None:
    """Learn the mark of the value ``code``, or return None if it has none that moves."""
    has_value = sample.codes == code
    if min(has_value.sum(), (~has_value).sum()) < N_COPIES:
        return None

    # The side of a template is odd, and a little over a sixth of the image's.
    window = 2 * (min(details.shape[2:]) // 12) + 3
    energy_floor = float(local_energy(details, window).mean()) + 1e-12
    templates = _search_templates(sample, details, code, window, energy_floor)

    correlations, positions = match_templates(details, templates, energy_floor)
    effect_sizes = _effect_sizes(sample, correlations, code)
    best = effect_sizes.argmax()
    share_of_others = sample.design.shares_of_others[code]
    standard_error = np.sqrt(sample.design.variances[code]) / share_of_others
    if effect_sizes[best] < max(MIN_EFFECT_SIZE, MIN_Z_SCORE * standard_error):
        return None
    correlations = correlations[:, best]
    positions = positions[:, best]

    correlation_with_mark = np.quantile(correlations[has_value], THRESHOLD_QUANTILE)
    correlation_without_mark = np.quantile(correlations[~has_value], THRESHOLD_QUANTILE)
    threshold = (correlation_with_mark + correlation_without_mark) / 2
    marked_rows = np.flatnonzero(has_value & (correlations > threshold))
    if len(marked_rows) < N_COPIES:
        return None
    if _is_stationary(positions[marked_rows], details.shape[2:]):
        return None  # it belongs to the aspect "layout"

    detector = MarkDetector(templates[best], energy_floor, float(threshold), sample.image_size)
    clearest_rows = marked_rows[np.argsort(-correlations[marked_rows])[:N_COPIES]]
    copies = []
    for image in sample.pixels[clearest_rows]:
        mask = detector.locate(image)
        # Cover everything else, so that only the mark is stored.
        copies.append((fill_by_mirroring(image, ~mask), mask))
    prevalence = len(marked_rows) / has_value.sum()
    return Mark(detector, prevalence, copies)


def _search_templates(
    sample: Sample, details: torch.Tensor, code: int, window: int, energy_floor: float
) -> torch.Tensor:
    """Return the few templates that are likeliest to be the mark of the value ``code``."""
    value_rows = np.flatnonzero(sample.codes == code)
    other_rows = np.flatnonzero(sample.codes != code)
    proposing_details = details[value_rows[:N_PROPOSING_IMAGES]]
    candidates = propose_templates(proposing_details, window, N_CANDIDATES_PER_IMAGE)

    n_per_group = N_SEARCHED_IMAGES // 2
    rows = np.concatenate([value_rows[:n_per_group], other_rows[:n_per_group]])
    correlations, _ = match_templates(details[rows], candidates, energy_floor)
    effect_sizes = _effect_sizes(sample.take(rows), correlations, code)
    templates = candidates[np.argsort(-effect_sizes)[:N_FINALISTS]]

    value_details = details[value_rows[:N_SEARCHED_IMAGES]]
    for _ in range(N_REFINEMENTS):
        templates = refine_templates(value_details, templates, energy_floor)
    return templates


def _effect_sizes(sample: Sample, correlations: np.ndarray, code: int) -> np.ndarray:
    """Measure how much better each template matches the value ``code`` than the other values.

    ``correlations`` has the shape ``(n_images, n_templates)``. The result has an entry for each
    template, in standard deviations.
    """
    regression = sample.design.fit(correlations)
    # An effect is measured from the mean of all images. This division measures it from the others.
    share_of_others = max(sample.design.shares_of_others[code], 1e-9)
    value_effect = regression.value_effects[code] / share_of_others
    label_effect = np.abs(regression.label_effects).max(axis=0, initial=0)
    return (value_effect - LABEL_EFFECT_PENALTY * label_effect) / regression.spread


def _is_stationary(positions: np.ndarray, size: tuple[int, ...]) -> bool:
    """Return whether most matches lie less than a pixel from their median position."""
    coordinates = np.column_stack(np.unravel_index(positions, size))
    distances = np.abs(coordinates - np.median(coordinates, axis=0)).max(axis=1)
    return bool(np.median(distances) < 1)
