"""Which labelled samples the probes are fitted on; row order and class names play no part."""

import numpy as np

from skshortcut._utils.seeds import scramble
from skshortcut._utils.validation import check_number, encode_classes


def tie_order(ids: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Sort rows by id; copies of one image by their class's content, and then by group."""
    class_keys = np.zeros(codes.max() + 1, dtype=np.uint64)
    np.add.at(class_keys, codes, ids)
    return np.lexsort((*(() if groups is None else (groups,)), class_keys[codes], ids))


def sample_reference(
    ids: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray | None,
    *,
    max_reference: int | None,
    balance: bool,
    seed: int,
) -> np.ndarray:
    """Return the ascending rows of the reference. Sampling a sample again changes nothing."""
    classes, codes = encode_classes(labels)
    if max_reference is not None:
        check_number("max_reference", max_reference, len(classes), integer=True)
    most = max_reference or len(ids)
    order = tie_order(scramble(ids, seed), codes, groups)
    if not balance:
        return np.sort(order[:most])
    per_class = min(np.bincount(codes).min(), most // len(classes))
    chosen = [order[codes[order] == code][:per_class] for code in range(len(classes))]
    return np.sort(np.concatenate(chosen))


class KnownGroups:
    """The groups of the samples given to ``fit``, for when they come again without them."""

    def __init__(self, ids: np.ndarray, groups: np.ndarray | None) -> None:
        self.by_id = {} if groups is None else dict(sorted(zip(ids.tolist(), groups, strict=True)))

    def of(self, ids: np.ndarray) -> np.ndarray | None:
        """Return their groups, with each unknown image in its own; ``None`` if all are unknown."""
        if self.by_id.keys().isdisjoint(ids.tolist()):
            return None
        return np.array([self.by_id.get(key, f"image {key:x}") for key in ids.tolist()])
