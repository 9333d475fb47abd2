import json
from pathlib import Path

import pandas as pd
import pytest
from files import write_image
from graphs import BYTES, graph, node, photos, port, zip_map

from skshortcut.cli import main

pytest.importorskip("onnxruntime")


@pytest.fixture
def line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = photos()
    files = [write_image(tmp_path / f"{i}.png", image).name for i, image in enumerate(X)]
    pd.DataFrame({"file": files, "y": y}).to_csv("t.csv", index=False)
    return ["audit", "--model", "m.onnx", "--table", "t.csv", "--image", "file", "--label", "y"]


def auc_of(line):
    assert main(line) != 2
    return json.loads(Path("audit/report.json").read_text("utf-8"))["performance"]["auc"]


@pytest.mark.parametrize(
    ("names", "output"), [(["7", "1e3"], "1e3"), (["1", "0"], "0"), (["7", "8"], "1")]
)
def test_output_is_a_key_as_typed_or_else_a_position(names, output, line, tmp_path):
    nodes = [
        node("Identity", [own], [name]) for own, name in zip(["flat", "z"], names, strict=True)
    ]
    graph(tmp_path, nodes, list(map(port, names)))
    assert auc_of([*line, "--output", output]) > 0.99


def test_bytes_in_and_a_map_out_need_no_flag(line, tmp_path, capsys):
    graph(tmp_path, *zip_map([0, 1]), kind=BYTES)
    assert auc_of(line) > 0.99
    assert main([*line, "--device", "mps"]) == main([*line, "--checkpoint", "t.csv"]) == 2
    said = capsys.readouterr().err
    assert "--device mps cannot run an ONNX file" in said and "Leave out --checkpoint" in said
