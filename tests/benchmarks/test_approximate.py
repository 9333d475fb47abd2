"""Where pynndescent overtakes the exact search, and what it does to depths."""

import time

import numpy as np
import pytest
from realdata import pretrained
from workloads import IMAGENET, pictures

from skshortcut import LayerFeatureExtractor, PredictionDepth
from skshortcut.images import Preprocess


@pytest.fixture(scope="module")
def features():
    """The ends of ResNet-18's four stages at 32 pixels, with 256 or 512 features each."""
    layers = [f"layer{stage}.1.conv2" for stage in range(1, 5)]
    prepare = Preprocess(32, **IMAGENET)
    extractor = LayerFeatureExtractor(pretrained(), layers, pool=2, preprocess=prepare)
    reference = extractor.fit_transform(*pictures("train", 64_000))
    return reference.replace(reference=None), extractor.transform(pictures("test", 1000)[0])


def clocked(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def test_compiling(features, figures):
    reference, queries = features
    PredictionDepth(max_reference=300).fit(reference).transform(queries)
    depth = PredictionDepth(max_reference=300, algorithm="nndescent")
    figures["nndescent, compiling"] = clocked(depth.fit, reference)[1]
    own = depth.kneighbors(depth.reference_)
    assert (own != np.arange(300)[:, None]).all()


@pytest.mark.parametrize("size", [2000, 16_000, 64_000])
def test_crossover(features, figures, size):
    reference, queries = features
    depths, neighbors = {}, {}
    for name in ("auto", "nndescent"):
        depth = PredictionDepth(max_reference=size, algorithm=name)
        figures[f"{size}, {name}, fit"] = clocked(depth.fit, reference[:size])[1]
        depths[name], figures[f"{size}, {name}, query"] = clocked(depth.score_samples, queries)
        neighbors[name] = depth.kneighbors(queries)
    recall = np.mean([np.isin(*pair) for pair in zip(*neighbors.values(), strict=True)])
    figures[f"{size}, recall at the last layer"] = recall
    figures[f"{size}, equal depths"] = np.mean(np.equal(*depths.values()))
    assert recall > 0.9
