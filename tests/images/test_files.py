import tracemalloc

import numpy as np
import pytest
from files import write_image
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image
from scans import Reader, scans

from skshortcut import LayerFeatureExtractor, ShortcutAudit
from skshortcut.images import ImageFiles, Preprocess, open_images, read_image

RAMP = np.arange(12 * 20, dtype="u1").reshape(12, 20)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_a_turn_can_be_left_undone(tag, suffix, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    path = write_image(tmp_path / f"a.{suffix}", RAMP, exif=exif)
    assert_allclose(read_image(path, orient=False)[0], RAMP / 255, atol=1e-6)
    assert np.array_equal(read_image(path), read_image(path, orient=False)) == (tag == 1)


@pytest.mark.slow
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
    assert peak < 48 * 1200**2 * 4
    assert audit.images_["size"].tolist() == (sides**2).tolist()

    def features(preprocess):
        return LayerFeatureExtractor(Reader(), preprocess=preprocess).fit_transform(files[:5])

    shrunk_early = features(Preprocess(16))
    shrunk_late = features(lambda batch: Preprocess(16)(batch))
    assert_allclose(shrunk_early, shrunk_late, atol=1e-6)
    assert_array_equal(shrunk_early.sample_ids, shrunk_late.sample_ids)


ARRIVALS = {
    "paths": lambda paths: paths,
    "files": ImageFiles,
    "items": lambda paths: [(path, 0) for path in paths],
    "pillow": lambda paths: [Image.open(path) for path in paths],
}


@pytest.mark.parametrize("arrival", ARRIVALS)
@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (17 * RAMP.astype("u2"), "only 12 of its 16 bits"),
        (68 * RAMP.astype("u2"), "only 14"),
        (RAMP.astype("f4"), "one scale"),
    ],
)
def test_scales_are_checked_however_the_files_arrive(arrival, pixels, message, tmp_path):
    paths = [write_image(tmp_path / "a.png", RAMP), write_image(tmp_path / "b.tif", pixels)]
    with pytest.raises(ValueError, match=message):
        open_images(ARRIVALS[arrival](paths)).survey()
