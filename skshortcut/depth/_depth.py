"""``PredictionDepth``: the layer from which every k-NN probe gives the same prediction."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.cluster import run_tasks
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    as_groups,
    check_number,
    class_codes,
    encode_classes,
    require_labels,
)
from skshortcut.depth._layer_probes import LayerProbes
from skshortcut.exceptions import ResultWarning
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import (
    KnownGroups,
    PendingFeatures,
    as_features,
    canonical_order,
    check_same_layers,
    has_workers,
    sample_reference,
)
from skshortcut.neighbors import NeighborIndex
from skshortcut.neighbors._internal import Exclusions, spans

# Roughly the most bytes of features that are sent to a joblib worker in one task.
CHUNK_BYTES = 2**29


class PredictionDepth(TransformerMixin, BaseEstimator):
    """Measure how deep in a network each sample is decided.

    A k-nearest-neighbour probe classifies the sample at every layer. Its depth is the first layer
    from which all probes agree with the last one (Baldock et al., 2021). A sample's copies, and
    samples from its group, are never its neighbours, so the training images can be scored too.

    Read more in the :doc:`manual </reference/depth>`.

    Parameters
    ----------
    n_neighbors : int, default=29
        The number of neighbours that vote. A tied vote goes to the tied class with the
        nearest neighbour.
    metric : {"manhattan", "euclidean", "cosine"}, default="manhattan"
        The distance between features.
    delta : float, default=0.0
        Depth is undefined where, at any of the last three layers, the top class leads the second
        by less than ``2 * delta`` of the votes; for two classes, where the vote is within
        ``delta`` of one half. Murali et al. use 0.1.
    max_reference : int or None, default=2000
        The largest number of samples that the probes are fitted on.
    balance : bool, default=True
        Keep equally many samples of each class. Otherwise a rare class loses every vote, and even
        layers of pure noise give a depth of 0.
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
        """Fit the probes on a sample of ``X`` itself; ``X.reference`` is never read.

        Parameters
        ----------
        X : LayerFeatures, or a 2-D array as one layer
            Features of the model's training images.
        y, groups : array-like, default=None
            Their classes and groups; by default those that ``X`` carries.
        """
        check_number("n_neighbors", self.n_neighbors, 1, integer=True)
        check_number("delta", self.delta, 0, 0.5)
        features = as_features(self, X, reset=True)
        labels = require_labels(y, features.labels, len(features), self)
        groups = features.groups if groups is None else as_groups(groups, len(features))
        seed = as_seed(self.random_state)

        rows = sample_reference(
            features.sample_ids,
            labels,
            groups,
            max_reference=self.max_reference,
            balance=self.balance,
            seed=seed,
        )
        if len(rows) < self.n_neighbors:
            raise ValueError(
                f"The reference has {len(rows)} samples (of {len(features)}; "
                f"balance={self.balance}, max_reference={self.max_reference}), fewer than "
                f"n_neighbors={self.n_neighbors}. Pass more samples, above all of the rarest "
                "class, or lower n_neighbors."
            )
        reference = features.replace(labels=labels, groups=groups, reference=None)[rows]
        _check_layers_can_show_depth(reference)

        self._probes = self._fit_probes(reference, seed)
        self._training_groups = KnownGroups(features.sample_ids, groups)
        self.classes_ = self._probes.classes
        self.layer_names_ = features.layer_names
        self.reference_ = reference
        return self

    def score_samples(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """Return each sample's depth, as an index into ``layer_names_``; NaN where undefined."""
        check_is_fitted(self)
        if isinstance(X, PendingFeatures) and X.is_pending:
            # These features may not fit in memory, so they are made and scored a chunk at a time.
            silent = copy.copy(self).set_params(verbose=False)
            return X.feed(partial(silent._score_chunk, groups=as_groups(groups, len(X))))

        queries, exclusions = self._check_queries(X, groups)
        margin_in_votes = 2 * self.delta * self._probes.n_neighbors
        min_margin = math.ceil(margin_in_votes - 1e-9)  # rounding error must not add a vote
        compute_depths = partial(self._probes.depths, min_margin=min_margin)
        return _run_in_chunks(compute_depths, queries, exclusions, self.verbose)

    def transform(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """Return the depths as one column."""
        return self.score_samples(X, groups=groups)[:, None]

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """Fit, and return the leave-one-out depths of ``X`` as one column."""
        self.fit(X, y, groups)
        return self.score_samples(X, groups=groups)[:, None]

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean defined depth. Higher is not better; tune by :func:`probe_accuracy`."""
        depths = self.score_samples(X)
        if np.isnan(depths).all():
            return np.nan
        return float(np.nanmean(depths))

    def predict_layers(
        self, X: Any, *, layers: Sequence[str | int] | None = None, groups: Any = None
    ) -> np.ndarray:
        """Return the label that each probe gives, with a column for each of ``layers``, or all."""
        queries, exclusions = self._check_queries(X, groups)
        if layers is None:
            layers = self.layer_names_
        layer_names = [queries.layer_name(layer) for layer in layers]
        predict = partial(self._probes.predict, layers=layer_names)
        return _run_in_chunks(predict, queries, exclusions, self.verbose)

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

        ``among`` is a boolean mask over ``reference_``, which limits the search to those rows.
        """
        queries, exclusions = self._check_queries(X, groups)
        name = queries.layer_name(layer)
        if among is not None:
            # Every query gets the key False, which excludes the rows where ``among`` is False.
            query_keys = np.zeros(len(queries), dtype=bool)
            exclusions = [*exclusions, (query_keys, np.asarray(among, dtype=bool))]
        index = self._probes.indexes[name]
        return index.search(queries[name], n_neighbors or self.n_neighbors, exclude=exclusions)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the column that ``transform`` returns."""
        check_is_fitted(self)
        return np.array(["prediction_depth"], dtype=object)

    def _fit_probes(self, reference: LayerFeatures, seed: int) -> LayerProbes:
        classes, codes = encode_classes(np.asarray(reference.labels))
        # Breaks ties in distance, so that the order of the rows does not affect the result.
        order = canonical_order(reference.sample_ids, codes, reference.groups)
        indexes = {}
        for name, values in reference.items():
            indexes[name] = NeighborIndex(
                values,
                metric=self.metric,
                algorithm=self.algorithm,
                order=order,
                device=self.device,
                n_jobs=self.n_jobs,
                seed=seed,
                max_memory=reference.max_memory,
            )
        return LayerProbes(indexes, codes, classes, self.n_neighbors)

    def _score_chunk(
        self, chunk: LayerFeatures, rows: slice, *, groups: np.ndarray | None
    ) -> np.ndarray:
        """Score the features of some ``rows``; ``groups`` covers all rows."""
        chunk_groups = None if groups is None else groups[rows]
        return self.score_samples(chunk, groups=chunk_groups)

    def _check_queries(self, X: Any, groups: Any) -> tuple[LayerFeatures, Exclusions]:
        """Return ``X`` as features, and the keys that exclude each sample's copies and group."""
        check_is_fitted(self)
        queries = as_features(self, X, reset=False)
        reference = self.reference_
        check_same_layers(reference.widths, queries.widths, "X and the features given to fit")

        groups = queries.groups if groups is None else as_groups(groups, len(queries))
        if groups is None:
            # A Pipeline's score_samples cannot pass groups, so use those that fit was given.
            groups = self._training_groups.of(queries.sample_ids)

        exclusions = [(queries.sample_ids, reference.sample_ids)]
        if groups is not None and reference.groups is not None:
            reference_keys, group_names = pd.factorize(reference.groups)
            query_keys = pd.Index(group_names).get_indexer(groups)
            exclusions.append((query_keys, reference_keys))
        self._probes.check_class_sizes(exclusions, len(queries))
        return queries, exclusions

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "reference_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _check_layers_can_show_depth(reference: LayerFeatures) -> None:
    """Warn if there is a single layer, and raise if the last of several is constant."""
    if len(reference.layer_names) == 1:
        warnings.warn(
            "There is only one layer, so every depth is 0. If a step such as a scaler stands "
            "between the extractor and PredictionDepth, it has flattened the layers.",
            ResultWarning,
            stacklevel=3,
        )
        return
    last_layer = reference[reference.layer_names[-1]]
    if all(np.array_equal(row, last_layer[0]) for row in last_layer):
        raise ValueError(
            "The last layer is the same for every image, so no image has a depth. Check the "
            "model's weights and the range of its input."
        )


def _run_in_chunks(
    function: Callable[[LayerFeatures, Exclusions, Verbose], np.ndarray],
    queries: LayerFeatures,
    exclusions: Exclusions,
    verbose: Verbose,
) -> np.ndarray:
    """Apply ``function`` to the queries, split among the workers of an active joblib backend."""
    if not has_workers():
        return function(queries, exclusions, verbose)

    n_bytes = math.prod(queries.shape) * queries.dtype.itemsize
    n_chunks = max(joblib.effective_n_jobs(None), n_bytes // CHUNK_BYTES)
    chunks = list(spans(len(queries), math.ceil(len(queries) / n_chunks)))
    queries = queries.replace(reference=None)  # or it would be sent along with every chunk

    def make_task(rows: slice) -> Any:
        chunk_exclusions = [
            (query_keys[rows], reference_keys) for query_keys, reference_keys in exclusions
        ]
        return joblib.delayed(function)(queries[rows], chunk_exclusions, verbose=False)

    results = run_tasks(make_task(rows) for rows in chunks)
    results_with_bar = progress(results, label="Chunks", verbose=verbose, total=len(chunks))
    return np.concatenate(list(results_with_bar))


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
        if len(estimator) > 1:
            X = estimator[:-1].transform(X)
        estimator = estimator[-1]

    predictions = estimator.predict_layers(X)
    labels = require_labels(y, getattr(X, "labels", None), len(predictions), estimator)
    class_codes(labels, estimator.classes_)  # raises on a label that fit did not see
    is_correct = predictions == labels[:, None]
    recalls = [is_correct[labels == label].mean() for label in np.unique(labels)]
    return float(np.mean(recalls))
