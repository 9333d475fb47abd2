"""The loaders on the real label files, with stand-in images, against the published counts."""

import gzip
import io
import os
import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from realdata import DATA, data_file

from skshortcut import datasets
from skshortcut.images import to_bytes


def stand_ins(folder, names, level=99):
    Image.new("L", (4, 4), level).save(content := io.BytesIO(), "PNG")
    paths = [folder / name for name in names]
    for parent in {path.parent for path in paths}:
        parent.mkdir(parents=True, exist_ok=True)
    for i, path in enumerate(paths):
        if i % 5000:
            os.link(paths[i - i % 5000], path)
        else:
            path.write_bytes(content.getvalue())


def real_table(name, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(data_file(f"metadata/{name}"), target)
    return pd.read_csv(target)


def cells(data, column):
    return pd.crosstab(data.y, data.frame[column]).to_numpy().ravel().tolist()


WATERBIRDS = {
    "subpopbench": {
        "train": [3498, 184, 56, 1057],
        "validation": [467, 466, 133, 133],
        "test": [2255, 2255, 642, 642],
    },
    "regenerated": {"train": [3525, 186, 54, 1030]},
}


@pytest.mark.parametrize("copy", WATERBIRDS)
def test_waterbirds(copy, tmp_path):
    folder = tmp_path / "waterbird_complete95_forest2water2"
    stand_ins(
        folder, real_table(f"waterbirds_metadata_{copy}.csv", folder / "metadata.csv").iloc[:, 1]
    )
    for split, counts in WATERBIRDS[copy].items():
        assert (
            cells(datasets.load_waterbirds(tmp_path, split=split, check="exists"), "place")
            == counts
        )
    balanced = datasets.make_balanced_waterbirds(tmp_path, check="exists")
    assert cells(balanced, "place") == [min(WATERBIRDS[copy]["train"])] * 4
    assert balanced.X[0].shape == (3, 4, 4)


@pytest.mark.parametrize(
    ("split", "stem", "counts"),
    [("train", "Training", [1626, 374]), ("validation", "Validation", [120, 30])],
)
def test_isic(split, stem, counts, tmp_path):
    name = f"ISIC-2017_{stem}_Part3_GroundTruth.csv"
    stand_ins(
        tmp_path / f"ISIC-2017_{stem}_Data", real_table(name, tmp_path / name)["image_id"] + ".jpg"
    )
    assert np.bincount(datasets.load_isic2017(tmp_path, split=split).y).tolist() == counts


@pytest.mark.slow
def test_nih(tmp_path):
    table = real_table(
        "nih_Data_Entry_2017_v2020.csv.gz", tmp_path / "Data_Entry_2017_v2020.csv.gz"
    )
    stand_ins(tmp_path / "images", table["Image Index"])
    data = datasets.load_nih(tmp_path, check="exists")
    assert (len(data.X), len(set(data.groups)), data.y.sum()) == (112_120, 30_805, 5302)


def test_the_nih_sample_with_drains_and_a_split(tmp_path):
    names = real_table("nih_kaggle_sample_labels.csv", tmp_path / "sample_labels.csv")[
        "Image Index"
    ]
    stand_ins(tmp_path / "images_001/images", names)
    assert len(datasets.load_nih(tmp_path, check="exists").y) == 5606
    (tmp_path / "test_list.txt").write_text("\n".join(names[:3]))
    (tmp_path / "drains.csv").write_text(f",Image Index,Drain\n0,{names[0]},1\n1,{names[2]},0\n")
    data = datasets.load_nih(tmp_path, split="test", drains=tmp_path / "drains.csv")
    assert_array_equal(data.frame["drain"], [1, np.nan, 0])
    assert (data.y[0], data.groups[0], data.frame["Patient Age"][0]) == (1, "13", 60)


@pytest.mark.filterwarnings("ignore:.* are listed more than once")
def test_covid_and_its_confound_with_nih(tmp_path):
    table = real_table("covid_chestxray_metadata_2020-06.csv", tmp_path / "covid/metadata.csv")
    assert len(table) == 673
    stand_ins(tmp_path / "covid", set(table["folder"] + "/" + table["filename"]))
    frontal = table.query(
        "modality == 'X-ray' and view in ['PA', 'AP', 'AP Supine'] and finding != 'todo'"
    )
    data = datasets.load_covid(tmp_path / "covid")
    assert_array_equal(data.y, frontal["finding"].str.startswith("COVID-19"))
    nih = real_table("nih_kaggle_sample_labels.csv", tmp_path / "nih/sample_labels.csv")
    stand_ins(tmp_path / "nih/images", nih["Image Index"], level=200)
    train = datasets.make_nih_covid(
        tmp_path / "nih", tmp_path / "covid", size=2, per_class=20
    ).train
    assert_array_equal(to_bytes(train.X)[:, 0, 0, 0], np.where(train.y, 99, 200))


PNEUMONIA = ["1.0", "0.0", "-1.0", ""]


@pytest.fixture
def chexpert(tmp_path):
    """Invented rows in the real layout, since the real ones are under a data-use agreement."""
    files = [f"train/patient{i // 2:05}/study1/view{i}_frontal.jpg" for i in range(400)]
    rows = [
        f"CheXpert-v1.0-small/{file},{'Lateral' if i < 4 else 'Frontal'},"
        f"{'1.0' * (i % 2)},{PNEUMONIA[i % 4]}"
        for i, file in enumerate(files)
    ]
    stand_ins(folder := tmp_path / "chexpert/CheXpert-v1.0-small", files)
    (folder / "train.csv").write_text(
        "\n".join(["Path,Frontal/Lateral,No_Finding,Pneumonia", *rows])
    )
    return folder.parent


@pytest.fixture
def mimic(tmp_path):
    folder, keys = (
        tmp_path / "mimic",
        [(f"d-{i}", 10_000_000 + i // 2, 500 + i) for i in range(400)],
    )
    stand_ins(folder, [f"files/p10/p{p}/s{s}/{d}.jpg" for d, p, s in keys], level=200)
    tables = {
        "metadata": [
            "dicom_id,subject_id,study_id,ViewPosition",
            *(f"{d},{p},{s},{'LL' if s < 504 else 'PA'}" for d, p, s in keys),
        ],
        "split": [
            "dicom_id,split",
            *(f"{d},{'train' if s < 880 else 'validate'}" for d, _, s in keys),
        ],
        "chexpert": [
            "subject_id,study_id,No Finding,Pneumonia",
            *(f"{p},{s},{'1.0' * (s % 2)},{PNEUMONIA[s % 4]}" for _, p, s in keys[::-1]),
        ],
    }
    for name, lines in tables.items():
        (folder / f"mimic-cxr-2.0.0-{name}.csv.gz").write_bytes(
            gzip.compress("\n".join(lines).encode())
        )
    return folder


def test_chexpert_and_mimic_need_a_rule_for_blank_and_uncertain(chexpert, mimic):
    for load, root, repeats in (
        (datasets.load_chexpert, chexpert, 99),
        (datasets.load_mimic_cxr, mimic, 94),
    ):
        with pytest.raises(ValueError, match="uncertain="):
            load(root, finding="Pneumonia", blank=0)
        data = load(root, finding="Pneumonia", blank=0, uncertain="drop")
        assert data.y.tolist() == [1, 0, 0] * repeats and len(set(data.groups)) == 2 * repeats
    assert len(datasets.load_mimic_cxr(mimic, split="validation", blank=0, uncertain=1).y) == 20


def test_chex_mimic_is_tied_then_flipped_with_patients_apart(chexpert, mimic):
    data = datasets.make_chex_mimic(chexpert, mimic, size=2, per_class=20)
    assert cells(data.train, "source") == [2, 18, 18, 2] and cells(data.test, "source") == [
        18,
        2,
        2,
        18,
    ]
    assert not set(data.train.groups) & set(data.test.groups)
    levels = to_bytes(data.test.X)[:, 0, 0, 0]
    assert_array_equal(levels, np.where(data.test.frame["source"] == "mimic", 200, 99))


@pytest.mark.parametrize("tree", ["NICO_DG", "public_dg_0416/train", "."])
def test_nico_has_the_context_outside(tree, tmp_path):
    kinds = ("cow", "bird", "hot air balloon")
    stand_ins(
        tmp_path / tree,
        [f"{c}/{k}/{i}.jpg" for c in ("grass", "water", "dim") for k in kinds for i in range(20)],
    )
    assert set(datasets.load_nico(tmp_path, contexts=["dim"]).y) == set(kinds)
    data = datasets.make_nico_contexts(tmp_path, size=2, strength=0.8, per_class=5)
    assert cells(data.train, "context") == [1, 4, 4, 1] and cells(data.test, "context") == [
        4,
        1,
        1,
        4,
    ]


@pytest.mark.parametrize("per_class", [0, -5])
def test_a_confound_needs_a_positive_class_size(per_class):
    data = datasets.load_marked_digits(tie=0.5)
    with pytest.raises(ValueError, match="per_class must be an integer of at least 1"):
        datasets.make_source_confound(
            data, {0: False, 1: True}, column="square", per_class=per_class
        )


def test_a_flip_that_the_data_cannot_give_is_refused():
    data = datasets.load_npz(data_file("covid_vs_nih.npz"), group="patient_id")
    with pytest.raises(ValueError, match="class 1 from 'nih', and there are none"):
        datasets.make_source_confound(data, {0: "nih", 1: "github_covid"})


@pytest.mark.parametrize(
    "name", ["waterbirds", "isic2017", "nico", "chexpert", "mimic_cxr", "nih", "covid"]
)
def test_a_missing_dataset_says_where_to_get_it_and_put_it(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SKSHORTCUT_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="Get the dataset from https://") as raised:
        getattr(datasets, f"load_{name}")()
    assert str(tmp_path) in str(raised.value)


def test_dominoes_and_patched_kmnist():
    data_file("kmnist.npz"), data_file("fashion_mnist.npz")
    data = datasets.make_dominoes("kmnist_patch", "fashion_mnist", per_class=30, data_home=DATA)
    assert data.X_train.shape == (60, 64, 32, 3) and not data.X_core_only[:, :32].any()
    assert_array_equal(data.X_core_only[:, 32:], data.X_test[:, 32:])
    assert_array_equal(data.X_train[:, :4, :4].min(axis=(1, 2, 3)) == 255, data.y_train)
    patched = datasets.make_patched_kmnist(per_class=20, data_home=DATA)
    changed = patched.X_test != patched.X_original
    assert [changed[patched.y_test == label].any(axis=0).sum() for label in range(10)] == [16] * 10


@pytest.mark.parametrize(
    ("core", "classes"), [("fashion_mnist", (3, 4)), ("fashion_mnist_01", (0, 1))]
)
def test_dominoes_take_the_papers_clothes_or_the_notebooks(core, classes):
    clothes = np.load(data_file("fashion_mnist.npz"))
    data_file("mnist.npz")
    means = np.stack([clothes["x_test"][clothes["y_test"] == c].mean(axis=0) for c in range(10)])
    means = to_bytes(means / 255, size=32, channels=3).astype(float)
    data = datasets.make_dominoes("mnist", core, per_class=100, data_home=DATA)
    for label, expected in enumerate(classes):
        bottom = data.X_test[data.y_test == label, 32:].mean(axis=0)
        assert np.abs(means - bottom).sum(axis=(1, 2, 3)).argmin() == expected


def test_packed_jpegs(tmp_path):
    files = [io.BytesIO() for _ in range(4)]
    for level, file in enumerate(files):
        PIL.Image.new("L", (8, 8), 50 * level).save(file, "JPEG")
    packed = {
        "jpeg": np.frombuffer(b"".join(file.getvalue() for file in files), "u1"),
        "offsets": np.cumsum([0, *(len(file.getvalue()) for file in files)]),
        "y": np.array([[0, 1], [1, 1], [1, 0], [0, 1]]),
        "split": np.array([0, 2, 2, 1]),
        "patient": np.array([7, 8, 8, 9]),
        "class_names": np.array(["Mass", "Edema"]),
    }
    np.savez(path := tmp_path / "a.npz", **packed)
    data = datasets.load_npz(path, "test", finding="Edema", group="patient")
    assert (data.X[:, 0, 0].tolist(), data.y.tolist(), data.groups.tolist()) == (
        [50, 100],
        [1, 0],
        ["8", "8"],
    )
    np.savez(path, **packed | {"jpeg": packed["jpeg"][:-200]})
    with pytest.raises(ValueError, match="Image 3 of"):
        datasets.load_npz(path, "all", finding=0)
    np.savez(path, **packed | {"y": packed["y"][:3]})
    with pytest.raises(ValueError, match="a row of y for each of its 4 images"):
        datasets.load_npz(path, "all", finding=0)
