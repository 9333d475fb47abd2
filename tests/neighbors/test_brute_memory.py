import torch
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from skshortcut.neighbors import NeighborIndex


def test_no_call_of_cdist_would_fill_a_gpu_that_holds_every_difference(rng, monkeypatch):
    reference = rng.random((300, 1024), dtype="f4")
    queries = rng.random((250, 1024), dtype="f4")
    sizes = []
    original_cdist = torch.cdist

    def recording_cdist(a, b, *args):
        sizes.append(4 * len(a) * b.numel())
        return original_cdist(a, b, *args)

    monkeypatch.setattr(torch, "cdist", recording_cdist)
    neighbors = NeighborIndex(reference, algorithm="brute").search(queries, 3)
    assert max(sizes) < 280e6 < sum(sizes)
    assert_array_equal(neighbors, cdist(queries, reference, "cityblock").argsort()[:, :3])
