import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from scenes import DISC, colour_encoder, discs
from torch import nn
from torch.nn import functional as F

from skshortcut import RegionSegmenter
from skshortcut.discovery._internal import RegionMasks
from skshortcut.discovery._marks import learn_marks
from skshortcut.images import Preprocess


def test_the_background_surrounds_the_subject_at_any_size_and_in_any_order(rng):
    X, y, _ = discs(rng, 24)
    regions = RegionSegmenter(colour_encoder(), 3, preprocess=Preprocess(size=32)).fit(X, y)
    background = regions.background(X)
    assert not background[:, DISC].any() and background[:, ~DISC].mean() > 0.8

    reversed_fit = RegionSegmenter(colour_encoder(), 3).fit(X[::-1], y[::-1])
    assert_array_equal(pickle.loads(pickle.dumps(reversed_fit)).transform(X), regions.transform(X))
    small, large = regions.background([X[0], X[1].repeat(2, axis=1).repeat(3, axis=2)])
    assert small.shape == (32, 32) and np.mean(large[::2, ::3] == background[1]) > 0.95

    masks = RegionMasks(regions, X, ["background"])
    assert_array_equal(masks.take([3]).first().pixels[0, 0], background[3])
    with pytest.raises(ValueError, match="no region 3.*0 to 2"):
        RegionMasks(regions, X, [1, 3])


class KnowsPlaces(nn.Module):
    """Adds to every pixel its distance from the middle, as a position embedding does."""

    def __init__(self):
        super().__init__()
        self.convolution = colour_encoder()

    def forward(self, x):
        distances = torch.tensor(np.hypot(*(np.indices(x.shape[2:]) - 15.5))).float()
        return self.convolution(x + distances / 20)


def test_a_rim_that_only_the_encoder_makes_is_no_background(rng):
    X = rng.random((24, 3, 32, 32)).astype("f4")
    regions = RegionSegmenter(KnowsPlaces(), 2).fit(X)
    numbers = regions.transform(X)
    assert (numbers[:, 0, 0] != numbers[:, 16, 16]).all()
    assert not regions.has_background_ and not regions.background(X).any()


def test_masks_lie_on_the_image_although_the_encoder_crops_it(rng):
    X, _, _ = discs(rng, 12)

    def crop(x):
        return F.interpolate(x[..., 2:-2, 2:-2], 64)

    background = RegionSegmenter(colour_encoder(), 2, preprocess=crop).fit(X).background(X)
    assert not background[:, DISC].any() and background[:, ~DISC].mean() > 0.85


def test_too_few_images_and_findings_as_labels(rng):
    X, y, _ = discs(rng, 12)
    with pytest.raises(ValueError, match="10 images or more"):
        RegionSegmenter(colour_encoder()).fit(X[:9])
    findings = pd.DataFrame({"a": y, "b": pd.array([1, None, 0] * 4)})
    assert RegionSegmenter(colour_encoder(), 2).fit(X, findings).has_background_


def test_a_mark_stays_small_where_every_part_of_the_image_tells_the_class():
    """Each column of each class is a kind of patch of its own, which touches the next."""
    labels = np.arange(40) % 2
    kinds = np.indices((16, 16))[1] + 16 * labels[:, None, None]
    features = np.eye(32, dtype="f4")[kinds]
    is_mark = learn_marks(features, labels, 3, seed=0).locate(features)
    assert is_mark.shape[-1] == 3 and is_mark.mean(axis=(1, 2)).max() < 0.12
