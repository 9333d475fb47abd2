import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from files import WRITERS, write_image
from networks import tiny_cnn
from numpy.testing import assert_array_equal
from realdata import data_file
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch

from skshortcut import LayerFeatureExtractor, PredictionDepth
from skshortcut.datasets import (
    combine_sources,
    load_image_folder,
    load_image_table,
    load_npz,
    split_by_group,
)
from skshortcut.images import ImageFiles, UnreadableFilesError, to_bytes

CLEAN = "file,label,patient id,site\nim/a.png,0,007,Köln\nim/b.png,1,7,=1+1\nim/c.png,1,7,Köln\n"


@pytest.fixture
def load(tmp_path):
    for name, level in zip("abc", (50, 100, 150), strict=True):
        write_image(tmp_path / "im" / f"{name}.png", np.full((4, 5), level, np.uint8))

    def call(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_image_table(
            tmp_path / name, image="file", label="label", group="patient id", **options
        )

    return call


SAVED = {
    "clean": (CLEAN, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs and CRLF": (CLEAN.replace(",", "\t").replace("\n", "\r\n"), {}),
    "CR": (CLEAN.replace("\n", "\r"), {}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "title rows": ("sep=,\nStudy 4; label, file\n,,,\n" + CLEAN, {}),
    "empty rows": (CLEAN.replace("\n", "\n\n,,,\n"), {}),
    "other case": (CLEAN.replace("file,label,patient id", "File,LABEL,Patient_ID"), {}),
    "spaces and quotes": (CLEAN.replace(",", " , ").replace("=1+1", '"=1+1"'), {}),
    "trailing separators": (CLEAN.replace("\n", ",,\n"), {}),
    "unnamed columns": (CLEAN.replace("\n", ",a,b\n").replace("site,a,b", "site,,"), {}),
    "floats": (CLEAN.replace(",0,", ",0.0,").replace(",1,", ',"1,0",'), {}),
    "booleans": (CLEAN.replace(",0,", ",FALSE,").replace(",1,", ",true,"), {}),
    "backslashes": (CLEAN.replace("/", "\\"), {}),
    "a wrapped name": (CLEAN.replace("patient id", '"patient\nid"'), {}),
    "a title with a quote": ('Films of 14", "file\n' + CLEAN, {}),
    "header twice": (CLEAN + CLEAN.splitlines()[0], {}),
    "no suffix": (CLEAN.replace(".png", ""), {"suffix": ".png"}),
    "gzip": (gzip.compress(CLEAN.encode()), {"name": "table.csv.gz"}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it(way, load):
    data = load(SAVED[way][0], **SAVED[way][1])
    assert data.y.tolist() == [0, 1, 1] and data.groups.tolist() == ["007", "7", "7"]
    assert list(data.frame) == ["file", "label", "patient id", "site"]
    assert data.frame["site"].tolist() == ["Köln", "=1+1", "Köln"]
    assert to_bytes(data.X)[:, 0, 0, 0].tolist() == [50, 100, 150]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "not utf-8 text.*cp1252"),
        (CLEAN.replace("ö", "o").encode("utf-16-le"), "not utf-8 text.*utf-16"),
        ("", "it is empty"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("label", "dx"), "no column 'label'; its columns seem to be 'file', 'dx'"),
        (CLEAN.replace("site", "label"), "2 columns named 'label'"),
        (CLEAN + "Checked by me\n", "Line 5 .* has 1 cells"),
        (CLEAN + "Total,2,21,\n", "Line 5 .* totals"),
        ("Title\n\n" + CLEAN.replace("=1+1", "a,b"), "Line 5 .* has 5 cells"),
        ("Title\n" + CLEAN.replace("=1+1", '"a'), "line 4 .* never closed"),
        (CLEAN.replace("=1+1", '"a').replace("1,7,Köln", '1,7,b"'), "line 3 .* never closed"),
        (CLEAN.replace("=1+1", '"a\nb"').replace("c.png,1", "c.png,"), r"\(lines 5\)"),
        (CLEAN.replace("=1+1", "a\0b"), "Line 3 holds a NUL"),
        (CLEAN.replace("=1+1", "a,b"), "Line 3 .* has 5 cells"),
        (CLEAN.replace("=1+1", '"a'), "never closed"),
        (CLEAN.replace("=1+1", '"a').replace("7,Köln\n", "7\n"), "never closed"),
        (CLEAN.replace("7,=1+1", "7,5,"), "Line 3 .* has 5 cells"),
        (CLEAN.replace("=1+1", '"a\nb"') + "im/d.png,1,8,a,b\n", "Line 6 .* has 5 cells"),
        (CLEAN.replace("=1+1", '"a\nb"') + 'im/d.png,1,8,"a\n', "line 6 .* never closed"),
        (CLEAN + '"im/d.png,1,8"\n', "Line 5 .* has 1 cells"),
        (CLEAN + '"Checked\nby me"\n', "Line 5 .* has 1 cells"),
        pytest.param(
            CLEAN.replace("=1+1", '"a') + "im/d.png,1,8,a\n" * 10_000,
            "line 3 .* never closed",
            id="an open quote in a long file",
        ),
        (CLEAN.replace("007", "1.23457E+11"), "spreadsheet has rounded"),
        (CLEAN.replace(",0,", ",2,").replace("b.png,1", "b.png,-1"), "uncertain="),
        (CLEAN.replace("im/b.png", "./im/a.png"), "more than once, with different labels"),
        (CLEAN.replace("007", ""), "'patient id' is blank in lines 2"),
        (CLEAN.replace(",0,", ",,"), r"blank in 1 rows \(lines 2\)"),
        (CLEAN.replace(",0,", ",N/A,"), "blank in 1 rows"),
        (CLEAN.replace("b.png,1", "b.png,-1.0"), "uncertain="),
        (CLEAN.replace(",0,", ",unsure,"), "mixes numbers with 'unsure'"),
        (CLEAN.replace(",0,", ",Yes,").replace(",1,", ",yes,"), "differ only in case"),
        *(
            (
                CLEAN.replace(",0,", f",{typed},").replace(",1,", ",no finding,"),
                "differ only in case, spacing or punctuation",
            )
            for typed in (
                "No Finding",
                "no finding.",
                "no  finding",
                "no_finding",
                "\uff4eo finding",
            )
        ),
        (CLEAN.replace("b.png", "a.png"), "more than once, with different labels"),
    ],
)
def test_what_is_ambiguous_is_named(content, message, load):
    with pytest.raises(ValueError, match=message):
        load(content)


@pytest.mark.parametrize("n_empty_lines", [0, 60])
def test_a_very_long_cell_is_read(n_empty_lines, load):
    usual_limit = csv.field_size_limit()
    long_cell = "x" * (usual_limit + 1)
    table = CLEAN.replace("im/b.png", "\n" * n_empty_lines + "im/b.png").replace("=1+1", long_cell)
    assert load(table).frame["site"].tolist() == ["Köln", long_cell, "Köln"]
    assert csv.field_size_limit() == usual_limit


def test_rules_for_uncertain_blank_and_named_labels(load):
    table = CLEAN.replace(",0,", ",,").replace("b.png,1", "b.png,-1")
    assert load(table, blank=0, uncertain=1).y.tolist() == [0, 1, 1]
    assert load(table, blank=0, uncertain="drop").groups.tolist() == ["007", "7"]
    assert load(table, blank="drop", uncertain=0).y.tolist() == [0, 1]
    assert load(CLEAN.replace(",0,", ",-1,")).y.tolist() == [-1, 1, 1]
    assert load(CLEAN, label_map={0: None, "1": "ill"}).y.tolist() == ["ill", "ill"]


def test_bad_files_are_skipped_only_on_request_and_counted(load, tmp_path):
    (tmp_path / "im/a.png").unlink()
    (tmp_path / "im/b.png").write_bytes(b"\x89PNG")
    with pytest.raises(UnreadableFilesError, match=r"(?s)a\.png: missing.*b\.png"):
        load(CLEAN)
    with pytest.warns(UserWarning, match=r"(?s)0 +Köln +1 +1.*1 +=1\+1 +1 +1.*Köln +0 +1"):
        data = load(CLEAN, on_error="skip", site="site")
    assert len(data.X) == len(data.y) == len(data.frame) == 1 and len(data.skipped) == 2


def test_mixed_files_get_the_same_channels_and_twelve_bits_are_asked_for(load, tmp_path):
    write_image(tmp_path / "im/a.png", np.full((4, 5), 50, np.uint8), "RGBA")
    write_image(tmp_path / "im/b.png", np.full((4, 5), 4095, np.uint16))
    with pytest.raises(ValueError, match="bit_depth=12"):
        load(CLEAN)
    assert load(CLEAN, bit_depth=16).X.first(3).pixels.shape == (3, 3, 4, 5)
    data = load(CLEAN, bit_depth=12, channels=1, size=2)
    assert to_bytes(data.X).reshape(3, 4)[:, 0].tolist() == [50, 255, 150]
    assert isinstance(train_test_split(data.X)[0], ImageFiles)


@pytest.mark.parametrize("twin", ["7.0", "\uff17"])
def test_one_patient_in_two_spellings_is_refused(twin, load):
    with pytest.raises(ValueError, match="count as different patients"):
        load(CLEAN.replace("007", twin))


def test_sources_that_name_their_classes_differently_are_not_joined(load):
    named = load(CLEAN, label_map={0: "no", 1: "yes"})
    with pytest.raises(ValueError, match="mixes numbers with 'no', 'yes'"):
        combine_sources({"a": load(CLEAN), "b": named})


def test_splits_are_not_classes_and_masks_are_not_images(tmp_path):
    for name in ("train/ill/images/a.png", "train/ill/Masks/a.png", "test/ill/images/b.png"):
        write_image(tmp_path / name, np.full((4, 4), 99, np.uint8))
    with pytest.raises(ValueError, match="look like splits"):
        load_image_folder(tmp_path)
    with pytest.warns(UserWarning, match="1 files that are named as masks"):
        assert load_image_folder(tmp_path / "train").frame["file"].tolist() == ["ill/images/a.png"]


def test_one_hot_uncertain_and_channels_first_archives(tmp_path):
    X, path = np.zeros((4, 3, 8, 8), np.uint8), tmp_path / "a.npz"
    np.savez(
        path, train_images=X, train_labels=np.eye(2)[[0, 0, 0, 1]], x_val=X, y_val=[0, 1, -1, 1]
    )
    assert load_npz(path).y.tolist() == [0, 0, 0, 1] and load_npz(path).X.shape == X.shape
    with pytest.raises(ValueError, match="label -1"):
        load_npz(path, "val")


def test_a_folder_for_each_class(tmp_path):
    for name in ("ill/b.PNG", "ill/deep/a.jpg", "well/c.tif", "well/.hidden.png", "top.png"):
        write_image(tmp_path / name, np.full((4, 4), 99, np.uint8))
    (tmp_path / "ill/Thumbs.db").write_bytes(b"?")
    data = load_image_folder(tmp_path)
    assert data.frame["file"].tolist() == ["ill/b.PNG", "ill/deep/a.jpg", "well/c.tif"]
    assert data.y.tolist() == ["ill", "ill", "well"]
    (tmp_path / "well/d.heic").write_bytes(b"?")
    with (
        pytest.warns(UserWarning, match="well/d.heic"),
        pytest.raises(ValueError, match="No image has label 'sick'"),
    ):
        load_image_folder(tmp_path, classes=["sick"])


def test_keras_and_medmnist_archives(tmp_path, images):
    X, y = images
    np.savez(
        keras := tmp_path / "k.npz", x_test=X, y_test=y, class_names=["No", "Yes"], site_test=y + 5
    )
    np.savez(medical := tmp_path / "m.npz", val_images=X, val_labels=np.c_[np.ones_like(y), y])
    data = load_npz(keras, "test", classes=["yes"], group="site")
    assert_array_equal(data.X, X[y == 1])
    assert set(data.groups) == {"6"}
    assert_array_equal(load_npz(medical, "val", finding=1).y, y)
    np.savez(pickled := tmp_path / "p.npz", x_train=np.array([{}]), y_train=[0])
    (cut := tmp_path / "cut.npz").write_bytes(keras.read_bytes()[:999])
    cases = [
        (keras, "train", "it has 'x_test'"),
        (medical, "val", "Pick one"),
        (pickled, "train", "Python objects"),
        (cut, "test", "truncated"),
    ]
    for path, split, message in cases:
        with pytest.raises(ValueError, match=message):
            load_npz(path, split)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.slow
def test_real_x_rays_give_the_depths_of_the_array_however_they_are_stored(kind, tmp_path):
    data = load_npz(data_file("covid_vs_nih.npz"), group="patient_id")
    names = [WRITERS[kind](tmp_path / f"{i}-{kind}", image).name for i, image in enumerate(data.X)]
    pd.DataFrame({"f": names, "y": data.y, "p": data.groups}).to_csv(tmp_path / "t.csv")
    files = load_image_table(tmp_path / "t.csv", image="f", label="y", group="p", check="exists")
    extractor = LayerFeatureExtractor(tiny_cnn(in_channels=1), max_reference=200)
    found, expected = (
        PredictionDepth(max_reference=200).fit_transform(
            extractor.fit_transform(d.X, d.y, d.groups)
        )
        for d in (files, data)
    )
    assert len(np.unique(expected)) == 3
    assert_array_equal(found, expected)


@pytest.mark.parametrize("fraction", [0.1, 0.15, 0.3, 0.4, 0.45, 0.7])
@pytest.mark.parametrize("groups", [None, np.arange(1000) // 6])
def test_a_split_holds_out_its_fraction_even_with_a_rare_class(fraction, groups):
    y = np.r_[np.arange(998) % 2, 2, 2]
    data = Bunch(X=np.arange(1000), y=y, groups=groups, frame=pd.DataFrame({"y": y}))
    train, test = split_by_group(data, fraction)
    assert (
        len(test.y) == pytest.approx(1000 * fraction, abs=12) and len(train.y) + len(test.y) == 1000
    )
    assert groups is None or not set(train.groups) & set(test.groups)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["61,5", "40", "#DIV/0!"], [61.5, 40, np.nan]),
        (["1.5", "n/a", "2"], [1.5, np.nan, 2]),
        (["1,234", "5", "6"], None),
        (["1,234", "5.5", "6"], [1234, 5.5, 6]),
        (["1.234,5", "1.234", "6"], [1234.5, 1234, 6]),
        (["1\u00a0234,5", "0,125", "6"], [1234.5, 0.125, 6]),
        (["1,5", "2.5", "6"], None),
        (["01", "1", "2"], None),
        (["2.1", "2.10", "3"], None),
        (["1e3", "1000", "3"], None),
        (["2", "2.0", "3"], [2, 2, 3]),
    ],
)
def test_other_columns_become_numbers_only_where_that_is_safe(cells, expected, load):
    lines = CLEAN.replace(",", ";").splitlines()
    data = load(
        "\n".join(f"{line};{cell}" for line, cell in zip(lines, ["age", *cells], strict=True))
    )
    assert_array_equal(data.frame["age"].tolist(), expected or cells)
