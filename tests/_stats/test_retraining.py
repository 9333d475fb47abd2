import numpy as np
import pytest
from scipy import stats

from skshortcut._stats import (
    ProbeResults,
    depth_counts,
    divergence_terms,
    looks_swapped,
    noise_level,
    resampled_terms,
    significance,
)

N_LAYERS = 4


def probed(answers=None, depths=None, *, confidence=0.5, error=0.5):
    """Make a model of 200 images. By default it is unsure, and often wrong in training."""
    answers = np.zeros(200, dtype=int) if answers is None else answers.astype(int)
    depths = np.arange(200.0) % N_LAYERS if depths is None else depths.astype(float)
    votes = np.where(answers[:, None] == np.arange(2), confidence, 1 - confidence)
    return ProbeResults(depths, votes, answers[:, None], error)


def compare(clean, shortcut, alpha=0.05):
    return significance(clean, shortcut, N_LAYERS, paired=True, alpha=alpha)


@pytest.mark.parametrize(
    ("n_flipped", "confidence", "contradiction", "expected"),
    [(30, 0.9, 0.15, True), (30, 0.7, 0, False), (16, 0.9, 0.08, False)],
)
def test_contradictions_must_be_confident_and_beyond_sampling_noise(
    n_flipped, confidence, contradiction, expected
):
    shortcut = probed(np.arange(200) < n_flipped, confidence=confidence)
    result = compare([probed(confidence=0.9)], [shortcut])
    assert result.method == "calibrated rule"
    assert result.statistics["disagreement"] == pytest.approx(n_flipped / 200)
    assert result.statistics["contradiction"] == pytest.approx(contradiction)
    assert result.significant == expected


@pytest.mark.parametrize(("n_images", "expected"), [(200, True), (12, False)])
def test_depths_alone_count_if_there_are_enough_images(n_images, expected):
    rows = np.arange(n_images)
    clean = probed().take(rows)
    shortcut = probed(depths=np.zeros(200)).take(rows)
    result = significance([clean], [shortcut], N_LAYERS, paired=False, alpha=0.05)
    assert result.significant == expected


def test_the_permutation_test_equals_scipys(rng):
    answers = rng.random((7, 200)) < np.repeat([0.2, 0.22], [3, 4])[:, None]
    disagreement = (answers[:, None] != answers).mean(axis=2)
    disagreement_counts = np.rint(200 * disagreement)
    expected = stats.permutation_test(
        (np.arange(3), np.arange(3, 7)),
        lambda first, second: disagreement_counts[np.ix_(first, second)].sum(),
        alternative="greater",
    )
    models = [probed(row) for row in answers]
    result = compare(models[:3], models[3:])
    assert result.method == "permutation test"
    assert result.pvalue == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(
    ("error", "confidence", "pvalue", "expected"),
    [(0.4, 0.5, 0.05, True), (0.6, 0.5, 0.1, False), (0.6, 0.9, 0.1, True)],
)
def test_a_tie_with_the_reverse_split_goes_to_the_easier_task_or_to_the_rule(
    error, confidence, pvalue, expected
):
    clean = [probed(confidence=confidence)] * 3
    shortcut = [probed(np.arange(200) < 60, confidence=confidence, error=error)] * 3
    result = compare(clean, shortcut)
    assert result.pvalue == pytest.approx(pvalue)
    assert result.significant == expected
    assert not compare(clean, shortcut, alpha=0.01).significant
    assert looks_swapped(clean, shortcut) == (error > 0.5)


def test_one_pair_of_alike_models_exceeds_the_noise_level_as_often_as_alpha_says(rng):
    depths = rng.integers(N_LAYERS, size=(2, 200))
    noise = noise_level([[probed(depths=row)] for row in depths], N_LAYERS, alpha=0.1)
    assert noise.source == "image sampling"
    clean_counts, shortcut_counts = rng.multinomial(200, [0.25] * N_LAYERS, size=(2, 2000))
    largest_terms = divergence_terms(clean_counts, shortcut_counts).max(axis=1)
    assert np.mean(largest_terms > noise.bits) == pytest.approx(0.1, abs=0.04)


def test_with_several_seeds_the_noise_is_what_separates_models_of_one_side():
    seeds = [probed(), probed(depths=np.arange(200) % 3)]
    noise = noise_level([seeds, [probed(depths=np.zeros(200))]], N_LAYERS, alpha=0)
    first, second = [depth_counts(model.depths, N_LAYERS) for model in seeds]
    assert noise.source == "retraining"
    assert noise.bits == pytest.approx(divergence_terms(second, first).max())


def test_paired_models_are_resampled_together():
    sides = [[probed()], [probed()]]
    patients = [[np.arange(200)], [np.arange(200)]]
    assert not resampled_terms(sides, N_LAYERS, patients, paired=True).any()
    # By the delta method, a term is the difference of two independent shares, in bits.
    expected = np.sqrt(2 * 0.25 * 0.75 / 200) / np.log(2)
    terms = resampled_terms(sides, N_LAYERS, patients, paired=False)
    assert terms.std() == pytest.approx(expected, rel=0.1)
