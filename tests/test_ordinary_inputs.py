"""Models, checkpoints, files and attributes as people really have them."""

import argparse
import gc
import os
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
import torchvision
from files import write_dicom, write_image
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scans import Reader, scans, verdicts
from torch import nn
from torch.nn import functional as F

import skshortcut
from skshortcut import LayerFeatureExtractor, LayerFeatures, ShortcutAudit
from skshortcut.datasets import load_chexpert, load_image_folder
from skshortcut.displays import ScoreDisplay
from skshortcut.images import ImageFiles, Preprocess, read_image
from skshortcut.models import load_model, load_weights

RAMP = np.arange(12 * 20, dtype="u1").reshape(12, 20)


class Around(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.scale, self.inner, self.function = nn.Parameter(torch.ones(())), Reader(0.5), function

    def forward(self, x):
        return self.function(self.inner, x)


def in_half_precision():
    model = Around(lambda inner, x: inner(x))
    model.inner.half()
    return model


@pytest.mark.parametrize(
    "build", [in_half_precision, lambda: Around(lambda inner, x: inner(x)[:, None].squeeze())]
)
def test_unusual_models_get_the_usual_verdicts_even_in_inference_mode(build, rng):
    X, y, attributes = scans(rng, 129)
    model, usual = build(), ShortcutAudit(Reader(0.5)).fit(X, y, attributes)
    with torch.inference_mode():
        audit = ShortcutAudit(model).fit(X, y, attributes)
    assert_allclose(audit.images_["score"], usual.images_["score"], atol=2e-3)
    assert verdicts(audit)["site"] == "evidence_of_use" and not audit.summary()["depth_note"]


def test_models_that_would_mislead_are_named(rng):
    X, y, _ = scans(rng, 60)
    with pytest.warns(UserWarning, match="dropout that ignores evaluation mode"):
        ShortcutAudit(Around(lambda inner, x: inner(F.dropout(x, 0.1)))).fit(X, y)
    with pytest.warns(UserWarning, match="independent sigmoids"):
        ShortcutAudit(
            Around(lambda inner, x: torch.stack([-inner(x) - 1, inner(x)], 1).sigmoid())
        ).fit(X, y)
    with pytest.raises(ValueError, match="must take the image alone"):
        ShortcutAudit(nn.Bilinear(16, 1, 1)).fit(X, y)
    with pytest.raises(ValueError, match=r"shape \(1, 1, 16, 16\).*If it takes one image"):
        ShortcutAudit(Reader(), preprocess=lambda image: image.permute(1, 2, 0)).fit(X, y)


def test_another_class_order_blank_images_and_an_empty_mask_are_pointed_out(rng):
    y = np.arange(150) % 3
    with pytest.warns(UserWarning, match="'Zebra' fits output 2"):
        ShortcutAudit.from_predictions(
            3 * np.eye(3)[y] + rng.normal(size=(150, 3)), np.array(["ant", "bee", "Zebra"])[y]
        )
    X, y, attributes = scans(rng, 120)
    masks = np.pad(np.ones((120, 10, 10)), [(0, 0), (3, 3), (3, 3)])
    X[:2], masks[5] = 0, 0
    with pytest.warns(UserWarning, match="Blank, with one value in every pixel: 2 images"):
        audit = ShortcutAudit(Reader()).fit(X, y, {"brightness": attributes["site"]}, masks=masks)
    assert audit.findings_.loc["outside the anatomy (masked)", "images_left_out"] == 1
    assert audit.findings_.loc[["brightness", "brightness (measured)"], "kind"].tolist() == [
        "attribute",
        "property",
    ]


@pytest.mark.parametrize(
    "typed",
    [
        lambda n: [f" {value} kg" for value in n],
        lambda n: [f"1 {value:03d}" for value in n],
        lambda n: pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%Y-%m-%d"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%d.%m.%Y"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%m/%d/%Y"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%d %b %Y"),
    ],
)
def test_quantities_as_they_are_typed(typed, rng):
    y, numbers = np.arange(400) % 2, rng.integers(30, 230, 400)
    scores = 2 * y + rng.normal(size=400) + numbers / 100 - 2
    plain, found = (
        ShortcutAudit.from_predictions(scores, y, {"a": v}).findings_
        for v in (numbers, typed(numbers))
    )
    assert found.loc["a", "effect"] == pytest.approx(plain.loc["a", "effect"])


def test_one_value_in_several_spellings_is_one_and_unclear_dates_are_refused(rng):
    y = np.arange(400) % 2
    scores, sites = (
        y + rng.normal(size=400),
        rng.choice(["Zürich", "ZÜRICH ", "Zu\u0308rich", "Bern"], 400),
    )
    assert ShortcutAudit.from_predictions(scores, y, {"a": sites}).images_["a"].nunique() == 2
    dates = [f"{day:02d}/{month:02d}/2020" for day, month in rng.integers(1, 13, (400, 2))]
    with pytest.raises(ValueError, match="2024-01-31"):
        ShortcutAudit.from_predictions(scores, y, {"a": dates})


