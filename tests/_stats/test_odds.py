import numpy as np
import pytest
from scipy import stats

from skshortcut._stats import odds_ratios


def test_each_cell_is_tested_as_fisher_does(rng):
    codes, labels = rng.integers(3, size=(2, 90))
    odds = odds_ratios(codes, labels, None, 0.05)
    for value, label in np.ndindex(3, 3):
        table = stats.contingency.crosstab(codes == value, labels == label).count
        (a, b), (c, d) = table + 0.5
        side = "greater" if a * d > b * c else "less"
        assert odds.p_value[value, label] == pytest.approx(stats.fisher_exact(table, side).pvalue)
        assert odds.log_ratio[value, label] == pytest.approx(np.log(a * d / (b * c)))
        error = np.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
        assert odds.margin[value, label] == pytest.approx(1.96 * error, rel=1e-4)


def test_more_images_of_the_same_patients_add_no_evidence(rng):
    codes, labels = rng.integers(2, size=(2, 50))
    patients = np.repeat(np.arange(50), rng.integers(1, 8, size=50))
    repeated = odds_ratios(codes[patients], labels[patients], patients, 0.05)
    assert repeated.p_value == pytest.approx(odds_ratios(codes, labels, None, 0.05).p_value)
