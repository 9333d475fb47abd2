import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skshortcut.cli import main
from skshortcut.experiments import (
    Job,
    JobsFailedError,
    Split,
    _job,
    _reproduce,
    reproduce,
    run_jobs,
)
from skshortcut.experiments._names import EXPERIMENTS

NAME = "murali-table1"


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    out = tmp_path_factory.mktemp("serial")
    reproduce(NAME, "smoke", out, verbose=False)
    return out


def stored(folder):
    """Every number of every finished job, less its duration."""
    return {
        (path.name, key): values.tolist()
        for path in folder.glob("jobs/[0-9a-f]*.npz")
        for key, values in np.load(path).items()
        if key != "seconds"
    }


def assert_same_results(one, other):
    assert stored(one) == stored(other)
    assert (one / NAME / "table.csv").read_text() == (other / NAME / "table.csv").read_text()


@pytest.mark.parametrize("name", EXPERIMENTS)
@pytest.mark.slow
def test_every_experiment_runs_without_data(name, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("SKSHORTCUT_DATA", str(tmp_path / "empty"))
    assert main(["reproduce", name, "--preset", "smoke", "--out", str(tmp_path)]) == 0
    claims = pd.read_csv(tmp_path / name / "claims.csv")
    printed = capsys.readouterr().out
    assert printed.count("FAILED") == (~claims["held"]).sum() and "mean nothing" in printed
    assert claims["held"].dtype == bool and not (tmp_path / "empty").exists()


@pytest.mark.slow
def test_a_killed_run_resumes_without_repeating_or_corrupting(serial, tmp_path):
    arguments = ["reproduce", NAME, "--preset", "smoke", "--out", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "skshortcut", *arguments]) as process:
        while not list(tmp_path.glob("jobs/[0-9a-f]*.npz")):
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("jobs/[0-9a-f]*.npz")}
    assert len(done) < 6 and main(arguments) == 0
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert_same_results(tmp_path, serial)


@pytest.mark.slow
def test_a_damaged_result_is_computed_again(serial, tmp_path):
    shutil.copytree(serial / "jobs", tmp_path / "jobs")
    path = next(tmp_path.glob("jobs/*.npz"))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.warns(UserWarning, match="damaged"):
        reproduce(NAME, "smoke", tmp_path, verbose=False)
    assert_same_results(tmp_path, serial)


@pytest.mark.slow
def test_a_cluster_gives_the_serial_table(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    layout = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1"}
    with distributed.LocalCluster(**layout, dashboard_address="127.0.0.1:0") as cluster:
        reproduce(NAME, "smoke", tmp_path, scheduler=cluster.scheduler_address, verbose=False)
        with distributed.Client(cluster) as client:
            ran = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(ran.values()) >= 6
    assert_same_results(tmp_path, serial)


def test_one_failure_loses_no_other_job_and_keys_follow_settings_and_data(images, tmp_path):
    X, y = images

    def job(name, X=X, **training):
        return Job({"name": name}, Split(X, y), {"test": Split(X, y)}, {"max_epochs": 1} | training)

    with pytest.raises(JobsFailedError, match="(?s)1 of 2 jobs failed.*'bad'.*optimizer"):
        run_jobs([job("bad", optimizer="?"), job("good")], tmp_path, verbose=False)
    assert [path.stem for path in tmp_path.iterdir()] == [job("renamed").key]
    changed = X.copy()
    changed[-1, -1, -1] += 1
    assert len({job("a").key, job("a", lr=0.1).key, job("a", changed).key}) == 3


def test_missing_data_is_named_before_any_training(tmp_path, capsys):
    for preset, name in (("paper", "boland-table1"), ("small", "boland-table2")):
        assert main(["reproduce", name, "--preset", preset, "--data-home", str(tmp_path)]) == 2
        assert str(tmp_path) in capsys.readouterr().err


@pytest.mark.slow
def test_the_demo_shows_harm_and_saves_its_figure(tmp_path, capsys, rng):
    y = np.arange(900) % 3
    X = (rng.integers(100, size=(900, 12, 12, 3)) + 8 * y[:, None, None, None]).astype(np.uint8)
    path = tmp_path / "med.npz"
    np.savez(
        path,
        train_images=X[:600],
        train_labels=y[:600, None],
        test_images=X[600:],
        test_labels=y[600:, None],
    )
    assert main(["demo", "--data", str(path)]) == 2
    assert "takes two classes" in capsys.readouterr().err
    options = ["--classes", "0", "1", "--epochs", "4", "--out", str(tmp_path / "demo.png")]
    assert main(["demo", "--data", str(path), *options]) == 0
    lines = capsys.readouterr().out.splitlines()
    clean, shortcut = (float(line.split()[-1].rstrip("%")) for line in lines[2:4])
    assert clean > shortcut + 10 and "risk is high" in lines[0]
    assert "flagged" in lines[4] and "layout" in lines[5] and "conv" in lines[7]
    assert Image.open(tmp_path / "demo.png").width > 500
    assert "uses square" in (tmp_path / "demo-report.html").read_text("utf-8")


def test_a_key_follows_the_code(images, monkeypatch):
    def key():
        return Job({}, Split(*images), {"test": Split(*images)}, {}).key

    before = key()
    monkeypatch.setattr(_job, "code_digest", lambda: "after an upgrade")
    assert key() != before


def test_the_listed_names_are_the_experiments():
    assert set(EXPERIMENTS) == set(_reproduce._EXPERIMENTS)
