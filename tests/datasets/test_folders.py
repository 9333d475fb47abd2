import numpy as np
import pandas as pd
import pytest
from files import write_image
from PIL import Image

from skshortcut.datasets import load_chexpert, load_image_folder

RAMP = np.arange(12 * 20, dtype="u1").reshape(12, 20)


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
        pytest.warns(UserWarning, match="1.jpg were turned"),
        pytest.warns(UserWarning, match="3 files .* named as masks"),
    ):
        assert load_image_folder(tmp_path).frame["file"].tolist() == [
            "a/1.jpg",
            "b/2.png",
            "b/face_mask.png",
        ]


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
