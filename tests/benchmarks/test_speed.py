"""From images to depths, beside a bare forward pass and the usual ways; all warm, in seconds."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from oracles import brute_depths, depth_from_neighbors
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from torch.nn import functional as F
from workloads import WORKLOADS, pictures

from skshortcut import LayerFeatureExtractor, PredictionDepth
from skshortcut._runtime import Runner
from skshortcut.features._layer import Layer
from skshortcut.neighbors import _bounds, _kernels

K = 29
SLICE = 10**10  # pairs of values that a slow peer compares


@pytest.fixture(scope="module", params=WORKLOADS)
def job(request):
    torch.manual_seed(0)
    build, preprocess, n_reference, n_queries, rounds = WORKLOADS[request.param]
    options = {"max_reference": None, "verbose": False}
    extractor = LayerFeatureExtractor(build(), preprocess=preprocess, max_memory=12e9, **options)
    job = SimpleNamespace(name=request.param, rounds=rounds, model=extractor.model)
    job.pipeline = make_pipeline(extractor, PredictionDepth(**options))
    (job.X, job.y), job.X_test = pictures("train", n_reference), pictures("test", n_queries)[0]
    for metric in ("l1", "l2"):
        warm = clone(job.pipeline).set_params(predictiondepth__metric=metric)
        warm[1].set_params(n_neighbors=1)
        warm.fit(job.X[:8], np.arange(8) % 2).score_samples(job.X_test[:2])
    yield job
    vars(job).clear()


@pytest.fixture
def clock(job, timed, figures):
    def run(step, function, *, versus=None, rounds=None, scale=1):
        name = f"{job.name}: {step}"
        result = timed(name, function, rounds or job.rounds, scale)
        if other := figures.get(f"{job.name}: {versus}"):
            figures[f"{name} / {versus}"] = figures[name] / other
        return result

    return run


def inputs_of(job, most=None):
    """Prepared batches; making them is not timed."""
    pixels = torch.from_numpy(np.concatenate([job.X, job.X_test])[:most]).permute(0, 3, 1, 2)
    return [job.pipeline[0].preprocess(part.contiguous() / 255) for part in pixels.split(64)]


def forward(model, batches):
    with torch.no_grad():
        return sum(len(getattr(out, "logits", out)) for out in map(model, batches))


def features_of(job):
    if not hasattr(job, "features"):
        extractor = clone(job.pipeline[0]).fit(job.X, job.y)
        job.features = extractor.reference_, extractor.transform(job.X_test)
    return job.features


def depths_of(job):
    if not hasattr(job, "depths"):
        reference, queries = features_of(job)
        job.depths = clone(job.pipeline[1]).fit(reference).score_samples(queries)
    return job.depths


def first_of_its_model(job):
    if job.name.startswith("more"):
        pytest.skip("this time for each image is that of resnet18")


def test_forward_pass(job, clock):
    batches = inputs_of(job)
    assert clock("forward", lambda: forward(job.model, batches)) == len(job.X) + len(job.X_test)


def test_images_to_depths(job, clock, figures, time_stages):
    seconds = time_stages(
        ("pooling and storing", Layer, "write"),
        ("the model, with pooling and storing", Runner, "read"),
    )

    def run():
        pipeline = clone(job.pipeline).fit(job.X, job.y)
        queries = pipeline[0].transform(job.X_test)
        return pipeline[0].reference_, queries, pipeline[1].score_samples(queries)

    *job.features, job.depths = clock("images to depths", run, versus="forward")
    figures |= {f"{job.name}: {stage}": took / job.rounds for stage, took in seconds.items()}
    assert np.isfinite(job.depths).all()


def test_forward_pass_with_channels_last(job, clock):
    first_of_its_model(job)
    model = copy.deepcopy(job.model).to(memory_format=torch.channels_last)
    batches = [batch.to(memory_format=torch.channels_last) for batch in inputs_of(job)]
    count = clock("forward, channels last", lambda: forward(model, batches), versus="forward")
    assert count == len(job.X) + len(job.X_test)


def test_plain_hooks(job, clock):
    first_of_its_model(job)
    model, names, kept = copy.deepcopy(job.model), features_of(job)[0].layer_names, {}
    batches = inputs_of(job, None if job.name == "resnet18" else 64 if job.name == "vit" else 256)

    def keep(module, inputs, output):
        maps = output[0] if isinstance(output, tuple) else output
        if maps.ndim == 3:
            maps = maps[:, 1:].transpose(1, 2).unflatten(2, (14, 14))
        pooled = F.adaptive_avg_pool2d(maps, min(8, maps.shape[-1]))
        kept.setdefault(module, []).append(pooled.flatten(1))

    def run():
        forward(model, batches)
        return [torch.cat(kept.pop(module)) for module in list(kept)]

    for name in names:
        model.get_submodule(name).register_forward_hook(keep)
    scale = (len(job.X) + len(job.X_test)) / sum(map(len, batches))
    assert len(clock("plain hooks", run, versus="forward", scale=scale)) == len(names)


def test_mixed_precision(job, clock, figures):
    if job.name != "resnet18":
        pytest.skip("a processor that emulates bfloat16 would take an hour")
    pipeline = clone(job.pipeline).set_params(layerfeatureextractor__mixed_precision=True)
    found = clock(
        "images to depths in bfloat16",
        lambda: pipeline.fit(job.X, job.y).score_samples(job.X_test),
        versus="forward",
        rounds=1,
    )
    figures[f"{job.name}: depths equal in bfloat16"] = equal = np.mean(found == depths_of(job))
    figures[f"{job.name}: shift of mean depth in bfloat16"] = np.mean(found - depths_of(job))
    assert equal > 0.5


@pytest.mark.parametrize("method", ["score_samples", "predict_layers"])
@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_search(job, clock, metric, method):
    reference, queries = features_of(job)
    depth = clone(job.pipeline[1]).set_params(metric=metric)
    found = clock(f"{metric} {method}", lambda: getattr(depth.fit(reference), method)(queries))
    if method == "predict_layers":
        found = np.array([depth_from_neighbors(row[:, None]) for row in found])
    assert np.array_equal(found, vars(job).setdefault(metric, found))


@pytest.mark.parametrize(
    ("metric", "bounds"), [("l1", _bounds.ByteCodes), ("l2", _bounds.InnerProducts)]
)
def test_profile_of_the_search(job, figures, time_stages, metric, bounds):
    """On one thread, so that the stages add up."""
    reference, queries = features_of(job)
    expected = clone(job.pipeline[1]).set_params(metric=metric).fit(reference).transform(queries)
    depth = clone(job.pipeline[1]).set_params(metric=metric, n_jobs=1)
    seconds = time_stages(
        ("coding the reference", bounds, "__init__"),
        ("scan", bounds, "compare"),
        ("re-ranking", _kernels, "paired_distances"),
        ("fit", PredictionDepth, "fit"),
        ("search", PredictionDepth, "transform"),
    )
    found = depth.fit(reference).transform(queries)
    whole = seconds["fit"] + seconds.pop("search")
    figures[f"{job.name}: {metric} on one thread"] = whole
    figures |= {f"{job.name}: {metric} share of {k}": v / whole for k, v in seconds.items()}
    assert np.array_equal(found, expected)


def with_faiss(reference, queries, metric):
    faiss = pytest.importorskip("faiss")
    return faiss.knn(queries, reference, K, metric=getattr(faiss, f"METRIC_{metric.upper()}"))[1]


def with_cdist(reference, queries, metric):
    lengths = torch.cdist(torch.from_numpy(queries), torch.from_numpy(reference), int(metric[1]))
    return lengths.topk(K, largest=False).indices.numpy()


def with_sklearn(reference, queries, metric):
    search = NearestNeighbors(n_neighbors=K, metric=metric, algorithm="brute", n_jobs=-1)
    return search.fit(reference).kneighbors(queries, return_distance=False)


PEERS = {"faiss": with_faiss, "torch.cdist": with_cdist, "scikit-learn": with_sklearn}


def slice_of(job, pairs):
    reference, queries = features_of(job)
    return reference, queries[: max(8, pairs // np.prod(reference.shape) // 2 * 2)]


@pytest.mark.parametrize(("peer", "metric"), [*((peer, "l1") for peer in PEERS), ("faiss", "l2")])
def test_peer(job, clock, figures, peer, metric):
    is_whole = metric == "l2" or (peer, job.name) == ("faiss", "resnet18")
    reference, queries = features_of(job) if is_whole else slice_of(job, SLICE)
    ours = clone(job.pipeline[1]).set_params(metric=metric).fit(reference).score_samples(queries)
    found = clock(
        f"{metric} {peer}",
        lambda: [PEERS[peer](values, queries[name], metric) for name, values in reference.items()],
        versus=f"{metric} score_samples",
        rounds=1,
        scale=len(job.X_test) / len(queries),
    )
    figures[f"{job.name}: {metric} {peer}, queries run"] = len(queries)
    labels = reference.labels[np.stack(found, axis=1)]
    assert np.mean([depth_from_neighbors(row) for row in labels] == ours) >= 0.85


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
def test_agreement_with_float64_brute_force(job, figures, metric):
    is_whole = (job.name, metric) == ("resnet18", "manhattan")
    reference, queries = features_of(job) if is_whole else slice_of(job, SLICE)
    ours = clone(job.pipeline[1]).set_params(metric=metric).fit(reference).score_samples(queries)
    agreement = np.mean(brute_depths(reference, queries, metric=metric) == ours)
    figures[f"{job.name}: {metric} depths equal to brute force, of {len(queries)}"] = agreement
    assert agreement >= 0.999
