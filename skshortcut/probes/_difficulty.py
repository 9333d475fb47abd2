"""Testing whether a cue is easier to learn than the label."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._stats import bootstrap_weights, hold_out, join_copies
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import as_labels, check_number, require_labels
from skshortcut.depth import PredictionDepth
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import Images, open_images
from skshortcut.probes._information import UsableInformation

# The share of the images that is held out, to measure both tasks on.
TEST_FRACTION = 1 / 3


def compare_difficulty(
    classifier: Any,
    X: Any,
    y: Any,
    cue: Any,
    *,
    groups: Any = None,
    alpha: float = 0.05,
    random_state: RandomStateLike = 0,
) -> Bunch:
    """Test whether a cue is easier than the label, which Murali et al. call a potential shortcut.

    One copy of the classifier learns the label, and another learns the cue, from the same two
    thirds of the images. On the last third, each task's difficulty is measured as the share of its
    entropy that remains, given the classifier's predictions.

    Parameters
    ----------
    classifier : TorchClassifier
        The architecture and its training. A cue may be a shortcut for one and not for another.
    X : images
        Images in which the cue varies within a class, such as those from an injector's ``inject``.
    y : array-like of shape (n_samples,)
        Each image's class.
    cue : array-like of shape (n_samples,)
        Each image's cue.
    groups : array-like of shape (n_samples,), default=None
        Each image's patient. No patient is in both parts, and the interval resamples patients.
    alpha : float, default=0.05
        The interval has the level ``1 - alpha``. It allows for the choice of test images, but not
        for the randomness of training.
    random_state : int, RandomState or None, default=0
        Seeds the split and the interval.

    Returns
    -------
    Bunch
        With these entries:

        - ``table``: the ``conditional_entropy`` in bits, the ``entropy_share`` and the
          ``mean_depth``, in a row for the ``label`` and a row for the ``cue``.
        - ``difference``: the label's entropy share minus the cue's.
        - ``interval``: the bootstrap interval of that difference.
        - ``potential_shortcut``: ``True`` if the interval lies above zero, ``False`` if it lies
          below, and ``None`` if it includes zero.

    Examples
    --------
    >>> from skshortcut.injectors import SquareInjector
    >>> from skshortcut.training import TorchClassifier
    >>> X, y = np.random.default_rng(0).random((240, 8, 8)) / 4, np.arange(240) % 2
    >>> planted = SquareInjector(size=4).fit(X, y).inject(X)
    >>> classifier = TorchClassifier(max_epochs=4, batch_size=16, verbose=False)
    >>> compare_difficulty(classifier, planted.images, y, planted.cue).potential_shortcut
    True
    """
    check_number("alpha", alpha, 1e-3, 0.5)
    images = open_images(X, getattr(classifier, "channel_axis", None))
    labels = require_labels(None, images.labels(y), len(images), owner=classifier)
    cues = as_labels(images.matched(cue, "cue"), len(images))
    _check_tasks_differ(labels, cues)

    seed = as_seed(random_state)
    sample_ids, _ = images.survey()
    patients = join_copies(sample_ids, images.groups(groups))
    train, test = hold_out(labels, patients, TEST_FRACTION, seed)
    test_patients = None if patients is None else patients[test]
    # The first row of the weights is the sample itself, and not a resample.
    weights = bootstrap_weights(len(test), test_patients, seed)[1:]

    label_summary, label_shares = _measure_task(classifier, images, labels, train, test, weights)
    cue_summary, cue_shares = _measure_task(classifier, images, cues, train, test, weights)
    low, high = np.quantile(label_shares - cue_shares, [alpha / 2, 1 - alpha / 2])

    if low > 0:
        potential_shortcut = True
    elif high < 0:
        potential_shortcut = False
    else:
        potential_shortcut = None
    return Bunch(
        table=pd.DataFrame([label_summary, cue_summary], index=["label", "cue"]),
        difference=float(label_summary["entropy_share"] - cue_summary["entropy_share"]),
        interval=(float(low), float(high)),
        potential_shortcut=potential_shortcut,
    )


def _check_tasks_differ(labels: np.ndarray, cues: np.ndarray) -> None:
    """Raise if the label is a function of the cue, or the cue a function of the label."""
    pair_occurs = pd.crosstab(labels, cues).to_numpy() > 0
    label_determines_cue = (pair_occurs.sum(axis=1) == 1).all()
    cue_determines_label = (pair_occurs.sum(axis=0) == 1).all()
    if label_determines_cue or cue_determines_label:
        raise ValueError(
            "Here the cue and the label determine one another, so the two tasks are one. Pass "
            "images in which the cue varies within a class, as from injector.inject(X)."
        )


def _measure_task(
    classifier: Any,
    images: Images,
    target: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    weights: np.ndarray,
) -> tuple[dict[str, float], np.ndarray]:
    """Train a copy of the classifier to predict ``target``, and measure it on the test rows.

    ``weights`` has shape (n_resamples, n_test). Returns the task's row of the table, and its
    entropy share in each bootstrap resample.
    """
    information = UsableInformation(classifier, cv=None).fit(images[train], target[train])
    remaining_entropy = information.pointwise_entropy(images[test], target[test])
    # PVI is the entropy without the image, minus the entropy that remains with it.
    prior_entropy = remaining_entropy + information.pvi(images[test], target[test])

    extractor = LayerFeatureExtractor(information.estimator_).fit(images[train], target[train])
    depth = PredictionDepth().fit(extractor.reference_)
    summary = {
        "conditional_entropy": remaining_entropy.mean(),
        "entropy_share": remaining_entropy.sum() / prior_entropy.sum(),
        "mean_depth": depth.score(extractor.transform(images[test])),
    }
    resampled_shares = (weights @ remaining_entropy) / (weights @ prior_entropy)
    return summary, resampled_shares
