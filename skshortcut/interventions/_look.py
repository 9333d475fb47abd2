"""All the ways in which the values' images differ, learned one after another."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from skshortcut.images._internal import resized_array
from skshortcut.interventions._colour import learn_colour
from skshortcut.interventions._edits import sized_like
from skshortcut.interventions._layout import learn_layout
from skshortcut.interventions._patch import learn_patches
from skshortcut.interventions._sample import Aspect, Sample
from skshortcut.interventions._texture import learn_noise, learn_sharpness

_LEARNERS = (learn_layout, learn_colour, learn_noise, learn_sharpness, learn_patches)
_N_TRIED = 128  # images on which the candidates are compared
_LEAST_GAINS = 0.03, 0.01  # of the distance between the values: what is left, and what there was


@dataclass(frozen=True)
class Look:
    """The steps that take an image from one value's look to another's, within ``bounds``."""

    steps: tuple[Aspect, ...]
    bounds: tuple[float, float]
    n_channels: int
    seed: int

    @property
    def aspects(self) -> list[str]:
        return list(dict.fromkeys(step.name for step in self.steps))

    def only(self, aspects: Collection[str]) -> "Look":
        """Keep some of the aspects."""
        return replace(self, steps=tuple(step for step in self.steps if step.name in aspects))

    def apply(
        self, image: np.ndarray, source: int, target: int, key: int, *, as_control: bool = False
    ) -> np.ndarray:
        """Edit a channels-first image. ``key`` sets what is random in it.

        The control changes it by as much as each step would, in a direction drawn at random.
        """
        if source == target or not self.steps:
            return image
        if len(image) != self.n_channels:  # a grey image among colour ones, or the reverse
            like = np.empty((self.n_channels, *image.shape[1:]))
            edited = self.apply(sized_like(image, like), source, target, key, as_control=as_control)
            return image + sized_like(edited - sized_like(image, like), image)
        for position, step in enumerate(self.steps):
            rng = np.random.default_rng([self.seed, position, key])
            edited = step.apply(image, source, target, rng).clip(*self.bounds)
            if as_control:
                edited = (image + _scrambled(edited - image, step.is_local, rng)).clip(*self.bounds)
            image = edited.astype(image.dtype, copy=False)
        return image

    def move(self, sample: Sample, targets: np.ndarray) -> Sample:
        """Give each image the look of the target of its value."""
        moved = np.empty_like(sample.pixels)
        for row, code in enumerate(sample.codes):
            moved[row] = self.apply(sample.pixels[row], code, targets[code], row)
        return sample.with_pixels(moved)


def _scrambled(change: np.ndarray, is_local: bool, rng: np.random.Generator) -> np.ndarray:
    """Keep a local change's pixels and not their signs, or a diffuse change's size alone."""
    if is_local:
        return change * rng.choice([-1, 1], change.shape[1:])
    field = resized_array(rng.normal(size=(1, 4, 4)), change.shape[1:])
    size = np.sqrt((change**2).mean(axis=(1, 2), keepdims=True))
    return size * (field - field.mean()) / field.std()


def learn_look(sample: Sample, seed: int) -> Look:
    """Take the aspect that best makes the values alike, then look for another in what is left.

    A frame also changes an image's tones, and a tone curve its mean image. Learned apart, each
    would be found as both.
    """
    steps, empty = list[Aspect](), Look((), sample.bounds, sample.pixels.shape[1], seed)
    learners: list[Callable[[Sample], Aspect | None]] = list(_LEARNERS)
    commonest = np.argsort(-sample.design.shares, kind="stable")[:2]
    at_first = _distance(sample.take(slice(_N_TRIED)), sample)
    while learners:
        found = {learn: step for learn in learners if (step := learn(sample)) is not None}
        tried, trials = sample.take(slice(_N_TRIED)), []
        before = _distance(tried, sample)
        for learn, step in found.items():
            for target in commonest:  # adding noise or a mark is exact, and removing it is not
                look = replace(empty, steps=(step,), seed=seed + len(steps))
                move = look, np.full(sample.n_values, target)
                trials.append((_distance(move[0].move(tried, move[1]), sample), learn, move))
        least_gain = max(np.multiply(_LEAST_GAINS, [before, at_first]))
        if not trials or min(trial[0] for trial in trials) > before - least_gain:
            break
        _, learn, (look, targets) = min(trials, key=lambda trial: trial[0])
        steps.append(found[learn])
        learners = [other for other in found if other is not learn]
        sample = look.move(sample, targets)
    return replace(empty, steps=tuple(steps))


def _distance(tried: Sample, whole: Sample) -> float:
    """Sum up how much the values differ apart from severity. No one statistic can dominate."""
    total, shares = 0.0, tried.design.shares
    for kind, found in tried.differences.items():
        effects, scale = found.apart_from(whole.severity), whole.differences[kind]
        for distances in (effects / scale.spread, effects @ scale.whitening):
            total += shares @ np.log1p((2 * distances) ** 2).mean(axis=1)
    return float(total)
