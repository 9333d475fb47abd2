"""Masks among images, Parquet's binary values, and totals below a table."""

import io
import uuid

import numpy as np
import pandas as pd
import pytest
from files import write_image
from numpy.testing import assert_allclose
from PIL import Image

from skshortcut.cli._main import _parse_arguments, main
from skshortcut.cli._table import read_rows
from skshortcut.datasets import load_image_folder, load_image_table
from skshortcut.datasets._internal import read_table
from skshortcut.exceptions import DataWarning, UnreadableFilesError

DISC = (np.hypot(*np.mgrid[-64:64, -64:64]) < 40).astype("u1")
BLURRED = np.array(Image.fromarray(255 * DISC).resize((300, 300), Image.Resampling.BILINEAR))
MASKS = {
    "lung masks/{}.png": 255 * DISC,
    "case{}_tumor.png": DISC,
    "case{}_organs.png": DISC + np.roll(DISC, 20, axis=0),
    "case{}_lesion.jpg": 255 * DISC,
    "outlines/{}.png": BLURRED,
    "case{}_nothing.png": 0 * DISC,
    "case{}_wide.png": DISC.astype("u2"),
}


@pytest.fixture
def tree(tmp_path, rng):
    for label in ("ill", "well"):
        for number in range(3):
            write_image(
                tmp_path / label / f"case{number}.png", rng.integers(255, size=(8, 8), dtype="u1")
            )
    return tmp_path


@pytest.mark.parametrize("name", MASKS)
def test_masks_are_known_by_what_they_hold(name, tree):
    for number in range(3):
        write_image(tree / "ill" / name.format(number), MASKS[name])
    with pytest.warns(DataWarning, match="Left out 3 files"):
        assert len(load_image_folder(tree).X) == 6


@pytest.mark.filterwarnings("ignore:Files such as")
def test_blank_and_dark_images_are_no_masks(tree, rng):
    write_image(tree / "ill/case7.png", 0 * DISC)
    write_image(tree / "ill/glass/1.png", 0 * DISC + 255)
    write_image(tree / "ill/case1_gfp.png", rng.poisson(2, (32, 32)).astype("u1"))
    write_image(
        tree / "ill/case1_ct.png",
        (DISC * rng.integers(255, size=DISC.shape)).astype("u1") * np.roll(DISC, 30),
    )
    assert len(load_image_folder(tree).X) == 10


@pytest.mark.parametrize(
    "names",
    [["masks/case1.png"], ["shapes/1.png", "shapes/2.png"], ["shapes/1.png", "shapes/1_mask.png"]],
)
def test_a_class_that_looks_like_masks_is_refused(names, tree):
    for name in names:
        write_image(tree / name, 255 * DISC)
    with pytest.raises(ValueError, match="class '(masks|shapes)' look like masks.*silhouettes="):
        load_image_folder(tree)


def test_a_class_that_is_named_as_masks_is_refused_and_not_dropped(tree, rng):
    write_image(tree / "other/masks/1.png", rng.integers(255, size=(8, 8), dtype="u1"))
    with pytest.raises(ValueError, match="class 'other' are named as masks"):
        load_image_folder(tree, silhouettes=True)


def test_silhouettes_are_kept_on_request_but_their_named_masks_are_not(tree):
    write_image(tree / "shapes/1.png", 255 * DISC)
    write_image(tree / "shapes/1_mask.png", 255 * DISC)
    with pytest.warns(DataWarning, match="Left out 1 files.*1_mask.png"):
        data = load_image_folder(tree, silhouettes=True)
    assert data.y.tolist() == 3 * ["ill"] + ["shapes"] + 3 * ["well"]


def test_a_dataset_of_nothing_but_silhouettes_needs_no_option(tmp_path):
    write_image(tmp_path / "disc/1.png", 255 * DISC)
    write_image(tmp_path / "ring/1.png", 255 * DISC * np.roll(1 - DISC, 9))
    assert load_image_folder(tmp_path).y.tolist() == ["disc", "ring"]


def test_the_command_line_names_its_flag_for_silhouettes(tree, tmp_path_factory, capsys):
    write_image(tree / "shapes/1.png", 255 * DISC[::16, ::16].repeat(4, 0).repeat(4, 1))
    line = ["audit-data", str(tree), "--out", str(tmp_path_factory.mktemp("out"))]
    assert main(line) == 2
    assert "pass --silhouettes." in capsys.readouterr().err
    rows = read_rows(_parse_arguments([*line, "--silhouettes", "--label", "y", "--image", "file"]))
    assert set(rows.y) == {"ill", "shapes", "well"}


def test_a_class_may_be_called_train(tree):
    (tree / "ill").rename(tree / "train")
    assert set(load_image_folder(tree).y) == {"train", "well"}


def as_png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


@pytest.mark.parametrize(
    "store",
    [
        lambda row, file: {"bytes": file, "path": f"{row}.png"},
        lambda row, file: {"bytes": file, "path": "1.png"},
        lambda row, file: {"bytes": file, "path": None},
        lambda row, file: file,
    ],
)
def test_parquet_may_hold_the_images_themselves(store, tmp_path, rng):
    pytest.importorskip("pyarrow")
    pixels = rng.integers(255, size=(4, 8, 8), dtype="u1")
    files = [*map(as_png, pixels), as_png(pixels[0])[:50]]
    cells = [store(row, file) for row, file in enumerate(files)]
    pd.DataFrame({"image": cells, "y": [0, 1, 0, 1, 0]}).to_parquet(path := tmp_path / "t.parquet")
    with pytest.raises(UnreadableFilesError, match="line 5"):
        load_image_table(path, image="image", label="y")
    with pytest.warns(DataWarning, match="Skipped 1"):
        data = load_image_table(path, image="Image", label="y", on_error="skip")
    assert_allclose(data.X.first(4).pixels[:, 0], pixels / 255, atol=1e-6)
    assert_allclose(data.X[2:].detached().first().pixels[0, 0], pixels[2] / 255, atol=1e-6)


def test_binary_identifiers_stay_distinct_and_lists_are_refused(tmp_path):
    pa = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    ids = [uuid.UUID(int=number).bytes for number in (200, 201, 9, 32)]
    columns = {
        "binary": pa.array(ids, pa.binary(16)),
        "uuid": pa.array(ids, pa.uuid()),
        "digest": [40 * b"\xff" + value for value in ids],
        "text": [b"P1", b"P2", "Ł3".encode(), None],
        "tags": [["ruler"], [], None, ["hair", "ink"]],
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    table = read_table(path, ["binary"])
    assert table[["binary", "uuid", "digest"]].nunique().tolist() == [4, 4, 4]
    assert table["text"].tolist() == ["P1", "P2", "Ł3", ""]
    with pytest.raises(ValueError, match="'tags' .* holds lists"):
        read_table(path, ["tags"])


ROWS = "file,view,y\n" + "".join(f"{row}.png,CC,{row % 2}\n" for row in range(20))


@pytest.mark.parametrize(
    ("footer", "line"),
    [
        (",,7", 22),
        (",,\n,20,7", 23),
        ("\n,,20\n,,0.5", 23),
        ("Summe,20,10", 22),
        ("20.png,,1", None),
        ("\n20.png,CC,1", None),
        ("20.png,CC,2", None),
    ],
)
def test_a_row_of_totals_needs_no_name(footer, line, tmp_path):
    (path := tmp_path / "t.csv").write_text(f"{ROWS}{footer}\n")
    if line is None:
        assert len(read_table(path, ["y"])) == 21
        return
    with pytest.raises(ValueError, match=f"Line {line} .* totals"):
        read_table(path, ["y"])
