"""A whole audit, with its finder, beside one bare forward pass; and what large inputs cost."""

import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from files import write_dicom, write_image
from memory import PeakMemory
from realdata import AT_64_PIXELS, pretrained
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn
from workloads import pictures

from skshortcut import (
    LayerFeatureExtractor,
    PredictionDepth,
    RegionSegmenter,
    ShortcutAudit,
    ShortcutFinder,
    ShortcutRepair,
    TorchClassifier,
    compare_audits,
)
from skshortcut._utils import memo
from skshortcut.audit._sources import _layers, _model
from skshortcut.cli import main
from skshortcut.datasets._table import read_table
from skshortcut.discovery import _segmenter
from skshortcut.discovery._internal import DEFAULT_ENCODER, load_encoder
from skshortcut.images import ImageFiles, Preprocess

VEHICLES = [0, 1, 8, 9]


def cases(count):
    X, y = pictures("test", count)
    rng = np.random.default_rng(0)
    attributes = {"site": rng.choice(list("abcd"), count), "age": rng.normal(60, 9, count)}
    return X, np.isin(y, VEHICLES), attributes


@pytest.fixture(scope="module")
def model():
    (X, y), model = pictures("train", 500), pretrained()
    pooled = LayerFeatureExtractor(model, "fc:input", preprocess=AT_64_PIXELS).fit_transform(X)
    head, model.fc = LogisticRegression(C=0.1).fit(pooled, np.isin(y, VEHICLES)), nn.Linear(512, 1)
    model.fc.weight.data[:], model.fc.bias.data[:] = map(
        torch.tensor, (head.coef_, head.intercept_)
    )
    ShortcutAudit(model, preprocess=AT_64_PIXELS).fit(*cases(100))  # loads the compiled code
    return model.eval()


@pytest.fixture
def stages(time_stages):
    """The seconds that each stage of an audit takes."""
    return time_stages(
        ("trying the model", _model.ModelSource, "__init__"),
        ("scoring and keeping layers", _model, "read_images"),
        ("depth", PredictionDepth, "fit"),
        ("depth", PredictionDepth, "score_samples"),
        ("maps", _layers, "_with_heat_maps"),
        ("decoding", _layers, "_decode_cues"),
        ("edits", _model, "record_edit"),
        ("edits", _model.RegionSwapper, "between_classes"),
        ("edits", _model, "record_transfers"),
        ("finder", _layers, "find_leads"),
        ("finder", _layers, "galleries"),
    )


def forward_seconds(model, X):
    """The time of a bare pass over the images, from that over 2,000 that are ready for it."""
    parts = torch.tensor(X[:2000]).split(64)
    batches = [AT_64_PIXELS(part.permute(0, 3, 1, 2).contiguous() / 255) for part in parts]
    start = time.perf_counter()
    with torch.no_grad():
        list(map(model, batches))
    return (time.perf_counter() - start) * len(X) / 2000


@pytest.fixture
def in_passes(model, timed, figures, monkeypatch):
    monkeypatch.setattr(memo, "_CACHE", {})

    def run(name, X, work):
        before, found = forward_seconds(model, X), timed(name, work)
        bare = (before + forward_seconds(model, X)) / 2
        figures[f"{name} / forward pass"] = figures[name] / bare
        return found, bare

    return run


@pytest.mark.parametrize("count", [2000, 20_000])
def test_an_audit_beside_a_forward_pass(model, count, in_passes, figures, stages):
    (X, y, attributes), name = cases(count), f"audit of {count}"
    audit = ShortcutAudit(model, preprocess=AT_64_PIXELS, verbose=False)
    _, bare = in_passes(name, X, lambda: audit.fit(X, y, attributes))
    figures |= {f"{name}, {stage} / forward pass": took / bare for stage, took in stages.items()}
    assert len(audit.leads_) and audit.images_["depth"].notna().sum() > 400


