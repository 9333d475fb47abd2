"""``ShortcutLocalizer``: the layers at which two models' prediction depths diverge."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._stats import depth_counts, divergence_terms, welch_test
from skshortcut._utils.validation import check_number
from skshortcut.depth._comparison import LARGE_DIVERGENCE, Comparison, compare_sides
from skshortcut.depth._comparison_checks import reason_to_refuse, sides_look_swapped
from skshortcut.depth._depth import PredictionDepth
from skshortcut.depth._localizer_input import (
    check_comparable,
    image_keys,
    read_both_sides,
    read_features,
)
from skshortcut.depth._measurements import measure_model
from skshortcut.exceptions import ResultWarning
from skshortcut.features import LayerFeatures

# With ``alpha=None``, the intervals and ``significance_`` are still computed, at this level.
DEFAULT_ALPHA = 0.05


class _ExplainedEmptyList(list[str]):
    """An empty list that prints with the reason why it is empty."""

    def __init__(self, reason: str = "") -> None:
        self.reason = reason

    def __repr__(self) -> str:
        if self:  # the user has added to it
            return super().__repr__()
        return f"[]  # {self.reason}"


class ShortcutLocalizer(TransformerMixin, BaseEstimator):
    """Find the layers where a model trained with a cue decides unlike its clean twin.

    This is the method of Boland et al. (2024). The *clean* model was trained without the cue, and
    the *shortcut* model is the one suspected of using it. Each model's probes are fitted on its own
    training images (the ``reference`` of its features), both classify the same test images, and
    the two distributions of depth are compared layer by layer.

    Features that could not show a difference, such as layers whose probes do not answer as the
    model does, raise an error that names the cause and the remedy. If you choose the layers,
    include early ones, since the test takes its allowance for retraining from their votes.

    Read more in the :doc:`user guide </guide/layers>`.

    Parameters
    ----------
    prediction_depth : PredictionDepth, default=None
        Cloned for each model; by default ``PredictionDepth()``. It is fitted on the extractor's
        reference, which is already balanced and no larger than its ``max_reference``.
    percentile : float, default=95
        The paper's rule calls a layer divergent if its divergence is positive, and at or above this
        percentile of all layers'.
    alpha : float or None, default=0.05
        The significance level of the test, and of the intervals. ``None`` applies the paper's rule
        with no test, which names a layer even for two clean models.

    Attributes
    ----------
    divergence_ : Series
        ``P * log2(P / Q)`` by layer, where P is the shortcut model's share of images at that depth
        and Q the clean model's. One half is added to each count; undefined depths are left out.
    total_divergence_ : float
        Its sum: the Kullback-Leibler divergence in bits.
    divergent_layers_ : list of str
        The layers that the paper's rule names, most divergent first, if the models differ by more
        than retraining explains. Otherwise it is empty, and says why when it is printed.
    significant_layers_ : list of str
        The most divergent layer, and any others that are above ``noise_level_`` and at least half
        as divergent. It is empty unless the models differ by more than retraining explains.
    explanation_ : str
        The answer in a sentence.
    significance_ : Bunch
        Whether the difference is ``significant``, with the ``method``, its ``pvalue`` and some
        ``statistics``. With enough seeds to reach ``alpha`` (four clean and three shortcut models
        for 0.05), the method is a ``"permutation test"``. With fewer it is the ``"vote test"``,
        which asks whether one model's answers contradict the votes of the other's probes. It is
        ``"large divergence"`` if that test finds nothing, but the total divergence is surely above
        0.8 bits.
    noise_level_ : Bunch
        The ``bits`` that one layer reaches by chance. Its ``source`` is ``"retraining"`` if either
        model has several seeds. Otherwise it is ``"image sampling"``, which understates the noise.
    divergence_interval_ : DataFrame
        ``low`` and ``high`` by layer, from resampling images by group, and seeds.
    total_divergence_interval_ : tuple of float
        The same for the sum.
    welch_ : Bunch
        ``statistic`` and ``pvalue`` of Welch's test of mean depth, shortcut minus clean. It counts
        images and not training runs, so retraining alone often makes it significant.
    clean_depths_, shortcut_depths_ : list of ndarray
        The depths, one array per training seed.
    depth_counts_ : DataFrame
        Images by layer for ``clean`` and ``shortcut``, summed over seeds.
    undefined_share_ : Series
        The share of depths left out, for ``clean`` and ``shortcut``.
    paired_ : bool
        Whether all models were given the same test images.
    layer_names_ : list of str
        In execution order.

    See Also
    --------
    ShortcutTracer : Needs no clean model.
    skshortcut.displays.DivergenceDisplay : Draws the result.

    References
    ----------
    Boland, Goatman, Tsaftaris and Dahdouh. There are no shortcuts to anywhere worth going. MIDL,
    2024.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(400) % 2
    >>> def features(first_informed):
    ...     layers = {
    ...         name: rng.normal(size=(400, 4)) + 9 * y[:, None] * (depth >= first_informed)
    ...         for depth, name in enumerate("abcd")
    ...     }
    ...     feats = LayerFeatures(layers, labels=y, sample_ids=np.arange(400))
    ...     return feats[200:].replace(reference=feats[:200])
    >>> ShortcutLocalizer().fit(features(3), features(0)).divergent_layers_
    ['a']
    """

    def __init__(
        self,
        prediction_depth: PredictionDepth | None = None,
        *,
        percentile: float = 95,
        alpha: float | None = 0.05,
    ) -> None:
        self.prediction_depth = prediction_depth
        self.percentile = percentile
        self.alpha = alpha

    def fit(self, X: Any, y: Any, *, reference: Any = None, labels: Any = None) -> Self:
        """Compare two models on the same test images, where the cue is unrelated to the label.

        Parameters
        ----------
        X : LayerFeatures, dict of arrays, or a list of either
            The clean model's features, from an extractor that was fitted with labels. A list has
            one entry per training seed. A dict has the layers in their order, and a row for each
            image, in the same order for every model.
        y : LayerFeatures, dict of arrays, or a list of either
            The shortcut model's features, in the same form.
        reference : tuple of two, default=None
            For dicts: the clean and the shortcut model's features of their training images.
        labels : array-like, default=None
            Those training images' classes.
        """
        self.__dict__.pop("divergent_layers_", None)  # a failed fit must not look fitted
        alpha = DEFAULT_ALPHA if self.alpha is None else self.alpha
        check_number("alpha", alpha, 1e-4, 0.5)
        check_number("percentile", self.percentile, 0, 100)
        clean_features, shortcut_features = read_both_sides(X, y, reference, labels)

        all_features = clean_features + shortcut_features
        models = [
            measure_model(self._fit_probes(features), features, keys)
            for features, keys in zip(all_features, image_keys(all_features), strict=True)
        ]
        n_clean = len(clean_features)
        layer_names = clean_features[0].layer_names
        comparison = compare_sides(models[:n_clean], models[n_clean:], layer_names, alpha)
        self._check(comparison)

        self._shortcut_references = [features.reference for features in shortcut_features]
        self._set_measurements(comparison)
        self._set_answer(comparison)
        return self

    def score_samples(self, X: LayerFeatures) -> np.ndarray:
        """Return each sample's depth in a shortcut model, with probes fitted on ``X.reference``."""
        check_is_fitted(self)
        reference = None
        if getattr(X, "reference", None) is None and len(self._shortcut_references) == 1:
            # Only one shortcut model was fitted, so features without a reference are that model's.
            reference = self._shortcut_references
        features = read_features([X], "X", reference)[0]
        check_comparable([features], self.layer_names_)
        return self._fit_probes(features).score_samples(features)

    def transform(self, X: LayerFeatures) -> np.ndarray:
        """Mark, in one boolean column, the samples decided at one of ``divergent_layers_``."""
        return self._is_at_divergent_layer(self.score_samples(X))

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Fit, and mark what the (first) shortcut model decides at a divergent layer."""
        self.fit(X, y, **fit_params)
        return self._is_at_divergent_layer(self.shortcut_depths_[0])

    def score(self, X: Any, y: Any = None) -> float:
        """Return the total divergence of a new pair of clean and shortcut features.

        Alone, ``X`` is a shortcut model's features, and is compared with the fitted clean depths.
        """
        check_is_fitted(self)
        if y is not None:
            localizer = ShortcutLocalizer(self.prediction_depth, alpha=None).fit(X, y)
            return localizer.total_divergence_

        features_by_seed = X if isinstance(X, list | tuple) else [X]
        depths = np.concatenate([self.score_samples(features) for features in features_by_seed])
        shortcut_counts = depth_counts(depths, len(self.layer_names_))
        clean_counts = self.depth_counts_["clean"].to_numpy()
        return float(divergence_terms(clean_counts, shortcut_counts).sum())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the column that ``transform`` returns."""
        check_is_fitted(self)
        return np.array(["at_divergent_layer"], dtype=object)

    def _is_at_divergent_layer(self, depths: np.ndarray) -> np.ndarray:
        positions = [self.layer_names_.index(name) for name in self.divergent_layers_]
        return np.isin(depths, positions)[:, None]

    def _fit_probes(self, features: LayerFeatures) -> PredictionDepth:
        """Fit a ``PredictionDepth`` on the training images of the model that made ``features``."""
        if self.prediction_depth is None:
            return PredictionDepth().fit(features.reference)
        return clone(self.prediction_depth).fit(features.reference)

    def _check(self, comparison: Comparison) -> None:
        """Refuse an answer that may not be true of the models, and warn of doubtful input."""
        if self.alpha is not None:
            reason = reason_to_refuse(comparison)
            if reason is not None:
                raise ValueError(f"{reason}, or pass alpha=None for the paper's rule with no test.")
            if comparison.significance.significant and sides_look_swapped(comparison):
                warnings.warn(
                    "The model passed first looks more like the one with a shortcut. If they are "
                    "swapped, the layers are wrong: pass the clean model first.",
                    ResultWarning,
                    stacklevel=3,
                )
        if not comparison.paired:
            warnings.warn(
                "The models were given different images, so the comparison is unpaired and the "
                "divergence also reflects the images. Transform the same images with each.",
                ResultWarning,
                stacklevel=3,
            )

    def _set_measurements(self, comparison: Comparison) -> None:
        self.layer_names_ = comparison.divergence.index.tolist()
        self.paired_ = comparison.paired
        self.depth_counts_ = comparison.depth_counts
        self.divergence_ = comparison.divergence
        self.divergence_interval_ = comparison.divergence_interval
        self.total_divergence_ = float(comparison.divergence.sum())
        self.total_divergence_interval_ = comparison.total_divergence_interval
        self.noise_level_ = comparison.noise_level

        self.clean_depths_ = [model.depths_as_given for model in comparison.clean]
        self.shortcut_depths_ = [model.depths_as_given for model in comparison.shortcut]
        clean_depths = np.concatenate(self.clean_depths_)
        shortcut_depths = np.concatenate(self.shortcut_depths_)
        self.welch_ = welch_test(clean_depths, shortcut_depths)
        self.undefined_share_ = pd.Series(
            {"clean": np.isnan(clean_depths).mean(), "shortcut": np.isnan(shortcut_depths).mean()}
        )

    def _set_answer(self, comparison: Comparison) -> None:
        """Set the result of the test, the layers, and the sentence that explains them."""
        test = comparison.significance
        layers = comparison.most_divergent_layers(self.percentile)
        if self.alpha is None and layers:
            explanation = "The paper's rule, with no test; it names a layer for clean models too."
        elif self.alpha is None:
            explanation = "The models decide at the same depths, so no layer can be named."
        elif test.method == LARGE_DIVERGENCE:
            explanation = "The models' depths differ by more than retraining explains."
        elif test.significant:
            explanation = f"The models differ by more than retraining explains ({test.method})."
        else:
            explanation = f"The models differ no more than retraining explains ({test.method})."
            layers = []

        self.significance_ = test
        self.significant_layers_ = comparison.significant_layers()
        self.explanation_ = explanation
        self.divergent_layers_ = layers or _ExplainedEmptyList(explanation)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "divergent_layers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags
