"""The audit of a dataset: on real confounds, against what models then lose, and at scale."""

import io
import time
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from realdata import data_file
from scipy import sparse, stats
from sklearn.metrics import roc_auc_score

from skshortcut import DatasetAudit, TorchClassifier
from skshortcut.datasets import load_npz, sample_classes
from skshortcut.experiments.benchmarks._looks import correlated_mask, plain_network
from skshortcut.injectors import AcquisitionInjector, SquareInjector

SEED = 2_000_000  # The method was developed on others.


def test_real_confounds(figures):
    cases = [
        ("covid_vs_nih", "train", "source", "patient_id", "high"),
        ("ham10000_melanoma", "train", "source", "lesion_id", "high"),
        ("waterbirds", "train", "place", None, "high"),
        ("waterbirds", "val", "place", None, "low"),
        ("isic_artefacts", "all", "patches", None, "high"),
        ("busi", "all", "calipers", "duplicate_group", "high"),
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
        np.random.default_rng(SEED),
    )
    lesion = pd.factorize(data.groups)[0]
    columns = (rng.integers(rng.integers(2, 9), size=len(lesion))[lesion] for _ in range(500))
    risks = [
        DatasetAudit().fit(None, data.y, c, data.groups).risks_["risk"].item() for c in columns
    ]
    figures["random columns that are high"] = risks.count("high") / 500
    figures["random columns that are low"] = risks.count("low") / 500
    assert risks.count("high") <= 25


def linked(copies, n_images):
    """Return, for every two images, whether a chain of copies links them."""
    edges = (np.ones(len(copies)), (copies["row"], copies["other"]))
    _, sets = sparse.csgraph.connected_components(sparse.coo_array(edges, shape=(n_images,) * 2))
    return np.triu(sets[:, None] == sets, 1)


def test_copies_against_the_duplicate_groups_of_busi(figures):
    """The thresholds were set on the training set, among others."""
    data = load_npz(data_file("busi.npz"), "all")
    group = data.frame["duplicate_group"].to_numpy()
    is_held_out = np.load(data_file("busi.npz"))["split"] > 0
    audit = DatasetAudit(max_images=60, verbose=False).fit(data.X, data.y)
    for name, rows in (("all", slice(None)), ("held out", is_held_out)):
        found = linked(audit.copies_, len(group))[rows]
        true = np.triu(group[:, None] == group, 1)[rows]
        figures[f"busi {name}, pairs"] = true.sum()
        figures[f"busi {name}, precision"] = (found & true).sum() / found.sum()
        figures[f"busi {name}, recall"] = (found & true).sum() / true.sum()
    assert figures["busi all, precision"] > 0.9


def compressed(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def stamped(image):
    image = image.copy()
    image[: round(0.08 * len(image)), : round(0.16 * len(image))] = 255
    return image


def cropped(image):
    size = len(image)
    box = (0.03 * size, 0, size, 0.97 * size)
    return np.asarray(Image.fromarray(image).resize((size, size), box=box))


EDITS = {
    "JPEG 90": lambda image: compressed(image, 90),
    "JPEG 60": lambda image: compressed(image, 60),
    "a label": stamped,
    "mirrored": np.fliplr,
    "cropped": cropped,
}


@pytest.mark.parametrize("name", ["nih_pneumothorax", "ham10000_melanoma", "cifar10", "mnist"])
def test_planted_near_copies(name, figures):
    data = np.load(data_file(f"{name}.npz"))
    X, y = data["x_train"], data["y_train"]
    originals = np.random.default_rng(SEED).choice(len(X), 100 * len(EDITS), replace=False)
    edits = np.repeat(list(EDITS), 100)
    copies = [EDITS[edit](X[row]) for row, edit in zip(originals, edits, strict=True)]
    audit = DatasetAudit(max_images=60, verbose=False).fit(np.r_[X, copies], np.r_[y, y[originals]])
    is_found = np.isin(len(X) + np.arange(len(copies)), audit.copies_["other"])
    for edit in EDITS:
        figures[f"{name}, {edit}"] = is_found[edits == edit].mean()
    assert figures[f"{name}, mirrored"] > 0.9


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
