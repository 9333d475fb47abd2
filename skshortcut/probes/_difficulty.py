"""Is a cue easier to learn than the label?"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._stats import bootstrap_weights, hold_out, join_copies
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import as_labels, check_number, require_labels
from skshortcut.depth import PredictionDepth
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import open_images
from skshortcut.probes._information import UsableInformation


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
    """Test whether a cue is easier than the label: a potential shortcut, to Murali et al.

    One copy of the classifier learns the label and another learns the cue, from the same two thirds
    of the images. On the rest, a task's difficulty is the share of its entropy that remains.

    Parameters
    ----------
    classifier : TorchClassifier
        The model and its training: what is a shortcut for one need not be for another.
    X : images
        Images in which the cue does not simply follow the label, as from an injector's ``inject``.
    y, cue : array-like
        Each image's class, and its cue.
    groups : array-like, default=None
        Patients, say. They are not split, and the interval resamples them.
    alpha : float, default=0.05
        The interval has level ``1 - alpha``. It covers the choice of images, not of training seed.
    random_state : int, RandomState or None, default=0
        Seeds the split and the interval.

    Returns
    -------
    Bunch
        ``table`` has, for ``label`` and ``cue``, the ``conditional_entropy`` in bits, the
        ``entropy_share`` and the ``mean_depth``. ``difference`` is the label's share less the
        cue's, with its ``interval``. ``potential_shortcut`` is ``True`` if that lies above zero,
        ``False`` if it lies below, and ``None`` where these images cannot tell.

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
    targets = {
        "label": require_labels(None, images.labels(y), len(images), classifier),
        "cue": as_labels(images.matched(cue, "cue"), len(images)),
    }
    cells = pd.crosstab(*targets.values()).to_numpy() > 0
    if cells.sum() == max(cells.shape):
        raise ValueError(
            "Here the cue and the label determine one another, so the two tasks are one. Pass "
            "images in which the cue varies within a class, as from injector.inject(X)."
        )
    seed = as_seed(random_state)
    units = join_copies(images.survey()[0], images.groups(groups))
    train, test = hold_out(targets["label"], units, 1 / 3, seed)
    weights = bootstrap_weights(len(test), None if units is None else units[test], seed)[1:]
    rows, resampled = {}, {}
    for task, target in targets.items():
        information = UsableInformation(classifier, cv=None).fit(images[train], target[train])
        left = information.pointwise_entropy(images[test], target[test])
        at_first = left + information.pvi(images[test], target[test])
        extractor = LayerFeatureExtractor(information.estimator_).fit(images[train], target[train])
        depth = PredictionDepth().fit(extractor.reference_)
        rows[task] = {
            "conditional_entropy": left.mean(),
            "entropy_share": left.sum() / at_first.sum(),
            "mean_depth": depth.score(extractor.transform(images[test])),
        }
        resampled[task] = weights @ left / (weights @ at_first)
    low, high = np.quantile(resampled["label"] - resampled["cue"], [alpha / 2, 1 - alpha / 2])
    return Bunch(
        table=pd.DataFrame.from_dict(rows, orient="index"),
        difference=float(rows["label"]["entropy_share"] - rows["cue"]["entropy_share"]),
        interval=(float(low), float(high)),
        potential_shortcut=True if low > 0 else False if high < 0 else None,
    )
