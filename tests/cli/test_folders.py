"""A folder of classes in place of a table."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from files import write_image
from PIL import Image, ImageOps
from scans import MODEL, Reader, scans

from skshortcut.cli import main
from skshortcut.cli._main import _parse_arguments

SIZES = {"train": 40, "val": 20, "test": 100}


@pytest.fixture(autouse=True)
def study(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, attributes = scans(rng, sum(SIZES.values()))
    table = pd.DataFrame({"part": np.repeat(list(SIZES), list(SIZES.values())), **attributes})
    table["file"] = [f"{part}/{y[row]}/{row}.png" for row, part in enumerate(table["part"])]
    for file, image in zip(table["file"], X, strict=True):
        write_image(Path("xrays", file), (255 * image).astype("u1"))
    torch.save(Reader(0.5).state_dict(), "w.pt")
    return table


def report(folder="audit"):
    return json.loads(Path(folder, "report.json").read_text())


@pytest.mark.slow
def test_the_audit_is_of_test_without_its_copies_of_train(study):
    mirrored = ImageOps.mirror(Image.open("xrays/train/0/0.png"))
    mirrored.save("xrays/test/0/copy.png")
    assert main(["audit", "xrays", *MODEL, "--identifiers"]) == 5
    checks = report()["checks"]
    assert (checks["n_images"], checks["n_images_in_training"]) == (SIZES["test"], 1)
    copies = pd.read_csv("audit/copies.csv")
    assert set(copies.loc[0, ["row file", "other file"]]) == {"train/0/0.png", "test/0/copy.png"}
    assert report()["found_in_data"]
    assert "What was found in the data" in Path("audit/report.html").read_text("utf-8")

    # The leads reach the images that the audit did not search: val, and the copy.
    cues = pd.read_csv("audit/cues.csv", index_col="file")
    sites = study.set_index("file")["site"]
    sites["test/0/copy.png"] = sites["train/0/0.png"]
    assert len(cues) == SIZES["test"] + SIZES["val"] + 1
    is_right = cues["cue 1 present"] == (sites[cues.index] == "B")
    assert is_right.mean() > 0.95 and is_right.filter(regex="val/|copy").all()


@pytest.mark.slow
def test_the_data_audit_takes_the_parts_for_its_split(study):
    shutil.copy("xrays/train/0/0.png", "xrays/val/0/copy.png")
    study.rename(columns={"file": "Image"}).to_csv("t.csv")
    line = ["audit-data", "xrays", "--join", "t.csv", "--image", "image", "--attributes", "site"]
    assert main(line) == 2  # the copy has no row
    assert main(["audit-data", "xrays"]) != 2
    pair = pd.read_csv("audit-data/copies.csv").iloc[0]
    assert pair["across_split"] and {pair["row part"], pair["other part"]} == {"train", "val"}


@pytest.mark.parametrize(
    ("renamed", "n_images"),
    [({}, 100), ({"test": "seg_test", "train": "Training"}, 100), ({"test": "other"}, 20)],
)
@pytest.mark.filterwarnings("default:Passed over 'other'")
def test_scores_are_joined_to_the_held_out_part(renamed, n_images, study, rng):
    for old, new in renamed.items():
        Path("xrays", old).rename(Path("xrays", new))
    names = study["file"].str.split("/").str[-1]
    pd.DataFrame({"file": names, "s": study.index % 2 + rng.random(len(study))}).to_csv("s.csv")
    assert main(["audit", "xrays", "--join", "s.csv", "--scores", "s"]) == 5
    assert report()["checks"]["n_images"] == n_images and report()["performance"]["auc"] == 1


def test_a_name_that_two_parts_have_does_not_join(study, capsys):
    shutil.copy("xrays/train/0/0.png", "xrays/train/0/100.png")
    table = study.assign(s=study.index)[["file", "s"]]
    table.assign(file=table["file"].str.split("/").str[-1]).to_csv("s.csv")
    assert main(line := ["audit", "xrays", "--join", "s.csv", "--scores", "s"]) == 2
    assert "Several parts of xrays have a file '100.png'" in capsys.readouterr().err
    table.to_csv("s.csv")
    assert main(line) != 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda: [shutil.rmtree(f"xrays/{part}") for part in ("val", "test")],
            "only under 'train'",
        ),
        (lambda: Path("xrays/test/1").rename("xrays/test/ill"), "has the classes 'ill'"),
        (lambda: [shutil.rmtree(f"xrays/{part}/1") for part in SIZES], "a folder for each class"),
        (lambda: shutil.rmtree("xrays"), "There is no folder xrays"),
    ],
)
def test_a_folder_that_cannot_be_audited_is_refused(change, message, capsys):
    change()
    assert main(["audit", "xrays", *MODEL]) == 2
    assert message in capsys.readouterr().err


def test_all_faults_are_named_at_once_before_any_image_is_decoded(capsys, monkeypatch):
    monkeypatch.delattr("skshortcut.images.ImageFiles.inspect")
    faults = {
        "--checkpoint": "none.pt",
        "--label-noise": "5",
        "--max-gap": "-1",
        "--batch-size": "0",
        "--size": "0",
        "--positive": "ill",
        "--names": "x=y",
        "--out": "w.pt/x",
    }
    flags = [word for pair in faults.items() for word in pair]
    assert main(["audit", "xrays", "--model", "scans:Reader", *flags]) == 2
    heading, *lines = capsys.readouterr().err.splitlines()
    assert "8 things are wrong" in heading
    assert all(sum(flag in line for line in lines) == 1 for flag in faults)


def test_another_commands_config_gives_the_settings_that_both_have():
    settings = 'folder = "xrays"\nout = "audit"\nmodel = "m:f"\nmax-gap = 0.2\n'
    Path("c.toml").write_text(f"# skshortcut audit --config THIS_FILE\n{settings}")
    arguments = _parse_arguments(["repair", "--config", "c.toml"])
    assert (arguments.model, arguments.out) == ("m:f", Path("repair"))
    assert arguments.folder == Path.cwd() / tomllib.loads(settings)["folder"]
    assert _parse_arguments(["audit", "--config", "c.toml", "--table", "t.csv"]).folder is None
    Path("c.toml").write_text(settings)
    with pytest.raises(ValueError, match="'max-gap' is not a setting"):
        _parse_arguments(["repair", "--config", "c.toml"])
