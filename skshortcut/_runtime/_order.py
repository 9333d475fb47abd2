"""Whether the outputs fit the labels in the order in which they were read."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from skshortcut._stats import auc, bounded_interval, interval, mean_of
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

FEWEST_OF_A_CLASS = 5
_LEAST_GAIN = 0.1  # in AUC, from reading the outputs in another order


def better_order(
    margins: np.ndarray, codes: np.ndarray, units: np.ndarray | None
) -> dict[int, int]:
    """Map classes to the outputs that clearly fit them better than their own do."""
    if margins.shape[1] == 2:
        found = bounded_interval(auc(margins[:, 1], codes == 1, units), units, 0.05)
        return {0: 1, 1: 0} if found.high < 0.5 else {}
    means = pd.DataFrame(margins).groupby(codes).mean()
    labels, outputs = linear_sum_assignment(means - means.mean(), maximize=True)
    moved = {
        int(label): int(output)
        for label, output in zip(means.index[labels], outputs, strict=True)
        if label != output and (codes == label).sum() >= FEWEST_OF_A_CLASS
    }
    gains = [
        auc(margins[:, output], codes == label) - auc(margins[:, label], codes == label)
        for label, output in moved.items()
    ]
    return moved if gains and interval(mean_of(gains), units, 1e-3).low > _LEAST_GAIN else {}


def wrong_order(labels: np.ndarray, moved: dict[int, int]) -> InputError:
    """Say how to state the order that :func:`better_order` found."""
    pairs = [
        f"{labels[own].item()!r} fits that of {labels[other].item()!r}"
        for own, other in moved.items()
    ]
    return InputError(
        f"With its outputs read as {listing(labels)}, the model is worse than chance: "
        f"{', '.join(pairs[:8])}. Pass classes= in the order of the outputs or, for one score, "
        "pos_label= with the class that it is for. If the order is right, check the preprocessing.",
        "classes",
        "pos_label",
    )
