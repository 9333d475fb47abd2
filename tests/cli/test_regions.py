"""``--encoder`` and ``--anatomy``."""

import json
from pathlib import Path

import pytest
import torch
from files import write_image
from scans import IMAGES, MODEL, SCORES
from scenes import discs

from skshortcut import RegionSegmenter
from skshortcut.cli import main
from skshortcut.datasets import load_image_folder
from skshortcut.images import to_bytes

pytestmark = pytest.mark.usefixtures("table")
ENCODER = "networks:small_encoder"


def report():
    return json.loads(Path("audit/report.json").read_text())


@pytest.mark.slow
def test_the_default_encoder_is_announced_and_used_only_without_attributes(monkeypatch, capsys):
    monkeypatch.setattr("skshortcut.cli._regions.DEFAULT_ENCODER", ENCODER)
    main(["audit", *MODEL, *IMAGES])
    assert f"Finding regions with {ENCODER}" in capsys.readouterr().out and report()["regions"]
    for flags in (["--attributes", "age"], ["--encoder", "none"]):
        main(["audit", *MODEL, *IMAGES, *flags])
        assert "Finding regions" not in capsys.readouterr().out and not report()["regions"]


@pytest.mark.slow
def test_the_audit_runs_without_a_default_encoder_that_cannot_be_had(monkeypatch, capsys):
    monkeypatch.setattr("skshortcut.cli._regions.DEFAULT_ENCODER", "absent:encoder")
    assert main(["audit", *MODEL, *IMAGES]) == 5
    assert "Regions are not examined" in capsys.readouterr().err
    assert "--encoder" in Path("audit/report.html").read_text("utf-8")
    for flags in (["--anatomy", "1"], ["--encoder", "absent:other"]):
        assert main(["audit", *MODEL, *IMAGES, *flags]) == 2


def linear():
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 1))


@pytest.mark.slow
def test_the_named_regions_become_the_anatomy(rng):
    X, y, _ = discs(rng, 80)
    for row, image in enumerate(to_bytes(X)):
        write_image(Path(f"discs/{y[row]}/{row}.png"), image)
    weights = torch.zeros(3, 32, 32)
    weights[0, 12:20, 12:20] = 30 / 64  # It reads the disc alone.
    torch.save({"1.weight": weights.view(1, -1), "1.bias": torch.tensor([-22.5])}, "w.pt")

    data = load_image_folder("discs")
    numbers = RegionSegmenter("scenes:colour_encoder").fit(data.X, data.y).transform(data.X)
    on_disc = set(numbers[:, 12:20, 12:20].ravel())
    line = ["audit", "discs", "--model", f"{__name__}:linear", "--checkpoint", "w.pt"]
    line += ["--encoder", "scenes:colour_encoder", "--anatomy"]
    for anatomy, is_used in ((on_disc, False), (set(numbers.ravel()) - on_disc, True)):
        main([*line, *map(str, anatomy)])
        (verdict,) = [row["verdict"] for row in report()["findings"] if "anatomy" in row["cue"]]
        assert (verdict == "evidence_of_use") == is_used


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([*MODEL, *IMAGES, "--anatomy", "9"], "--anatomy must be an integer from 0 to 8"),
        ([*MODEL, *IMAGES, "--anatomy", "1", "--encoder", "none"], "leaves out"),
        ([*MODEL, *IMAGES, "--anatomy", "1", "--masks", "file"], "or as files with --masks"),
        ([*SCORES, "--encoder", ENCODER], "need images"),
    ],
)
def test_flags_that_cannot_give_regions_are_refused(flags, message, capsys):
    assert main(["audit", *flags]) == 2 and message in capsys.readouterr().err
