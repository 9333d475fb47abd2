"""Giving images the appearance of another site.

An attribute, such as the site, has several *values*, which are referred to by their index. A
value's *appearance* is how its images differ from the others', apart from the disease. It is made
up of *aspects*: colour, texture, layout and patch.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from skshortcut.exceptions import InputError
from skshortcut.images import Images
from skshortcut.images._internal import resized_array
from skshortcut.interventions._pixels import sized_like
from skshortcut.interventions._sample import Sample


class Step(Protocol):
    """A learned edit of one aspect."""

    name: str  # of the aspect
    is_local: bool  # whether it changes only a few pixels

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Make an image of the value ``source`` resemble those of ``target``, in this aspect."""


@dataclass(frozen=True)
class Appearance:
    """A sequence of edits that gives an image of one value the appearance of another.

    One instance covers all pairs of values.

    Attributes
    ----------
    steps : tuple of Step
        The edits, in the order in which they are applied.
    bounds : tuple of float
        The range to which pixels are clipped after each step.
    n_channels : int
        The number of channels of the images that it was learned from.
    seed : int
        Seeds whatever is random in the edits.
    """

    steps: tuple[Step, ...]
    bounds: tuple[float, float]
    n_channels: int
    seed: int

    @property
    def aspects(self) -> list[str]:
        """The names of the aspects that the steps edit, in order and without repeats."""
        return list(dict.fromkeys(step.name for step in self.steps))

    def only(self, aspects: Collection[str]) -> "Appearance":
        """Return a copy with only the steps that edit these aspects."""
        return replace(self, steps=tuple(step for step in self.steps if step.name in aspects))

    def apply(
        self, image: np.ndarray, source: int, target: int, key: int, *, as_control: bool = False
    ) -> np.ndarray:
        """Give a channels-first image of the value ``source`` the appearance of ``target``.

        The same ``key`` gives the same random draws. With ``as_control``, each step is replaced by
        a random change of the same size.
        """
        if source == target or not self.steps:
            return image

        if len(image) != self.n_channels:
            # A grey image among colour ones, or the reverse. Edit a converted copy, and convert
            # only the change back, so that the image keeps its colours.
            learned_shape = (self.n_channels, *image.shape[1:])
            converted = sized_like(image, np.empty(learned_shape))
            edited = self.apply(converted, source, target, key, as_control=as_control)
            return image + sized_like(edited - converted, image)

        for position, step in enumerate(self.steps):
            rng = np.random.default_rng([self.seed, position, key])
            edited = step.apply(image, source, target, rng).clip(*self.bounds)
            if as_control:
                random_change = _randomise(edited - image, step.is_local, rng)
                edited = (image + random_change).clip(*self.bounds)
            image = edited.astype(image.dtype, copy=False)
        return image

    def apply_to_sample(self, sample: Sample, targets: np.ndarray) -> Sample:
        """Edit a sample, so that the images of each value ``i`` resemble ``targets[i]``'s."""
        pixels = np.empty_like(sample.pixels)
        for row, source in enumerate(sample.codes):
            pixels[row] = self.apply(sample.pixels[row], source, targets[source], key=row)
        return replace(sample, pixels=pixels)


def _randomise(change: np.ndarray, is_local: bool, rng: np.random.Generator) -> np.ndarray:
    """Return a random change to an image that is as large as ``change``.

    A local change keeps its pixels, and gets random signs. Any other becomes a smooth random field.
    """
    size = change.shape[1:]
    if is_local:
        return change * rng.choice([-1, 1], size)
    coarse_noise = rng.normal(size=(1, 4, 4))
    field = resized_array(coarse_noise, size)
    root_mean_square = np.sqrt((change**2).mean(axis=(1, 2), keepdims=True))
    return root_mean_square * (field - field.mean()) / field.std()


class TransferredImages(Images):
    """Images that are given another value's appearance as they are read.

    ``moves`` has the shape ``(n_images, 2)``: each image's value, and the one to resemble.
    """

    def __init__(
        self, source: Images, appearance: Appearance, moves: np.ndarray, as_control: bool = False
    ) -> None:
        super().__init__(len(source))
        self.source = source
        self.appearance = appearance
        self.moves = moves
        self.as_control = as_control
        self.is_random = source.is_random

    @property
    def is_raw(self) -> bool:
        return self.source.is_raw

    def _load(self, index: np.ndarray) -> tuple[Any, Any]:
        return next(iter(self._load_many([index])))

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[tuple[Any, Any]]:
        batch_size = len(indices[0])
        batches = self.source.take(np.concatenate(indices)).batches(batch_size)
        for batch, index in zip(batches, indices, strict=True):
            edited = [
                self._edit(image, row, int(image_id))
                for image, row, image_id in zip(batch.pixels, index, batch.ids, strict=True)
            ]
            yield edited, batch.labels

    def _edit(self, image: np.ndarray, row: int, image_id: int) -> np.ndarray:
        self._check_image(image)
        source, target = self.moves[row]
        return self.appearance.apply(
            image, source, target, key=image_id, as_control=self.as_control
        )

    def _check_image(self, image: np.ndarray) -> None:
        """Refuse an image that is unlike those that the appearance was learned from."""
        n_channels = len(image)
        n_learned = self.appearance.n_channels
        either_is_grey = n_channels == 1 or n_learned == 1
        if n_channels != n_learned and not either_is_grey:
            raise InputError(
                f"X has {n_channels} channels, but the edits were learned on {n_learned}.", "X"
            )

        low, high = self.appearance.bounds
        tolerance = 0.01
        if image.min() < low - tolerance or image.max() > high + tolerance:
            raise InputError(
                "X has pixels outside 0..1, but the edits were learned on pixels in 0..1.", "X"
            )
