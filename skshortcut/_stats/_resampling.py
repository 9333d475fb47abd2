"""Folds, samples and resamples that keep each patient's images together.

``ids`` are hashes of the images, and ``groups`` or ``patients`` say whose they are. All have shape
``(n_images,)``, as ``labels`` do. Random choices follow the ids or the groups, and not the order of
the rows. A function that is given neither has only positions to go by, so its caller should sort
the rows by id first.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from skshortcut._stats._estimates import patient_codes
from skshortcut._utils.seeds import random_keys

# The indices of the training rows, and of the held-out rows.
Split = tuple[np.ndarray, np.ndarray]

# With more groups, assigning them in rotation balances the folds too, and is much faster.
MAX_GROUPS_FOR_GREEDY_FOLDS = 100

# Keeps the folds independent of a sample that ``balanced_order`` drew with the same seed.
FOLD_SEED_OFFSET = 3

# A held-out set is made of whole folds. This many can match any fraction to half a percent.
MAX_HOLD_OUT_FOLDS = 100


def join_copies(ids: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """Number the clusters of images that are linked by being copies, or by sharing a group.

    These are the connected components of the graph that joins each distinct image to its groups.
    The result has shape ``(n_images,)``, or is ``None`` if there are no groups and no copies.
    """
    n_images = len(ids)
    distinct_ids, image_node = np.unique(ids, return_inverse=True)
    if groups is None:
        has_copies = len(distinct_ids) < n_images
        return image_node if has_copies else None

    group_node = n_images + np.unique(groups, return_inverse=True)[1]
    n_nodes = 2 * n_images
    edges = (np.ones(n_images), (image_node, group_node))
    graph = sparse.coo_array(edges, shape=(n_nodes, n_nodes))
    _, component = sparse.csgraph.connected_components(graph, directed=False)
    return component[image_node]


def assign_folds(
    ids: np.ndarray, labels: np.ndarray, patients: np.ndarray | None, n_folds: int, seed: int
) -> np.ndarray:
    """Assign patients to stratified folds, and return each image's fold; shape ``(n_images,)``.

    Patients are sorted by their rarest label, shuffled within it by their images' ids, and then
    assigned to the folds in rotation. ``labels`` are numbered from 0.
    """
    patient = patient_codes(patients, len(labels))
    n_patients = patient.max() + 1

    commonest_first = np.argsort(-np.bincount(labels), kind="stable")
    rarity_of_label = np.argsort(commonest_first)
    rarity = np.zeros(n_patients, dtype=np.intp)
    np.maximum.at(rarity, patient, rarity_of_label[labels])

    random_key = np.zeros(n_patients, dtype=np.uint64)
    np.maximum.at(random_key, patient, random_keys(ids, seed + FOLD_SEED_OFFSET))

    order = np.lexsort((random_key, rarity))
    fold = np.empty(n_patients, dtype=np.intp)
    fold[order] = np.arange(n_patients) % n_folds
    return fold[patient]


def balanced_order(ids: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Return a random order of the rows that takes one image of each label in turn.

    So its first rows, however many, are as balanced a sample as the labels allow. The result has
    shape ``(n_images,)``.
    """
    shuffled = np.argsort(random_keys(ids, seed), kind="stable")
    turn = pd.Series(shuffled).groupby(labels[shuffled]).cumcount().to_numpy()
    return shuffled[np.argsort(turn, kind="stable")]


def rarest_finding(is_present: np.ndarray) -> np.ndarray:
    """Number each image by its rarest finding, from 1, and with 0 if it has none.

    ``is_present`` has shape ``(n_images, n_findings)``. A sample that is balanced over the result
    has some images of every finding.
    """
    rarity = is_present / is_present.sum(axis=0).clip(1)
    return np.where(is_present.any(axis=1), rarity.argmax(axis=1) + 1, 0)


