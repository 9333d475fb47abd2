from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from skshortcut._stats import resampled_auc


def test_weighted_auc_equals_scikit_learns(rng):
    score, positive, weights = (
        rng.integers(9, size=70),
        rng.random(70) < 0.4,
        rng.integers(3, size=(4, 70)),
    )
    expected = [roc_auc_score(positive, score, sample_weight=row) for row in weights]
    assert_allclose(resampled_auc(score, positive, weights), expected)