def test_a_figure_borrows_a_font_that_has_the_characters():
    name = (
        "\u2136\u1d6b\u210a\U0001d49c"  # the last is in matplotlib's STIX fonts, not in DejaVu Sans
    )
    with warnings.catch_warnings(action="error"):
        ScoreDisplay({name: {"a": np.linspace(0, 1, 9)}}, 0.5).plot().figure_.canvas.draw()


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


def test_settings_and_scores_beside_the_weights_are_ignored(tmp_path):
    lightning = pytest.importorskip("lightning.fabric.utilities.data")
    model, allowed = Reader(0.25), torch.serialization.get_safe_globals()
    extras = {
        "args": argparse.Namespace(out=tmp_path),
        "auc": np.float64(0.9),
        "seen": np.arange(3),
    }
    weights = {f"model.net.{key}": value for key, value in model.state_dict().items()}
    torch.save(
        {"state_dict": weights, "hparams": lightning.AttributeDict(a=1), **extras},
        tmp_path / "w.pt",
    )
    assert same_weights(load_weights(Reader(), tmp_path / "w.pt"), model)
    assert set(torch.serialization.get_safe_globals()) == set(allowed)
    torch.save({"model": model}, tmp_path / "whole.pt")
    with pytest.raises(ValueError, match="would run code"):
        load_weights(Reader(), tmp_path / "whole.pt")


def test_chexnets_key_names():
    saved, fresh = (torchvision.models.DenseNet(4, (1, 1), 4, num_classes=14) for _ in range(2))
    weights = {}
    for key, value in saved.state_dict().items():
        for new, old in {
            "r1.norm": "r1.norm.",
            "r1.conv": "r1.conv.",
            "classifier": "classifier.0",
        }.items():
            key = key.replace(new, old)
        weights[f"module.densenet121.{key}"] = value
    assert "module.densenet121.features.denseblock1.denselayer1.conv.2.weight" in weights
    assert same_weights(load_weights(fresh, {"state_dict": weights}), saved)


def test_save_pretrained_and_an_image_processor(tmp_path, rng):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 8, "patch_size": 4}

    def build(n_layers=1):
        config = transformers.ViTConfig(num_hidden_layers=n_layers, num_attention_heads=1, **sizes)
        return transformers.ViTForImageClassification(config).eval()

    (model := build()).save_pretrained(tmp_path)
    for source in (tmp_path, tmp_path / "model.safetensors"):
        assert same_weights(load_weights(build(), source), model)
        with pytest.raises(ValueError, match="does not fit.*missing"):
            load_weights(build(2), source)
    assert same_weights(load_model(f"transformers/{tmp_path}"), model)

    processor, X = (
        transformers.ViTImageProcessor(size={"height": 8, "width": 8}),
        rng.integers(256, size=(3, 12, 12, 3), dtype="u1"),
    )
    expected = model(**processor(list(map(Image.fromarray, X)), return_tensors="pt")).logits
    found = LayerFeatureExtractor(model, "classifier", preprocess=processor).fit_transform(X)
    assert_allclose(found["classifier"], expected.detach(), atol=1e-5)
    with pytest.warns(UserWarning, match="divide them by 255 again"):
        LayerFeatureExtractor(
            model, preprocess=lambda x: processor(x, return_tensors="pt")["pixel_values"]
        ).fit(X)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_a_turn_can_be_left_undone(tag, suffix, tmp_path):
    (exif := Image.Exif())[274] = tag
    path = write_image(tmp_path / f"a.{suffix}", RAMP, exif=exif)
    assert_allclose(read_image(path, orient=False)[0], RAMP / 255, atol=1e-6)
    assert np.array_equal(read_image(path), read_image(path, orient=False)) == (tag == 1)


def test_a_folder_counts_turned_files_and_passes_over_masks(tmp_path):
    (exif := Image.Exif())[274] = 3
    for name in (
        "a/1.jpg",
        "a/1_mask.png",
        "a/1_mask_2.png",
        "b/face_mask.png",
        "b/2.png",
        "b/mask_2.png",
    ):
        write_image(tmp_path / name, RAMP, **{"exif": exif} if name == "a/1.jpg" else {})
    with (
        pytest.warns(UserWarning, match="1 of 3 files.*EXIF"),
        pytest.warns(UserWarning, match="3 files .* named as masks"),
    ):
        assert load_image_folder(tmp_path).frame["file"].tolist() == [
            "a/1.jpg",
            "b/2.png",
            "b/face_mask.png",
        ]


