"""``CueTransfer`` against looks whose true edit is known."""

import pickle

import numpy as np
import pytest
import torch
from looks import LESION, LOOKS, pictures, with_looks
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from skshortcut import CueTransfer


def fitted(rng, *looks, **options):
    clean, y, site = pictures(rng, 200, **options)
    X = with_looks(clean, site, rng, *looks)
    return CueTransfer().fit(X, y, site), clean, X, site


def size(change):
    return np.sqrt((change**2).mean())


@pytest.mark.slow
@pytest.mark.parametrize("look", ["tint", "gamma", "blur", "stamp", "frame"])
def test_an_edit_is_near_the_true_one_and_its_control_is_as_large_and_unlike_it(look, rng):
    transfer, _, _, _ = fitted(rng, look)
    assert transfer.aspects_[0] == LOOKS[look][0] and transfer.captured_ > 0.75
    new = pictures(rng, 40)[0]
    truth = with_looks(new, np.ones(40), rng, look) - new
    edit, control = (f(new, 0, to=1) - new for f in (transfer.transfer, transfer.control))
    assert size(edit - truth) < 0.3 * size(truth)
    assert size(control) == pytest.approx(size(truth), rel=0.3)
    assert abs((control * truth).sum()) < 0.3 * (truth**2).sum()


@pytest.mark.slow
def test_noise_and_a_moving_mark_are_added_and_removed_in_grey(rng):
    for look in ("noise", "cross"):
        transfer, clean, X, site = fitted(rng, look, channels=1)
        swapped, read = transfer.transfer(X, site, to=1 - site), LOOKS[look][2]
        levels = [read(images[site == s]).mean() for images in (X, swapped) for s in (0, 1)]
        assert_allclose(levels[2:], levels[1::-1], atol=0.35)
        assert size((swapped - clean)[site == 1]) < size((X - clean)[site == 1])


@pytest.mark.parametrize("looks", [(), ("tint",), ("stamp",), ("noise",)])
def test_severity_is_not_transferred(looks, rng):
    transfer, _, X, site = fitted(rng, *looks, severity=1.5)
    change = transfer.transfer(X[site == 0], 0, to=1) - X[site == 0]
    in_lesion = change[LESION].mean() - change[..., 6:9, 6:18].mean()
    assert abs(in_lesion) < 0.2 * 1.5 * 0.08
    assert looks or (transfer.aspects_ == [] and transfer.visibility_ < 0.65)


def test_many_values_of_which_one_has_a_single_label(rng):
    X, y, _ = pictures(rng, 300)
    site = np.where(y == 0, rng.choice(["a", "B", "c"], 300), rng.choice(["a", "B"], 300))
    site = site.astype(object)
    site[:2] = "tiny"
    offsets = np.select([site == "B", site == "c"], [0.1, -0.1])
    X = X + offsets[:, None, None, None].astype("f4")
    transfer = CueTransfer().fit(X, y, site)
    assert transfer.values_ == ["B", "a", "c"]
    change = (transfer.transfer(X[2:], site[2:], to="b") - X[2:]).mean(axis=(1, 2, 3))
    assert_allclose(change, 0.1 - offsets[2:], atol=0.03)
    with pytest.raises(ValueError, match="'tiny', whose appearance was not learned"):
        transfer.transfer(X, site, to="a")


@pytest.mark.slow
def test_images_come_back_as_they_came_at_any_size(rng):
    transfer, _, X, site = fitted(rng, "tint", "stamp")
    pixels = np.moveaxis(255 * X[site == 0][:6], 1, -1).astype("u1")
    kept, edited = pixels.copy(), transfer.transfer(pixels, 0, to=1)
    assert (edited.dtype, edited.shape) == (pixels.dtype, pixels.shape)
    assert_array_equal(pixels, kept)
    assert_array_equal(transfer.transfer(pixels, 0, to=0), pixels)
    assert_array_equal(transfer.transfer(pixels, 0, to=1, aspects="patch"), pixels)
    assert_array_equal(pickle.loads(pickle.dumps(transfer)).transfer(pixels[3:], 0, 1), edited[3:])
    assert isinstance(transfer.transfer(torch.tensor(X), site, 1), torch.Tensor)
    larger = [ndimage.zoom(pixels[0], (zoom, zoom, 1), order=1) for zoom in (2, 3)]
    for image, zoom in zip(
        transfer.transfer(larger, 0, to=1, aspects=["layout"]), (2, 3), strict=True
    ):
        assert_allclose(image[:, 2 * zoom : 4 * zoom, 2 * zoom : 4 * zoom], 0.9, atol=0.03)


def test_what_cannot_be_learned_is_refused(rng):
    X, y, site = pictures(rng, 60)
    for arguments, message in (
        ((X, y, y), "cannot be told from the disease"),
        ((X, y, site, np.arange(60) // 12), "cannot be told from the disease"),
        ((X, y, rng.normal(size=60)), "quantity"),
        ((X[:, 0, 0], y, site), "2-D images"),
    ):
        with pytest.raises(ValueError, match=message):
            CueTransfer().fit(*arguments)