def _patients_by_class(labels: np.ndarray, groups: np.ndarray | None) -> pd.Series:
    patients = np.arange(len(labels)) if groups is None else groups
    return pd.Series(patients).groupby(labels).nunique()


def _check_n_folds(n_folds: int) -> None:
    if n_folds < 2:
        raise ValueError(
            "A class has only 1 sample, or 1 group, so none of it can be held out. Add more images "
            "of it."
        )


def _scikit_learn_folds(
    labels: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int
) -> list[Split]:
    splitter_class = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = splitter_class(n_folds, shuffle=True, random_state=seed)
    splits = splitter.split(labels, labels, groups)
    return [(train, test) for train, test in splits if len(test) > 0]


def stratified_folds(
    labels: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int, *, strict: bool = True
) -> list[Split]:
    """Return the training and held-out rows of shuffled, stratified folds that split no group.

    There are no more folds than the rarest class has patients. If it has only one, that is an
    error, or an empty list when not ``strict``.
    """
    n_folds = int(min(n_folds, _patients_by_class(labels, groups).min()))
    if n_folds < 2 and not strict:
        return []
    _check_n_folds(n_folds)
    if groups is None or len(pd.unique(groups)) <= MAX_GROUPS_FOR_GREEDY_FOLDS:
        return _scikit_learn_folds(labels, groups, n_folds, seed)

    label_codes = np.unique(labels, return_inverse=True)[1]
    group_codes = np.unique(groups, return_inverse=True)[1]
    # There are no ids here, so the groups' own codes decide the shuffle.
    fold = assign_folds(group_codes, label_codes, group_codes, n_folds, seed)
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(n_folds)]


def _fewest_folds_for(fraction: float) -> int:
    """Return the fewest folds of which a whole number make up about this fraction."""
    tolerance = 0.5 / MAX_HOLD_OUT_FOLDS
    for n_folds in range(2, MAX_HOLD_OUT_FOLDS):
        n_held_out = round(fraction * n_folds)
        if 0 < n_held_out < n_folds and abs(n_held_out / n_folds - fraction) <= tolerance:
            return n_folds
    return MAX_HOLD_OUT_FOLDS


def hold_out(labels: np.ndarray, groups: np.ndarray | None, fraction: float, seed: int) -> Split:
    """Return the training and held-out rows of one stratified split that divides no group.

    About ``fraction`` of the rows are held out, and at least about one in ``MAX_HOLD_OUT_FOLDS``. A
    rare class may have none among them.
    """
    n_folds = int(min(_fewest_folds_for(fraction), _patients_by_class(labels, groups).max()))
    _check_n_folds(n_folds)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = [test for _, test in _scikit_learn_folds(labels, groups, n_folds, seed)]

    # Hold out the number of folds that comes closest, but never the last.
    cumulative_shares = np.cumsum([len(fold) for fold in folds[:-1]]) / len(labels)
    n_held_out = 1 + np.abs(cumulative_shares - fraction).argmin()
    test = np.sort(np.concatenate(folds[:n_held_out]))
    train = np.setdiff1d(np.arange(len(labels)), test)
    return train, test


def bootstrap_weights(
    n_samples: int, groups: np.ndarray | None, seed: int, n_resamples: int = 1000
) -> np.ndarray:
    """Count how often each image is drawn in the cluster bootstrap, which draws whole groups.

    The result has shape ``(1 + n_resamples, n_samples)``. Its first row is all ones: the sample as
    it was observed.
    """
    group = np.arange(n_samples) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_groups = int(group.max()) + 1
    rng = np.random.default_rng(seed)
    # Bytes save memory, and suffice since a group is drawn once on average.
    weights = np.ones((1 + n_resamples, n_samples), dtype=np.uint8)
    for resample in range(1, 1 + n_resamples):
        drawn_groups = rng.integers(n_groups, size=n_groups)
        weights[resample] = np.bincount(drawn_groups, minlength=n_groups)[group]
    return weights
