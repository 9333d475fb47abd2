import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from skshortcut._stats import (
    attribute_auc,
    auc,
    balanced_auc,
    bootstrap_weights,
    bounded_interval,
    interval,
    mean_over_classes,
    resampled_auc,
    resampled_group_aucs,
    standard_error,
)


def auc_over_pairs(score, positive, strata):
    concordant = (np.sign(score[:, None] - score) + 1) / 2
    is_pair = positive[:, None] & ~positive & (strata[:, None] == strata)
    return concordant[is_pair].mean()


def balancing_weights(positive, codes):
    weights = np.zeros(len(codes))
    for code in np.unique(codes):
        cells = [(codes == code) & positive, (codes == code) & ~positive]
        if all(cell.any() for cell in cells):
            for cell in cells:
                weights[cell] = np.sum(codes == code) / cell.sum()
    return weights


def jackknife_error(statistic, patients):
    values = np.array([statistic(patients != patient) for patient in np.unique(patients)])
    return np.sqrt((len(values) - 1) * values.var())


@pytest.fixture
def cases(rng):
    """Tied scores of 100 patients, at three sites that differ in prevalence and in AUC."""
    patients = np.repeat(np.arange(100), 3)
    site = rng.integers(3, size=100)[patients]
    positive = rng.random(100)[patients] < 0.3 + 0.2 * site
    score = 3 * (site - 1) * positive + rng.normal(size=100)[patients] + rng.normal(size=300) / 2
    return score.round(), positive, patients, site


def test_weighted_auc_equals_scikit_learns(rng):
    score = rng.integers(9, size=70)
    positive = rng.random(70) < 0.4
    weights = rng.integers(3, size=(4, 70))
    expected = [roc_auc_score(positive, score, sample_weight=row) for row in weights]
    assert_allclose(resampled_auc(score, positive, weights), expected)


def test_each_groups_positives_are_ranked_against_all_negatives(rng):
    score = rng.integers(9, size=90)
    positive = rng.random(90) < 0.5
    group = rng.integers(3, size=90)
    weights = rng.random((4, 90))
    expected = [
        [
            roc_auc_score(positive, score, sample_weight=w * (~positive | (group == g)))
            for g in range(3)
        ]
        for w in weights
    ]
    assert_allclose(resampled_group_aucs(score, positive, group, weights), expected)


def test_the_auc_and_its_error_agree_with_scikit_learn_and_the_cluster_bootstrap(cases):
    score, positive, patients, _ = cases
    estimate = auc(score, positive, patients)
    assert estimate.value == pytest.approx(roc_auc_score(positive, score))
    assert estimate.n_patients == min(positive.sum(), (~positive).sum()) / 3
    resampled = resampled_auc(score, positive, bootstrap_weights(300, patients, seed=0))
    assert standard_error(estimate, patients)[0] == pytest.approx(resampled.std(), rel=0.07)


def test_the_auc_within_strata_agrees_with_all_pairs_and_the_jackknife(cases):
    score, positive, patients, site = cases
    estimate = auc(score, positive, patients, within=site)
    assert estimate.value == pytest.approx(auc_over_pairs(score, positive, site))
    expected = jackknife_error(
        lambda rows: auc_over_pairs(score[rows], positive[rows], site[rows]), patients
    )
    assert standard_error(estimate, patients)[0] == pytest.approx(expected, rel=0.05)


def test_the_balanced_auc_agrees_with_scikit_learn_and_the_jackknife(cases):
    score, positive, patients, site = cases
    site[np.flatnonzero(positive)[:6]] = 3  # Only positives, so it cannot be balanced.

    def recompute(rows):
        return balanced_auc(score[rows], positive[rows], None, site[rows]).value

    estimate = balanced_auc(score, positive, patients, site)
    weights = balancing_weights(positive, site)
    assert estimate.value == pytest.approx(roc_auc_score(positive, score, sample_weight=weights))
    assert not estimate.influence[site == 3].any()
    error, _ = standard_error(estimate, patients)
    assert error == pytest.approx(jackknife_error(recompute, patients), rel=0.05)


def test_the_balanced_auc_does_not_depend_on_the_order_of_the_rows(cases, rng):
    score, positive, patients, _ = cases
    codes = rng.integers(80, size=300)  # Many cells have one image.
    order = rng.permutation(300)
    estimate = balanced_auc(score, positive, patients, codes)
    shuffled = balanced_auc(score[order], positive[order], patients[order], codes[order])
    assert_allclose(shuffled.influence, estimate.influence[order], atol=1e-12)


def test_intervals_cover_where_a_cell_has_one_image(rng):
    site = np.repeat([0, 1], [61, 60])
    positive = np.repeat([False, True, False, True], [60, 1, 20, 40])
    true_auc = stats.norm.cdf(1 / np.sqrt(2))
    covers_auc = []
    covers_difference = []
    for _ in range(200):
        scores = rng.normal(size=(2, 121)) + positive
        first, second = [balanced_auc(score, positive, None, site) for score in scores]
        _, low, high = bounded_interval(first, None, 0.05)
        covers_auc.append(low < true_auc < high)
        _, low, high = interval(first - second, None, 0.05)
        covers_difference.append(low < 0 < high)
    assert np.mean(covers_auc) > 0.92
    assert np.mean(covers_difference) > 0.92


def test_an_attribute_is_scored_by_its_prevalence_in_the_other_folds(rng):
    codes = rng.integers(25, size=90)
    positive = rng.random(90) < codes / 25
    fold = np.arange(90) % 3
    score = np.empty(90)
    for row in range(90):
        is_training = fold != fold[row]
        peers = positive[is_training & (codes == codes[row])]
        score[row] = (peers.sum() + positive[is_training].mean()) / (len(peers) + 1)
    expected = auc_over_pairs(score, positive, fold)
    assert attribute_auc(codes, positive, None, fold).value == pytest.approx(expected)


def test_the_mean_over_classes_agrees_with_scikit_learn_and_the_jackknife(rng):
    labels = np.arange(90) % 3
    margins = rng.normal(size=(90, 3)) + np.eye(3)[labels]
    estimate = mean_over_classes(auc, margins, labels)
    assert estimate.value == pytest.approx(roc_auc_score(np.eye(3)[labels], margins))

    def macro_auc(rows):
        one_stratum = np.zeros(rows.sum())
        aucs = [auc_over_pairs(margins[rows, c], labels[rows] == c, one_stratum) for c in range(3)]
        return np.mean(aucs)

    expected = jackknife_error(macro_auc, np.arange(90))
    assert standard_error(estimate, None)[0] == pytest.approx(expected, rel=0.05)


def test_classes_of_one_image_still_show_the_error_of_their_mean(rng):
    margins = rng.normal(size=(60, 60))
    estimate = mean_over_classes(auc, margins, np.arange(60))
    error_of_uniform_mean = np.sqrt(1 / 12 / 60)
    assert standard_error(estimate, None)[0] == pytest.approx(error_of_uniform_mean, rel=0.2)


def test_without_pairs_the_auc_is_undefined():
    score = np.arange(4.0)
    labels = np.array([0, 0, 1, 1])
    assert np.isnan(auc(score, labels > 1).value)
    assert np.isnan(auc(score, labels == 1, within=labels).value)
    assert np.isnan(balanced_auc(score, labels == 1, None, labels).value)
    assert np.isnan(mean_over_classes(auc, np.eye(4), np.zeros(4, dtype=int)).value)
