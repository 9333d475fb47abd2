"""Deep feature reweighting as Kirichenko et al. (2023) give it, as a baseline for the repair."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

_STRENGTHS, _N_FITS = (1, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01), 20


def dfr_scores(
    features: np.ndarray, y: np.ndarray, cells: np.ndarray, queries: np.ndarray, seed: int
) -> np.ndarray:
    """Average L1 regressions on cells cut to the smallest, and return the queries' logits."""
    rng, scaler = np.random.default_rng(seed), StandardScaler().fit(features)
    features = scaler.transform(features)

    def fit(rows: np.ndarray, strength: float) -> LogisticRegression:
        members = [rng.permutation(rows[cells[rows] == cell]) for cell in np.unique(cells[rows])]
        kept = np.concatenate([own[: min(map(len, members))] for own in members])
        model = LogisticRegression(C=strength, solver="liblinear", random_state=seed)
        # scikit-learn 1.8 replaced penalty="l1" by l1_ratio=1.
        lasso = {"penalty": "l1"} if model.get_params().get("penalty") == "l2" else {"l1_ratio": 1}
        return model.set_params(**lasso).fit(features[kept], y[kept])

    fitting, judging = np.array_split(rng.permutation(len(y)), 2)

    def worst_group(strength: float) -> float:
        is_right = fit(fitting, strength).predict(features[judging]) == y[judging]
        return pd.Series(is_right).groupby(cells[judging]).mean().min()

    strength, standard = max(_STRENGTHS, key=worst_group), scaler.transform(queries)
    fits = [fit(np.arange(len(y)), strength) for _ in range(_N_FITS)]
    return np.mean([model.decision_function(standard) for model in fits], axis=0)
