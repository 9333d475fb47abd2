import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from skshortcut._stats import auc_gaps, rate_gaps


def test_rates_and_patients_are_those_of_each_value_and_of_the_rest(rng):
    hits, among = rng.random((2, 200)) < 0.7
    codes = rng.integers(3, size=200)
    patients = rng.integers(60, size=200)
    gaps = rate_gaps(hits, among, codes, patients)
    for code in range(3):
        assert gaps.own.values[code] == pytest.approx(hits[among & (codes == code)].mean())
        assert gaps.rest.values[code] == pytest.approx(hits[among & (codes != code)].mean())
        assert gaps.n_patients[code] == len(set(patients[among & (codes == code)]))


@pytest.mark.parametrize("images_per_patient", [1, 4])
def test_the_bounds_are_newcombes_from_jeffreys_intervals_of_the_patients(images_per_patient):
    # 10 of 21 patients are hits, which is worth 20 trials after Bessel's correction; and 12 of 12.
    patients = np.repeat(np.arange(33), images_per_patient)
    hits = patients >= 11
    codes = (patients >= 21).astype(int)
    low, high = rate_gaps(hits, np.ones_like(hits), codes, patients).bounds(0.05)

    rate = 10 / 21
    group_low, group_high = stats.beta(20 * rate + 0.5, 20 * (1 - rate) + 0.5).ppf([0.05, 0.95])
    rest_low = stats.beta(12.5, 0.5).ppf(0.05)
    assert low[0] == pytest.approx(1 - rate - np.hypot(1 - rest_low, group_high - rate))
    assert high[0] == pytest.approx(1 - group_low)
    assert_allclose([low[1], high[1]], [-high[0], -low[0]])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_aucs_equal_scikit_learns_within_each_value(n_classes, rng):
    labels = np.arange(120) % n_classes  # With equal classes, pooling their pairs is averaging.
    codes = np.arange(120) // 60
    margins = (rng.normal(size=(120, n_classes)) + np.eye(n_classes)[labels]).round()
    scored = slice(1, 2) if n_classes == 2 else slice(None)
    truth = np.eye(n_classes)[labels]
    expected = [
        roc_auc_score(truth[codes == code, scored], margins[codes == code, scored])
        for code in range(2)
    ]
    gaps = auc_gaps(margins, labels, codes, None)
    assert_allclose(gaps.own.values, expected)
    assert_allclose(gaps.rest.values, expected[::-1])
    assert gaps.n_patients.tolist() == [60 - 60 // n_classes] * 2


def test_the_bounds_of_a_gap_in_auc_cover_with_correlated_images(rng):
    patients = np.repeat(np.arange(120), 3)
    labels = patients % 2
    codes = (patients >= 40).astype(int)
    shifts = np.array([0.5, 1.5])
    true_gap = np.diff(stats.norm.cdf(shifts / np.sqrt(2)))[0]
    covers = []
    for _ in range(300):
        noise = 0.8 * rng.normal(size=120)[patients] + 0.6 * rng.normal(size=360)
        score = shifts[codes] * labels + noise
        low, high = auc_gaps(np.c_[-score, score], labels, codes, patients).bounds(0.05)
        covers.append(low[0] < true_gap < high[0])
    assert 0.85 < np.mean(covers) < 0.96
