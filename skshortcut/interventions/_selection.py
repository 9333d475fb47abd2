"""Learning an appearance, by greedy forward selection of its steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skshortcut.interventions._appearance import Appearance, Step
from skshortcut.interventions._colour import learn_colour
from skshortcut.interventions._layout import learn_layout
from skshortcut.interventions._patch import learn_patches
from skshortcut.interventions._sample import Sample
from skshortcut.interventions._texture import learn_noise, learn_sharpness

# Learns one step from a sample, or returns None if the values do not differ in that way.
Learner = Callable[[Sample], Step | None]

LEARNERS = (learn_layout, learn_colour, learn_noise, learn_sharpness, learn_patches)

# Candidate steps are compared on this many images.
N_TRIAL_IMAGES = 128

# A step is added only if it removes this share of the remaining distance between the values...
MIN_GAIN_OF_REMAINING = 0.03

# ...and this share of the distance that there was before any step.
MIN_GAIN_OF_INITIAL = 0.01

# Beyond this many standard deviations, an effect adds to the distance only logarithmically.
CAUCHY_SCALE = 0.5


class _Trial(NamedTuple):
    """A candidate step, and the distance between the values once it has edited all images alike."""

    distance: float
    learner: Learner
    appearance: Appearance
    targets: np.ndarray


def learn_appearance(sample: Sample, seed: int) -> Appearance:
    """Learn how to give an image the appearance of any of the sample's values.

    Each round adds the step that makes the values most alike, applies it to the sample, and learns
    the other steps again from what is left. They cannot be learned independently: a frame also
    changes an image's tones, and a tone curve its mean image, so each would be found as both.
    """
    n_channels = sample.pixels.shape[1]
    bounds = sample.bounds
    # Adding noise or a mark is exact and removing it is not, so both directions are tried.
    trial_targets = sample.codes_by_frequency[:2]
    initial_distance = _distance_between_values(sample.take(slice(N_TRIAL_IMAGES)), sample)

    steps: list[Step] = []
    learners: list[Learner] = list(LEARNERS)
    while learners:
        candidates = _learn_candidates(learners, sample)
        if not candidates:
            break

        subsample = sample.take(slice(N_TRIAL_IMAGES))
        trials = []
        for learner, step in candidates.items():
            appearance = Appearance((step,), bounds, n_channels, seed + len(steps))
            for target in trial_targets:
                targets = np.full(sample.n_values, target)
                edited = appearance.apply_to_sample(subsample, targets)
                distance = _distance_between_values(edited, sample)
                trials.append(_Trial(distance, learner, appearance, targets))
        best = min(trials, key=lambda trial: trial.distance)

        remaining_distance = _distance_between_values(subsample, sample)
        min_gain = max(
            MIN_GAIN_OF_REMAINING * remaining_distance, MIN_GAIN_OF_INITIAL * initial_distance
        )
        if best.distance > remaining_distance - min_gain:
            break

        steps.append(candidates[best.learner])
        learners = [learner for learner in candidates if learner is not best.learner]
        sample = best.appearance.apply_to_sample(sample, best.targets)
    return Appearance(tuple(steps), bounds, n_channels, seed)


def _learn_candidates(learners: list[Learner], sample: Sample) -> dict[Learner, Step]:
    """Run each learner, and leave out those that find no difference between the values."""
    candidates = {}
    for learner in learners:
        step = learner(sample)
        if step is not None:
            candidates[learner] = step
    return candidates


def _distance_between_values(sample: Sample, reference: Sample) -> float:
    """Measure how much the values differ in ``sample``, apart from severity.

    The severity and the scale of each statistic come from ``reference``, so that the distances of
    differently edited samples can be compared.
    """
    distance = 0.0
    for kind, differences in sample.differences.items():
        effects = differences.effects_apart_from(reference.severity)
        standardised = effects / reference.differences[kind].spread
        whitened = effects @ reference.differences[kind].whitening
        # Whitening brings out a faint difference, but plays down one that many statistics share.
        for effect_sizes in (standardised, whitened):
            # The Cauchy loss keeps any one statistic from dominating.
            loss_by_value = np.log1p((effect_sizes / CAUCHY_SCALE) ** 2).mean(axis=1)
            distance += sample.design.shares @ loss_by_value
    return float(distance)
