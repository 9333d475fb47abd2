"""``UsableInformation``: how many bits about the label a family of classifiers can use."""

from dataclasses import dataclass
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
    check_choice,
    check_number,
    class_codes,
    encode_classes,
    require_labels,
)
from skshortcut.exceptions import InputError
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import as_features, check_same_layers, find_layer
from skshortcut.images import Images, open_images
from skshortcut.images._internal import check_feature_count
from skshortcut.probes._linear import LinearProbe


@dataclass(frozen=True)
class _Samples:
    """Features or images in one form. Images count as a single layer, named ``"images"``."""

    layers: dict[str, Any]
    widths: dict[str, int]
    ids: np.ndarray
    labels: np.ndarray | None
    groups: np.ndarray | None
    are_images: bool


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
        Folds for cross-fitting; groups and copies stay in one fold. With ``None`` there is one
        fit, no ``layer_information_``, and you must score held-out samples.
    discrete : bool or None, default=None
        What equal rows are. ``False`` means copies of one image. ``True`` means separate samples
        whose features take few values, such as a one-hot site; these are split across folds, and
        scored by ``estimator_``. ``None`` treats them as copies, but raises an error if most rows
        of the features are repeats, since the result then depends on the choice.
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
        discrete: bool | None = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.estimator = estimator
        self.layer = layer
        self.cv = cv
        self.discrete = discrete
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
        self._check_parameters()
        samples = self._read(X, y, groups, reset=True)
        labels = require_labels(y, samples.labels, len(samples.ids), self)
        self.classes_, codes = encode_classes(labels)
        self.class_prior_ = np.bincount(codes) / len(codes)
        self._layer_name = find_layer(
            list(samples.layers), -1 if samples.are_images else self.layer
        )
        self._seed = as_seed(self.random_state)
        self._prior_weight = 1 / (len(codes) + 1)
        clusters = self._find_clusters(samples)

        # ``_fold_models[_fold_of_id[id]]`` was fitted without the training sample with that id.
        self._fold_models: list[Any] = []
        self._fold_of_id: dict[int, int] = {}
        self.__dict__.pop("layer_information_", None)  # from an earlier fit
        if self.cv is not None:
            self._cross_fit(samples, codes, clusters, self.cv)
        self.estimator_ = self._fit_classifier(samples.layers[self._layer_name], codes, clusters)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the PVI of every class, in bits, with one column for each of ``classes_``."""
        check_is_fitted(self)
        return self._pvi_of_all_classes(self._read(X))

    def pvi(self, X: Any, y: Any = None) -> np.ndarray:
        """Return each sample's pointwise V-information about its label, in bits."""
        pvi, _ = self._pvi_and_label_codes(X, y)
        return pvi

    def score(self, X: Any, y: Any = None) -> float:
        """Return the V-information in bits."""
        return float(self.pvi(X, y).mean())

    def pointwise_entropy(self, X: Any, y: Any = None) -> np.ndarray:
        """Return each sample's ``-log2 g(y | x)``."""
        pvi, codes = self._pvi_and_label_codes(X, y)
        prior_entropy = -np.log2(self.class_prior_)[codes]
        return prior_entropy - pvi

    def conditional_entropy(self, X: Any, y: Any = None) -> float:
        """Return the conditional V-entropy in bits."""
        return float(self.pointwise_entropy(X, y).mean())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that ``transform`` returns."""
        check_is_fitted(self)
        return np.array([f"pvi_{label}" for label in self.classes_], dtype=object)

    def _check_parameters(self) -> None:
        if self.cv is not None:
            check_number("cv, unless it is None,", self.cv, 2, integer=True)
        check_choice("discrete", self.discrete, (True, False, None))
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise TypeError(f"estimator needs predict_proba, which {self.estimator!r} lacks.")

    def _read(self, X: Any, y: Any = None, groups: Any = None, *, reset: bool = False) -> _Samples:
        """Read ``X`` as images if the estimator takes images, and otherwise as features."""
        first_step = self.estimator
        while isinstance(first_step, Pipeline):
            first_step = first_step[0]
        takes_images = first_step is not None and get_tags(first_step).input_tags.three_d_array

        if takes_images and not isinstance(X, LayerFeatures):
            images = open_images(X, getattr(first_step, "channel_axis", None))
            check_feature_count(self, images, reset=reset)
            ids, labels = images.survey(self.verbose)
            samples = _Samples(
                layers={"images": images},
                widths={"images": 0},  # the size of images is checked above
                ids=ids,
                labels=labels if y is None else images.labels(y),
                groups=images.groups(groups),
                are_images=True,
            )
        else:
            features = as_features(self, X, reset=reset)
            samples = _Samples(
                layers=dict(features.items()),
                widths=features.widths,
                ids=features.sample_ids,
                labels=features.labels,
                groups=features.groups if groups is None else as_groups(groups, len(features)),
                are_images=False,
            )

        if reset:
            self._widths = samples.widths
        check_same_layers(self._widths, samples.widths, "X and the features given to fit")
        return samples

    def _find_clusters(self, samples: _Samples) -> np.ndarray | None:
        """Label the sets of samples that must stay in one fold; ``None`` if there are none."""
        if self.discrete:
            return samples.groups
        if self.discrete is None and not samples.are_images:
            n_samples = len(samples.ids)
            n_distinct = len(np.unique(samples.ids))
            if n_distinct < n_samples / 2:
                raise InputError(
                    f"X has only {n_distinct} distinct rows among {n_samples}. Pass discrete=False "
                    "if equal rows are copies of one image, or discrete=True if they are separate "
                    "samples whose features take few values.",
                    "discrete",
                )
        return join_copies(samples.ids, samples.groups)

    def _cross_fit(
        self, samples: _Samples, codes: np.ndarray, clusters: np.ndarray | None, n_folds: int
    ) -> None:
        """Set ``layer_information_``, and keep the fold classifiers of the chosen layer."""
        folds = _make_folds(samples.ids, codes, clusters, n_folds, self._seed)
        jobs = [(layer, train, test) for layer in samples.layers for train, test in folds]
        pvi = {layer: np.empty(len(codes)) for layer in samples.layers}

        for layer, train, test in progress(jobs, label="Cross-fitting", verbose=self.verbose):
            inputs = samples.layers[layer]
            training_clusters = None if clusters is None else clusters[train]
            model = self._fit_classifier(inputs[train], codes[train], training_clusters)
            pvi_by_class = self._predict_pvi(model, inputs[test])
            pvi[layer][test] = pvi_by_class[np.arange(len(test)), codes[test]]
            # With discrete features, an id stands for a value, which new samples may have too.
            if layer == self._layer_name and not self.discrete:
                fold = len(self._fold_models)
                self._fold_models.append(model)
                self._fold_of_id.update(dict.fromkeys(samples.ids[test].tolist(), fold))

        information = {layer: values.mean() for layer, values in pvi.items()}
        self.layer_information_ = pd.Series(information, name="bits").rename_axis("layer")

    def _fit_classifier(
        self, inputs: np.ndarray | Images, codes: np.ndarray, clusters: np.ndarray | None
    ) -> Any:
        if self.estimator is None:
            return LinearProbe(self._seed).fit(np.asarray(inputs), codes, clusters)
        return clone(self.estimator).fit(inputs, codes)

    def _predict_pvi(self, model: Any, inputs: np.ndarray | Images) -> np.ndarray:
        """Return one fitted classifier's PVI, with shape (n_samples, n_classes)."""
        probabilities = np.zeros((len(inputs), len(self.classes_)))
        probabilities[:, model.classes_] = model.predict_proba(inputs)  # a fold may lack a class
        # The ratio to the prior of a mixture with the prior; see the Notes of the class.
        weight = self._prior_weight
        return np.log2((1 - weight) * probabilities / self.class_prior_ + weight)

    def _pvi_of_all_classes(self, samples: _Samples) -> np.ndarray:
        """Score each training sample by its fold's classifier, and new ones by ``estimator_``."""
        inputs = samples.layers[self._layer_name]
        # The index -1 selects ``estimator_``.
        models = [*self._fold_models, self.estimator_]
        model_indices = np.array([self._fold_of_id.get(key, -1) for key in samples.ids.tolist()])
        pvi = np.empty((len(samples.ids), len(self.classes_)))
        for index in np.unique(model_indices):
            rows = model_indices == index
            pvi[rows] = self._predict_pvi(models[index], inputs[rows])
        return pvi

    def _pvi_and_label_codes(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's PVI about its label, and that label's index into ``classes_``."""
        check_is_fitted(self)
        samples = self._read(X, y)
        pvi_by_class = self._pvi_of_all_classes(samples)
        labels = require_labels(y, samples.labels, len(samples.ids), self)
        codes = class_codes(labels, self.classes_)
        return pvi_by_class[np.arange(len(codes)), codes], codes

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _make_folds(
    ids: np.ndarray, codes: np.ndarray, clusters: np.ndarray | None, n_folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return stratified pairs of training and test rows, which do not depend on the row order."""
    order = np.argsort(ids, kind="stable")
    sorted_clusters = None if clusters is None else clusters[order]
    folds = stratified_folds(codes[order], sorted_clusters, n_folds, seed)
    return [(order[train], order[test]) for train, test in folds]
