from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from skshortcut._stats import resampled_auc, resampled_group_aucs


def test_weighted_auc_equals_scikit_learns(rng):
    score, positive, weights = (
        rng.integers(9, size=70),
        rng.random(70) < 0.4,
        rng.integers(3, size=(4, 70)),
    )
    expected = [roc_auc_score(positive, score, sample_weight=row) for row in weights]
    assert_allclose(resampled_auc(score, positive, weights), expected)


def test_each_groups_positives_are_ranked_against_all_negatives(rng):
    score, positive = rng.integers(9, size=90), rng.random(90) < 0.5
    group, weights = rng.integers(3, size=90), rng.random((4, 90))
    expected = [
        [
            roc_auc_score(positive, score, sample_weight=w * (~positive | (group == g)))
            for g in range(3)
        ]
        for w in weights
    ]
    assert_allclose(resampled_group_aucs(score, positive, group, weights), expected)
