"""``PredictionDepth``: the layer from which every k-NN probe gives the same answer."""

import copy
import math
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    as_groups,
    check_number,
    class_codes,
    encode_classes,
    require_labels,
)
from skshortcut.depth._chunks import in_chunks
from skshortcut.depth._voters import Voters
from skshortcut.exceptions import ResultWarning
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import (
    KnownGroups,
    PendingFeatures,
    as_features,
    check_same_layers,
    sample_reference,
    tie_order,
)
from skshortcut.neighbors import NeighborIndex
from skshortcut.neighbors._internal import Exclusions


class PredictionDepth(TransformerMixin, BaseEstimator):
    """Measure how deep in a network each sample is decided.

    A k-nearest-neighbour probe classifies the sample at every layer. Its depth is the first layer
    from which all probes agree with the last one (Baldock et al., 2021). A sample never has a
    neighbour with its own id or group, so asking about the training images is leave-one-out.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    n_neighbors : int, default=29
        Voters per probe. A tied vote goes to the tied class with the nearest neighbour.
    metric : {"manhattan", "euclidean", "cosine"}, default="manhattan"
        The distance between features.
    delta : float, default=0.0
        Depth is undefined where, at any of the last three layers, the top class leads the second
        by less than ``2 * delta`` of the votes; for two classes, where the vote is within
        ``delta`` of one half. Murali et al. use 0.1.
    max_reference : int or None, default=2000
        The most samples that the probes keep.
    balance : bool, default=True
        Keep equally many of each class. Otherwise a rare class loses every vote, and noise is
        "decided" at the first layer.
    algorithm : {"auto", "brute", "nndescent"}, default="auto"
        ``"auto"`` is exact up to float32 rounding of the features, ``"brute"`` is plain torch,
        and ``"nndescent"`` is approximate.
    random_state : int, RandomState or None, default=0
        Seeds the choice of the reference.
    n_jobs : int or None, default=-1
        Threads for the search; -1 is all cores. It changes no result. Inside
        ``joblib.parallel_config``, queries are also split among that backend's workers.
    device : str or torch.device, default=None
        Search on this device, with torch, in place of the processor.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    layer_names_ : list of str
        Depths are 0-based indices into this.
    classes_ : ndarray
        The class labels.
    reference_ : LayerFeatures
        The samples that vote.

    See Also
    --------
    LayerFeatureExtractor : Makes the features.
    ShortcutLocalizer : Compares two models' depths.

    References
    ----------
    Baldock, Maennel and Neyshabur. Deep learning through the lens of example difficulty. NeurIPS,
    2021.

    Murali, Puli, Yu, Ranganath and Batmanghelich. Beyond distribution shift: spurious features
    through the lens of training dynamics. TMLR, 2023.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(200) % 2
    >>> noise = rng.normal(size=(200, 4))
    >>> feats = LayerFeatures({"early": noise, "late": noise + 9 * y[:, None]})
    >>> depth = PredictionDepth().fit(feats, y)
    >>> np.unique(depth.score_samples(feats))
    array([0., 1.])
    """

    def __init__(
        self,
        n_neighbors: int = 29,
        *,
        metric: str = "manhattan",
        delta: float = 0.0,
        max_reference: int | None = 2000,
        balance: bool = True,
        algorithm: str = "auto",
        random_state: RandomStateLike = 0,
        n_jobs: int | None = -1,
        device: DeviceLike = None,
        verbose: Verbose = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.delta = delta
        self.max_reference = max_reference
        self.balance = balance
        self.algorithm = algorithm
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Sample the reference from ``X`` itself; ``X.reference`` is never read.

        Parameters
        ----------
        X : LayerFeatures, or a 2-D array as one layer
            Features of the model's training images.
        y, groups : array-like, default=None
            Their classes and groups; by default those that ``X`` carries.
        """
        check_number("n_neighbors", self.n_neighbors, 1, integer=True)
        check_number("delta", self.delta, 0, 0.5)
        feats = as_features(self, X, reset=True)
        labels = require_labels(y, feats.labels, len(feats), self)
        groups = feats.groups if groups is None else as_groups(groups, len(feats))
        seed = as_seed(self.random_state)
        rows = sample_reference(
            feats.sample_ids,
            labels,
            groups,
            max_reference=self.max_reference,
            balance=self.balance,
            seed=seed,
        )
        if len(rows) < self.n_neighbors:
            raise ValueError(
                f"The reference has {len(rows)} samples (of {len(feats)}; balance={self.balance}, "
                f"max_reference={self.max_reference}), fewer than n_neighbors={self.n_neighbors}. "
                "Pass more samples, above all of the rarest class, or lower n_neighbors."
            )
        if len(feats.layer_names) == 1:
            warnings.warn(
                "There is only one layer, so every depth is 0. If a step such as a scaler stands "
                "between the extractor and PredictionDepth, it has flattened the layers.",
                ResultWarning,
                stacklevel=2,
            )
        reference = feats.replace(labels=labels, groups=groups, reference=None)[rows]
        classes, codes = encode_classes(reference.labels)
        last = reference[reference.layer_names[-1]]
        if len(feats.layer_names) > 1 and all(np.array_equal(row, last[0]) for row in last):
            raise ValueError(
                "The last layer is the same for every image, so no image has a depth. Check the "
                "model's weights and the range of its input."
            )
        order = tie_order(reference.sample_ids, codes, reference.groups)
        indexes = {
            name: NeighborIndex(
                values,
                metric=self.metric,
                algorithm=self.algorithm,
                order=order,
                device=self.device,
                n_jobs=self.n_jobs,
                seed=seed,
                max_memory=feats.max_memory,
            )
            for name, values in reference.items()
        }
        self._voters = Voters(indexes, codes, self.n_neighbors)
        self._known_groups = KnownGroups(feats.sample_ids, groups)
        self.reference_, self.classes_, self.layer_names_ = reference, classes, feats.layer_names
        return self

    def score_samples(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """Return each sample's depth, as an index into ``layer_names_``; NaN where undefined."""
        if isinstance(X, PendingFeatures) and X.is_pending:
            check_is_fitted(self)
            quiet = copy.copy(self).set_params(verbose=False)
            return X.feed(partial(quiet._score_chunk, as_groups(groups, len(X))))
        feats, exclude = self._queries(X, groups)
        clear_lead = math.ceil(2 * self.delta * self._voters.k - 1e-9)
        work = partial(self._voters.depths, clear_lead=clear_lead)
        return in_chunks(work, feats, exclude, self.verbose)

    def transform(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """Return the depths as one column."""
        return self.score_samples(X, groups=groups)[:, None]

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """Fit, and return the leave-one-out depths of ``X`` as one column."""
        return self.fit(X, y, groups).score_samples(X, groups=groups)[:, None]

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean defined depth. It describes; to tune, use :func:`probe_accuracy`."""
        depth = self.score_samples(X)
        return float(np.nanmean(depth)) if np.isfinite(depth).any() else np.nan

    def predict_layers(
        self, X: Any, *, layers: Sequence[str | int] | None = None, groups: Any = None
    ) -> np.ndarray:
        """Return the label that each probe gives, with a column for each of ``layers``, or all."""
        feats, exclude = self._queries(X, groups)
        chosen = self.layer_names_ if layers is None else list(map(feats.layer_name, layers))
        work = partial(self._voters.answers, names=chosen)
        return self.classes_[in_chunks(work, feats, exclude, self.verbose)]

    def kneighbors(
        self,
        X: Any,
        layer: str | int = -1,
        *,
        n_neighbors: int | None = None,
        among: np.ndarray | None = None,
        groups: Any = None,
    ) -> np.ndarray:
        """Return the rows of ``reference_`` nearest to each sample at one layer, nearest first.

        With ``among``, a boolean for each reference, only those marked count.
        """
        feats, exclude = self._queries(X, groups)
        name = feats.layer_name(layer)
        if among is not None:
            exclude = [*exclude, (np.zeros(len(feats), dtype=bool), np.asarray(among, dtype=bool))]
        k = n_neighbors or self.n_neighbors
        return self._voters.indexes[name].search(feats[name], k, exclude=exclude)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the column that ``transform`` returns."""
        check_is_fitted(self)
        return np.array(["prediction_depth"], dtype=object)

    def _score_chunk(self, groups: np.ndarray | None, X: LayerFeatures, rows: slice) -> np.ndarray:
        return self.score_samples(X, groups=None if groups is None else groups[rows])

    def _queries(self, X: Any, groups: Any) -> tuple[LayerFeatures, Exclusions]:
        check_is_fitted(self)
        feats = as_features(self, X, reset=False)
        check_same_layers(self.reference_.widths, feats.widths, "X and the features given to fit")
        exclude = [(feats.sample_ids, self.reference_.sample_ids)]
        groups = feats.groups if groups is None else as_groups(groups, len(feats))
        if groups is None:  # a Pipeline's score_samples has no way to pass them
            groups = self._known_groups.of(feats.sample_ids)
        if groups is not None and self.reference_.groups is not None:
            reference_keys, names = pd.factorize(self.reference_.groups)
            exclude.append((pd.Index(names).get_indexer(groups), reference_keys))
        self._voters.check_votes(exclude, len(feats), self.classes_)
        return feats, exclude

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "reference_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def probe_accuracy(estimator: Any, X: Any, y: Any = None) -> float:
    """Score a fitted :class:`PredictionDepth`, or a Pipeline that ends in one, for tuning.

    Pass it as ``scoring`` to ``GridSearchCV`` or ``cross_validate``.

    Returns
    -------
    float
        The probes' balanced accuracy, averaged over the layers.

    Examples
    --------
    >>> y = np.arange(80) % 2
    >>> signal = np.random.default_rng(0).normal(size=(80, 2)) + 20 * y[:, None]
    >>> feats = LayerFeatures({"a": signal, "b": -signal})
    >>> probe_accuracy(PredictionDepth().fit(feats, y), feats, y)
    1.0
    """
    while isinstance(estimator, Pipeline):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    answers = estimator.predict_layers(X)
    labels = require_labels(y, getattr(X, "labels", None), len(answers), estimator)
    class_codes(labels, estimator.classes_)
    correct = answers == labels[:, None]
    return float(np.mean([correct[labels == label].mean() for label in np.unique(labels)]))
