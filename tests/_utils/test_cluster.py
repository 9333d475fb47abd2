import os

import joblib
import pytest
from networks import tiny_cnn
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, PredictionDepth
from skshortcut._utils.cluster import on_cluster, run_tasks


@pytest.mark.slow
def test_a_cluster_with_one_thread_is_used(images):
    distributed = pytest.importorskip("distributed")
    layout = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    pipeline = make_pipeline(LayerFeatureExtractor(tiny_cnn()), PredictionDepth(5)).fit(*images)
    feats = pipeline[0].transform(images[0])
    expected = pipeline.score_samples(images[0])
    with (
        distributed.LocalCluster(**layout, dashboard_address="127.0.0.1:0") as cluster,
        on_cluster(cluster.scheduler_address),
    ):

        def n_tasks():
            counts = distributed.get_client().run(
                lambda dask_worker: dask_worker.state.executed_count
            )
            return sum(counts.values())

        for step, X in ((pipeline, images[0]), (pipeline[1], feats)):
            before = n_tasks()
            assert_array_equal(step.score_samples(X), expected)
            assert n_tasks() > before
        assert list(run_tasks([joblib.delayed(os.getpid)()], -1)) != [os.getpid()]
