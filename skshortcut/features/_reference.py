"""Choosing the reference: the labelled samples that probes are fitted on.

The choice depends on the samples' content, and not on their order or on the names of the classes.
"""

import numpy as np

from skshortcut._utils.seeds import random_keys
from skshortcut._utils.validation import check_number, encode_classes


def canonical_order(ids: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return the order that sorts rows by id, and copies of one image by class and then by group.

    All arrays have shape ``(n_samples,)``. Classes are ordered by the sum of their samples' ids,
    which does not change when they are renamed.
    """
    class_keys = np.zeros(codes.max() + 1, dtype=np.uint64)
    np.add.at(class_keys, codes, ids)

    keys = [ids, class_keys[codes]]
    if groups is not None:
        keys.append(groups)
    return np.lexsort(keys[::-1])  # which sorts by its last key first


def sample_reference(
    ids: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray | None,
    *,
    max_reference: int | None,
    balance: bool,
    seed: int,
) -> np.ndarray:
    """Return the rows of the reference, in ascending order.

    With ``balance``, every class gets equally many. Sampling from the result gives it again.
    """
    classes, codes = encode_classes(labels)
    if max_reference is None:
        max_reference = len(ids)
    else:
        check_number("max_reference", max_reference, len(classes), integer=True)

    shuffled = canonical_order(random_keys(ids, seed), codes, groups)
    if not balance:
        return np.sort(shuffled[:max_reference])

    n_per_class = min(np.bincount(codes).min(), max_reference // len(classes))
    rows = [shuffled[codes[shuffled] == code][:n_per_class] for code in range(len(classes))]
    return np.sort(np.concatenate(rows))


class KnownGroups:
    """The groups of the samples given to ``fit``, for when those come again without them."""

    def __init__(self, ids: np.ndarray, groups: np.ndarray | None) -> None:
        self.group_by_id = {}
        if groups is not None:
            # Sorting makes it independent of row order which group an image in several gets.
            self.group_by_id = dict(sorted(zip(ids.tolist(), groups, strict=True)))

    def of(self, ids: np.ndarray) -> np.ndarray | None:
        """Return the groups, with each new image in one of its own; ``None`` if all are new."""
        keys = ids.tolist()
        if self.group_by_id.keys().isdisjoint(keys):
            return None
        return np.array([self.group_by_id.get(key, f"image {key:x}") for key in keys])
