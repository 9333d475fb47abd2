import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skshortcut._stats import (
    assign_folds,
    balanced_order,
    bootstrap_weights,
    hold_out,
    join_copies,
    stratified_folds,
)


def test_copies_and_groups_link_images_in_chains():
    ids = np.array([7, 8, 8, 9, 5, 6])
    groups = np.array(["a", "a", "b", "b", "c", "d"])
    assert pd.factorize(join_copies(ids, groups))[0].tolist() == [0, 0, 0, 0, 1, 2]
    assert pd.factorize(join_copies(ids, None))[0].tolist() == [0, 1, 1, 2, 3, 4]
    assert join_copies(np.arange(6), None) is None


def test_patients_with_the_rare_label_are_spread_evenly_over_the_folds():
    patients = np.arange(200) // 2
    labels = np.ones(200, dtype=int)
    labels[:40:2] = 0  # Twenty patients have one image of the rare label.
    fold = assign_folds(np.arange(200), labels, patients, 5, seed=0)
    assert_array_equal(fold[::2], fold[1::2])
    assert np.bincount(fold).tolist() == [40] * 5
    assert np.bincount(fold[labels == 0]).tolist() == [4] * 5
    assert (assign_folds(np.arange(200), labels, patients, 5, seed=1) != fold).any()


def test_labels_take_turns_until_one_runs_out():
    labels = np.repeat([0, 1, 2], [20, 4, 4])
    order = balanced_order(np.arange(28), labels, seed=0)
    assert sorted(order) == list(range(28))
    assert np.sort(labels[order[:12]].reshape(4, 3)).tolist() == [[0, 1, 2]] * 4


@pytest.mark.parametrize("n_patients", [20, 150])
def test_folds_are_stratified_and_split_no_patient(n_patients):
    patients = np.repeat(np.arange(n_patients), 2)
    labels = patients % 2
    folds = stratified_folds(labels, patients, 5, seed=0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(labels)))
    for train, test in folds:
        assert len(train) + len(test) == len(labels)
        assert set(patients[train]).isdisjoint(patients[test])
        assert labels[test].mean() == pytest.approx(0.5, abs=0.25)


def test_a_rare_class_limits_the_folds():
    labels = np.repeat([0, 1], [20, 3])
    assert len(stratified_folds(labels, None, 5, seed=0)) == 3
    one_ill_patient = np.minimum(np.arange(23), 20)
    assert stratified_folds(labels, one_ill_patient, 5, seed=0, strict=False) == []
    with pytest.raises(ValueError, match="only 1 sample, or 1 group"):
        stratified_folds(labels, one_ill_patient, 5, seed=0)


@pytest.mark.parametrize("fraction", [0.001, 0.01, 0.2, 0.35, 0.9])
def test_the_fraction_is_held_out_of_each_class(fraction):
    labels = np.repeat([0, 1], [600, 400])
    train, test = hold_out(labels, None, fraction, seed=0)
    assert sorted([*train, *test]) == list(range(1000))
    assert np.bincount(labels[test]) / [600, 400] == pytest.approx(fraction, abs=0.01)


def test_the_bootstrap_draws_as_many_whole_patients_as_there_are():
    weights = bootstrap_weights(40, np.arange(40) // 2, seed=0, n_resamples=500)
    assert weights.shape == (501, 40)
    assert (weights[0] == 1).all()
    assert_array_equal(weights[:, ::2], weights[:, 1::2])
    assert (weights.sum(axis=1) == 40).all()
    assert np.mean(weights[1:] == 0) == pytest.approx((1 - 1 / 20) ** 20, abs=0.02)


@pytest.mark.parametrize("n_patients", [20, 150])
def test_no_choice_depends_on_the_order_of_the_rows(n_patients, rng):
    patients = np.repeat(np.arange(n_patients), 2)
    labels = rng.integers(2, size=len(patients))

    def choices(ids):
        """Make each choice with the rows in this order, and express it by id."""
        by_id = np.argsort(ids)
        _, first_fold = stratified_folds(labels[ids], patients[ids], 3, seed=0)[0]
        _, held_out = hold_out(labels[ids], patients[ids], 0.25, seed=0)
        return [
            join_copies(ids, patients[ids])[by_id],
            assign_folds(ids, labels[ids], patients[ids], 3, seed=0)[by_id],
            ids[balanced_order(ids, labels[ids], seed=0)],
            np.sort(ids[first_fold]),
            np.sort(ids[held_out]),
            bootstrap_weights(len(ids), patients[ids], seed=0, n_resamples=3)[:, by_id],
        ]

    ids = np.arange(len(patients))
    np.testing.assert_equal(choices(rng.permutation(ids)), choices(ids))
