"""Pretrained ResNet-18 on CIFAR-10 at 64 pixels: 2,000 reference and 1,000 query images."""

import numpy as np
import pytest
import torch
from oracles import brute_depths, depth_from_neighbors
from realdata import AT_64_PIXELS, pretrained, sample
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, PredictionDepth

K = 29


@pytest.fixture(scope="module")
def images():
    return *sample("cifar10", "train", 200), sample("cifar10", "test", 100)[0]


@pytest.fixture(scope="module")
def extractor():
    return LayerFeatureExtractor(pretrained(), preprocess=AT_64_PIXELS, verbose=False)


@pytest.fixture(scope="module")
def features(extractor, images):
    X, y, X_test = images
    return extractor.fit_transform(X, y), extractor.transform(X_test)


@pytest.fixture(scope="module")
def depths(features):
    """Also loads the compiled kernels, so that the timings are warm."""
    return PredictionDepth(verbose=False).fit(features[0]).score_samples(features[1])


def test_depth(timed, features, depths):
    depth = PredictionDepth(verbose=False)
    found = timed("depth", lambda: depth.fit(features[0]).score_samples(features[1]), rounds=5)
    np.testing.assert_array_equal(found, depths)


def test_every_probe(timed, features, depths):
    depth = PredictionDepth(verbose=False)
    found = timed("every probe", lambda: depth.fit(features[0]).predict_layers(features[1]), 5)
    assert [depth_from_neighbors(row[:, None]) for row in found] == depths.tolist()


def test_forward_pass(timed, extractor, images):
    pixels = torch.from_numpy(np.concatenate([images[0], images[2]])).permute(0, 3, 1, 2)
    batches = AT_64_PIXELS(pixels.contiguous() / 255).split(extractor.batch_size)

    @torch.no_grad()
    def forward():
        return torch.cat([extractor.model(batch) for batch in batches])

    assert len(timed("forward pass", forward, rounds=3)) == 3000


def test_images_to_depths(timed, extractor, images, depths):
    pipeline = make_pipeline(extractor, PredictionDepth(verbose=False))
    X, y, X_test = images
    found = timed("images to depths", lambda: pipeline.fit(X, y).score_samples(X_test), rounds=3)
    np.testing.assert_array_equal(found, depths)


def with_faiss(reference, queries):
    faiss = pytest.importorskip("faiss")
    return faiss.knn(queries, reference, K, metric=faiss.METRIC_L1)[1]


def with_cdist(reference, queries):
    lengths = torch.cdist(torch.from_numpy(queries), torch.from_numpy(reference), p=1)
    return lengths.topk(K, largest=False).indices.numpy()


def with_sklearn(reference, queries):
    search = NearestNeighbors(n_neighbors=K, metric="manhattan", algorithm="brute", n_jobs=-1)
    return search.fit(reference).kneighbors(queries, return_distance=False)


PEERS = {"faiss": with_faiss, "torch.cdist": with_cdist, "scikit-learn": with_sklearn}


@pytest.mark.parametrize("peer", PEERS)
def test_peer(timed, features, depths, peer):
    reference, queries = features

    def search():
        return [PEERS[peer](reference[name], queries[name]) for name in reference.layer_names]

    labels = reference.labels[np.stack(timed(peer, search, rounds=1), axis=1)]
    assert np.mean([depth_from_neighbors(row) for row in labels] == depths) >= 0.99


def test_agreement_with_float64_brute_force(figures, features, depths):
    figures["agreement with brute force"] = agreement = np.mean(brute_depths(*features) == depths)
    assert agreement >= 0.999
