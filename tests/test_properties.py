"""Laws that hold for any input, tried on seeded random ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import brute_depths, distances

from skshortcut import LayerFeatures, PredictionDepth
from skshortcut.injectors import (
    AcquisitionInjector,
    BackgroundInjector,
    ClassPatchInjector,
    CurveInjector,
    SquareInjector,
    TextInjector,
)
from skshortcut.neighbors import NeighborIndex

pytestmark = pytest.mark.parametrize("seed", range(25))
METRICS = ["manhattan", "euclidean"]


def awkward(rng, n_rows):
    """An odd width, with ties, copies, constant columns and extreme values."""
    shape = (n_rows, rng.choice([1, 2, 3, 17, 64, 65, 257]))
    rows = rng.integers(rng.choice([1, 2, 5, 1000]), size=shape).astype(float)
    rows[:, rng.random(shape[1]) < 0.3] = rng.integers(-9, 9)
    rows[rng.random(shape) < rng.choice([0, 0.01])] = 2.0**20
    rows[rng.integers(n_rows, size=n_rows // 4)] = rows[0]
    # Whole numbers times a power of two, so that any order of summing finds the same ties.
    return (rows * 2.0 ** rng.choice([-120, -30, 0, 30, 100])).astype(np.float32)


def test_the_search_is_brute_force(seed):
    rng = np.random.default_rng(seed)
    for metric in METRICS * 4:
        size = rng.integers(1, 150)
        reference, queries = np.split(awkward(rng, size + rng.integers(1, 40)), [size])
        k, order = rng.integers(1, size + 1), rng.permutation(size)
        index = NeighborIndex(reference, metric=metric, order=order, n_jobs=rng.integers(1, 4))
        truth = np.argsort(distances(queries, reference, metric)[:, order], kind="stable")
        assert_array_equal(index.search(queries, k), order[truth[:, :k]])


@pytest.mark.filterwarnings("ignore:Once a sample's own")
def test_depth_is_brute_force_in_any_row_order_and_under_any_class_names(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_classes = rng.integers(60, 120), rng.integers(2, 5)
    y = rng.permutation(n_rows) % n_classes
    layers = {name: awkward(rng, n_rows) for name in "abcd"[: rng.integers(2, 5)]}
    if not np.ptp(layers[last := max(layers)][:40], axis=0).any():
        layers[last] = rng.integers(3, size=(n_rows, 2)).astype("f4")
    feats = LayerFeatures(
        layers,
        sample_ids=rng.permutation(n_rows),
        groups=rng.integers(40, size=n_rows) if seed % 2 else None,
    )
    k, metric, delta = int(rng.integers(1, 12)), rng.choice(METRICS), rng.choice([0, 0.125])
    depth = PredictionDepth(k, metric=metric, delta=delta, max_reference=50)
    found = depth.fit(feats, y).score_samples(feats)
    assert_array_equal(found, brute_depths(depth.reference_, feats, k, metric, delta))
    order, names = rng.permutation(n_rows), rng.permutation(list("wxyz"))
    assert_array_equal(depth.fit(feats[order], names[y[order]]).score_samples(feats), found)


def test_a_cue_depends_on_its_image_alone_and_stays_in_its_mask(seed):
    rng = np.random.default_rng(seed)
    shape = (8, *rng.integers(20, 45, size=2), *[(), (1,), (3,)][rng.integers(3)])
    X = rng.integers(256, size=shape, dtype=np.uint8)
    X = [X, X.astype("u2") * 257, X / np.float32(255), X / 255][rng.integers(4)]
    before, order = X.copy(), rng.permutation(8)[:5]
    for injector in (
        SquareInjector("random"),
        CurveInjector(),
        TextInjector(),
        AcquisitionInjector(rng.choice(["noise", "blur", "gamma"])),
        ClassPatchInjector(),
        BackgroundInjector(),
    ):
        found = injector.set_params(random_state=seed).fit(X, np.arange(8) % 2).inject(X)
        assert (found.images.shape, found.images.dtype) == (X.shape, X.dtype)
        assert_array_equal(injector.transform(X[order]), found.images[order])
        assert_allclose(found.images[~found.masks], X[~found.masks], atol=1e-7)
        assert_array_equal(found.masks.any(axis=(1, 2)), found.cue >= 0)
    assert_array_equal(X, before)


def test_saved_features_come_back_whole(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(1, 30)
    names = rng.permutation(["", "a/b", "labels", "層 1", '"\n'])[: rng.integers(1, 5)]
    types = ["f2", "f4", ">f4", "f8", "u1", "i8", "?"]
    layers = {
        name: rng.integers(99, size=(rng.integers(1, 70), n_rows)).astype(rng.choice(types)).T
        for name in names
    }
    columns = [None, np.arange(n_rows) - 1, np.arange(n_rows) > 0, rng.choice(["é", "007"], n_rows)]
    labels, groups = (columns[i] for i in rng.integers(4, size=2))
    feats = LayerFeatures(layers, labels=labels, groups=groups)
    feats = feats.replace(reference=feats[::-2])
    feats.save(tmp_path / "feats")
    loaded = LayerFeatures.load(tmp_path / "feats")
    for found, saved in ((loaded, feats), (loaded.reference, feats.reference)):
        assert found.layer_names == list(names)
        for name in names:
            assert_array_equal(found[name], saved[name], strict=True)
        for name in ("labels", "groups", "sample_ids"):
            assert_array_equal(getattr(found, name), getattr(saved, name), strict=True)
