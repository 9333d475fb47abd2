import numpy as np
import pytest
from scipy import stats

from skshortcut._stats import ProbeResults, retraining_test

N_LAYERS = 4


def probed(answers, confidence=0.5, depths=None):
    """Make a model of two classes whose votes give its own answers the share ``confidence``."""
    answers = answers.astype(int)
    depths = np.arange(len(answers)) % N_LAYERS if depths is None else depths
    shares = np.where(answers[:, None] == np.arange(2), confidence, 1 - np.asarray(confidence))
    return ProbeResults(depths, shares, answers)


def compare(clean, shortcut, patients=None, paired=True, alpha=0.05):
    return retraining_test(clean, shortcut, N_LAYERS, patients, paired=paired, alpha=alpha)


def test_the_vote_test_is_a_t_test_of_spiegelhalters_terms():
    is_flipped = np.arange(1000) < 125
    result = compare([probed(np.zeros(1000), 0.9)], [probed(is_flipped, 0.6)])
    terms = (is_flipped - 0.1) * (1 - 2 * 0.1)
    expected = stats.ttest_1samp(terms, 0, alternative="greater")
    assert result.method == "vote test"
    assert result.statistics == pytest.approx({"disagreement": 0.125, "contradiction": 0.02})
    assert result.pvalue == pytest.approx(2 * expected.pvalue, rel=0.05)


@pytest.mark.parametrize(("alpha", "expected"), [(0.05, True), (0.01, False)])
def test_the_vote_test_honours_alpha_in_either_order(alpha, expected):
    models = [probed(np.zeros(1000), 0.9)], [probed(np.arange(1000) < 125, 0.6)]
    assert compare(*models, alpha=alpha).significant == expected
    assert compare(*reversed(models), alpha=alpha).significant == expected


def test_answers_that_are_drawn_at_the_vote_shares_are_rejected_as_often_as_alpha_says(rng):
    rejected = []
    for _ in range(500):
        confidence = rng.uniform(0.5, 0.9, size=(300, 1))
        clean = probed(np.zeros(300), confidence)
        retrained = probed(rng.random(300) > confidence[:, 0])
        rejected.append(compare([clean], [retrained], alpha=0.4).significant)
    # The retrained model's votes are even, so only one of the two directions can reject.
    assert np.mean(rejected) == pytest.approx(0.2, abs=0.05)


def test_images_of_one_patient_count_once():
    models = [probed(np.zeros(1000), 0.9)], [probed(np.arange(1000) < 150, 0.6)]
    assert compare(*models).significant
    assert not compare(*models, patients=np.arange(1000) // 25).significant


def test_equal_answers_never_differ_even_where_they_overrule_the_votes():
    answers = np.arange(200) % 2
    assert compare([probed(answers, 0.1)], [probed(answers, 0.9)]).pvalue == 1


def test_the_vote_test_takes_many_classes():
    answers = np.arange(300) % 10
    shares = np.where(answers[:, None] == np.arange(10), 0.55, 0.05)
    clean = ProbeResults(np.zeros(300), shares, answers)
    shifted = ProbeResults(np.zeros(300), np.roll(shares, 1, axis=1), (answers + 1) % 10)
    result = compare([clean], [shifted])
    assert result.significant
    assert result.statistics["contradiction"] == pytest.approx(0.55**2 + 9 * 0.05**2 - 0.05)


def test_the_permutation_test_equals_scipys(rng):
    answers = rng.random((7, 200)) < np.repeat([0.2, 0.22], [3, 4])[:, None]
    n_different = (answers[:, None] != answers).sum(axis=2)
    expected = stats.permutation_test(
        (np.arange(3), np.arange(3, 7)),
        lambda first, second: n_different[np.ix_(first, second)].sum(),
        alternative="greater",
    )
    models = [probed(row) for row in answers]
    result = compare(models[:3], models[3:])
    assert result.method == "permutation test"
    assert result.pvalue == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(
    ("n_clean", "n_shortcut", "alpha", "smallest_pvalue"),
    [(3, 3, 0.05, None), (3, 3, 0.1, 0.1), (4, 3, 0.05, 1 / 35), (4, 3, 0.01, None)],
)
def test_seeds_are_permuted_only_if_they_can_reach_alpha(
    n_clean, n_shortcut, alpha, smallest_pvalue
):
    clean = [probed(np.zeros(200), 0.9)] * n_clean
    shortcut = [probed(np.arange(200) < 100, 0.9)] * n_shortcut
    result = compare(clean, shortcut, alpha=alpha)
    assert result.significant
    if smallest_pvalue is None:
        assert result.method == "vote test"
    else:
        assert result.pvalue == pytest.approx(smallest_pvalue)


def test_seeds_are_not_permuted_if_the_sample_of_splits_cannot_reach_alpha():
    clean = [probed(np.zeros(200), 0.9)] * 9
    shortcut = [probed(np.arange(200) < 100, 0.9)] * 8
    result = compare(clean, shortcut, alpha=1e-4)
    assert result.significant
    assert result.method == "vote test"


def test_unpaired_models_are_compared_by_their_depths_and_only_with_enough_seeds():
    clean = [probed(np.zeros(200))] * 4
    shortcut = [probed(np.zeros(90), depths=np.zeros(90))] * 3
    assert compare(clean, shortcut, paired=False).pvalue == pytest.approx(1 / 35)
    assert np.isnan(compare(clean[:1], shortcut[:1], paired=False).pvalue)
