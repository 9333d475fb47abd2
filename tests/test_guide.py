"""Run every snippet of the README and the guide, in order, and compare what it prints.

Training differs a little between processors, so numbers need only be near. With
``SKSHORTCUT_REDRAW=1``, the pages' outputs and figures are replaced by those of this run.
"""

import doctest
import os
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from files import write_image
from realdata import data_file, pretrained

from skshortcut.cli import main
from skshortcut.datasets import load_npz
from skshortcut.images import to_bytes

ROOT = Path(__file__).parents[1]
DOCS, REDRAW = ROOT / "docs", bool(os.environ.get("SKSHORTCUT_REDRAW"))
PAGES = ["start", "data", "models", "audit", "edits", "reports", "discovery", "repair", "depth"]
PAGES += ["heat-maps", "monitoring", "command-line", "performance"]
BLOCK = re.compile(r"(?<=^```)(python|pycon|console)\n(.*?)(?=^```$)", re.S | re.M)
NUMBER = re.compile(r"-?\d+\.?\d*")
pytestmark = pytest.mark.slow


def is_near(shown, printed):
    words, numbers = (
        [f(text) for text in (shown, printed)]
        for f in (lambda t: NUMBER.sub("#", t).split(), NUMBER.findall)
    )
    pairs = ((float(a), float(b)) for a, b in zip(*numbers, strict=False))
    return words[0] == words[1] and all(abs(a - b) <= 0.25 * max(1, abs(a)) for a, b in pairs)


def run_page(path, names, capsys):
    def run(block):
        kind, text = block.groups()
        if kind == "python":
            exec(text, names)
        elif kind == "console":
            # Experiments take hours, and test_experiments.py runs each at smoke size.
            for line in re.findall(
                r"^\$ skshortcut (?!reproduce)(.*)", text.replace("\\\n", ""), re.M
            ):
                assert main(shlex.split(line)) in (0, 3, 5), capsys.readouterr().err
        else:
            text = "".join(map(run_example, doctest.DocTestParser().get_examples(text)))
        return f"{kind}\n{text}"

    def run_example(example):
        capsys.readouterr()
        exec(compile(example.source, path.name, "single"), names)
        printed = re.sub(r" +$", "", capsys.readouterr().out, flags=re.M)
        assert REDRAW or is_near(example.want, printed), f"{path.name}: {example.source}{printed}"
        return ">>> " + "\n... ".join(example.source.splitlines()) + "\n" + printed

    text = BLOCK.sub(run, path.read_text("utf-8"))
    if REDRAW:
        path.write_text(text, "utf-8")
        for name in re.findall(r"_static/guide/([\w-]+\.png)", text):
            shutil.copy(name, DOCS / "_static/guide")


def test_no_page_with_python_is_left_out():
    with_code = {path.stem for path in DOCS.glob("*.md") if "```py" in path.read_text("utf-8")}
    assert with_code <= {*PAGES, "study"}


def test_the_guide(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in PAGES:
        run_page(DOCS / f"{page}.md", names, capsys)


def test_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_page(ROOT / "README.md", {}, capsys)


def test_the_study(tmp_path, monkeypatch, capsys):
    data, folder = load_npz(data_file("waterbirds.npz"), "all"), tmp_path / "waterbirds"
    pretrained()  # skips where the weights cannot be had
    names = [f"{row}.bmp" for row in range(len(data.y))]
    for name, image in zip(names, to_bytes(data.X), strict=True):
        write_image(folder / name, image)
    data.frame[["place", "split"]].assign(img_filename=names, y=data.y).to_csv(
        folder / "metadata.csv"
    )
    monkeypatch.chdir(tmp_path)
    run_page(DOCS / "study.md", {}, capsys)


def test_the_guide_counts_the_stored_claims():
    page = (DOCS / "reproductions.md").read_text("utf-8")
    rows = re.findall(r"^\| `([\w-]+)` \|.*\| (\d+) of (\d+) \|$", page, re.M)
    shown = {name: (int(held), int(total)) for name, held, total in rows}
    stored = {}
    for path in (ROOT / "examples/reproductions/results").glob("*/claims.csv"):
        if path.parent.name.startswith(("boland", "murali")):
            outcomes = pd.read_csv(path)["held"]
            stored[path.parent.name] = (outcomes.sum(), len(outcomes))
    assert shown == stored
    held, total = map(sum, zip(*stored.values(), strict=True))
    assert f"{held} of the papers' {total} claims hold" in page
