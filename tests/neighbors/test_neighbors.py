import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import distances

import skshortcut
from skshortcut.neighbors import NeighborIndex
from skshortcut.neighbors._descent import DescentGraph

METRICS = ["manhattan", "euclidean", "cosine"]
KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "sparse": lambda rng, shape: rng.normal(size=shape).clip(1) - 1,
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "far from zero": lambda rng, shape: 1e5 + rng.normal(size=shape),
    "mixed scales": lambda rng, shape: rng.normal(size=shape) * np.logspace(-6, 6, shape[1]),
    "huge": lambda rng, shape: rng.uniform(-3e38, 3e38, shape),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-36,
    "one wild row": lambda rng, shape: (
        rng.normal(size=shape) * np.where(np.arange(shape[0]) == 70, 1e30, 1)[:, None]
    ),
    "collapsed": lambda rng, shape: (
        rng.integers(2, size=(shape[0], 1)) + rng.normal(size=shape) / 1e3
    ),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_exact_search_equals_brute_force(kind, metric, rng):
    for width in (2, 63, 130, 4200):
        rows = KINDS[kind](rng, (170, width)).astype(np.float32)
        reference = rows[:149]
        queries = rows[149:]
        neighbors = NeighborIndex(reference, metric=metric).search(queries, 7)
        truth = distances(queries, reference, metric)
        # Cosine rounds the unit vectors to float32; the other metrics round nothing.
        slack = 2e-7 if metric == "cosine" else 0
        got = np.take_along_axis(truth, neighbors, axis=1)
        np.testing.assert_allclose(got, np.sort(truth)[:, :7], rtol=1e-12, atol=slack)
        assert all(len(set(row)) == 7 for row in neighbors)


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize("metric", METRICS[:2])
@pytest.mark.parametrize("levels", [1, 3])
def test_ties_follow_the_given_order_and_exclusions_hold(algorithm, metric, levels, rng):
    reference = rng.integers(levels, size=(90, 3))
    queries = rng.integers(levels, size=(25, 3))
    order = rng.permutation(90)
    keys = (rng.integers(4, size=25), rng.integers(4, size=90))
    index = NeighborIndex(reference, metric=metric, algorithm=algorithm, order=order)
    truth = np.where(keys[0][:, None] == keys[1], np.inf, distances(queries, reference, metric))
    expected = order[np.argsort(truth[:, order], kind="stable")[:, :11]]
    assert_array_equal(index.search(queries, 11, exclude=[keys]), expected)


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_a_zero_row_is_at_a_right_angle_to_everything(algorithm):
    reference = np.array([[-1.0, 0.1], [0, 0], [0.2, 1], [5, 0]])
    index = NeighborIndex(reference, metric="cosine", algorithm=algorithm)
    assert index.search(np.array([[1.0, 0]]), 4).tolist() == [[3, 2, 1, 0]]


def recording_callback(shortlists, *, is_settled):
    """Make a ``settled`` callback that gives one answer, and appends its argument to a list."""

    def settled(shortlist):
        shortlists.append(shortlist)
        return np.full(shortlist.n_queries, is_settled)

    return settled


def test_the_shortlist_is_short_and_brackets_the_truth(rng):
    reference = rng.normal(size=(600, 40)).astype("f4")
    queries = rng.normal(size=(30, 40)).astype("f4")
    shortlists = []
    settled = recording_callback(shortlists, is_settled=True)
    NeighborIndex(reference, n_jobs=1).search(queries, 9, settled=settled)
    (shortlist,) = shortlists
    assert len(shortlist.row) < 30 * 40 and shortlist.certain.any()
    for i, truth in enumerate(np.argsort(distances(queries, reference))[:, :9]):
        is_of_query = shortlist.query == i
        certain_rows = shortlist.row[is_of_query & shortlist.certain]
        assert set(certain_rows) <= set(truth) <= set(shortlist.row[is_of_query])


