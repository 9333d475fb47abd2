"""Whole slides: the memory that a cohort of bags takes, and the range at a real new hospital."""

import numpy as np
import pandas as pd
import pytest
import torch
from realdata import data_file
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from skshortcut import ShortcutAudit

MIN_PATIENTS = 10  # for a left-out hospital's rate to be compared with the range


class Attention(nn.Module):
    """Attention pooling of ``(tiles, 768)``, whose score is the first feature."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(768, 128)
        self.attend = nn.Sequential(nn.Linear(128, 64), nn.Tanh(), nn.Linear(64, 1))
        self.classify = nn.Linear(128, 1, bias=False)
        self.embed.weight.data[0], self.embed.bias.data[0] = torch.eye(768)[0], 0
        self.classify.weight.data = torch.eye(128)[:1]

    def forward(self, bag):
        tiles = self.embed(bag)
        return self.classify(self.attend(tiles).softmax(0).T @ tiles)


def test_a_thousand_bags_of_10000_by_768_take_under_2_gb(timed, figures, tmp_path):
    h5py = pytest.importorskip("h5py")
    rng, n_files = np.random.default_rng(0), 40  # 1.2 GB on disk, where all bags would take 31
    tiles = rng.standard_normal((10_000, 768), dtype=np.float32)
    for number in range(n_files):
        tiles[:, 0] = 2 * (number % 2) - 1 + rng.normal(0, 0.5)
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file["features"] = tiles
    numbers = np.arange(1000) % n_files
    paths = [tmp_path / f"{number}.h5" for number in numbers]

    audit = ShortcutAudit(Attention(), bags=True, verbose=False)
    timed("1,000 bags", lambda: audit.fit(paths, numbers % 2, {"hospital": numbers // 20}))
    assert audit.performance_.performs and "classify:input" in audit.summary()["layers"]
    assert figures["1,000 bags, process peak GB"] < 2


@pytest.fixture(scope="module")
def tasks():
    """By task: the mean embedding, label and hospital of each patient's first slide."""
    with np.load(data_file("tcga_slides.npz")) as file:
        columns = ["patient_id", "hospital", "cohort", "subtype", "race"]
        slides = pd.DataFrame({name: file[name] for name in columns}).drop_duplicates("patient_id")
        means = file["slide_mean"]
    labels = {
        "race": slides.query("race in ['B', 'W']")["race"] == "B",
        "lung subtype": slides.query("cohort == 'lung'")["subtype"] == "LUSC",
        "kidney subtype": slides.query("cohort == 'kidney'")["subtype"] == "CCRCC",
    }
    return {
        name: (means[y.index], y.to_numpy(), slides["hospital"][y.index].to_numpy(str))
        for name, y in labels.items()
    }


def head():
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced"))


def audit_of_folds(X, y, hospitals, folds_by):
    groups = hospitals if folds_by == "hospital" else np.arange(len(y))
    scores = cross_val_predict(
        head(), X, y, groups=groups, cv=GroupKFold(), method="decision_function"
    )
    return ShortcutAudit.from_predictions(scores, y, {"hospital": hospitals}, scale="logit")


def is_plausible(n_right, n_patients, expected):
    """Say whether a count is in the central 90% of those that rates from the range would give."""
    ends = special.logit(expected[["low", "typical", "high"]].to_numpy(float))
    z = special.ndtri((np.arange(1000) + 0.5) / 1000)
    half_widths = np.where(z < 0, ends[1] - ends[0], ends[2] - ends[1])
    counts = stats.binom(n_patients, special.expit(ends[1] + half_widths * z / special.ndtri(0.95)))
    mid_p = np.mean(counts.cdf(n_right) - counts.pmf(n_right) / 2)
    return 0.05 <= mid_p <= 0.95


@pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ResultWarning")
@pytest.mark.parametrize("folds_by", ["patient", "hospital"])
def test_the_range_at_hospitals_left_out_of_training_and_of_the_audit(tasks, folds_by, figures):
    rows = []
    for task, (X, y, hospitals) in tasks.items():
        counts = pd.crosstab(hospitals, y)
        for hospital in counts.index[counts.max(axis=1) >= MIN_PATIENTS]:
            is_new = hospitals == hospital
            audit = audit_of_folds(X[~is_new], y[~is_new], hospitals[~is_new], folds_by)
            is_right = head().fit(X[~is_new], y[~is_new]).predict(X) == y
            for label, measure in ((True, "sensitivity"), (False, "specificity")):
                outcomes = is_right[is_new & (y == label)]
                if len(outcomes) < MIN_PATIENTS:
                    continue
                expected = audit.new_site_.loc["hospital", measure]
                is_inside = expected["low"] <= outcomes.mean() <= expected["high"]
                rows.append(
                    (task, is_inside, is_plausible(outcomes.sum(), len(outcomes), expected))
                )

    table = pd.DataFrame(rows, columns=["task", "inside", "inside, allowing for chance"])
    for task, totals in table.assign(rates=1).groupby("task").sum().iterrows():
        for name, total in totals.items():
            figures[f"folds by {folds_by}, {task}, {name}"] = total
    assert table["inside, allowing for chance"].mean() > 0.75


def test_race_is_flagged_from_scores(tasks):
    assert audit_of_folds(*tasks["race"], "patient").decision_ == "flagged"
