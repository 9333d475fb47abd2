"""``skshortcut repair``."""

import errno
import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from files import write_image
from scenes import discs

from skshortcut.cli import main
from skshortcut.images import to_bytes

from .test_edit import ReadsDiscAndRim

EMBEDDINGS = ["repair", "--model", "networks:fitted_head", "--table", "t.csv", "--label", "y"]
EMBEDDINGS += ["--embeddings", "e.npy", "--attributes", "site", "sex"]


@pytest.fixture(autouse=True)
def study(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.arange(600) % 2
    site = np.where(rng.random(600) < 0.8, y, 1 - y)
    np.save("e.npy", np.c_[y + rng.normal(0, 0.4, 600), site])
    pd.DataFrame({"y": y, "site": site, "sex": np.arange(600) // 2 % 2}).to_csv("t.csv")


def contents():
    return {path.name: path.read_bytes() for path in Path("repair").iterdir()}


@pytest.mark.slow
def test_no_later_run_that_fails_takes_an_earlier_model(capsys, monkeypatch):
    assert main([*EMBEDDINGS, "--remove", "sex"]) == 5 and "model.joblib" not in contents()
    capsys.readouterr()
    assert main(EMBEDDINGS) == 0
    assert "sensitivity" in capsys.readouterr().out
    first = contents()
    assert main([*EMBEDDINGS, "--remove", "sex"]) == 5 and contents() == first

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("joblib.dump", full_disk)
    assert main([*EMBEDDINGS, "--threshold", "0.3"]) == 2 and contents() == first
    assert "cannot be written: [Errno 28] No space" in capsys.readouterr().err


@pytest.mark.slow
def test_a_repair_that_finds_fewer_of_the_ill_on_the_test_images_does_not_pass(capsys, rng):
    """In the test table, the ill all have the cue and show the disease more faintly."""
    table = pd.read_csv("t.csv")
    embeddings = np.load("e.npy")
    is_test = np.arange(600) >= 300
    is_faint = is_test & (table["y"] == 1)
    embeddings[is_faint] = np.c_[rng.normal(0.5, 0.4, 150), np.ones(150)]
    np.save("e.npy", embeddings)
    halves = [np.flatnonzero(~is_test), np.flatnonzero(is_test)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skshortcut.datasets._bunch.hold_out", lambda *_: halves)
        assert main(EMBEDDINGS) == 5
        first = contents()
        assert main([*EMBEDDINGS, "--method", "erase"]) == 5 and contents() == first
    assert "finds fewer of the ill" in capsys.readouterr().out


@pytest.mark.slow
def test_a_repair_that_the_test_images_do_not_prove_is_written_and_does_not_pass(capsys):
    """Only two of the test patients go against the cue."""
    table = pd.read_csv("t.csv")
    goes_against = (table["y"] != table["site"]).to_numpy()
    test_rows = np.r_[np.flatnonzero(~goes_against)[:24], np.flatnonzero(goes_against)[:2]]
    halves = [np.setdiff1d(np.arange(600), test_rows), test_rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skshortcut.datasets._bunch.hold_out", lambda *_: halves)
        assert main([*EMBEDDINGS, "--prevalence", "0.5"]) == 5
    assert json.loads(contents()["comparison.json"])["outcome"] == "unclear"
    assert "model.joblib" in contents()
    assert "do not show that it is better" in capsys.readouterr().out


@pytest.mark.slow
def test_a_prevalence_is_applied_where_no_repair_helps():
    log_odds = []
    for prevalence in ("0.2", "0.8"):
        flags = ["--remove", "sex", "--prevalence", prevalence, "--out", prevalence]
        assert main([*EMBEDDINGS, *flags]) == 5
        log_odds.append(joblib.load(f"{prevalence}/model.joblib").decision_function(np.eye(2)))
    assert log_odds[1] - log_odds[0] == pytest.approx([np.log(16)] * 2)


def test_a_model_that_cannot_run_fails_before_the_regions_are_found(rng, capsys):
    X, y, _ = discs(rng, 12)
    for row, image in enumerate(to_bytes(X)):
        write_image(Path(f"discs/{y[row]}/{row}.png"), image)
    line = ["repair", "discs", "--model", "networks:fitted_head", "--remove", "background"]
    assert main([*line, "--encoder", "scenes:no_such_encoder"]) == 2
    assert "no_such_encoder" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--remove", "ruler"], "--remove has 'ruler'"),
        (["--remove", "site", "2"], "attributes or regions"),
        (["--remove", "background"], "needs images"),
        (["--method", "best"], "--method"),
    ],
)
def test_what_cannot_be_removed_is_refused(flags, message, capsys):
    assert main([*EMBEDDINGS, *flags]) == 2 and message in capsys.readouterr().err


@pytest.mark.slow
def test_a_background_is_removed_from_a_folder_and_proven_on_swapped_images(rng, capsys):
    for part, n_images in (("train", 10), ("test", 150)):
        X, y, _ = discs(rng, n_images)
        for row, image in enumerate(to_bytes(X)):
            write_image(Path(f"discs/{part}/{y[row]}/{row}.png"), image)
    torch.save(ReadsDiscAndRim().state_dict(), "w.pt")
    line = ["audit", "discs", "--model", f"{ReadsDiscAndRim.__module__}:ReadsDiscAndRim"]
    assert main([*line, "--checkpoint", "w.pt", "--encoder", "scenes:colour_encoder"]) == 3

    line = ["repair", "discs", "--config", "audit/config.toml", "--remove", "background"]
    assert main(line) == 0
    disc, rim = torch.load("repair/model.pt")["head.weight"][0].tolist()
    assert abs(rim) < 0.1 * disc
    comparison = json.loads(Path("repair/comparison.json").read_text())
    assert comparison["outcome"] == "better"
    assert "rests on images whose background was swapped" in comparison["headline"]