def test_what_regions_add_to_an_audit(model, in_passes, figures, time_stages):
    """Time the regions' two parts, and count the images that each network sees."""
    X, y, _ = cases(2000)
    encoder, preprocess = load_encoder(DEFAULT_ENCODER)
    n_encoded = []
    encoder.register_forward_hook(lambda _, __, output: n_encoded.append(len(output[0])))
    stages = time_stages(
        ("encoding", _segmenter, "encode_patches"),
        ("fitting", RegionSegmenter, "fit"),
        ("swapping", _model.RegionSwapper, "between_classes"),
    )
    segmenter = RegionSegmenter(encoder, preprocess=preprocess, verbose=False)
    audit = ShortcutAudit(model, preprocess=AT_64_PIXELS, encoder=segmenter, verbose=False)
    _, bare = in_passes("an audit with regions", X, lambda: audit.fit(X, y))
    figures["regions, images encoded"] = sum(n_encoded)
    figures["regions, seconds of encoding"] = stages["encoding"]
    figures["regions, clustering / forward pass"] = (stages["fitting"] - stages["encoding"]) / bare
    # This includes the border and the corners, which every audit swaps.
    figures["regions, swapping / forward pass"] = stages["swapping"] / bare
    assert sum(n_encoded) <= 300 and audit.regions_["share"].notna().all()


def test_a_whole_job_in_python(model, in_passes):
    X, y, attributes = cases(2000)
    site, options = attributes["site"], {"preprocess": AT_64_PIXELS, "verbose": False}
    held, test = np.s_[:1000], np.s_[1000:]

    def job():
        before = ShortcutAudit(model, **options).fit(X[test], y[test], site[test])
        leads = ShortcutFinder(model, **options).fit(X[held], y[held]).predict(X[held])
        repair = ShortcutRepair(model, "last_layer", **options).fit(
            X[held], y[held], leads["cue 1"]
        )
        after = ShortcutAudit(repair, verbose=False).fit(X[test], y[test], site[test])
        return compare_audits(before, after)

    assert in_passes("a whole job in Python", X, job)[0].outcome_


