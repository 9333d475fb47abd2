import numpy as np
import pytest

from skshortcut._stats import cramers_v, find_contrasts


def test_two_values_give_one_contrast_and_a_rare_value_gives_none():
    values = np.repeat(["a", "b", "", "a", "b", "c"], [10, 10, 5, 10, 12, 9])
    labels = np.repeat([0, 1], [25, 31])
    contrasts = find_contrasts(values, labels, None)
    summaries = [(c.label, c.value, len(c.rows), c.inside.sum()) for c in contrasts]
    assert summaries == [(0, "b", 20, 10), (1, "a", 31, 10), (1, "b", 31, 12)]


def test_the_sides_of_a_contrast_are_counted_in_patients():
    values = np.repeat(["a", "b"], [20, 18])
    labels = np.zeros(38, dtype=int)
    assert len(find_contrasts(values, labels, None)) == 1
    assert find_contrasts(values, labels, np.arange(38) // 2) == []


def test_cramers_v_of_two_values_is_their_correlation_without_the_missing(rng):
    codes = rng.integers(-1, 2, size=200)
    labels = rng.random(200) < 0.5 - 0.3 * codes
    correlation = np.corrcoef(codes[codes >= 0], labels[codes >= 0])[0, 1]
    assert cramers_v(codes, labels) == pytest.approx(abs(correlation))


@pytest.mark.parametrize("code", [-1, 0])
def test_cramers_v_needs_two_values(code):
    assert np.isnan(cramers_v(np.full(6, code), np.arange(6) % 2))
