"""Bounded memory, temporary files, and queries on other workers."""

import gc
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
import torch
from networks import tiny_cnn
from numpy.testing import assert_array_equal
from oracles import brute_depths
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, LayerFeatures, PredictionDepth
from skshortcut._utils import storage
from skshortcut._utils.devices import full_precision


def is_on_disk(feats):
    return isinstance(feats[feats.layer_names[0]], np.memmap)


def test_the_limit_is_on_all_features_together(images):
    gc.collect()
    extractor = LayerFeatureExtractor(tiny_cnn()).fit(images[0])
    size = 80 * extractor.layer_table_["bytes_per_image"].sum()
    extractor.set_params(max_memory=2.5 * size - storage.memory_left(0))
    sets = [extractor.transform(images[0]) for _ in range(3)]
    assert list(map(is_on_disk, sets)) == [False, False, True]
    del sets[0]
    assert not is_on_disk(extractor.transform(images[0]))


@pytest.mark.parametrize("metric", ["manhattan", "euclidean", "cosine"])
def test_the_search_holds_no_copy_of_the_reference_past_the_limit(metric, rng, monkeypatch):
    monkeypatch.setattr("skshortcut.neighbors._request._BLOCK_ELEMENTS", 2**15)
    layers = {name: rng.random((4000, 2048), "f4") for name in "ab"}
    feats = LayerFeatures(layers, labels=np.arange(4000) % 2, max_memory=0)
    depth = PredictionDepth(metric=metric, max_reference=None, n_jobs=1).fit(feats)
    depth.score_samples(feats[:1])  # loads the kernels
    tracemalloc.start()
    found = depth.score_samples(feats[:12])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    copy = layers["a"].size if metric == "manhattan" else layers["a"].nbytes
    assert peak < copy / 2
    assert_array_equal(found, brute_depths(feats, feats[:12], metric=metric))


def test_auto_heeds_a_container(tmp_path, monkeypatch):
    (own := tmp_path / "own").write_text("4:memory:/old\n0::/job/step\n")
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    monkeypatch.setattr(storage, "_CGROUPS", tmp_path)
    monkeypatch.setattr(storage, "_OWN_CGROUPS", own)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=7, shared=3))
    assert storage.memory_left("auto") > 1e6
    (tmp_path / "job" / "memory.max").write_text("1004\n")
    assert storage.memory_left("auto") == 500
    (tmp_path / "memory").mkdir()
    (tmp_path / "memory" / "memory.limit_in_bytes").write_text("204\n")
    assert storage.memory_left("auto") == 100


