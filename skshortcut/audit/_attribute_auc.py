"""How well an attribute predicts the label with no image, for the audits of models and of data."""

import numpy as np

from skshortcut._stats import Estimate, assign_folds, attribute_auc

N_FOLDS = 5


def attribute_alone_auc(
    codes: np.ndarray, is_positive: np.ndarray, patients: np.ndarray | None, seed: int
) -> Estimate:
    """Estimate the AUC of each value's share of positives, on held-out patients.

    The folds follow from the table's contents, and neither from its order nor from the names of
    its values. So two audits of one table agree.
    """
    value_sizes = np.bincount(codes)[codes]
    value_positives = np.bincount(codes, is_positive)[codes]
    sort_keys = [value_sizes, value_positives, codes, is_positive]
    if patients is not None:
        sort_keys += [np.bincount(patients)[patients], patients]
    # There are no pixels to hash, so each row's id is its place in the table, sorted by these keys.
    ids = np.lexsort(sort_keys[::-1]).argsort()
    folds = assign_folds(ids, is_positive.astype(np.intp), patients, N_FOLDS, seed)
    return attribute_auc(codes, is_positive, patients, folds)
