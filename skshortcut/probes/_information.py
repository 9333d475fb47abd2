"""``UsableInformation``: how many bits about the label a family of classifiers can use."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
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

# Equal rows of features are either copies of one image, which must stay in one fold, or separate
# samples of a discrete input, such as a site. The next four numbers tell the two apart.

# An input may be discrete if its distinct rows occur this many times on average...
MIN_DISCRETE_REPEATS = 10

# ...or if more than this share of them occur with several labels, which copies seldom do.
MAX_CONFLICTING_SHARE_OF_COPIES = 0.1

# It then is discrete if it has at most this many distinct rows, whatever they hold...
MAX_DISTINCT_ROWS = 4

# ...or if its rows are integers, of which at most this many are not zero, as in a one-hot table.
MAX_NONZERO_PER_ROW = 8


@dataclass(frozen=True)
class _Samples:
    """Features or images in one form. Images count as a single layer, named ``"images"``.

    Copies of an image have the same entry in ``ids``. By default, so do equal rows of features.
    """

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

    Read more in the :doc:`manual </reference/depth>`.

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

    Repeated features count as discrete only if they have at most four distinct rows, or hold
    integers with at most eight non-zero entries in a row, as a one-hot site does. Their equal rows
    are then separate samples, which are split across folds and scored by ``estimator_``.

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
        self._check_parameters()
        samples = self._read(X, y, groups, reset=True)
        labels = require_labels(y, samples.labels, len(samples.ids), self)
        self.classes_, codes = encode_classes(labels)
        self.class_prior_ = np.bincount(codes) / len(codes)
        self._layer_name = find_layer(
            list(samples.layers), -1 if samples.are_images else self.layer
        )
        # A plain 2-D array carries no labels, so ``score_samples`` is then unavailable.
        self._was_fitted_on_array = not (samples.are_images or isinstance(X, LayerFeatures))
        self._seed = as_seed(self.random_state)
        self._prior_weight = 1 / (len(codes) + 1)

        # The samples of one patient stay in one fold. Copies of an image count as one patient's.
        is_discrete = _is_discrete(samples, codes)
        patients = samples.groups if is_discrete else join_copies(samples.ids, samples.groups)

        # ``_fold_models[_fold_of_id[id]]`` was fitted without the training sample with that id.
        self._fold_models: list[Any] = []
        self._fold_of_id: dict[int, int] = {}
        self.__dict__.pop("layer_information_", None)  # from an earlier fit
        if self.cv is not None:
            self._cross_fit(samples, codes, patients, self.cv)
        if is_discrete:
            # An id then stands for a value, which new samples have too, so it identifies no fold.
            self._fold_models.clear()
            self._fold_of_id.clear()
        self.estimator_ = self._fit_classifier(samples.layers[self._layer_name], codes, patients)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the PVI of every class, in bits, with one column for each of ``classes_``."""
        check_is_fitted(self)
        return self._pvi_of_all_classes(self._read(X))

    def pvi(self, X: Any, y: Any = None) -> np.ndarray:
        """Return each sample's pointwise V-information about its label, in bits."""
        check_is_fitted(self)
        pvi, _ = self._pvi_and_label_codes(self._read(X, y), y)
        return pvi

    @available_if(lambda self: not getattr(self, "_was_fitted_on_array", False))
    def score_samples(self, X: Any) -> np.ndarray:
        """Return :meth:`pvi` for samples that carry their labels, as a torch dataset does.

        A Pipeline passes this method on, but cannot pass ``y`` to it. For images without labels,
        the Pipeline's ``transform`` gives the PVI of every class. The method is absent after a fit
        on a plain 2-D array, which cannot carry labels.
        """
        check_is_fitted(self)
        samples = self._read(X)
        if samples.labels is None:
            raise ValueError(
                "score_samples needs samples that carry their labels, such as a dataset of "
                "(image, label) pairs. Otherwise call transform(X), and take each row's value in "
                "the column of its class."
            )
        pvi, _ = self._pvi_and_label_codes(samples, y=None)
        return pvi

    def score(self, X: Any, y: Any = None) -> float:
        """Return the V-information in bits."""
        return float(self.pvi(X, y).mean())

    def pointwise_entropy(self, X: Any, y: Any = None) -> np.ndarray:
        """Return each sample's ``-log2 g(y | x)``."""
        check_is_fitted(self)
        pvi, codes = self._pvi_and_label_codes(self._read(X, y), y)
        entropy_without_input = -np.log2(self.class_prior_)[codes]
        return entropy_without_input - pvi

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
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise TypeError(f"estimator needs predict_proba, which {self.estimator!r} lacks.")

    def _read(self, X: Any, y: Any = None, groups: Any = None, *, reset: bool = False) -> _Samples:
        """Read ``X`` as images if the estimator takes images, and otherwise as features."""
        first_step = self.estimator
        while isinstance(first_step, Pipeline):
            first_step = first_step[0]
        # Estimators that take images say so with scikit-learn's tag for 3-D arrays.
        takes_images = first_step is not None and get_tags(first_step).input_tags.three_d_array

        if takes_images and not isinstance(X, LayerFeatures):
            images = open_images(X, getattr(first_step, "channel_axis", None))
            check_feature_count(self, images, reset=reset)
            ids, labels = images.survey(self.verbose)
            samples = _Samples(
                layers={"images": images},
                widths={"images": 0},  # a placeholder: check_feature_count checks images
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

    def _cross_fit(
        self, samples: _Samples, codes: np.ndarray, patients: np.ndarray | None, n_folds: int
    ) -> None:
        """Set ``layer_information_``, and keep the fold classifiers of the chosen layer."""
        folds = _make_folds(samples.ids, codes, patients, n_folds, self._seed)
        jobs = [(layer, train, test) for layer in samples.layers for train, test in folds]
        pvi = {layer: np.empty(len(codes)) for layer in samples.layers}

        for layer, train, test in progress(jobs, label="Cross-fitting", verbose=self.verbose):
            inputs = samples.layers[layer]
            training_patients = None if patients is None else patients[train]
            model = self._fit_classifier(inputs[train], codes[train], training_patients)
            pvi_by_class = self._predict_pvi(model, inputs[test])
            pvi[layer][test] = pvi_by_class[np.arange(len(test)), codes[test]]
            if layer == self._layer_name:
                fold = len(self._fold_models)
                self._fold_models.append(model)
                self._fold_of_id.update(dict.fromkeys(samples.ids[test].tolist(), fold))

        information = {layer: values.mean() for layer, values in pvi.items()}
        self.layer_information_ = pd.Series(information, name="bits").rename_axis("layer")

    def _fit_classifier(
        self, inputs: np.ndarray | Images, codes: np.ndarray, patients: np.ndarray | None
    ) -> Any:
        if self.estimator is None:
            return LinearProbe(self._seed).fit(np.asarray(inputs), codes, patients)
        return clone(self.estimator).fit(inputs, codes)

    def _predict_pvi(self, model: Any, inputs: np.ndarray | Images) -> np.ndarray:
        """Return one fitted classifier's PVI, with shape (n_samples, n_classes)."""
        probabilities = np.zeros((len(inputs), len(self.classes_)))
        probabilities[:, model.classes_] = model.predict_proba(inputs)  # a fold may lack a class
        # This is log2(mixture / prior), where mixture = (1 - weight) * g + weight * prior.
        weight = self._prior_weight
        return np.log2((1 - weight) * probabilities / self.class_prior_ + weight)

    def _pvi_of_all_classes(self, samples: _Samples) -> np.ndarray:
        """Score each training sample by its fold's classifier, and new ones by ``estimator_``."""
        inputs = samples.layers[self._layer_name]
        models = [*self._fold_models, self.estimator_]
        index_for_new_samples = len(models) - 1
        model_indices = np.array(
            [self._fold_of_id.get(key, index_for_new_samples) for key in samples.ids.tolist()]
        )
        pvi = np.empty((len(samples.ids), len(self.classes_)))
        for index in np.unique(model_indices):
            rows = model_indices == index
            pvi[rows] = self._predict_pvi(models[index], inputs[rows])
        return pvi

    def _pvi_and_label_codes(self, samples: _Samples, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's PVI about its label, and that label's index into ``classes_``."""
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


def _is_discrete(samples: _Samples, codes: np.ndarray) -> bool:
    """Say whether equal rows are separate samples of features with few values, and not copies."""
    if samples.are_images:
        return False

    n_labels_by_row = pd.Series(codes).groupby(samples.ids).nunique()
    n_distinct = len(n_labels_by_row)
    repeats_often = len(samples.ids) >= MIN_DISCRETE_REPEATS * n_distinct
    has_conflicting_labels = (n_labels_by_row > 1).mean() > MAX_CONFLICTING_SHARE_OF_COPIES
    if not (repeats_often or has_conflicting_labels):
        return False
    if n_distinct <= MAX_DISTINCT_ROWS:
        return True

    # Oversampled images repeat too, but their features are neither integers nor sparse.
    first_layer = next(iter(samples.layers.values()))
    _, first_occurrences = np.unique(samples.ids, return_index=True)
    distinct_rows = np.asarray(first_layer[first_occurrences])
    are_integers = (distinct_rows % 1 == 0).all()
    has_few_nonzero = np.count_nonzero(distinct_rows, axis=1).max() <= MAX_NONZERO_PER_ROW
    return bool(are_integers and has_few_nonzero)


def _make_folds(
    ids: np.ndarray, codes: np.ndarray, patients: np.ndarray | None, n_folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return stratified pairs of training and test rows, which do not depend on the row order."""
    order = np.argsort(ids, kind="stable")
    sorted_patients = None if patients is None else patients[order]
    folds = stratified_folds(codes[order], sorted_patients, n_folds, seed)
    return [(order[train], order[test]) for train, test in folds]
