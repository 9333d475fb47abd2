import torch
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from skshortcut.neighbors import NeighborIndex


def test_no_call_of_cdist_would_fill_a_gpu_that_holds_every_difference(rng, monkeypatch):
    reference, queries = (rng.random((n, 1024), dtype="f4") for n in (300, 250))
    sizes, usual = [], torch.cdist
    monkeypatch.setattr(
        torch,
        "cdist",
        lambda a, b, *rest: sizes.append(4 * len(a) * b.numel()) or usual(a, b, *rest),
    )
    found = NeighborIndex(reference, algorithm="brute").search(queries, 3)
    assert max(sizes) < 280e6 < sum(sizes)
    assert_array_equal(found, cdist(queries, reference, "cityblock").argsort()[:, :3])