def test_a_whole_job_in_one_command(model, in_passes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, attributes = cases(2000)
    files = [write_image(tmp_path / f"{row}.png", image).name for row, image in enumerate(X)]
    pd.DataFrame({"file": files, "y": y * 1, "site": attributes["site"]}).to_csv("t.csv")
    torch.save(model.state_dict(), "w.pt")
    line = "--model timm/resnet18 --model-args num_classes=1 --checkpoint w.pt --table t.csv "
    line += "--image file --label y --attributes site --preprocess realdata:AT_64_PIXELS"
    command = ["repair", "--method", "last_layer", *line.split()]
    exit_code, _ = in_passes("a whole job in one command", X, lambda: main(command))
    assert exit_code in (0, 5)  # the sites are random, so the repair need not be shown to help
    assert "cue 1" in (tmp_path / "repair/original.html").read_text().lower()


def test_thirty_attributes_of_200_values(timed):
    rng = np.random.default_rng(0)
    y, codes = rng.integers(2, size=10_000), rng.integers(200, size=(10_000, 30))
    scores = 2 * y - 1 + rng.normal(size=len(y)) + (codes[:, 0] < 60)
    attributes = pd.DataFrame(codes).map("value {}".format).add_prefix("column ")
    audit = timed(
        "30 attributes of 200 values",
        lambda: ShortcutAudit.from_predictions(scores, y, attributes),
    )
    assert audit.findings_.query("verdict == 'associated'").index.tolist() == ["column 0"]


@pytest.mark.parametrize(
    "line", ["--help", "audit --table t.csv --label y --scores s --attributes a"]
)
def test_a_command_without_a_model(line, timed, figures, tmp_path):
    rng = np.random.default_rng(0)
    y, site = rng.integers(2, size=(2, 3000))
    table = pd.DataFrame({"y": y, "a": site, "s": 2 * y + site + rng.normal(-1.5, 1, 3000)})
    table.to_csv(tmp_path / "t.csv")

    def run():
        command = psutil.Popen([sys.executable, "-m", "skshortcut", *line.split()], cwd=tmp_path)
        peak = 0
        while command.poll() is None:
            peak = max(peak, command.memory_info().rss)
            time.sleep(0.01)
        return command.returncode, peak / 1e9

    name = f"skshortcut {line.split()[0]}"
    code, figures[f"{name}, peak GB"] = timed(name, run, 3)
    assert code in (0, 3)


@pytest.mark.parametrize(("count", "n_classes"), [(10**5, 2), (10**6, 2), (10_000, 200)])
def test_saved_scores(count, n_classes, timed):
    rng = np.random.default_rng(0)
    y, site = rng.integers(n_classes, size=count), rng.integers(5, size=count)
    scores = rng.normal(size=(count, n_classes)) + 2 * np.eye(n_classes)[y] * (
        1 + site[:, None] / 4
    )
    attributes, patients = {"site": site, "age": rng.normal(60, 9, count)}, np.arange(count) // 3
    audit = timed(
        f"{count} saved scores of {n_classes} classes",
        lambda: ShortcutAudit.from_predictions(scores, y, attributes, patients),
    )
    assert audit.findings_.loc["site", "p_value"] < 0.05


def test_a_table(timed, figures, tmp_path):
    rng, rows = np.random.default_rng(0), np.arange(500_000)
    columns = {"file": [f"images/{row:08d}_000.png" for row in rows], "patient": rows // 3}
    columns |= {f"finding {i}": rng.integers(2, size=len(rows)) for i in range(14)}
    pd.DataFrame(columns).to_csv(path := tmp_path / "t.csv", index=False)
    figures["table, GB on disk"] = path.stat().st_size / 1e9
    assert len(timed("table", lambda: read_table(path, ["file"]))) == len(rows)


@pytest.fixture(scope="module")
def small():
    """Two convolutions, trained on 16-pixel grey images."""
    X, y, _ = cases(2000)
    layers = [
        nn.Conv2d(1, 4, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(4, 8, 3, 2, 1),
        nn.ReLU(),
        nn.Flatten(),
    ]
    X = X[:, ::2, ::2, 2]
    return (
        TorchClassifier(nn.Sequential(*layers, nn.Linear(128, 2)), lr=0.01).fit(X, y).model_,
        X,
        y,
    )


def test_radiographs_of_3000_pixels(small, timed, figures, tmp_path):
    model, X, y = small
    enlarged = (np.kron(image, np.full((188, 188), 257, "u2")) for image in X[:96])
    files = ImageFiles(
        write_dicom(tmp_path / f"{i}.dcm", image) for i, image in enumerate(enlarged)
    )
    with PeakMemory() as memory:
        audit = timed(
            "96 large DICOMs",
            lambda: ShortcutAudit(model, preprocess=Preprocess(16)).fit(files, y[:96]),
        )
    figures["96 large DICOMs, peak GB"] = memory.peak
    assert audit.performance_.performs


@pytest.mark.parametrize("count", [10**4, 10**5, 10**6])
@pytest.mark.parametrize("job", ["depth", "audit"])
def test_a_stream(small, job, count, timed):
    model, X, y = small
    rows, noise = np.arange(count) % len(X), np.random.default_rng(0)
    many = X[rows] ^ noise.integers(4, size=(count, 16, 16), dtype="u1")
    if job == "depth":
        pipeline = make_pipeline(LayerFeatureExtractor(model), PredictionDepth()).fit(X, y)
        assert len(timed(f"depth of {count}, small", lambda: pipeline.score_samples(many))) == count
    else:
        audit = timed(
            f"audit of {count}, small",
            lambda: ShortcutAudit(model).fit(many, y[rows], {"site": rows % 3}),
        )
        assert audit.performance_.performs
