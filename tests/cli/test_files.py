"""Embeddings, bags, a labelling tool's paths, image keys, and the output's encoding."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from files import write_image
from numpy.testing import assert_array_equal
from scans import SCORES

from skshortcut.cli import main
from skshortcut.cli._answers import COLUMNS, read_answers
from skshortcut.cli._embeddings import read_embeddings
from skshortcut.cli._join import _comparable_file_names
from skshortcut.cli._keys import image_keys, name_keys
from skshortcut.cli._main import make_parsers
from skshortcut.cli._model import read_model
from skshortcut.exceptions import DataWarning

MATRIX = np.arange(6, dtype="f4").reshape(3, 2)
CELLS = pd.DataFrame({"file": ["a", "b", "c"], "y": ["0", "1", "0"]})
TENSOR = torch.tensor(MATRIX, requires_grad=True)


def save(path, contents):
    if path.suffix == ".pt":
        torch.save(contents, path)
    else:
        np.savez(path, **contents)
    return path


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("e.npz", {"features": MATRIX}),
        ("e.npz", {"features": MATRIX, "ids": CELLS["file"].tolist(), "predicted": [0, 0, 1]}),
        ("e.pt", TENSOR),
        ("e.pt", TENSOR.bfloat16()),
        ("e.pt", list(TENSOR)),
        ("e.pt", {"features": TENSOR, "files": ["a", "b", "c"], "encoder": "uni"}),
    ],
)
def test_embeddings_as_they_are_saved(name, contents, tmp_path):
    assert_array_equal(read_embeddings(save(tmp_path / name, contents), CELLS), MATRIX, strict=True)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"features": MATRIX, "logits": MATRIX}, "'features \\(3, 2\\)', 'logits"),
        ({"features": MATRIX, "ids": ["c", "a", "b"]}, "column 'file' in another order"),
        ({"features": MATRIX, "y": [1, 0, 0]}, "column 'y' in another order"),
    ],
)
def test_embeddings_that_may_be_the_wrong_ones_are_refused(contents, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_embeddings(save(tmp_path / "e.npz", contents), CELLS)


@pytest.mark.parametrize(
    "address",
    [
        "/data/local-files/?d=scans/{}",
        "http://localhost:8080/data/local-files/?d=study%5Cscans%5C{}",
        "/data/upload/3/8f3a1c2b-{}",
        "https://bucket.example/scans/{}?signature=a/b",
    ],
)
def test_a_labelling_tools_addresses_match_their_files(address):
    files = pd.Series(["scans/1.png", "scans/é 2.png"])
    addresses = pd.Series(["1.png", "%C3%A9%202.png"]).map(address.format)
    left, right = _comparable_file_names(files, addresses, "")
    assert left.is_unique and left.tolist() == right.tolist()


def test_output_in_a_narrow_encoding_does_not_fail_the_audit(table, monkeypatch):
    table.rename(columns={"site": "ośrodek"}).to_csv("t.csv")
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["audit", *SCORES, "--attributes", "ośrodek"]) == 3
    assert b"o\\u015brodek" in stdout.buffer.getvalue() and stdout.errors == "strict"


@pytest.mark.parametrize("columns", [[], ["file"]])
def test_a_table_of_keys_does_not_join_other_images_of_those_names(columns, table, capsys):
    keys = image_keys(table["file"], map(Path, table["file"]))
    table[columns].assign(**{"image key": keys, "mark": table["site"]}).to_csv("cue.csv")
    line = ["audit", *SCORES, "--image", "file", "--join", "cue.csv", "--attributes", "mark"]
    Path("0.png").unlink()
    assert main(line) == 3 and "1 rows of cue.csv are matched" in capsys.readouterr().err
    write_image(Path("0.png"), np.zeros((16, 16), "u1"))
    assert main(line) == 2 and "about other images" in capsys.readouterr().err


def test_answers_by_name_go_to_the_first_study_that_they_meet(tmp_path):
    names = pd.Series(["0.png"])
    first, second = (image_keys(names, [contents]) for contents in (b"first", b"second"))
    old = tmp_path / "answers.csv"
    old.write_text(f"{','.join(COLUMNS)}\n{name_keys(names)[0]},ruler,yes,5,1\n")
    none = pd.DataFrame(columns=COLUMNS)
    with pytest.warns(DataWarning, match="names alone"):
        read_answers([old], none, "ruler", first).to_csv(taught := tmp_path / "taught.csv")
        answers = read_answers([taught, old], none, "ruler", second)
    assert answers.index.tolist() == first.tolist()
    assert answers["format_version"].tolist() == [2]


class MeanOfTiles(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tiles, self.head = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)

    def forward(self, bag):
        return self.head(self.tiles(bag).mean(dim=-2))


@pytest.mark.slow
def test_bags_are_read_from_a_column_of_files(table, rng):
    for row in table.itertuples():
        tiles = [row.sound, 3 * (row.site == "B") - 1.5] + rng.normal(
            size=(rng.integers(3, 9), 2)
        ) / 9
        np.save(f"{row.patient}.npy", tiles)
    weights = {"tiles.weight": torch.eye(2), "tiles.bias": torch.zeros(2)}
    torch.save(weights | {"head.weight": torch.ones(1, 2), "head.bias": torch.zeros(1)}, "w.pt")
    line = ["--table", "t.csv", "--image", "patient", "--suffix", ".npy", "--label", "y", "--bags"]
    line += ["--attributes", "site"]
    model = ["--model", f"{__name__}:MeanOfTiles", "--checkpoint", "w.pt"]
    assert main(["audit", *model, *line]) == 3
    findings = json.loads(Path("audit/report.json").read_text())["findings"]
    assert [row["cue"] for row in findings if "corner" in row["cue"]] == []
    assert main(["discover", *model, *line]) == 0
    assert "site" in pd.read_csv("discover/leads.csv")["matches"].tolist()
    assert main(["audit-data", *line]) == 3


def test_the_value_of_a_model_argument_may_hold_an_equals_sign(monkeypatch):
    monkeypatch.setattr("skshortcut.models.load_model", lambda *_, key, **arguments: arguments)
    parser, _ = make_parsers()
    line = ["audit", "--model", "a/clip", "--preprocess", "none"]
    arguments = parser.parse_args([*line, "--model-args", "prompts=['age < 50', 'age >= 50']"])
    assert read_model(arguments) == {"prompts": ["age < 50", "age >= 50"]}
