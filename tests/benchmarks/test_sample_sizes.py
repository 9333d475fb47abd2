"""What an audit's depths, decoding and leads lose on smaller samples, with a ResNet-18."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from realdata import AT_64_PIXELS, pretrained
from sklearn.linear_model import LogisticRegression
from workloads import pictures

from skshortcut import LayerFeatureExtractor, LayerFeatures, PredictionDepth, ShortcutAudit
from skshortcut._stats import auc, balanced_order
from skshortcut.audit._checks._cue_verdicts import _is_decodable
from skshortcut.audit._sources._depth_sample import DepthSample
from skshortcut.audit._sources._model import ModelSource
from skshortcut.audit._sources._reading import read_images
from skshortcut.discovery._internal import Predictions, find_leads
from skshortcut.probes._internal import decode

SIZES = [500, 1000, 2000]
SEEDS = range(3_000_000, 3_000_020)
VEHICLES = [0, 1, 8, 9]


def cases(split, n_images):
    X, y = pictures(split, n_images)
    return X, np.isin(y, VEHICLES).astype(int)


def marked(X):
    """Put a magenta square of four pixels at a random place in each image."""
    X = X.copy()
    corners = np.random.default_rng(0).integers(28, size=(len(X), 2))
    for image, (top, left) in zip(X, corners, strict=True):
        image[top : top + 4, left : left + 4] = (255, 0, 255)
    return X


def test_depths_of_the_sample_beside_those_of_all(figures):
    X, y = cases("test", 2000)
    features = LayerFeatureExtractor(pretrained(), preprocess=AT_64_PIXELS).fit_transform(X, y)

    def shares_and_mean(rows):
        depths = PredictionDepth().fit_transform(features[rows]).ravel().astype(int)
        return np.bincount(depths, minlength=len(features.layer_names)) / len(rows), depths.mean()

    def sample(seed):
        return np.flatnonzero(DepthSample.of_classes(y, seed).contains(features.sample_ids))

    # Among all images, too, each class counts alike.
    all_shares, all_mean = shares_and_mean(balanced_order(features.sample_ids, y, 0)[:1600])
    shares, means = zip(*(shares_and_mean(sample(seed)) for seed in SEEDS), strict=True)
    errors = np.abs(np.array(shares) - all_shares).max(axis=1)
    figures["depth, largest error of a layer's share, median"] = np.median(errors)
    figures["depth, largest error of a layer's share, worst"] = errors.max()
    figures["depth, shift of the mean"] = np.mean(means) - all_mean
    is_same = np.argmax(shares, axis=1) == all_shares.argmax()
    figures["depth, samples with the same commonest layer"] = is_same.sum()
    assert errors.max() < 0.15


@pytest.fixture(scope="module")
def readings():
    """The test images' labels, and a model's reading of them without the mark and with it.

    The model's head was fitted on images where half of the vehicles, and no others, had the mark.
    """
    model = pretrained()
    X, y = cases("train", 600)
    has_mark = (y == 1) & (np.arange(len(y)) % 2 == 0)
    X = np.where(has_mark[:, None, None, None], marked(X), X)
    pooled = LayerFeatureExtractor(model, "fc:input", preprocess=AT_64_PIXELS).fit_transform(X)
    head = LogisticRegression(C=0.1).fit(pooled, y)
    model.fc.weight.data = model.fc.weight.new_tensor(head.coef_)
    model.fc.bias.data = model.fc.bias.new_tensor(head.intercept_)

    X, y = cases("test", 2000)
    source = ModelSource(ShortcutAudit(model, preprocess=AT_64_PIXELS), X)
    read = partial(read_images, source._reader, summarise=True)
    return y, read(source._images), read(source._reader.description.open(marked(X)))


def draw(readings, prevalence, seed):
    """Mark a share of the images. Return which, with all images' summaries and logits."""
    _, plain, with_mark = readings
    has_mark = np.random.default_rng(seed).random(len(plain.ids)) < prevalence
    summaries = {
        layer: np.where(has_mark[:, None, None], with_mark.summaries[layer], values)
        for layer, values in plain.summaries.items()
        if layer != "fc:input"  # leads are searched for before it
    }
    return has_mark, summaries, np.where(has_mark[:, None], with_mark.outputs, plain.outputs)


@pytest.mark.parametrize("prevalence", [0.02, 0.05])
def test_how_often_a_rare_mark_is_found_and_decoded(readings, prevalence, figures):
    y, plain, _ = readings
    outcomes = []
    for seed in SEEDS:
        has_mark, summaries, logits = draw(readings, prevalence, seed)
        for size in SIZES:
            rows = balanced_order(plain.ids, y, seed)[:size]
            sample = {layer: values[rows] for layer, values in summaries.items()}
            ids, labels, margins = plain.ids[rows], y[rows], np.c_[-logits, logits][rows]

            is_correct = margins.argmax(axis=1) == labels
            predictions = Predictions(margins, labels, is_correct, None, np.arange(2))
            strengths = find_leads(sample, predictions, ids, seed=seed).strengths
            aucs = [auc(lead, has_mark[rows], within=labels).value for lead in strengths.T]
            is_found = max(max(value, 1 - value) for value in aucs) >= 0.8

            flat = {layer: values.reshape(size, -1) for layer, values in sample.items()}
            features = LayerFeatures(flat, sample_ids=ids, labels=labels)
            tables = decode(features, {"mark": has_mark[rows].astype(str)}, seed, verbose=False)
            is_decoded = "mark" in tables and _is_decodable(tables["mark"], level=0.05 / 150)
            outcomes.append({"size": size, "a lead": is_found, "decoded": is_decoded})

    counts = pd.DataFrame(outcomes).groupby("size").sum()
    for (size, outcome), count in counts.stack().items():
        figures[f"a mark on {prevalence:.0%} of {size} images, {outcome}, of {len(SEEDS)}"] = count
    assert counts["decoded"].is_monotonic_increasing
