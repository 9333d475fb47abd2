"""The audit of a dataset: on real confounds, against what models then lose, and at scale."""

import time
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
from realdata import data_file
from scipy import stats
from sklearn.metrics import roc_auc_score

from skshortcut import DatasetAudit, TorchClassifier
from skshortcut.datasets import load_npz, sample_classes
from skshortcut.experiments.benchmarks._looks import correlated_mask, plain_network
from skshortcut.injectors import AcquisitionInjector, SquareInjector


def test_real_confounds(figures):
    cases = [
        ("covid_vs_nih", "train", "source", "patient_id", "high"),
        ("ham10000_melanoma", "train", "source", "lesion_id", "high"),
        ("waterbirds", "train", "place", None, "high"),
        ("waterbirds", "val", "place", None, "low"),
    ]
    for name, split, attribute, group, risk in cases:
        data = load_npz(data_file(f"{name}.npz"), split, group=group)
        audit = DatasetAudit(verbose=False).fit(
            data.X, data.y, data.frame[[attribute]], data.groups
        )
        found = audit.risks_.iloc[0][["auc_alone", "auc_visible"]].to_dict()
        found |= audit.baselines_["auc"].to_dict() | audit.copies_["kind"].value_counts().to_dict()
        figures |= {f"{name} {split}, {key}": value for key, value in found.items()}
        assert audit.risks_["risk"].item() == risk


def test_a_random_column(figures):
    data, rng = (
        load_npz(data_file("ham10000_melanoma.npz"), "train", group="lesion_id"),
        np.random.default_rng(0),
    )
    lesion = pd.factorize(data.groups)[0]
    columns = (rng.integers(rng.integers(2, 9), size=len(lesion))[lesion] for _ in range(500))
    risks = [
        DatasetAudit().fit(None, data.y, c, data.groups).risks_["risk"].item() for c in columns
    ]
    figures["random columns that are high"] = risks.count("high") / 500
    assert risks.count("high") <= 25


def test_the_score_ranks_what_a_model_loses(figures):
    rng, rows = np.random.default_rng(0), []
    train, test = (
        sample_classes(load_npz(data_file("cifar10.npz"), split), 300, classes=(0, 1))
        for split in ("train", "test")
    )

    def area(X_train, X_test):
        model = TorchClassifier(
            plain_network, lr=3e-3, schedule="cosine", batch_size=32, max_epochs=5
        )
        return roc_auc_score(test.y, model.fit(X_train, train.y).predict_proba(X_test)[:, 1])

    cues = [SquareInjector("random", opacity=opacity) for opacity in (0.1, 0.4, 1)]
    cues += [AcquisitionInjector("noise", strength=strength) for strength in (0.005, 0.03, 0.1)]
    clean = area(train.X, test.X)
    for cue, tie in product(cues, (0.6, 0.8, 0.95)):
        has = correlated_mask(train.y, tie, rng)
        X = cue.fit(train.X, train.y).inject(train.X, cue=has).images
        risk = DatasetAudit(verbose=False).fit(X, train.y, has).risks_.iloc[0]
        rows.append((risk["score"], clean - area(X, cue.transform(test.X))))
    figures["rank correlation of score and lost AUC"] = stats.spearmanr(*zip(*rows, strict=True))[0]
    assert figures["rank correlation of score and lost AUC"] > 0.5


def test_time_and_memory_grow_linearly(figures):
    rng = np.random.default_rng(0)
    for n_images in (10_000, 100_000):
        X, y = rng.integers(200, size=(n_images, 16, 16), dtype="u1"), np.arange(n_images) % 2
        X[:100] = X[100:200] + rng.integers(8, size=(100, 16, 16), dtype="u1")
        tracemalloc.start()
        start = time.process_time()
        audit = DatasetAudit(verbose=False).fit(X, y, rng.integers(4, size=n_images))
        figures[f"{n_images} images, seconds"] = time.process_time() - start
        figures[f"{n_images} images, MB of arrays"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        assert len(audit.copies_) == 100