@pytest.mark.parametrize("is_implicit", [True, False])
def test_dicom_without_its_header_or_suffix(is_implicit, tmp_path):
    dataset = pytest.importorskip("pydicom").dcmread(write_dicom(tmp_path / "a.dcm", RAMP))
    del dataset.file_meta
    dataset.preamble = None
    dataset.save_as(tmp_path / "IM0001", implicit_vr=is_implicit, little_endian=True)
    assert_allclose(read_image(tmp_path / "IM0001")[0], RAMP / 255, atol=1e-6)


@pytest.mark.parametrize(
    "tags",
    [
        {"RescaleSlope": None, "RescaleIntercept": None, "WindowCenter": None, "WindowWidth": None},
        {"RescaleSlope": 2},
        {"RescaleIntercept": -100},
        {"RescaleSlope": [2, 2], "RescaleIntercept": [5, 5]},
        {"WindowCenter": [0, 9], "WindowWidth": [0, 9]},
        {"VOILUTSequence": [], "ModalityLUTSequence": [], "NumberOfFrames": None},
    ],
)
def test_dicom_with_odd_optional_tags(tags, tmp_path):
    assert_allclose(
        read_image(write_dicom(tmp_path / "a.dcm", RAMP, **tags))[0], RAMP / 255, atol=1e-6
    )


@pytest.mark.parametrize("polarity", ["MONOCHROME1", "MONOCHROME2"])
def test_dicom_is_inverted_once(polarity, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", 255 - RAMP, polarity, PresentationLUTShape="INVERSE")
    assert_allclose(read_image(path)[0], RAMP / 255, atol=1e-6)


def test_a_nifti_slice(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    coronal = np.array([[0, -1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    nibabel.save(nibabel.Nifti1Image(RAMP, coronal), path := tmp_path / "a.nii")
    assert_array_equal(read_image(path, orient=False)[0], RAMP)
    assert_array_equal(read_image(path)[0], RAMP.T[::-1])


def test_chexpert_in_stanfords_batches(tmp_path):
    first = tmp_path / "CheXpert-v1.0 batch 1 (validate & csv)"
    names = [f"patient0000{i}/study1/view1_frontal.jpg" for i in (1, 2)]
    files = [
        write_image(tmp_path / f"CheXpert-v1.0 batch {i + 2} (train {i + 1})" / name, RAMP)
        for i, name in enumerate(names)
    ]
    first.mkdir()
    columns = {"Path": [f"CheXpert-v1.0/train/{name}" for name in names], "Pneumothorax": [0, 1]}
    pd.DataFrame(columns | {"Frontal/Lateral": "Frontal"}).to_csv(first / "train.csv")
    assert [path.resolve() for path in load_chexpert(tmp_path).X.paths] == files


def test_saving_over_a_mapped_file_lets_go_of_it_first(tmp_path, monkeypatch):
    feats = LayerFeatures({"a": np.eye(4)}, labels=[0, 1, 0, 1])
    feats.replace(reference=feats).save(path := tmp_path / "a.feats")
    usual = Path.replace

    def as_on_windows(self, target):
        gc.collect()
        if any(part.path == str(target) for part in psutil.Process().memory_maps()):
            raise PermissionError("the file is mapped")
        return usual(self, target)

    if hasattr(psutil.Process, "memory_maps"):
        monkeypatch.setattr(Path, "replace", as_on_windows)
    LayerFeatures.load(path).save(path)
    assert_array_equal(LayerFeatures.load(path).reference["a"], np.eye(4))


def test_large_files_are_shrunk_as_they_are_read(tmp_path, rng):
    X, y, _ = scans(rng, 48)
    sides = np.where(np.arange(48) % 4 < 2, 1200, 1120)
    files = ImageFiles(
        write_image(
            tmp_path / f"{i}.bmp", np.kron(255 * x, np.ones((side // 16,) * 2)).astype("u1")
        )
        for i, (x, side) in enumerate(zip(X, sides, strict=True))
    )
    tracemalloc.start()
    audit = ShortcutAudit(Reader(), preprocess=Preprocess(16)).fit(files, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 48 * 1200**2 * 4 and audit.images_["size"].tolist() == (sides**2).tolist()
    feats = [
        LayerFeatureExtractor(Reader(), preprocess=prepare).fit_transform(files[:5])
        for prepare in (Preprocess(16), lambda batch: Preprocess(16)(batch))
    ]
    assert_allclose(*feats, atol=1e-6), assert_array_equal(*(f.sample_ids for f in feats))


@pytest.mark.slow
def test_compiled_code_is_cached_outside_the_package(tmp_path):
    script = "import numpy as n, skshortcut.neighbors as s\n"
    script += "s.NeighborIndex(n.eye(3)).search(n.eye(3), 1)"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.rglob("*.nbi")) and not list(
        Path(skshortcut.__file__).parent.rglob("*.nbi")
    )
