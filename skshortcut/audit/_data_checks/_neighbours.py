"""Whether an embedding's nearest neighbours share its class or its value: ``neighbours_``."""

import numpy as np
import pandas as pd

from skshortcut._stats import bootstrap_weights, nearest_of_others
from skshortcut._utils.attributes import MISSING
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._result import CheckResult, interval_columns

N_NEIGHBOURS = 10
N_RESAMPLES = 400


def tabulate_neighbours(evidence: DataEvidence) -> CheckResult:
    """Give each attribute's robustness index, with a bootstrap interval over patients."""
    sample = evidence.sample
    embeddings = evidence.views.visible.get("embedding") if evidence.views else None
    records = {}
    if embeddings is not None and len(sample) > 2 * N_NEIGHBOURS:
        patients = sample if evidence.patients is None else evidence.patients[sample]
        neighbours = nearest_of_others(embeddings, patients, N_NEIGHBOURS)
        weights = bootstrap_weights(len(sample), patients, evidence.seed, N_RESAMPLES)
        labels = evidence.cases.codes[sample]
        alpha = evidence.budget.alpha
        for name, attribute in evidence.attributes.items():
            observed, *resampled = _robustness(neighbours, labels, attribute.codes[sample], weights)
            low, high = np.quantile(resampled, [alpha / 2, 1 - alpha / 2])
            records[name] = interval_columns("robustness", (observed, low, high))

    index = pd.Index(list(records), name="attribute")
    columns = ["robustness", "robustness_low", "robustness_high"]
    return CheckResult(tables={"neighbours": pd.DataFrame(records.values(), index, columns)})


def _robustness(
    neighbours: np.ndarray, labels: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Set neighbours that share only the class against those that share only the value.

    Each count is divided by the number of such images, so that chance gives one half.
    ``neighbours`` has shape ``(n_images, k)``, and ``weights`` and the result a row a resample.
    """
    is_known = codes != MISSING
    both_known = is_known[:, None] & is_known[neighbours]
    same_class = labels[neighbours] == labels[:, None]
    same_value = codes[neighbours] == codes[:, None]

    def n_sharing(*keys: np.ndarray) -> np.ndarray:
        return pd.Series(is_known).groupby(list(keys)).transform("sum").to_numpy()

    def rate(is_neighbour: np.ndarray, n_candidates: np.ndarray) -> np.ndarray:
        n_neighbours = (is_neighbour & both_known).sum(axis=1)
        return (weights @ n_neighbours) / (weights @ (n_candidates * is_known))

    n_sharing_both = n_sharing(labels, codes)
    with np.errstate(invalid="ignore", divide="ignore"):
        by_class = rate(same_class & ~same_value, n_sharing(labels) - n_sharing_both)
        by_value = rate(same_value & ~same_class, n_sharing(codes) - n_sharing_both)
        return by_class / (by_class + by_value)