def test_a_job_that_fits_nowhere_is_refused_before_its_first_batch(images, monkeypatch):
    sizes = []
    (model := tiny_cnn()).register_forward_pre_hook(lambda _, args: sizes.append(len(args[0])))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(
        MemoryError, match=f"need {80 * 4 * (256 + 384 + 180 + 5 + 2) / 1e9:.3g} GB"
    ):
        LayerFeatureExtractor(model, max_memory=0).fit_transform(*images)
    assert max(sizes) == 2  # the dry runs


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's mappings")
def test_an_interrupt_leaves_no_file(images, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mapped = []

    def in_use():
        return any(str(tmp_path) in part.path for part in psutil.Process().memory_maps())

    def interrupt(_, args):
        if len(args[0]) == 16:
            mapped.append(in_use())
            raise KeyboardInterrupt

    (model := tiny_cnn()).register_forward_pre_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        LayerFeatureExtractor(model, max_memory=0).fit_transform(*images)
    gc.collect()
    assert mapped == [True] and not in_use() and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_disk_backed_features_go_to_other_processes(images):
    feats = LayerFeatureExtractor(tiny_cnn(), max_memory=0).fit_transform(*images)
    scores = [cross_val_score(LogisticRegression(), feats, images[1], n_jobs=n) for n in (1, 2)]
    assert_array_equal(*scores)


@pytest.mark.slow
def test_queries_on_a_cluster_have_the_depths_of_one_machine(images):
    distributed = pytest.importorskip("distributed")
    X, y = images[0], np.arange(80) // 3 % 2
    pipeline = make_pipeline(LayerFeatureExtractor(tiny_cnn()), PredictionDepth(5, delta=0.2))
    pipeline.fit(X, y, layerfeatureextractor__groups=np.arange(80) // 3)
    feats = pipeline[0].transform(X)
    depths, answers = pipeline.score_samples(X), pipeline[1].predict_layers(feats)
    layout = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.Client(**layout, dashboard_address="127.0.0.1:0") as client,
        joblib.parallel_config("dask"),
    ):
        assert_array_equal(pipeline.score_samples(X), depths)
        assert_array_equal(pipeline[1].predict_layers(feats), answers)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4
        with joblib.parallel_config("dask", scatter=[pipeline]):  # the forward pass too
            tasks = (
                joblib.delayed(type(pipeline).score_samples)(pipeline, X[i : i + 64])
                for i in (0, 64)
            )
            assert_array_equal(np.concatenate(joblib.Parallel()(tasks)), depths)
    assert len(set(depths[np.isfinite(depths)])) > 1 and np.isnan(depths).any()


def test_importing_leaves_the_slow_libraries_for_later():
    slow = "{'numba', 'pynndescent', 'matplotlib', 'torchvision', 'pytorch_grad_cam', 'cv2'}"
    code = f"import sys, skshortcut; print(sorted({slow} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_auto_counts_what_the_containers_other_processes_use(tmp_path, monkeypatch):
    (own := tmp_path / "own").write_text("0::/\n")
    contents = {"max": 1000, "current": 900, "stat": "anon 600\nactive_file 100\ninactive_file 200"}
    for name, content in contents.items():
        (tmp_path / f"memory.{name}").write_text(f"{content}\n")
    monkeypatch.setattr(storage, "_CGROUPS", tmp_path)
    monkeypatch.setattr(storage, "_OWN_CGROUPS", own)
    assert storage.memory_left("auto") == 200


def test_a_spill_is_announced_and_never_goes_to_memory(tmp_path, monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint=m, fstype=f)
        for m, f in (("/", "tmpfs"), (str(tmp_path), "ext4"))
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(MemoryError, match="itself memory"):
        storage.allocate(10, {"a": 10}, "f4", 0)
    monkeypatch.setattr(storage, "_OTHER_FOLDERS", [str(tmp_path)])
    monkeypatch.setattr(storage, "_LARGE_SPILL", 400)
    with pytest.warns(UserWarning, match=f"4e-07 GB.*{tmp_path.name}"):
        storage.allocate(10, {"a": 10}, "f4", 0)


def test_a_pipeline_scores_in_chunks_without_a_disk(images, monkeypatch):
    (X, y), groups = images, np.arange(80) // 2
    extractor = LayerFeatureExtractor(tiny_cnn(), batch_size=8)
    pipeline = make_pipeline(extractor, PredictionDepth(5))
    pipeline.fit(X, y, predictiondepth__groups=groups)
    expected = pipeline[1].score_samples(extractor.transform(X))
    extractor.max_memory = 0
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert len(set(expected)) > 1 and pipeline.score_samples(X).tolist() == expected.tolist()
    with pytest.raises(MemoryError):
        np.asarray(pipeline[:1].transform(X))


def test_features_that_wait_are_those_of_the_model_and_images_at_transform(images):
    (X, y), model = images, tiny_cnn()
    expected = LayerFeatureExtractor(model).fit(X, y).transform(X)
    extractor = LayerFeatureExtractor(model, batch_size=8, max_memory=0).fit(X, y)
    items = [(image, 0) for image in X.copy()]
    from_array, from_items = extractor.transform(X), extractor.transform(items)
    X[:], items[0] = 0, items[1]
    model[0].weight.data.zero_()
    assert from_array.is_pending and len(from_array) == 80
    np.testing.assert_allclose(from_array, expected, atol=1e-6)
    with pytest.raises(ValueError, match="changed since transform"):
        np.asarray(from_items)


def test_cuda_convolves_in_full_precision_and_the_setting_comes_back():
    def is_tf32():
        cudnn = torch.backends.cudnn
        return cudnn.conv.fp32_precision == "tf32" if hasattr(cudnn, "conv") else cudnn.allow_tf32

    with full_precision(torch.device("cuda")):
        assert not is_tf32()
    assert is_tf32() and torch.backends.cudnn.allow_tf32
