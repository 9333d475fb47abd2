"""Teaching real artefacts of ISIC images, from ten examples and 50 answers."""

import time

import numpy as np
import pytest
from realdata import data_file
from sklearn.metrics import roc_auc_score

from skshortcut import CueDetector
from skshortcut.datasets import load_npz

pytestmark = pytest.mark.filterwarnings("ignore:The examples share nothing")
N_TAUGHT, DRAWS = 600, 8
# The method was chosen on ink and on the gel's border and bubbles.
REPORTED = ["ruler", "hair", "dark_corner", "patches"]


def test_real_artefacts(figures):
    data, rng = load_npz(data_file("isic_artefacts.npz"), "all"), np.random.default_rng(1)
    taught, other = np.split(rng.permutation(len(data.y)), [N_TAUGHT])
    X, detector = data.X[taught], CueDetector(verbose=False)
    detector.fit(X, np.where(np.arange(N_TAUGHT) < 10, 1, -1))
    unseen = detector._features_of(data.X[other])[0]
    for name in REPORTED:
        truth, rows = data.frame[name].to_numpy(int), []
        for _ in range(DRAWS):
            answers = np.full(N_TAUGHT, -1)
            answers[rng.permutation(np.flatnonzero(truth[taught]))[:10]] = 1
            start = time.process_time()
            for _ in range(5):
                asked = detector.fit(X, answers).query(X, 10)
                answers[asked] = truth[taught][asked]
            seconds = (time.process_time() - start) / 5
            area = roc_auc_score(truth[other], detector.fit(X, answers)._score(unseen))
            rows.append((area, detector.auc_, detector.has_skill_, seconds))
        for measure, mean in zip(
            ("AUC", "auc_", "has_skill_", "seconds a round"), np.mean(rows, 0), strict=True
        ):
            figures[f"{name}, {measure}"] = mean
        assert figures[f"{name}, AUC"] > 0.6
    random = (np.where(rng.permutation(N_TAUGHT) < 10, 1, -1) for _ in range(100))
    figures["random examples that give a column"] = np.mean(
        [detector.fit(X, a).has_skill_ for a in random]
    )
    assert figures["random examples that give a column"] <= 0.05
