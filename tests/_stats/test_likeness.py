import numpy as np
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances
from sklearn.preprocessing import normalize

from skshortcut._stats import approximate_neighbours, nearest_of_others, unit_rows


def test_rows_are_scaled_as_scikit_learn_does(rng):
    rows = np.r_[rng.normal(size=(5, 3)), np.zeros((1, 3))]
    assert_allclose(unit_rows(rows), normalize(rows))


def test_the_neighbours_of_few_rows_equal_brute_force(rng):
    rows = rng.normal(size=(700, 10))
    expected = euclidean_distances(rows).argsort(axis=1)[:, 1:6]
    assert (approximate_neighbours(rows, 5, seed=0) == expected).all()
    assert approximate_neighbours(np.c_[[0.0, 1, 3]], 3, seed=0)[0].tolist() == [1, 2, 2]


def test_a_close_row_is_found_among_more_than_are_compared(rng):
    rows = rng.normal(size=(12_000, 30)).astype(np.float32)
    rows[-200:] = rows[:200] + 0.3 * rng.normal(size=(200, 30))
    assert (approximate_neighbours(rows, 3, seed=0)[-200:, 0] == np.arange(200)).all()


def test_neighbours_equal_brute_force_without_the_same_patient(rng):
    patients = np.arange(600) // 3
    rows = 5 + rng.normal(size=(200, 8))[patients] + 0.1 * rng.normal(size=(600, 8))
    distances = cosine_distances(rows - rows.mean(axis=0))
    distances[patients[:, None] == patients] = np.inf
    expected = distances.argsort(axis=1)[:, :4]
    assert (np.sort(nearest_of_others(rows, patients, 4)) == np.sort(expected)).all()
