import numpy as np
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import cosine_distances
from sklearn.preprocessing import normalize

from skshortcut._stats import near_pairs, nearest_of_others, unit_rows


def test_rows_are_scaled_as_scikit_learn_does(rng):
    rows = np.r_[rng.normal(size=(5, 3)), np.zeros((1, 3))]
    assert_allclose(unit_rows(rows), normalize(rows))


def test_near_copies_are_found_among_rows_that_all_look_alike(rng):
    brightness = rng.normal(50, 5, size=(500, 1))
    rows = (brightness + rng.normal(size=(500, 40))).astype(np.float32)
    rows[480:] = rows[:20] + 0.05 * rng.normal(size=(20, 40))
    assert cosine_distances(rows).max() < 0.05
    assert near_pairs(rows, 0.95, seed=0).tolist() == [[row, 480 + row] for row in range(20)]


def test_neighbours_equal_brute_force_without_the_same_patient(rng):
    patients = np.arange(600) // 3
    rows = 5 + rng.normal(size=(200, 8))[patients] + 0.1 * rng.normal(size=(600, 8))
    distances = cosine_distances(rows - rows.mean(axis=0))
    distances[patients[:, None] == patients] = np.inf
    expected = distances.argsort(axis=1)[:, :4]
    assert (np.sort(nearest_of_others(rows, patients, 4)) == np.sort(expected)).all()
