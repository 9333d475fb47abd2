import numpy as np
import pytest
from files import write_image

from skshortcut.datasets import load_image_folder
from skshortcut.datasets._folders import find_parts


def test_plots_on_white_and_a_lone_black_tile_are_not_masks(tmp_path, rng):
    plot = np.full((32, 32), 255, dtype="u1")
    plot[16, 2:30] = 0
    for label in ("healthy", "ill"):
        for number in range(3):
            write_image(tmp_path / label / f"north/{number}.png", plot)
            photograph = rng.integers(256, size=(32, 32), dtype="u1")
            write_image(tmp_path / label / f"south/{number}.png", photograph)
        write_image(tmp_path / label / "BACK-QRSTU.png", np.zeros((32, 32), dtype="u1"))
    assert len(load_image_folder(tmp_path).y) == 14


@pytest.mark.parametrize(
    "expected",
    [
        {"train": "train_val", "test": "test"},
        {"train": "train", "test": "val_test"},
        {"train": "train", "val": "train_val", "test": "test"},
    ],
)
def test_a_folder_is_one_part_only(expected, tmp_path):
    for name in expected.values():
        (tmp_path / name).mkdir()
    assert find_parts(tmp_path) == expected
