"""Cold starts and bounded memory, each in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from realdata import data_file

START = """
import json, time
import numpy as np, sklearn, torch
times = [time.perf_counter()]
from skshortcut import LayerFeatures, PredictionDepth
times.append(time.perf_counter())
rows = np.random.default_rng(0).random((200, 64), "f4")
PredictionDepth().fit_transform(LayerFeatures({"a": rows, "b": rows}), np.arange(200) % 2)
print(json.dumps(np.diff([*times, time.perf_counter()]).tolist()))
"""

BOUNDED = """
import json, resource, sys, time
resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)  # all memory but files' pages
from memory import PeakMemory
from sklearn.pipeline import make_pipeline
from skshortcut import LayerFeatureExtractor, PredictionDepth
from workloads import AT_64_PIXELS, pictures, pretrained
extractor = LayerFeatureExtractor(pretrained(), pool=2, preprocess=AT_64_PIXELS, max_memory=5e8)
pipeline = make_pipeline(extractor, PredictionDepth()).fit(*pictures("train", 2000))
X = pictures("test", 100_000)[0]
pipeline.score_samples(X[:100])
for count in (10_000, 100_000):
    start = time.perf_counter()
    with PeakMemory() as memory:
        depths = pipeline.score_samples(X[:count])
    print(json.dumps([count, time.perf_counter() - start, memory.peak, depths[:10_000].tolist()]))
"""


def run(code, **variables):
    here = Path(__file__).parent
    variables["PYTHONPATH"] = os.pathsep.join(map(str, (here, here.parent)))
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    return list(map(json.loads, printed.splitlines()))


def test_import_and_first_search(figures, tmp_path):
    cold, *later = (run(START, NUMBA_CACHE_DIR=str(tmp_path))[0] for _ in range(4))
    figures["first search, compiling"] = cold[1]
    figures["import, after torch and scikit-learn"], figures["first search of a later process"] = (
        np.median(later, axis=0)
    )
    assert list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies this limit to all memory")
def test_a_hundred_thousand_images_in_four_gigabytes(figures):
    """The features take 6.2 GB of the temporary folder."""
    data_file("cifar10.npz")
    few, many = run(BOUNDED)
    for count, seconds, peak, _ in (few, many):
        figures |= {f"{count} queries": seconds, f"{count} queries, peak GB": peak}
    assert np.mean(np.equal(few[3], many[3])) >= 0.999
