import numpy as np
import pytest

from skshortcut._stats import depth_counts, divergence_terms, noise_level, resampled_terms

N_LAYERS = 4
EVEN_DEPTHS = np.arange(200.0) % N_LAYERS


def test_one_pair_of_alike_models_exceeds_the_noise_level_as_often_as_alpha_says(rng):
    depths = rng.integers(N_LAYERS, size=(2, 200))
    noise = noise_level([[row] for row in depths], N_LAYERS, alpha=0.1)
    assert noise.source == "image sampling"
    clean_counts, shortcut_counts = rng.multinomial(200, [0.25] * N_LAYERS, size=(2, 2000))
    largest_terms = divergence_terms(clean_counts, shortcut_counts).max(axis=1)
    assert np.mean(largest_terms > noise.bits) == pytest.approx(0.1, abs=0.04)


def test_with_several_seeds_the_noise_is_what_separates_models_of_one_side():
    seeds = [EVEN_DEPTHS, np.arange(200) % 3]
    noise = noise_level([seeds, [np.zeros(200)]], N_LAYERS, alpha=0)
    first, second = [depth_counts(depths, N_LAYERS) for depths in seeds]
    assert noise.source == "retraining"
    assert noise.bits == pytest.approx(divergence_terms(second, first).max())


def test_paired_models_are_resampled_together():
    sides = [[EVEN_DEPTHS], [EVEN_DEPTHS]]
    patients = [[np.arange(200)], [np.arange(200)]]
    assert not resampled_terms(sides, N_LAYERS, patients, paired=True).any()
    # By the delta method, a term is the difference of two independent shares, in bits.
    expected = np.sqrt(2 * 0.25 * 0.75 / 200) / np.log(2)
    terms = resampled_terms(sides, N_LAYERS, patients, paired=False)
    assert terms.std() == pytest.approx(expected, rel=0.1)
