"""``audit-data``, embeddings and ``teach``."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scans import IMAGES, SCORES

from skshortcut.cli import _answers, _audit_data, main
from skshortcut.cli._help import CommandParser
from skshortcut.cli._table import read_data
from skshortcut.exceptions import InputError

TEACH = ["teach", "--table", "t.csv", "--image", "file", "--name", 'a "mark"']
TEACH += ["--encoder", "networks:small_encoder", "--n-questions", "6"]


def test_the_data_are_audited_from_a_table_from_files_and_from_embeddings(table):
    table.assign(part=table.index > 99).to_csv("t.csv", index=False)
    np.save("e.npy", np.c_[table["sound"], table["site"] == "B"])
    bare = ["audit-data", "--table", "t.csv", "--label", "y"]
    assert (main(bare), main([*bare, "--attributes", "site"])) == (5, 3)
    assert main([*bare, "--attributes", "site", "--embeddings", "e.npy"]) == 3
    assert json.loads(Path("audit-data/report.json").read_text())["neighbours"]
    shutil.copy("0.png", "200.png")
    assert main(["audit-data", *IMAGES, "--split", "part"]) == 3
    assert pd.read_csv("audit-data/copies.csv").iloc[0].tolist() == [2, 202, "copy", True, False]


def test_without_a_model_every_listed_finding_is_audited(table):
    listed = np.where(table["y"], "Mass|Edema", np.where(table.index % 3, "Nodule", "Edema"))
    table.assign(findings=np.where(table.index < 5, "NA", listed)).to_csv("t.csv", index=False)
    line = ["--table", "t.csv", "--labels", "findings", "--attributes", "site"]
    assert main(["audit-data", *line]) == 3

    parser = CommandParser()
    _audit_data.add_arguments(parser)
    labels = read_data(parser.parse_args(line), needs_images=False).y
    assert list(labels) == ["Edema", "Mass", "Nodule"]
    assert labels[:5].isna().all(axis=None)
    assert (labels["Mass"][5:] == table["y"][5:]).all()


def test_teach_refuses_embeddings(table, capsys):
    np.save("e.npy", np.zeros((len(table), 2)))
    assert main(["teach", "--table", "t.csv", "--embeddings", "e.npy", "--name", "mark"]) == 2
    assert "in place of --embeddings" in capsys.readouterr().err


def test_a_scikit_learn_model_is_audited_and_repaired_on_embeddings(table, capsys):
    np.save("e.npy", embeddings := np.c_[table["sound"] / 4 + table["y"], table["site"] == "B"])
    line = ["--model", "networks:fitted_head", *SCORES[:4], "--attributes", "site", "--embeddings"]
    assert (main(["audit", *line, "e.npy"]), main(["repair", *line, "e.npy"])) == (3, 0)
    assert joblib.load("repair/model.joblib").score(embeddings, table["y"]) > 0.9
    np.save("short.npy", embeddings[1:])
    assert main(["audit", *line, "short.npy"]) == 2 and "240 rows" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [[], ["--identifiers"]])
def test_leads_are_found_in_embeddings_without_file_names(flags, table):
    np.save("e.npy", np.c_[table["sound"] / 4 + table["y"], table["site"] == "B"])
    table.assign(y=table["y"].mask(table.index == 1)).to_csv("t.csv", index=False)
    line = ["--model", "networks:fitted_head", "--embeddings", "e.npy", *flags]
    assert main(["discover", *line, "--table", "t.csv", "--label", "y", "--blank", "drop"]) == 0
    cues = pd.read_csv("discover/cues.csv")
    assert cues["line"].tolist() == [2, *range(4, len(table) + 2)]


def test_leads_in_embeddings_have_no_thumbnails(table, capsys):
    line = ["--model", "networks:fitted_head", "--embeddings", "e.npy", "--thumbnails"]
    assert main(["discover", *line, "--table", "t.csv", "--label", "y"]) == 2
    assert "--thumbnails needs the images" in capsys.readouterr().err


def test_a_command_runs_in_another_thread(table):
    line = ["audit-data", "--table", "t.csv", "--label", "y", "--attributes", "site"]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(main, line).result() == 3


def test_examples_give_a_column_that_joins_an_audit(table, capsys):
    marked = table["file"][table["site"] == "B"]
    assert (
        main([*TEACH, "--examples", "nothing.png"]) == 2
        and "nothing.png" in capsys.readouterr().err
    )
    assert main([*TEACH, "--examples", *marked[:30]]) == 0
    assert main(TEACH) == 0 and capsys.readouterr().out.count("30 yes") == 2
    line = [*SCORES, "--image", "file", "--join", "teach/cue.csv", "--attributes", 'a "mark"']
    assert main(["audit", *line]) == 3
    assert not any(".png" in path.read_text("utf-8") for path in Path("teach").glob("*.csv"))


@pytest.mark.parametrize("time", ["", "inf", "n/a", '"1,798,550"'])
def test_an_answer_whose_time_is_lost_cannot_overrule_another(time, tmp_path):
    (path := tmp_path / "answers.csv").write_text(
        f"{','.join(_answers.COLUMNS)}\na,x,yes,{time},1\na,x,no,5,1.0\n"
    )
    with pytest.raises(InputError, match="plain number as time in lines 2"):
        _answers.read_answers([path], pd.DataFrame(columns=_answers.COLUMNS), "x")