@pytest.mark.parametrize("metric", METRICS[:2])
def test_a_channel_that_dwarfs_the_rest_leaves_the_search_exact_and_the_shortlist_short(
    metric, rng
):
    rows = (rng.normal(size=(210, 9000)) * rng.uniform(0.5, 2, (210, 1))).astype("f4")
    rows[:, 640:704] *= 300 if metric == "manhattan" else 10
    reference = rows[:200]
    queries = rows[200:]
    shortlists = []
    settled = recording_callback(shortlists, is_settled=False)
    neighbors = NeighborIndex(reference, metric=metric, n_jobs=1).search(
        queries, 9, settled=settled
    )
    assert_array_equal(neighbors, np.argsort(distances(queries, reference, metric))[:, :9])
    assert len(shortlists[0].row) < 10 * 15


def test_a_vote_that_needs_no_order_gets_the_true_members(rng):
    reference = rng.normal(size=(300, 400)).astype("f4")
    queries = rng.normal(size=(30, 400)).astype("f4")
    neighbors = NeighborIndex(reference, n_jobs=1).search(
        queries, 9, settled=lambda shortlist: np.bincount(shortlist.query) == 9
    )
    assert_array_equal(
        np.sort(neighbors), np.sort(np.argsort(distances(queries, reference))[:, :9])
    )


def test_too_few_eligible_rows_are_refused():
    with pytest.raises(ValueError, match="only 1 possible neighbours"):
        keys = (np.array([0]), np.array([0, 0, 1]))
        NeighborIndex(np.eye(3)).search(np.eye(3)[:1], 2, exclude=[keys])


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_consecutive_rows_beyond_the_queries_are_refused(algorithm):
    index = NeighborIndex(np.eye(3), algorithm=algorithm, n_jobs=1)
    with pytest.raises(IndexError, match="out of bounds"):
        index.search(np.eye(3), 1, rows=np.array([2, 3]))


ON_ANOTHER_TARGET = """
import importlib.util, re, sys, numpy as np
spec = importlib.util.spec_from_file_location("sad", sys.argv[1])
sad = sys.modules["sad"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sad)
rng = np.random.default_rng(0)
a, b = sad.empty_codes(8, 4300), sad.empty_codes(70, 4300)
a[:], b[:] = rng.integers(256, size=a.shape), rng.integers(256, size=b.shape)
a[0], b[0] = 0, 255
assert (sad.byte_distances(a, b) == abs(a.astype(int)[:, None] - b).sum(2)).all()
if sad._scan.stats.cache_hits:
    print("cached")
else:
    code = sad._scan.inspect_llvm(sad._scan.signatures[0])
    print(*set(re.findall(r"llvm.x86.(\\w+).psad", code)) or ["portable"])
"""


@pytest.mark.parametrize(
    ("features", "expected"), [("", "portable"), ("+sse2", "sse2"), ("+avx2", "avx2")]
)
@pytest.mark.slow
def test_other_processors_give_the_same_sums_and_code_is_cached(features, expected, tmp_path):
    from llvmlite import binding

    from skshortcut.neighbors import _sad

    if features and not binding.get_host_cpu_features().get(features[1:]):
        pytest.skip(f"this {platform.machine()} processor cannot run {features}")
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    environment = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", ON_ANOTHER_TARGET, Path(_sad.__file__)]
    answers = [expected] if features else [expected, "cached"]
    for answer in answers:
        assert subprocess.check_output(command, env=environment, text=True).strip() == answer


def test_bad_answers_of_the_graph_are_replaced_by_exact_ones(rng):
    reference = rng.normal(size=(50, 4))
    queries = rng.normal(size=(3, 4))
    truth = np.argsort(distances(queries, reference))[:, :5]

    class Faulty:
        def query(self, rows, k, epsilon):
            neighbors = truth.copy()
            neighbors[0, 2] = -1  # a hole
            neighbors[1, 1] = neighbors[1, 0]  # a repeat
            return neighbors, np.tile(np.arange(5.0), (3, 1))

    index = NeighborIndex(reference)
    index.graph = DescentGraph.__new__(DescentGraph)
    vars(index.graph).update(order=np.arange(50), cosine=False, graph=Faulty())
    assert_array_equal(index.search(queries, 5), truth)


@pytest.mark.slow
def test_compiled_code_is_cached_outside_the_package(tmp_path):
    script = "import numpy as n, skshortcut.neighbors as s\n"
    script += "s.NeighborIndex(n.eye(3)).search(n.eye(3), 1)"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.rglob("*.nbi")) and not list(
        Path(skshortcut.__file__).parent.rglob("*.nbi")
    )
