"""A preprocess that fails on one image."""

import numpy as np
import pytest
import torch
from files import write_image
from scans import Reader

from skshortcut import ShortcutAudit


def by_darkest_stain(batch):
    darkest = torch.stack([tile[tile < 0.45].max() for tile in batch])
    return batch / darkest[:, None, None, None]


def by_spread(batch):
    return batch / batch.std(dim=(1, 2, 3), keepdim=True)


@pytest.mark.parametrize("preprocess", [by_darkest_stain, by_spread])
@pytest.mark.parametrize("row", [0, 7, 19])
def test_the_image_is_named(preprocess, row, rng):
    X = rng.integers(60, 200, (20, 16, 16), dtype="u1")
    X[row] = 255
    with pytest.raises(ValueError, match=rf"(?s)^preprocess.*X\[{row}\]"):
        ShortcutAudit(Reader(), preprocess=preprocess).fit(X, np.arange(20) % 2)


def test_a_file_is_named_by_its_path(rng, tmp_path):
    X = rng.integers(60, 200, (20, 16, 16), dtype="u1")
    X[7] = 255
    paths = [write_image(tmp_path / f"tile{row}.png", tile) for row, tile in enumerate(X)]
    with pytest.raises(ValueError, match="works on other images, and fails on .*tile7.png"):
        ShortcutAudit(Reader(), preprocess=by_darkest_stain).fit(paths, np.arange(20) % 2)
