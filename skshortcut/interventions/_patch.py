"""The aspect "patch": a small mark that may lie anywhere, found by matching a template."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from skshortcut.images._internal import resized_array
from skshortcut.interventions._appearance import shrunk
from skshortcut.interventions._layout import covered, resized_mask
from skshortcut.interventions._sample import Sample

_SIDE, _SHORTEST_SIDE = 48, 12  # of the images that are searched
_N_SEARCHED, _N_SOURCES, _N_PEAKS, _N_REFINED, _N_DONORS = 96, 16, 4, 3, 12
_MOST_VALUES, _LEAST_DISTANCE, _LEAST_Z = 6, 1.0, 6
_ON_THE_MARK = 0.3  # of the template's peak


def _details(images: np.ndarray) -> torch.Tensor:
    """Return small images less their local means, so that a mark looks alike on any background."""
    small = shrunk(images, _SIDE)
    return small - F.avg_pool2d(small, 7, 1, 3, count_include_pad=False)


def _energy(details: torch.Tensor, window: int) -> torch.Tensor:
    return F.avg_pool2d((details**2).mean(dim=1, keepdim=True), window, 1, window // 2)


def _match(
    details: torch.Tensor, templates: torch.Tensor, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each template's best correlation in each image, and its flat position there."""
    window, found = templates.shape[-1], []
    templates = F.normalize(templates.flatten(1)).view_as(templates) / templates[0].numel() ** 0.5
    for part in details.split(16):
        products = F.conv2d(part, templates, padding=window // 2)
        found.append((products * (_energy(part, window) + floor).rsqrt()).flatten(2).max(dim=2))
    return tuple(torch.cat(parts).numpy() for parts in zip(*found, strict=True))  # type: ignore[return-value]


def _windows(details: torch.Tensor, places: np.ndarray, window: int) -> torch.Tensor:
    padded = F.pad(details, [window // 2] * 4)
    corners = (divmod(int(place), details.shape[-1]) for place in places)
    return torch.stack(
        [
            own[:, r : r + window, c : c + window]
            for own, (r, c) in zip(padded, corners, strict=True)
        ]
    )


@dataclass
class Mark:
    """A value's mark: how it is recognised, how often it is there, and images that have it."""

    template: torch.Tensor
    floor: float
    cut: float
    rate: float = 1.0
    donors: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # each mark alone, with its mask

    def find(self, image: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
        """Return a mask of the mark, which is empty if the image does not have it."""
        details = _details(resized_array(image, sides)[None])
        strength, place = _match(details, self.template[None], self.floor)
        if not strength.item() > self.cut:
            return np.zeros(image.shape[1:], dtype=bool)
        (row, column), side = divmod(place.item(), details.shape[-1]), len(self._outline)
        mask, margin = np.zeros(np.add(details.shape[2:], side - 1), dtype=bool), side // 2
        mask[row : row + side, column : column + side] = self._outline
        mask = ndimage.binary_dilation(mask[margin:-margin, margin:-margin])
        return resized_mask(mask, image.shape[1:])

    @cached_property
    def _outline(self) -> np.ndarray:
        size = self.template.abs().amax(dim=0).numpy()
        return ndimage.binary_fill_holes(size > _ON_THE_MARK * size.max())


@dataclass
class Patches:
    """Covers the source's mark, and pastes the target's from one of its images."""

    sides: tuple[int, ...]
    marks: dict[int, Mark]
    name, is_local = "patch", True

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an image of the value ``source`` as ``target`` would have made it."""
        if source in self.marks:
            image = covered(image, self.marks[source].find(image, self.sides))
        mark = self.marks.get(target)
        if mark is None or rng.random() > mark.rate or mark.find(image, self.sides).any():
            return image
        pixels, mask = mark.donors[rng.integers(len(mark.donors))]
        sides = image.shape[1:]
        return np.where(resized_mask(mask, sides), resized_array(pixels, sides), image)


def learn_patches(sample: Sample) -> Patches | None:
    """Return the marks of the commonest values, if any has one that moves."""
    details, sides = _details(sample.pixels), sample.pixels.shape[2:]
    if min(details.shape[2:]) < _SHORTEST_SIDE:
        return None
    commonest = np.argsort(-sample.design.shares, kind="stable")[:_MOST_VALUES]
    marks = {int(code): _learn_mark(sample, details, code) for code in commonest}
    found = {code: mark for code, mark in marks.items() if mark is not None}
    return Patches(sides, found) if found else None


def _tells(sample: Sample, strengths: np.ndarray, code: int) -> np.ndarray:
    """Say how well each template tells a value from the rest. A lesion follows the label too."""
    found = sample.design.fit(strengths)
    of_value = found.values[code] / max(1 - sample.design.shares[code], 1e-9)
    return (of_value - 2 * np.abs(found.labels).max(axis=0, initial=0)) / found.spread


def _learn_mark(sample: Sample, details: torch.Tensor, code: int) -> Mark | None:
    is_own, window = sample.codes == code, 2 * (min(details.shape[2:]) // 12) + 3
    if not _N_DONORS <= is_own.sum() <= len(is_own) - _N_DONORS:
        return None
    floor = float(_energy(details, window).mean()) + 1e-12
    # The most striking spots of a few of its images are tried on a few of all.
    rows = np.r_[tuple(np.flatnonzero(side)[: _N_SEARCHED // 2] for side in (is_own, ~is_own))]
    templates = _striking(details[is_own][:_N_SOURCES], window)
    merits = _tells(sample.take(rows), _match(details[rows], templates, floor)[0], code)
    templates, own = (
        templates[np.argsort(-merits)[:_N_REFINED].copy()],
        details[is_own][:_N_SEARCHED],
    )
    for _ in range(3):
        strengths, places = _match(own, templates, floor)
        templates = torch.stack(
            [_mean_match(own, *pair, window) for pair in zip(strengths.T, places.T, strict=True)]
        )
    strengths, places = _match(details, templates, floor)
    best = (merits := _tells(sample, strengths, code)).argmax()
    error = np.sqrt(sample.design.variances[code]) / (1 - sample.design.shares[code])
    if merits[best] < max(_LEAST_DISTANCE, _LEAST_Z * error):
        return None
    strengths, places = strengths[:, best], places[:, best]
    cut = (np.quantile(strengths[is_own], 0.6) + np.quantile(strengths[~is_own], 0.6)) / 2
    marked = np.flatnonzero(is_own & (strengths > cut))
    # One that stays in its place is the aspect "layout".
    spots = np.array(np.divmod(places[marked], details.shape[-1])).T
    if len(marked) < _N_DONORS or np.median(np.abs(spots - np.median(spots, axis=0)).max(1)) < 1:
        return None
    mark = Mark(templates[best], floor, float(cut), len(marked) / is_own.sum())
    donors = sample.pixels[marked[np.argsort(-strengths[marked])[:_N_DONORS]]]
    masks = [mark.find(donor, donor.shape[1:]) for donor in donors]
    mark.donors = tuple(
        (covered(donor, ~mask), mask) for donor, mask in zip(donors, masks, strict=True)
    )
    return mark


def _striking(details: torch.Tensor, window: int) -> torch.Tensor:
    """Cut out the few windows of each image that have the most detail."""
    energy = _energy(details, 3)
    peaks = energy * (energy == F.max_pool2d(energy, 5, 1, 2))
    places = peaks.flatten(1).topk(_N_PEAKS).indices.T.numpy()
    return torch.cat([_windows(details, column, window) for column in places])


def _mean_match(
    details: torch.Tensor, strengths: np.ndarray, places: np.ndarray, window: int
) -> torch.Tensor:
    """Average the better half of a template's matches, and centre the result on its mark."""
    rows = np.argsort(-strengths)[: len(strengths) // 2].copy()
    wide = _windows(details[rows], places[rows], 2 * window - 1).mean(dim=0)
    centre = ndimage.center_of_mass((wide**4).sum(dim=0).numpy() + 1e-30)
    row, column = (np.rint(centre).astype(int) - window // 2).clip(0, window - 1)
    return wide[:, row : row + window, column : column + window]
