"""Run every snippet of the README and the guide, each page on its own, and compare what it prints.

Training differs a little between processors, so numbers need only be near. With
``SKSHORTCUT_REDRAW=1``, the pages' outputs and figures are replaced by those of this run.
"""

import doctest
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from files import write_image
from realdata import data_file, pretrained

from skshortcut.cli import main
from skshortcut.datasets import load_npz
from skshortcut.images import to_bytes

ROOT = Path(__file__).parents[1]
DOCS, REDRAW = ROOT / "docs", bool(os.environ.get("SKSHORTCUT_REDRAW"))
ON_REAL_DATA = ("regions", "study", "embeddings", "slides")
PAGES = [p.stem for p in sorted(DOCS.glob("*.md")) if "```py" in p.read_text("utf-8")]
COMMAND = re.compile(r"^\$ skshortcut (?!reproduce)(.*)(?:\n\$ echo \$\?\n(\d))?", re.M)
BLOCK = re.compile(r"(?<=^```)(python|pycon|console)\n(.*?)(?=^```$)", re.S | re.M)
NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*%?")
pytestmark = pytest.mark.slow


def is_near(shown, printed):
    """Allow 0.05, five points or a twentieth of a count, or else one step of the last digit."""

    def agree(a, b):
        value, digits = float(a.rstrip("%")), len(a.rstrip("%").partition(".")[2])
        slack = 5 if "%" in a else max(0.05 * max(1, abs(value)), 0.1**digits * bool(digits))
        return abs(value - float(b.rstrip("%"))) <= slack + 1e-9

    words, numbers = (
        [read(text) for text in (shown, printed)]
        for read in (lambda text: NUMBER.sub("#", text).split(), NUMBER.findall)
    )
    return words[0] == words[1] and all(map(agree, *numbers))


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("auc 0.75", "auc  0.71", True),
        ("auc 0.75", "auc 0.69", False),
        ("0.5", "0.6", True),
        ("0.5", "0.7", False),
        ("100%", "94%", False),
        ("epoch 1", "epoch 2", False),
        ("'conv1'", "'conv2'", False),
    ],
)
def test_an_output_must_be_near_the_pages(shown, printed, agrees):
    assert is_near(shown, printed) == agrees


def run_page(path, capsys):
    names = {}

    def run(block):
        kind, text = block.groups()
        if kind == "python":
            exec(text, names)
        elif kind == "console":
            # Experiments take hours, and test_experiments.py runs each at smoke size.
            for line, code in COMMAND.findall(text.replace("\\\n", "")):
                assert main(shlex.split(line)) == int(code or 0), (line, capsys.readouterr())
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


@pytest.mark.parametrize("page", [page for page in PAGES if page not in ON_REAL_DATA])
def test_a_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_page(DOCS / f"{page}.md", capsys)


def test_the_page_on_embeddings(tmp_path, monkeypatch, capsys):
    parts = [load_npz(data_file("ham10000_melanoma.npz"), split) for split in ("train", "test")]
    pretrained()  # skips where weights cannot be had
    table = pd.concat([part.frame for part in parts])[["dx", "lesion_id", "source"]]
    table["file"] = [f"{row}.png" for row in range(len(table))]
    for name, image in zip(table["file"], (*parts[0].X, *parts[1].X), strict=True):
        write_image(tmp_path / "ham10000" / name, image)
    table.to_csv(tmp_path / "ham10000/labels.csv", index=False)
    monkeypatch.chdir(tmp_path)
    run_page(DOCS / "embeddings.md", capsys)


def test_the_page_on_regions(tmp_path, monkeypatch, capsys):
    path = data_file("covid_vs_nih.npz")
    pretrained()  # skips where weights cannot be had
    for split in ("train", "test"):
        data = load_npz(path, split)
        for row, (image, label) in enumerate(zip(data.X, data.y, strict=True)):
            write_image(
                tmp_path / "xrays" / split / ("other", "covid")[label] / f"{row}.png", image
            )
    monkeypatch.chdir(tmp_path)
    run_page(DOCS / "regions.md", capsys)


def test_the_page_on_slides(tmp_path, monkeypatch, capsys):
    h5py = pytest.importorskip("h5py")
    with np.load(data_file("tcga_slides.npz")) as data:
        columns = ["patient_id", "hospital", "cohort", "subtype", "race"]
        table = pd.DataFrame({name: data[name] for name in columns})
        bags = np.split(data["features"], data["offsets"][1:-1])
    table["file"] = [f"{row}.h5" for row in table.index]
    for name, bag in zip(table["file"], bags, strict=True):
        with h5py.File(tmp_path / name, "w") as file:
            file["features"] = bag
    table.to_csv(tmp_path / "slides.csv", index=False)
    monkeypatch.chdir(tmp_path)
    run_page(DOCS / "slides.md", capsys)


def test_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_page(ROOT / "README.md", capsys)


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
    run_page(DOCS / "study.md", capsys)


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
