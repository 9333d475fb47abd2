"""Depth is measured on a sample of each class. Decoding and leads use all of ``max_images``."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scans import Reader, scans

from skshortcut import LayerFeatureExtractor, PredictionDepth, ShortcutAudit
from skshortcut.audit._sources import _depth_sample

PER_CLASS = 60


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(_depth_sample, "IMAGES_PER_CLASS", PER_CLASS)


def depths_of(X, y, X_train=None, **options):
    audit = ShortcutAudit(Reader(), batch_size=50, **options).fit(X, y, X_train=X_train)
    return audit.images_["depth"].reindex(range(len(X))).to_numpy()


def test_the_sample_gets_the_depths_that_it_has_alone_however_it_is_read(rng):
    X, y, _ = scans(rng, 240)
    depths = depths_of(X, y)
    is_sampled = ~np.isnan(depths)
    assert np.bincount(y[is_sampled]) == pytest.approx(PER_CLASS, abs=20)
    features = LayerFeatureExtractor(Reader()).fit_transform(X[is_sampled], y[is_sampled])
    assert_array_equal(depths[is_sampled], PredictionDepth().fit_transform(features).ravel())

    assert_array_equal(depths_of(X[::-1], y[::-1])[::-1], depths)
    assert_array_equal(depths_of(X, y, max_images=200), depths)  # which takes a second pass
    with joblib.parallel_config("threading", n_jobs=2):
        assert_array_equal(depths_of(X, y), depths)


def test_a_rare_class_is_sampled_whole(rng):
    X, y, _ = scans(rng, 400)
    rows = np.flatnonzero((y == 0) | (np.arange(400) < 80))
    assert not np.isnan(depths_of(X[rows], y[rows])[y[rows] == 1]).any()


@pytest.mark.filterwarnings("ignore:Left out")
def test_images_that_were_in_training_do_not_shrink_the_sample(rng):
    X, y, _ = scans(rng, 400)
    assert np.isfinite(depths_of(X, y, X_train=X[2 * PER_CLASS :])).sum() == 2 * PER_CLASS


def test_a_rare_value_is_decoded_from_all_images_since_that_can_fail_a_gate(rng):
    X, y, _ = scans(rng, 600, tie=0.5)
    is_rare = np.arange(600) < 50
    X[..., :3, :3] = np.where(is_rare, 1, 0.3)[:, None, None]
    audit = ShortcutAudit(Reader(), min_effect=0.25, fail_on="encoded_only")
    audit.fit(X, y, {"scanner": is_rare})
    assert audit.findings_.loc["scanner", "verdict"] == "encoded_only"
    assert audit.decision_ == "flagged"
