"""Scores, labels and patients, in whichever table and format they come."""

import argparse
import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from files import write_dicom, write_image
from numpy.testing import assert_allclose
from scans import IMAGES, MODEL

from skshortcut.cli import main
from skshortcut.cli._config import apply_config, config_text
from skshortcut.cli._main import make_parsers
from skshortcut.cli._table import read_data

ALL = pd.DataFrame(
    {
        "file": [f"im/{i}.png" for i in range(8)],
        "y": [0, 1] * 4,
        "patient": ["007", "7"] * 4,
        "score": np.arange(1, 9) / 10,
    }
)
KNOWN, SCORED = ALL.drop(columns="score"), ALL[["file", "score"]][:3:-1]
FLAGS = "--image file --label y --group patient --scores score"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parser():
    _, parser_by_command = make_parsers()
    return parser_by_command["audit"]


def read(*tables, flags=FLAGS, suffix="csv"):
    line = flags.split()
    for flag, table in zip(("table", "join"), tables, strict=False):
        getattr(table, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(f"{flag}.{suffix}")
        line += [f"--{flag}", f"{flag}.{suffix}"]
    return read_data(parser().parse_args(line))


def rows(data):
    return sorted(zip(data.scores.iloc[:, 0], np.ravel(data.y), data.groups, strict=True))


EXPECTED = [(0.5, 0, "007"), (0.6, 1, "7"), (0.7, 0, "007"), (0.8, 1, "7")]
PAIRS = {
    "plain": (KNOWN, SCORED),
    "labels with the scores": (KNOWN.drop(columns="y"), SCORED.join(ALL["y"])),
    "patients with the scores": (KNOWN.drop(columns="patient"), SCORED.join(ALL["patient"])),
    "labels on both sides": (KNOWN, SCORED.join(ALL["y"] == 1)),
    "labels shared out": (KNOWN.assign(y=ALL["y"][:6]), SCORED.join(ALL["y"][5:])),
    "faults among the unscored": (KNOWN.assign(y=ALL["y"][3:], patient=ALL["patient"][2:]), SCORED),
    "a row for each lesion": (pd.concat([KNOWN, KNOWN.assign(box=1)]), SCORED),
    "Windows": (KNOWN, SCORED.assign(file=".\\" + SCORED["file"].str.replace("/", "\\"))),
    "whole paths": (KNOWN, SCORED.assign(file="/data/" + SCORED["file"])),
    "bare names": (KNOWN, SCORED.assign(file=SCORED["file"].str[3:])),
    "no ending": (KNOWN.assign(file=KNOWN["file"].str[:-4]), SCORED),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("pair", PAIRS)
def test_scores_meet_their_labels_either_way_round(pair, step):
    flags = FLAGS + " --suffix .png" * (pair == "no ending")
    assert rows(read(*PAIRS[pair][::step], flags=flags)) == EXPECTED


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_workbooks_and_parquet_are_joined(suffix):
    pytest.importorskip("openpyxl"), pytest.importorskip("pyarrow")
    assert rows(read(KNOWN, SCORED, suffix=suffix)) == EXPECTED


def test_the_table_may_pick_some_of_the_scored_images():
    assert rows(read(KNOWN[4:], ALL[["file", "score"]])) == EXPECTED


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("name", ["y", "Y"])
@pytest.mark.parametrize("flag", ["--label", "--labels"])
def test_scores_may_have_the_name_of_their_finding(flag, name, step):
    flags = f"--image file {flag} y --group patient --scores {name}"
    tables = KNOWN, SCORED.rename(columns={"score": name})
    data = read(*tables[::step], flags=flags)
    assert rows(data) == EXPECTED and data.joined_scores == [name] * (step == 1)
    with pytest.raises(ValueError, match="the labels themselves"):
        read(KNOWN, flags=flags)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ((KNOWN, SCORED.assign(y=0)), "column 'y', and differ on 2 images: 'im/5.png'"),
        ((ALL[4:], SCORED.assign(score=0.5)), "column 'score', and differ on 3"),
        ((KNOWN, pd.concat([SCORED, SCORED.assign(score=0)])), "several rows"),
        ((KNOWN[:6], SCORED), "no row for 'im/0.png'.*rows for 'im/6.png'"),
        ((SCORED, KNOWN[:6]), "no row for 'im/7.png'"),
        ((KNOWN, SCORED.assign(file=SCORED["file"].str.replace("im", "train"))), "no row for"),
        ((KNOWN, SCORED.rename(columns={"file": "path"})), "no column 'file' to join by"),
        ((ALL.assign(y=list("abcdabcd"), score=list("abcdabca")),), "predicted classes"),
        ((ALL.assign(y=["ill", "well"] * 4, score="Ill"),), "predicted classes"),
        ((ALL.assign(score=["1,234", "999"] * 4),), "needs a number .* '1,234'"),
        ((ALL.assign(score=["1,5", "2.5"] * 4),), "needs a number .* '1,5'"),
    ],
)
def test_what_cannot_be_known_is_refused(tables, message):
    with pytest.raises(ValueError, match=message):
        read(*tables)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["93%", "7,5%"], [0.93, 0.075]),
        ([True, False], [1, 0]),
        (["0,125", "-1,250"], [0.125, -1.25]),
    ],
)
def test_scores_as_spreadsheets_show_them(cells, numbers):
    assert_allclose(read(ALL[:2].assign(score=cells)).scores["score"], numbers)


def test_a_config_holds_any_text_and_number():
    line = ["--title", 'a\x7f"b"\\\n\U0001f642', "--window", "0", "inf", "--max-gap", "0"]
    given = parser().parse_args(line, argparse.Namespace(command="audit"))
    Path("c.toml").write_text(text := config_text(given), "utf-8")
    apply_config(again := parser(), Path("c.toml"))
    assert tomllib.loads(text)["title"] == line[1]
    assert vars(again.parse_args([])) | {"command": "audit", "out": given.out} == vars(given)


@pytest.mark.slow
def test_images_without_a_mask_are_counted(table):
    write_image(Path("m.png"), np.pad(np.full((13, 13), 255, "u1"), (3, 0)))
    table.assign(lung=np.where(table.index < 7, None, "m.png")).to_csv("t.csv")
    assert main(line := ["audit", *MODEL, *IMAGES, "--masks", "lung"]) == 2
    assert main([*line, "--skip-unreadable"]) == 3
    findings = json.loads(Path("audit/report.json").read_text())["findings"]
    assert [row["images_left_out"] for row in findings if "anatomy" in row["cue"]] == [7]


def test_ct_windows_name_their_flag(table, capsys):
    for name, width in (("a.dcm", 400), ("b.dcm", 350)):
        tags = {"Modality": "CT", "WindowCenter": 40, "WindowWidth": width}
        write_dicom(name, 99 * np.eye(16, dtype="u2"), **tags)
    table[:2].assign(file=["a.dcm", "b.dcm"]).to_csv("t.csv")
    assert main(["audit", *MODEL, *IMAGES]) == 2
    assert "--window CENTER WIDTH" in capsys.readouterr().err
