"""What a command writes, and what it leaves alone."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
from scans import IMAGES, MODEL, SCORES

from skshortcut import ShortcutAudit
from skshortcut._utils.files import write_csv
from skshortcut._utils.outputs import OutputFolder
from skshortcut.cli import main
from skshortcut.cli._answers import examples_as_answers, read_answers

pytestmark = pytest.mark.usefixtures("table")


def files(folder="audit"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["images.csv", "review.csv", "report.json", "config.toml"])
def test_a_file_that_the_command_did_not_write_is_kept(name, capsys):
    Path("audit").mkdir(), Path("audit", name).write_text("mine")
    assert main(["audit", *SCORES]) == 2 and name in capsys.readouterr().err
    assert files() == {Path("audit", name): b"mine"}


def test_an_output_is_replaced_until_it_is_edited_or_read_or_another_commands():
    assert main(["audit", *SCORES]) != 2 and main(["audit", *SCORES, "--title", "new"]) != 2
    assert main(["audit", "--config", "audit/config.toml"]) != 2
    before = files()
    os.link("audit/images.csv", "linked.csv")
    for line in (
        ["audit", "--table", "linked.csv", "--label", "label", "--scores", "score"],
        ["audit", "--config", "audit/config.toml", "--title", "other"],
        ["discover", *MODEL, *IMAGES, "--out", "audit"],
    ):
        assert main(line) == 2 and files() == before
    with Path("audit/review.csv").open("a") as file:
        file.write("checked")
    assert main(["audit", *SCORES]) == 2


def test_a_signal_while_writing_leaves_the_earlier_set(monkeypatch):
    main(["audit", *SCORES])
    before = files()
    monkeypatch.setattr(
        ShortcutAudit, "to_csv", lambda *_, **__: signal.raise_signal(signal.SIGTERM)
    )
    assert main(["audit", *SCORES, "--title", "new"]) == 130 and files() == before


@pytest.mark.parametrize("is_power_cut", [False, True])
def test_an_interrupt_after_any_move_leaves_the_earlier_set(is_power_cut, monkeypatch):
    def write(text, *names):
        with OutputFolder(Path("out"), "a test").replacing() as scratch:
            for name in names:
                (scratch / name).write_text(text)

    def move(source, target):
        usual(source, target)
        if next(moves) == 0:
            if is_power_cut:
                shutil.copytree("out", "as it was left")
            raise KeyboardInterrupt

    write("old", "a", "b", "stale")
    before, usual = files("out"), Path.replace
    for last in range(6):  # the record and the list of names; then a, b, c and the record
        moves = itertools.count(-last)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", move)
            write("new", "a", "b", "c")
        if is_power_cut:
            shutil.rmtree("out"), Path("as it was left").rename("out")
            OutputFolder(Path("out"), "a test").check(["a"])
        assert files("out") == before
    write("new", "a", "c")
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["a", "c"]


def test_no_file_or_patient_is_named_unless_asked_for(table):
    table.assign(patient="MRN" + table["patient"].astype(str)).to_csv("t.csv")
    for command in ("audit", "discover"):
        assert main([command, *MODEL, *IMAGES]) != 2
        written = b"".join(files(command).values())
        assert b"MRN" not in written and b"17.png" not in written
    assert main(["discover", *MODEL, *IMAGES, "--identifiers"]) == 0
    assert pd.read_csv("discover/cues.csv")["file"].equals(table["file"])


@pytest.mark.parametrize("cue", ["+ve", "-ve", "=ruler", "@corner"])
def test_answers_about_a_cue_that_looks_like_a_formula_are_read_back(cue, tmp_path):
    answers = examples_as_answers(["a1"], cue)
    write_csv(answers.set_index("image key"), tmp_path / "taught.csv")
    assert read_answers([tmp_path / "taught.csv"], answers[:0], cue)["cue"].tolist() == [cue]
