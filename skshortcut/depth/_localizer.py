"""``ShortcutLocalizer``: the layers at which two models' prediction depths diverge.

There are two *sides*: the clean one, and the one suspected of a shortcut. Each has one model for
each training seed.
"""

import math
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._stats import (
    RULE_ALPHA,
    depth_counts,
    divergence_terms,
    divergent_positions,
    excess_terms,
    looks_swapped,
    noise_level,
    resampled_terms,
    significance,
    standing_out,
    welch_test,
)
from skshortcut._utils.validation import check_number
from skshortcut.depth._depth import PredictionDepth
from skshortcut.depth._localizer_input import (
    check_comparable,
    image_keys,
    read_both_sides,
    read_features,
)
from skshortcut.depth._measurements import ModelMeasurements, apply_probes, probe_error
from skshortcut.exceptions import ResultWarning
from skshortcut.features import LayerFeatures

# With fewer test images than this, finding no difference between the models means nothing.
MIN_TEST_IMAGES = 20

# Probes count as no better than chance once their error exceeds this share of the chance error.
MAX_SHARE_OF_CHANCE_ERROR = 0.9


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
    training images (the ``reference`` of its features), both are asked about the same test images,
    and the two distributions of depth are compared layer by layer.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    prediction_depth : PredictionDepth, default=None
        Cloned for each model; by default ``PredictionDepth()``. It is fitted on the extractor's
        reference, which is already balanced and no larger than its ``max_reference``.
    percentile : float, default=95
        The paper's rule calls a layer divergent if its divergence is positive, and at or above this
        percentile of all layers'.
    alpha : float or None, default=0.05
        The level of the test over seeds, and of the intervals. ``None`` applies the paper's rule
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
        If the models differ by that much, the most divergent layer, and any others that are above
        ``noise_level_`` and at least half as divergent.
    explanation_ : str
        The answer in a sentence.
    significance_ : Bunch
        How that was decided. With enough seeds to reach ``alpha`` (three a side for 0.05),
        ``method`` is ``"permutation test"``, and there is a ``pvalue``. With fewer it is
        ``"calibrated rule"``: fixed thresholds on its ``statistics``, whose error rates were
        measured on two-class models and which ``alpha`` does not change. The test tries every
        split of the models into a clean and a shortcut side. With equally many on each, swapping
        the true sides scores the same; if no other split scores as high, the rule decides, and
        ``method`` names both.
    noise_level_ : Bunch
        The ``bits`` that one layer reaches by chance. Its ``source`` is ``"retraining"`` if a side
        has several seeds, and else ``"image sampling"``, which is the smaller kind of noise.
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
        Whether all models were asked about the same images.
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
        """Compare two models on the same test images, in which the cue should ignore the label.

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
        check_number("percentile", self.percentile, 0, 100)
        check_number("alpha", self._effective_alpha, 1e-4, 0.5)
        clean_features, shortcut_features = read_both_sides(X, y, reference, labels)

        models = self._measure(clean_features + shortcut_features)
        clean = models[: len(clean_features)]
        shortcut = models[len(clean_features) :]
        self.layer_names_ = clean_features[0].layer_names
        self.paired_ = _have_same_images(models)
        self.clean_depths_ = [model.results.depths for model in clean]
        self.shortcut_depths_ = [model.results.depths for model in shortcut]
        self._shortcut_references = [features.reference for features in shortcut_features]

        self._set_divergence()
        self._set_intervals(clean, shortcut)
        self._set_significance(clean, shortcut)
        if self._test_found_no_difference:
            self._check_difference_was_detectable(models)
        self._set_named_layers()

        for message in self._warning_messages(clean, shortcut):
            warnings.warn(message, ResultWarning, stacklevel=2)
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

    @property
    def _effective_alpha(self) -> float:
        """``alpha``, or 0.05 for ``None``: the intervals and ``significance_`` are always set."""
        return RULE_ALPHA if self.alpha is None else self.alpha

    @property
    def _test_found_no_difference(self) -> bool:
        return self.alpha is not None and not self.significance_.significant

    def _is_at_divergent_layer(self, depths: np.ndarray) -> np.ndarray:
        positions = [self.layer_names_.index(name) for name in self.divergent_layers_]
        return np.isin(depths, positions)[:, None]

    def _fit_probes(self, features: LayerFeatures) -> PredictionDepth:
        """Fit a ``PredictionDepth`` on the training images of the model that made ``features``."""
        if self.prediction_depth is None:
            return PredictionDepth().fit(features.reference)
        return clone(self.prediction_depth).fit(features.reference)

    def _measure(self, features_by_model: list[LayerFeatures]) -> list[ModelMeasurements]:
        """Fit each model's probes, and apply them to its features of the test images."""
        measurements = []
        for features, keys in zip(features_by_model, image_keys(features_by_model), strict=True):
            probes = self._fit_probes(features)
            results = apply_probes(probes, features, probe_error(probes))
            measurements.append(ModelMeasurements(results, keys, features.groups, features.labels))
        return measurements

    def _set_divergence(self) -> None:
        """Compare the two distributions of depth, each pooled over its training seeds."""
        layers = pd.Index(self.layer_names_, name="layer")
        clean_depths = np.concatenate(self.clean_depths_)
        shortcut_depths = np.concatenate(self.shortcut_depths_)
        clean_counts = depth_counts(clean_depths, len(layers))
        shortcut_counts = depth_counts(shortcut_depths, len(layers))
        divergence = divergence_terms(clean_counts, shortcut_counts)

        self.depth_counts_ = pd.DataFrame(
            {"clean": clean_counts, "shortcut": shortcut_counts}, index=layers
        )
        self.undefined_share_ = pd.Series(
            {"clean": np.isnan(clean_depths).mean(), "shortcut": np.isnan(shortcut_depths).mean()}
        )
        self.welch_ = welch_test(clean_depths, shortcut_depths)
        self.divergence_ = pd.Series(divergence, index=layers, name="divergence")
        self.total_divergence_ = float(divergence.sum())

    def _set_intervals(
        self, clean: list[ModelMeasurements], shortcut: list[ModelMeasurements]
    ) -> None:
        """Bootstrap the divergence, over training seeds and over groups of images."""
        results_by_side = []
        patients_by_side = []
        for models in (clean, shortcut):
            results_by_side.append([model.sorted_results() for model in models])
            patients_by_side.append([model.sorted_patients() for model in models])
        # Each layer's divergence in each resample, with shape (n_resamples, n_layers).
        resampled = resampled_terms(
            results_by_side, len(self.layer_names_), patients_by_side, self.paired_
        )

        below, above = _spread_about_median(resampled, self._effective_alpha)
        self.divergence_interval_ = pd.DataFrame(
            {"low": self.divergence_ + below, "high": self.divergence_ + above}
        )

        total_spread = _spread_about_median(resampled.sum(axis=1), self._effective_alpha)
        total_interval = self.total_divergence_ + total_spread
        # The total cannot be negative, except by rounding; the interval must still contain it.
        lowest = min(0, self.total_divergence_)
        self.total_divergence_interval_ = tuple(total_interval.clip(min=lowest).tolist())

    def _set_significance(
        self, clean: list[ModelMeasurements], shortcut: list[ModelMeasurements]
    ) -> None:
        """Test whether the two sides differ by more than retraining explains."""
        clean_results = [model.sorted_results() for model in clean]
        shortcut_results = [model.sorted_results() for model in shortcut]
        n_layers = len(self.layer_names_)
        alpha = self._effective_alpha
        self.noise_level_ = noise_level([clean_results, shortcut_results], n_layers, alpha)
        self.significance_ = significance(
            clean_results, shortcut_results, n_layers, paired=self.paired_, alpha=alpha
        )

    def _check_difference_was_detectable(self, models: list[ModelMeasurements]) -> None:
        """Refuse to report "no layer" where a model with a shortcut would get that result too."""
        n_images = min(len(model.results.depths) for model in models)
        worst_error = max(model.results.error for model in models)
        _, n_classes = models[0].results.votes.shape
        chance_error = 1 - 1 / n_classes

        if not self.paired_ and self.significance_.method == "calibrated rule":
            reason = "The models were asked about different images. Transform the same with each"
        elif len(self.layer_names_) < 2:
            reason = "There is only one layer. Extract several"
        elif n_images < MIN_TEST_IMAGES:
            reason = f"There are fewer than {MIN_TEST_IMAGES} test images. Pass more"
        elif worst_error > MAX_SHARE_OF_CHANCE_ERROR * chance_error:
            reason = "One model's last probes are at chance. Check its weights and its input"
        else:
            return
        raise ValueError(
            f"These features cannot show whether the models differ. {reason}, or pass alpha=None "
            "for the paper's rule with no test."
        )

    def _set_named_layers(self) -> None:
        """Set the significant and the divergent layers, and the sentence that explains them."""
        # The divergence, capped at zero where it is positive only because of smoothing.
        divergence = excess_terms(
            self.depth_counts_["clean"].to_numpy(), self.depth_counts_["shortcut"].to_numpy()
        )

        significant_positions = []
        if self.significance_.significant:
            significant_positions = standing_out(divergence, self.noise_level_.bits)
        self.significant_layers_ = [self.layer_names_[i] for i in significant_positions]

        positions = []
        if not self._test_found_no_difference:
            positions = divergent_positions(divergence, self.percentile)
        divergent_layers = [self.layer_names_[i] for i in positions]
        self.explanation_ = self._explanation(divergent_layers)
        self.divergent_layers_ = divergent_layers or _ExplainedEmptyList(self.explanation_)

    def _explanation(self, divergent_layers: list[str]) -> str:
        method = self.significance_.method
        if self._test_found_no_difference:
            return f"The models differ no more than retraining explains ({method})."
        if not divergent_layers:
            return "The models decide at the same depths, so no layer can be named."
        if self.alpha is None:
            return "The paper's rule, with no test; it names a layer for clean models too."
        return f"The models differ by more than retraining explains ({method})."

    def _warning_messages(
        self, clean: list[ModelMeasurements], shortcut: list[ModelMeasurements]
    ) -> Iterator[str]:
        """Yield each reason to doubt the fitted result."""
        if not self.paired_:
            yield (
                "The models were asked about different images, so the comparison is unpaired and "
                "the divergence also reflects the images. Transform the same images with each."
            )
        if self.alpha is None:
            return

        test = self.significance_
        # The permutation test ranks the true split of the seeds into two sides among all splits.
        n_splits = math.comb(len(clean) + len(shortcut), len(clean))
        smallest_pvalue = 1 / n_splits
        # With equally many seeds on each side, the split with the sides reversed scores the same.
        ties_with_reverse = len(clean) == len(shortcut) and test.pvalue <= 2 * smallest_pvalue
        if self.alpha < min(smallest_pvalue, RULE_ALPHA):
            if test.method == "calibrated rule":
                outcome = "so the calibrated rule decided, in which alpha plays no part"
            else:
                outcome = "so no layer is significant"
            n_seeds = _seeds_needed(self.alpha)
            yield f"alpha={self.alpha:g} needs {n_seeds} training seeds for each model, {outcome}."
        elif ties_with_reverse and not test.significant:
            yield (
                f"With {len(clean)} seeds for each model, the true split and its reverse score the "
                f"same, so p is {test.pvalue:.2g} and a shortcut may be missed. Train one more "
                "clean seed."
            )

        if test.significant and not self.significant_layers_:
            yield "The models disagree, but decide at the same depths, so no layer can be named."
        if test.significant and _sides_look_swapped(clean, shortcut):
            yield (
                "The model passed first looks more like the one with a shortcut. If they are "
                "swapped, the layers are wrong: pass the clean model first."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "divergent_layers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _have_same_images(models: list[ModelMeasurements]) -> bool:
    first_keys = np.sort(models[0].image_keys)
    return all(np.array_equal(first_keys, np.sort(model.image_keys)) for model in models)


def _spread_about_median(resampled: np.ndarray, alpha: float) -> np.ndarray:
    """Return the lower and the upper bootstrap quantile along axis 0, minus the median.

    Resampling adds noise, which inflates a divergence. So an interval takes only its spread from
    the resamples, and is centred on the observed value.
    """
    quantiles = np.quantile(resampled, [alpha / 2, 1 - alpha / 2], axis=0)
    return quantiles - np.median(resampled, axis=0)


def _seeds_needed(alpha: float) -> int:
    """Return the seeds per side with which the permutation test can reach ``alpha``.

    A split may tie with its reverse, so the p-value to reach is 2 over the number of splits.
    """
    n_seeds = 1
    while alpha * math.comb(2 * n_seeds, n_seeds) < 2:
        n_seeds += 1
    return n_seeds


def _sides_look_swapped(clean: list[ModelMeasurements], shortcut: list[ModelMeasurements]) -> bool:
    """Say whether the clean models behave more like shortcut models than the others do.

    A shortcut lowers the accuracy on the test images. Where those have no labels, it still shows
    as a higher accuracy on the training images.
    """
    if any(model.labels is None for model in clean + shortcut):
        return looks_swapped(
            [model.results for model in clean], [model.results for model in shortcut]
        )
    clean_accuracy = np.mean([model.accuracy() for model in clean])
    shortcut_accuracy = np.mean([model.accuracy() for model in shortcut])
    return bool(clean_accuracy < shortcut_accuracy)
