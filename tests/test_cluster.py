"""The forward pass on a real scheduler, on loopback."""

import os
from pathlib import Path

import joblib
import pandas as pd
import pytest
import torch
from networks import tiny_cnn
from numpy.testing import assert_array_equal
from scans import Reader, scans, write_study
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, PredictionDepth, ShortcutAudit
from skshortcut.cli import main

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    layout = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**layout, dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def witness(folder, *, kills=False):
    """A preprocess that records where it ran, and may end the first worker that calls it."""
    home = os.getpid()

    def preprocess(batch):
        if os.getpid() != home:
            if kills and not (folder / "died").exists():
                (folder / "died").touch()
                os._exit(1)
            with (folder / "sizes").open("a") as file:
                print(len(batch), file=file)
        return batch

    return preprocess


def n_sent(folder):
    return sum(map(int, (folder / "sizes").read_text().split()))


def test_an_audit_equals_that_of_one_machine(client, rng, tmp_path):
    X, y, attributes = scans(rng)
    audit = ShortcutAudit(Reader(0.5), preprocess=witness(tmp_path), batch_size=16)
    expected = audit.fit(X, y, attributes).findings_, audit.images_
    with joblib.parallel_config("dask"):
        audit.fit(X, y, attributes)
    pd.testing.assert_frame_equal(audit.findings_, expected[0])
    pd.testing.assert_frame_equal(audit.images_, expected[1])
    assert n_sent(tmp_path) == len(X)


def test_the_command_takes_a_scheduler(client, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, rng), torch.save(Reader(0.5).state_dict(), "w.pt")
    line = ["audit", "--model", "scans:Reader", "--checkpoint", "w.pt", "--table", "t.csv"]
    line += ["--image", "file", "--label", "y", "--attributes", "site"]

    def n_tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = n_tasks()
    assert (
        main([*line, "--out", "a"]) == main([*line, "--scheduler", client.scheduler.address]) == 3
    )
    assert (
        n_tasks() > before
        and Path("a/images.csv").read_bytes() == Path("audit/images.csv").read_bytes()
    )


def test_depths_outlive_a_worker_that_dies(client, images, tmp_path):
    extractor = LayerFeatureExtractor(
        tiny_cnn(), preprocess=witness(tmp_path, kills=True), batch_size=4
    )
    pipeline = make_pipeline(extractor, PredictionDepth(5)).fit(*images)
    expected = pipeline.score_samples(images[0])
    with joblib.parallel_config("dask"):
        assert_array_equal(pipeline.score_samples(images[0]), expected)
    assert (tmp_path / "died").exists() and 80 <= n_sent(tmp_path) <= 100
