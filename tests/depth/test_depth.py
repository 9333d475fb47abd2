import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from oracles import brute_depths
from realdata import AT_64_PIXELS, pretrained, sample
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshortcut import LayerFeatureExtractor, LayerFeatures, PredictionDepth, probe_accuracy


def staged(rng, y, strengths=(0, 0.2, 0.4, 0.5, 0.8), **side_data):
    """Layers that know more and more about the label."""
    centres = np.random.default_rng(1).normal(size=(y.max() + 1, 12))
    layers = {
        f"layer{i}": (rng.normal(size=(len(y), 12)) + strength * centres[y]).astype("f4")
        for i, strength in enumerate(strengths)
    }
    return LayerFeatures(layers, labels=y, **side_data)


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize("metric", ["manhattan", "euclidean", "cosine"])
@pytest.mark.parametrize(("n_classes", "k", "delta"), [(2, 29, 0.1), (2, 10, 0.0), (5, 12, 0.05)])
def test_depths_equal_brute_force(n_classes, k, delta, metric, algorithm, rng):
    feats = staged(rng, np.arange(500) % n_classes, groups=rng.integers(60, size=500))
    train, queries = feats[:300], feats[200:]
    depth = PredictionDepth(k, metric=metric, delta=delta, algorithm=algorithm).fit(train)
    expected = brute_depths(train, queries, k, metric, delta)
    assert np.isnan(expected).any() == (delta > 0) and len(np.unique(expected)) >= 5
    assert_array_equal(depth.score_samples(queries), expected)
    assert depth.score(queries) == pytest.approx(np.nanmean(expected))


def test_real_features_equal_brute_force():
    extractor = LayerFeatureExtractor(pretrained(), preprocess=AT_64_PIXELS)
    train = extractor.fit_transform(*sample("cifar10", "train", 25))
    test = extractor.transform(sample("cifar10", "test", 10)[0])
    assert_array_equal(PredictionDepth().fit(train).score_samples(test), brute_depths(train, test))


def test_a_worked_example():
    train = LayerFeatures(dict.fromkeys("abcd", np.array([[0.0], [10.0]])))
    positions = np.array([[1, 1, 1, 1], [9, 1, 1, 1], [9, 9, 1, 9], [1, 9, 1, 1]])
    test = LayerFeatures({name: positions[:, [i]] for i, name in enumerate("abcd")})
    depth = PredictionDepth(1).fit(train, ["low", "high"])
    assert depth.transform(test).tolist() == [[0], [1], [3], [2]]
    assert_array_equal(depth.predict_layers(test), np.where(positions > 5, "high", "low"))
    assert probe_accuracy(depth, test, ["low", "low", "high", "low"]) == (10 / 12 + 3 / 4) / 2


RENAMINGS = [
    lambda y: np.where(y, "a", "b"),
    lambda y: y == 0,
    lambda y: 2 * y - 1,
    lambda y: y[:, None],
    lambda y: pd.Series(y, index=np.arange(len(y))[::-1], dtype="category"),
]


@pytest.mark.parametrize("rename", RENAMINGS)
def test_order_threads_and_class_names_change_nothing(rename, rng):
    # Few distinct values, so that copies with both labels, and ties of every kind, are common.
    feats = LayerFeatures({name: rng.integers(2, size=(400, 2)) for name in "abc"})
    y, order = rng.integers(2, size=400), rng.permutation(400)
    expected = PredictionDepth(10, max_reference=150, n_jobs=1).fit(feats, y).score_samples(feats)
    other = PredictionDepth(10, max_reference=150, n_jobs=3).fit(feats[order], rename(y[order]))
    assert_array_equal(other.score_samples(feats[order]), expected[order])


def test_rare_positives_do_not_turn_noise_into_an_early_peak(rng):
    feats = staged(rng, (np.arange(1500) < 45).astype(int), strengths=[0] * 6)
    assert np.mean(PredictionDepth().fit(feats).score_samples(feats) == 0) < 0.1
    assert np.mean(PredictionDepth(balance=False).fit(feats).score_samples(feats) == 0) == 1


def test_a_patient_never_votes_for_itself(rng):
    patients = np.arange(400) // 10
    y = patients % 2
    rows = rng.normal(size=(40, 8))[patients] + rng.normal(size=(400, 8)) / 100
    feats = LayerFeatures({"a": rows, "b": rows})
    assert probe_accuracy(PredictionDepth(5).fit(feats, y), feats, y) == 1
    # The queries name no groups, and get those that the same images had in fit.
    grouped = PredictionDepth(5, max_reference=300).fit(feats, y, groups=patients)
    assert probe_accuracy(grouped, feats, y) < 0.75
    found = grouped.kneighbors(feats, groups=patients.astype(float))
    assert (grouped.reference_.groups[found] != patients.astype(str)[:, None]).all()


def test_it_reads_neither_the_reference_nor_the_joined_array(rng, monkeypatch, tmp_path):
    feats = staged(rng, np.arange(100) % 2)
    expected = PredictionDepth().fit_transform(feats)
    feats.replace(reference=staged(rng, np.arange(100) % 2)).save(tmp_path / "feats")
    monkeypatch.delattr(LayerFeatures, "__array__")
    loaded = LayerFeatures.load(tmp_path / "feats")
    assert_array_equal(PredictionDepth().fit_transform(loaded), expected)


def test_flattened_layers_warn(rng):
    feats = staged(rng, np.arange(100) % 2)
    with pytest.warns(UserWarning, match="flattened"):
        make_pipeline(StandardScaler(), PredictionDepth()).fit(feats, feats.labels)


def test_bad_input_says_what_to_do(rng):
    feats = staged(rng, np.arange(100) % 2)
    fitted, broken = PredictionDepth().fit(feats), staged(rng, feats.labels)
    broken["layer3"][17, 2] = np.nan
    fewer = LayerFeatures({"layer0": feats["layer0"]})
    cases = {
        "Pass one class label": lambda: PredictionDepth().fit(feats.replace(labels=None)),
        "one class only": lambda: PredictionDepth().fit(feats[::2]),
        "fewer than n_neighbors=29": lambda: PredictionDepth().fit(feats[:20]),
        "'layer3' contains NaN.*row 17": lambda: fitted.score_samples(broken),
        "only one side has 'layer1'": lambda: fitted.score_samples(fewer),
        "Put a LayerFeatureExtractor": lambda: fitted.score_samples(np.zeros((3, 8, 8))),
        "metric must be one of": lambda: PredictionDepth(metric="l3").fit(feats),
        "delta must be a number from 0 to 0.5": lambda: PredictionDepth(delta=2).fit(feats),
    }
    for message, call in cases.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(("n_positive", "per_patient"), [(15, 1), (30, 15)])
def test_a_class_that_cannot_win_its_own_votes_is_refused_and_a_weak_one_warns(
    n_positive, per_patient, rng
):
    y = (np.arange(500) < n_positive).astype(int)
    feats = staged(rng, y, groups=np.arange(500) // per_patient)
    noticed = pytest.raises if per_patient == 1 else pytest.warns
    with noticed(ValueError if per_patient == 1 else UserWarning, match="outvoted"):
        PredictionDepth().fit(feats).score_samples(feats)


def test_a_dead_model_is_noticed(rng):
    feats = LayerFeatures({"a": rng.random((60, 2)), "b": np.zeros((60, 2))})
    with pytest.raises(ValueError, match="same for every image"):
        PredictionDepth().fit(feats, np.arange(60) % 2)
