import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from torch import nn

from skshortcut import LayerFeatures, TorchClassifier, UsableInformation, compare_difficulty
from skshortcut.injectors import SquareInjector


def binary_entropy(p):
    return stats.entropy([p, 1 - p], base=2)


def gaussian_channel_bits(gap, prior):
    """The mutual information of a label and a unit normal that the label shifts by ``gap``."""

    def remaining(x):
        density = prior * stats.norm.pdf(x - gap) + (1 - prior) * stats.norm.pdf(x)
        return density * binary_entropy(special.expit(gap * x - gap**2 / 2 + special.logit(prior)))

    return binary_entropy(prior) - integrate.quad(remaining, -9, 9 + gap)[0]


def small_cnn():
    return nn.Sequential(nn.Conv2d(1, 2, 2), nn.Flatten(), nn.Linear(2, 2))


FAMILIES = {
    "linear": None,
    "k-NN": KNeighborsClassifier(150),
    "CNN": TorchClassifier(small_cnn, lr=0.03, schedule="cosine", max_epochs=6, batch_size=256),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("gap", "prior"), [(0.8, 0.5), (2.0, 0.2), (4.0, 0.5)])
def test_gaussian_channels(family, gap, prior, rng):
    y = (rng.random(14000) < prior).astype(int)
    X = rng.normal(size=(14000, 4))
    X[:, 0] += gap * y
    X = X.reshape(-1, 2, 2) if family == "CNN" else X
    fitted = UsableInformation(FAMILIES[family], cv=None).fit(X[:4000], y[:4000])
    bits = gaussian_channel_bits(gap, prior)
    assert fitted.score(X[4000:], y[4000:]) == pytest.approx(bits, abs=0.03)
    left = fitted.conditional_entropy(X[4000:], y[4000:])
    assert left == pytest.approx(binary_entropy(prior) - bits, abs=0.03)


@pytest.mark.slow
def test_binary_channels_by_layer(rng):
    y, flips = rng.integers(2, size=6000), {"poor": 0.4, "fair": 0.1, "perfect": 0.0}
    feats = LayerFeatures(
        {name: (y ^ (rng.random(6000) < p))[:, None] for name, p in flips.items()}
    )
    fitted = UsableInformation(layer="fair").fit(feats, y)
    assert_allclose(
        fitted.layer_information_, [1 - binary_entropy(p) for p in flips.values()], atol=0.03
    )
    kept = feats["fair"][:, 0] == y
    assert_allclose(fitted.pvi(feats, y), np.log2(np.where(kept, 0.9, 0.1) / 0.5), atol=0.15)
    assert_allclose(2 ** fitted.transform(feats) @ fitted.class_prior_, 1)


@pytest.mark.parametrize("family", [None, KNeighborsClassifier(1)])
@pytest.mark.parametrize("width", [5, 3000])
def test_random_labels_give_nothing_even_on_the_training_rows(family, width, rng):
    X, y = rng.normal(size=(600, width)).astype("f4"), rng.integers(2, size=600)
    fitted = UsableInformation(family, cv=3).fit(X[:300], y[:300])
    values = [
        fitted.score(X[300:], y[300:]),
        fitted.score(X[:300], y[:300]),
        *fitted.layer_information_,
    ]
    assert np.isfinite(values).all() and max(values) < 0.02
    # The default family does not overfit, and one that does is not hidden by clipping.
    assert min(values) > -0.05 if family is None else max(values) < -1


@pytest.mark.slow
def test_copies_and_groups_do_not_leak_across_folds(rng):
    X, y = rng.normal(size=(100, 300)), rng.integers(2, size=100)
    rows = np.r_[:100, :100, :50]
    assert UsableInformation().fit(X[rows], y[rows]).layer_information_.item() < 0.02
    near = X[rows] + rng.normal(size=(250, 300)) / 100
    assert UsableInformation().fit(near, y[rows]).layer_information_.item() > 0.3
    assert UsableInformation().fit(near, y[rows], groups=rows).layer_information_.item() < 0.02


def test_bad_input(rng):
    X, y = rng.normal(size=(20, 2)), np.arange(20) % 2
    with pytest.raises(TypeError, match="needs predict_proba"):
        UsableInformation(LinearSVC()).fit(X, y)
    with pytest.raises(ValueError, match="one of 'features'; got 'fc'"):
        UsableInformation(layer="fc").fit(X, y)
    with pytest.raises(ValueError, match="y holds 2, but the classes are 0, 1"):
        UsableInformation().fit(X, y).score(X, y + 1)


@pytest.mark.slow
def test_definition_three_tells_which_of_two_features_is_easier(rng):
    X, y = rng.random((300, 8, 8)) / 2, np.arange(300) % 2
    X[y == 1, 6:] += 0.03
    square = SquareInjector(size=4).fit(X, y)
    planted, classifier = square.inject(X), TorchClassifier(max_epochs=3, batch_size=16)
    easy = compare_difficulty(classifier, planted.images, y, planted.cue)
    assert easy.potential_shortcut and easy.interval[0] < easy.difference < easy.interval[1]
    assert easy.table.loc["cue", "mean_depth"] < easy.table.loc["label", "mean_depth"]
    assert not compare_difficulty(classifier, planted.images, planted.cue, y).potential_shortcut
    with pytest.raises(ValueError, match="the two tasks are one"):
        compare_difficulty(classifier, X, y, square.inject(X, y).cue)


def test_seen_ids_with_other_features_are_not_answered_from_memory(rng):
    y = np.arange(200) % 2
    feats = LayerFeatures({"a": rng.normal(size=(200, 2)) + 9 * y[:, None]}, labels=y)
    with sklearn.config_context(transform_output="pandas"):
        fitted = UsableInformation().fit(feats)
    assert fitted.score(feats) > 0.9 > 0 > fitted.score(feats.replace(layers={"a": 0 * feats["a"]}))


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(5)])
def test_copies_of_rows_with_random_labels_hold_no_information(estimator, rng):
    X, y = rng.normal(size=(60, 40)).repeat(10, axis=0), rng.integers(2, size=60).repeat(10)
    assert UsableInformation(estimator).fit(X, y).layer_information_.max() < 0.1
