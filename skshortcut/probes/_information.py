"""``UsableInformation``: how many bits about the label a family of classifiers can use."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._stats import join_copies, stratified_folds
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    as_groups,
    check_number,
    class_codes,
    encode_classes,
    require_labels,
)
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import as_features, check_same_layers, find_layer
from skshortcut.images import Images, open_images
from skshortcut.images._internal import check_feature_count
from skshortcut.probes._linear import LinearProbe

Inputs = np.ndarray | Images
_FEW_ROWS, _FEW_COLUMNS = 4, 8


class UsableInformation(TransformerMixin, BaseEstimator):
    """Estimate V-usable information (Xu et al., 2020) and its pointwise form, PVI.

    ``PVI(x -> y) = log2 g(y | x) - log2 p(y)``, where ``g`` is a classifier from the family V and
    ``p`` is the label prior, the best that one can do without the input. V-information is its mean.
    It is never clipped: a family that overfits gets a negative value. A sample that was given to
    ``fit`` is always scored by a classifier that did not see it, unless ``cv`` is ``None``.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, default=None
        The family V. By default a logistic regression on standardised features, with its penalty
        chosen by held-out log loss. A :class:`~skshortcut.TorchClassifier` takes images.
    layer : str or int, default=-1
        The layer that ``score``, ``pvi`` and ``transform`` use. Unused for images.
    cv : int or None, default=5
        Folds for cross-fitting; groups stay in one fold. So do copies, unless the input looks
        discrete (ten or more of each row on average, or many rows with several labels). With
        ``None`` there is one fit, no ``layer_information_``, and you must score held-out samples.
    random_state : int, RandomState or None, default=0
        Seeds the folds.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    layer_information_ : Series
        Cross-fitted V-information in bits, by layer.
    estimator_ : classifier
        Fitted on all samples, with class indices as labels.
    classes_, class_prior_ : ndarray
        The labels and their shares.

    Notes
    -----
    Probabilities are mixed with the prior at a weight of ``1 / (n + 1)`` for ``n`` training
    samples, so that a confident mistake costs many bits but not infinitely many.

    See Also
    --------
    compare_difficulty : Asks whether a cue is easier than the label.

    References
    ----------
    Ethayarajh, Choi and Swayamdipta. Understanding dataset difficulty with V-usable information.
    ICML, PMLR 162, pages 5988-6008, 2022.

    Xu, Zhao, Song, Stewart and Ermon. A theory of usable information under computational
    constraints. ICLR, 2020.

    Murali, Puli, Yu, Ranganath and Batmanghelich. Beyond distribution shift: spurious features
    through the lens of training dynamics. TMLR, 2023.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(400) % 2
    >>> noise = rng.normal(size=(400, 3))
    >>> feats = LayerFeatures({"noise": noise, "signal": noise + 9 * y[:, None]})
    >>> UsableInformation().fit(feats, y).layer_information_.round(1).abs().tolist()
    [0.0, 1.0]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        layer: str | int = -1,
        cv: int | None = 5,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.estimator = estimator
        self.layer = layer
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit the family at ``layer``, and cross-fit it at every layer.

        Parameters
        ----------
        X : LayerFeatures, a 2-D array, or images for a family that takes them
            The inputs.
        y, groups : array-like, default=None
            Their classes and groups; by default those that ``X`` carries.
        """
        if self.cv is not None:
            check_number("cv, unless it is None,", self.cv, 2, integer=True)
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise TypeError(f"estimator needs predict_proba, which {self.estimator!r} lacks.")
        layers, ids, held_labels = self._read(X, y, groups, reset=True)
        labels = require_labels(y, held_labels, len(ids), self)
        self.classes_, codes = encode_classes(labels)
        self.class_prior_ = np.bincount(codes) / len(codes)
        if groups is None and isinstance(X, LayerFeatures):
            groups = X.groups
        groups = as_groups(groups, len(ids))
        is_images = isinstance(next(iter(layers.values())), Images)
        self._layer = find_layer(list(layers), -1 if is_images else self.layer)
        self._seed, self._n_fitted = as_seed(self.random_state), len(ids)

        is_discrete = _is_discrete(layers, ids, codes)
        units = groups if is_discrete else join_copies(ids, groups)
        self._fold_of: dict[int, int] = {}
        self._fold_models: list[Any] = []
        self.__dict__.pop("layer_information_", None)
        if self.cv is not None:
            information = {
                name: self._pvi(proba)[np.arange(len(codes)), codes].mean()
                for name, proba in self._cross_fit(layers, codes, units, ids).items()
            }
            if is_discrete:  # a new sample with a known value is still new
                self._fold_of, self._fold_models = {}, []
            self.layer_information_ = pd.Series(information, name="bits").rename_axis("layer")
        self.estimator_ = self._fit_one(layers[self._layer], codes, units)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the PVI of every class, in bits, with one column for each of ``classes_``."""
        return self._transform(X, None)[0]

    def pvi(self, X: Any, y: Any = None) -> np.ndarray:
        """Return each sample's pointwise V-information about its label, in bits."""
        return self._pointwise(X, y)[0]

    def score(self, X: Any, y: Any = None) -> float:
        """Return the V-information in bits."""
        return float(self.pvi(X, y).mean())

    def pointwise_entropy(self, X: Any, y: Any = None) -> np.ndarray:
        """Return each sample's ``-log2 g(y | x)``."""
        pvi, codes = self._pointwise(X, y)
        return -np.log2(self.class_prior_)[codes] - pvi

    def conditional_entropy(self, X: Any, y: Any = None) -> float:
        """Return the conditional V-entropy in bits."""
        return float(self.pointwise_entropy(X, y).mean())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that ``transform`` returns."""
        check_is_fitted(self)
        return np.array([f"pvi_{label}" for label in self.classes_], dtype=object)

    def _read(
        self, X: Any, y: Any, groups: Any, *, reset: bool
    ) -> tuple[dict[str, Any], np.ndarray, Any]:
        first = self.estimator
        while isinstance(first, Pipeline):
            first = first[0]
        takes_images = first is not None and get_tags(first).input_tags.three_d_array
        if takes_images and not isinstance(X, LayerFeatures):
            images = open_images(X, getattr(first, "channel_axis", None))
            check_feature_count(self, images, reset=reset)
            ids, labels = images.survey(self.verbose)
            labels = labels if y is None else images.labels(y)
            images.groups(groups)
            layers: dict[str, Any] = {"images": images}
            widths = {"images": 0}
        else:
            feats = as_features(self, X, reset=reset)
            layers, widths = dict(feats.items()), feats.widths
            ids, labels = feats.sample_ids, feats.labels
        if reset:
            self._widths = widths
        check_same_layers(self._widths, widths, "X and the features given to fit")
        return layers, ids, labels

    def _fit_one(self, inputs: Inputs, codes: np.ndarray, units: np.ndarray | None) -> Any:
        if self.estimator is None:
            return LinearProbe(self._seed).fit(np.asarray(inputs), codes, units)
        return clone(self.estimator).fit(inputs, codes)

    def _probabilities(self, model: Any, inputs: Inputs) -> np.ndarray:
        proba = np.zeros((len(inputs), len(self.classes_)))
        proba[:, model.classes_] = model.predict_proba(inputs)
        return proba

    def _cross_fit(
        self,
        layers: dict[str, Inputs],
        codes: np.ndarray,
        units: np.ndarray | None,
        ids: np.ndarray,
    ) -> dict[str, np.ndarray]:
        order = np.argsort(ids, kind="stable")  # so that the folds do not follow row order
        sorted_units = None if units is None else units[order]
        folds = stratified_folds(codes[order], sorted_units, self.cv or 2, self._seed)
        result = {name: np.empty((len(codes), len(self.classes_))) for name in layers}
        jobs = [(name, order[fit], order[held]) for name in layers for fit, held in folds]
        for name, fit, held in progress(jobs, label="Cross-fitting", verbose=self.verbose):
            model = self._fit_one(
                layers[name][fit], codes[fit], None if units is None else units[fit]
            )
            result[name][held] = self._probabilities(model, layers[name][held])
            if name == self._layer:
                self._fold_of |= dict.fromkeys(ids[held].tolist(), len(self._fold_models))
                self._fold_models.append(model)
        return result

    def _pvi(self, proba: np.ndarray) -> np.ndarray:
        weight = 1 / (self._n_fitted + 1)
        return np.log2((1 - weight) * proba / self.class_prior_ + weight)

    def _transform(self, X: Any, y: Any) -> tuple[np.ndarray, Any]:
        check_is_fitted(self)
        layers, ids, labels = self._read(X, y, None, reset=False)
        fold = np.array([self._fold_of.get(key, -1) for key in ids.tolist()])
        proba = np.empty((len(ids), len(self.classes_)))
        for number in np.unique(fold):
            model, rows = [*self._fold_models, self.estimator_][number], fold == number
            proba[rows] = self._probabilities(model, layers[self._layer][rows])
        return self._pvi(proba), labels

    def _pointwise(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        pvi, held_labels = self._transform(X, y)
        codes = class_codes(require_labels(y, held_labels, len(pvi), self), self.classes_)
        return pvi[np.arange(len(pvi)), codes], codes

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _is_discrete(layers: dict[str, Inputs], ids: np.ndarray, codes: np.ndarray) -> bool:
    """Tell an input with few possible values, whose equal rows are not copies of one image."""
    classes_per_row = pd.Series(codes).groupby(ids).nunique()
    if 10 * len(classes_per_row) > len(ids) and (classes_per_row > 1).mean() <= 0.1:
        return False
    values = next(iter(layers.values()))
    if isinstance(values, Images):
        return False
    if len(classes_per_row) <= _FEW_ROWS:
        return True
    rows = np.asarray(values[np.unique(ids, return_index=True)[1]])
    is_table = rows.shape[1] <= _FEW_COLUMNS or (rows != 0).sum(axis=1).max() <= _FEW_COLUMNS
    return bool(is_table and (rows % 1 == 0).all())
