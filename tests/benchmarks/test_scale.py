"""Cold starts, each in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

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


def run(code, **variables):
    here = Path(__file__).parent
    variables["PYTHONPATH"] = os.pathsep.join(map(str, (here, here.parent / "support")))
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    return list(map(json.loads, printed.splitlines()))


def test_import_and_first_search(figures, tmp_path):
    cold, *later = (run(START, NUMBA_CACHE_DIR=str(tmp_path))[0] for _ in range(4))
    figures["first search, compiling"] = cold[1]
    figures["import, after torch and scikit-learn"], figures["first search of a later process"] = (
        np.median(later, axis=0)
    )
    assert list(tmp_path.rglob("*.nbi"))
