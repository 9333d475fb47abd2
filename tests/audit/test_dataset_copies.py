"""Copies, near-copies and blanks in a dataset, and what is said of them."""

import io

import numpy as np
import pytest
from PIL import Image
from realdata import sample
from scipy import ndimage

from skshortcut import DatasetAudit
from skshortcut.audit._sources._copies import find_copies
from skshortcut.audit._sources._survey import survey_images
from skshortcut.images import open_images


def textures(rng, n_images, size=64):
    noise = rng.normal(size=(n_images, size, size))
    coarse = ndimage.gaussian_filter(noise, size / 20, axes=(1, 2))
    fine = ndimage.gaussian_filter(noise, 0.7, axes=(1, 2))
    return (128 + 30 * coarse / coarse.std() + 10 * fine / fine.std()).clip(0, 255).astype("u1")


def copies_in(X, groups=None):
    images = open_images(X)
    return find_copies(images, survey_images(images, False), groups, 0, False)


def pairs_in(X, groups=None):
    first = copies_in(X, groups).first_alike
    return [(first[row], row) for row in range(len(first)) if first[row] != row]


def as_jpeg(image, quality=90):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def stamped(image):
    image = image.copy()
    image[:5, :12] = 255
    return image


EDITS = {
    "compressed": as_jpeg,
    "stamped": stamped,
    "mirrored": np.fliplr,
    "upside down": np.flipud,
    "turned": np.rot90,
    "inverted": np.invert,
    "enlarged": lambda image: np.asarray(Image.fromarray(image).resize((100, 90))),
    "cropped": lambda image: image[2:, :-2],
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_found(edit, rng):
    X = list(textures(rng, 30))
    assert pairs_in([*X, EDITS[edit](X[3]).copy()]) == [(3, 30)]


def test_images_that_agree_only_as_thumbnails_are_no_copies(rng):
    X = textures(rng, 30)
    smooth = ndimage.gaussian_filter(X[0].astype(float), 2)
    X[:2] = (smooth + rng.normal(0, 6, (2, 64, 64))).clip(0, 255)
    assert np.corrcoef(X[0].ravel(), X[1].ravel())[0, 1] > 0.9
    assert pairs_in(X) == []


def test_a_frame_that_all_images_share_makes_no_copies(rng):
    X = np.repeat(textures(rng, 1, 96), 30, axis=0)
    X[:, 32:64, 32:64] = textures(rng, 30, 32)
    centres = X[:2, 32:64, 32:64]
    centres[:] = ndimage.gaussian_filter(centres[0], 2) + rng.normal(0, 6, centres.shape)
    X[29] = as_jpeg(X[0], 98)
    assert pairs_in(X) == [(0, 29)]


def test_many_near_copies_of_one_image_are_found(rng):
    X = textures(rng, 40).astype("f4")
    X[25:] = X[0] * np.linspace(0.5, 0.9, 15)[:, None, None]
    assert pairs_in(X) == [(0, row) for row in range(25, 40)]


def test_empty_tiles_are_blank_and_no_copies(rng):
    X = textures(rng, 30)
    X[:4] = 255
    X[2:4, :, 40:] = 0  # padded at the edge of the slide
    X[4:8] = rng.normal(240, 2, (4, 64, 64))  # with the scanner's noise
    X[6:8, :, 40:] = 0
    assert copies_in(X).n_blank == 4
    assert pairs_in(X) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mnist", "kmnist_official"])
def test_characters_that_look_alike_are_no_copies(name):
    X, _ = sample(name, "train", 2000, classes=[1, 7])
    copies = [as_jpeg(image) for image in X[:50]]
    pairs = pairs_in(np.r_[X, copies])
    assert all(other == len(X) + row for row, other in pairs)
    assert len(pairs) >= 45


FEATURES = {
    "unlike units": lambda rng: (rng.normal(size=(600, 40)) + 3) * np.logspace(-3, 6, 40),
    "heavy tails": lambda rng: np.exp(2 * rng.normal(size=(600, 1)) + rng.normal(size=(600, 40))),
    "two factors": lambda rng: rng.normal(size=(600, 2)) @ rng.normal(size=(2, 40)),
    "tight classes": lambda rng: (
        50 * rng.normal(size=(20, 40))[np.arange(600) % 20] + rng.normal(size=(600, 40))
    ),
}


@pytest.mark.parametrize("kind", FEATURES)
def test_among_features_only_the_planted_copy_is_found(kind, rng):
    X = FEATURES[kind](rng)
    X[599] = X[7] * (1 + 1e-5 * rng.normal(size=40))
    assert pairs_in(X) == [(7, 599)]


def test_an_embedding_that_many_patients_share_is_blank(rng):
    X = rng.normal(size=(100, 20))
    X[:10], X[99] = X[0], X[50]
    assert pairs_in(X, np.arange(100) // 2) == [(50, 99)]


def test_grades_that_are_equal_by_chance_are_no_leak(rng):
    grades, y = rng.integers(3, size=(400, 5)), np.arange(400) % 2
    summary = DatasetAudit().fit(grades, y, split=np.arange(400) < 300).summary()
    assert not summary["leaks"]
    assert "copies" in summary["checks"]["not_run"]
    assert summary["found"] == ["No risk was found in the data. Copies were not looked for."]


def test_near_copies_count_by_their_share_of_the_test_set(rng):
    X, y = rng.normal(size=(3000, 20)), np.arange(3000) % 2
    X[-10:] = X[:10] + rng.normal(0, 0.01, (10, 20))
    split = np.where(np.arange(3000) < 2950, "train", "test")
    audit = DatasetAudit(max_images=50).fit(X, y, split=split)
    assert audit.decision_ == "flagged"
    assert "10 of the 50 in “test”" in audit.summary()["first_page"]["headline"]


def test_copies_do_not_make_the_order_of_the_rows_matter(rng):
    X, (y, site) = rng.normal(size=(200, 20)), rng.integers(2, size=(2, 200))
    X[190:] = X[:10] + rng.normal(0, 0.01, (10, 20))
    first, second = (
        DatasetAudit().fit(X[rows], y[rows], site[rows]).risks_.filter(like="auc").to_numpy()
        for rows in (np.arange(200), rng.permutation(200))
    )
    assert first == pytest.approx(second, abs=1e-3)


def test_a_check_that_did_not_run_is_not_shown_as_zero(rng, tmp_path):
    X, y = rng.normal(size=(100, 20)), np.arange(100) % 2
    X[99] = X[1]
    audit = DatasetAudit().fit(X, y, split=np.arange(100) < 70)
    audit.to_html(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "Patients on both sides</th><td>not checked" in page
    assert "Pairs across the split</th><td>1<" in page
    assert "copies.csv" in page
    assert audit.n_shared_patients_ is None
    one_part = DatasetAudit().fit(X, y, groups=np.arange(100), split=np.zeros(100))
    assert one_part.summary()["checks"]["not_run"] == ["copies_across_split", "shared_patients"]


def test_bags_are_audited_by_their_tiles(rng):
    y = np.arange(200) % 2
    site = np.where(rng.random(200) < 0.85, y, 1 - y)
    bags = [rng.normal(value, size=(rng.integers(5, 30), 12)) for value in site]
    bags[198], bags[199] = bags[0], bags[1][::-1]
    audit = DatasetAudit(bags=True).fit(bags, y, {"site": site})
    assert audit.risks_.loc["site", "auc_visible"] > 0.9
    assert audit.baselines_.empty
    assert audit.copies_[["row", "other"]].to_numpy().tolist() == [[0, 198], [1, 199]]
    assert audit.summary()["first_page"]["subject"].startswith("200 slides")
