"""``ShortcutLocalizer``: the layers at which two models' depths part ways."""

import math
import warnings
from collections.abc import Iterator
from itertools import combinations, count
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._stats import (
    RULE_ALPHA,
    UNPAIRED_THRESHOLDS,
    Probed,
    depth_counts,
    divergence_terms,
    divergent_positions,
    excess_terms,
    looks_swapped,
    n_last_layers,
    noise_level,
    resampled_terms,
    significance,
    standing_out,
    welch_test,
)
from skshortcut._utils.validation import check_number
from skshortcut.depth._depth import PredictionDepth
from skshortcut.exceptions import ResultWarning
from skshortcut.features import LayerFeatures
from skshortcut.features._input import check_same_layers


class ShortcutLocalizer(TransformerMixin, BaseEstimator):
    """Find the layers where a model trained with a cue decides unlike its clean twin.

    This is the method of Boland et al. (2024). Each model's probes are fitted on that model's own
    training images (the ``reference`` of its features), both are asked about the same test images,
    and the two distributions of depth are compared layer by layer.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    prediction_depth : PredictionDepth, default=None
        Cloned for each model; by default ``PredictionDepth()``. It is fitted on the extractor's
        reference, which is already balanced and no larger than its ``max_reference``.
    percentile : float, default=95
        Layers whose divergence is positive and at or above this percentile are divergent.
    alpha : float, default=0.05
        The level of the test over seeds, and of the intervals.

    Attributes
    ----------
    divergence_ : Series
        ``P * log2(P / Q)`` by layer, where P is the shortcut model's share of images at that depth
        and Q the clean model's. One half is added to each count; undefined depths are left out.
    total_divergence_ : float
        Its sum: the Kullback-Leibler divergence in bits.
    divergent_layers_ : list of str
        The paper's rule, most divergent first. It names a layer even for two clean models.
    significant_layers_ : list of str
        Empty unless the models differ by more than retraining explains. Then, the most divergent
        layer, and any others that are above ``noise_level_`` and at least half as divergent.
    significance_ : Bunch
        How that was decided. With enough seeds to reach ``alpha`` (three a side for 0.05),
        ``method`` is ``"permutation test"``, and there is a ``pvalue``. With fewer it is
        ``"calibrated rule"``: fixed thresholds on its ``statistics``, whose error rates were
        measured on small two-class models and which ``alpha`` does not change. With equally many
        seeds a side, the true split and its reverse score the same; if nothing else scores as
        high, the rule decides, and ``method`` names both.
    noise_level_ : Bunch
        The ``bits`` that one layer reaches by chance. Its ``source`` is ``"retraining"`` if a side
        has several seeds, and else ``"image sampling"``, which is the smaller kind of noise.
    divergence_interval_ : DataFrame
        ``low`` and ``high`` by layer, from resampling images by group, and seeds.
    total_divergence_interval_ : tuple of float
        The same for the sum.
    welch_ : Bunch
        ``statistic`` and ``pvalue`` of Welch's test of mean depth, shortcut less clean. It counts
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
    ShortcutAudit : Needs no clean model.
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
        alpha: float = 0.05,
    ) -> None:
        self.prediction_depth = prediction_depth
        self.percentile = percentile
        self.alpha = alpha

    def fit(self, X: Any, y: Any) -> Self:
        """Compare two models on test images where the cue ignores the label.

        Parameters
        ----------
        X, y : LayerFeatures or list of LayerFeatures
            The clean and the shortcut model's features, each from an extractor that was fitted
            with labels. A list has one entry per training seed.
        """
        check_number("percentile", self.percentile, 0, 100)
        check_number("alpha", self.alpha, 1e-4, 0.5)
        clean, shortcut = _models(X, "X"), _models(y, "y")
        names = clean[0].layer_names
        paired = _check_comparable(clean + shortcut, names)
        _check_references(clean + shortcut)
        _check_seeds_differ(clean, shortcut)
        sides = [[self._measure(feats) for feats in side] for side in (clean, shortcut)]
        self.clean_depths_, self.shortcut_depths_ = ([m.depths for m in side] for side in sides)
        self.layer_names_, self.paired_ = names, paired
        self._shortcut_references = [feats.reference for feats in shortcut]

        pooled = {
            "clean": np.concatenate(self.clean_depths_),
            "shortcut": np.concatenate(self.shortcut_depths_),
        }
        layers = pd.Index(names, name="layer")
        counts = {side: depth_counts(depths, len(names)) for side, depths in pooled.items()}
        self.depth_counts_ = pd.DataFrame(counts, index=layers)
        self.undefined_share_ = pd.Series({s: np.isnan(d).mean() for s, d in pooled.items()})
        self.welch_ = welch_test(pooled["clean"], pooled["shortcut"])
        terms = divergence_terms(counts["clean"], counts["shortcut"])
        self.divergence_ = pd.Series(terms, index=layers, name="divergence")
        self.total_divergence_ = float(terms.sum())
        self._weigh(sides, [clean, shortcut])
        excess = excess_terms(counts["clean"], counts["shortcut"])
        named = standing_out(excess, self.noise_level_.bits) * bool(self.significance_.significant)
        self.significant_layers_ = [names[i] for i in named]
        self.divergent_layers_ = [names[i] for i in divergent_positions(excess, self.percentile)]
        for doubt in self._doubts(sides, [clean, shortcut]):
            warnings.warn(doubt, ResultWarning, stacklevel=2)
        return self

    def score_samples(self, X: LayerFeatures) -> np.ndarray:
        """Return the depths of a shortcut model's features, by probes on their own reference."""
        check_is_fitted(self)
        is_bare = isinstance(X, LayerFeatures) and X.reference is None
        if is_bare and len(self._shortcut_references) == 1:
            X = X.replace(reference=self._shortcut_references[0])
        (feats,) = _models([X], "X")
        _check_comparable([feats], self.layer_names_)
        return self._probe(feats).score_samples(feats)

    def transform(self, X: LayerFeatures) -> np.ndarray:
        """Mark, in one boolean column, the samples decided at a divergent layer.

        None is marked if the models' answers and depths differ no more than retraining explains.
        """
        depths = self.score_samples(X)
        divergent = [self.layer_names_.index(name) for name in self.divergent_layers_]
        is_far = self.total_divergence_ > UNPAIRED_THRESHOLDS["total_divergence"]
        return np.isin(depths, divergent)[:, None] & bool(self.significance_.significant or is_far)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and mark what the (first) shortcut model decides at a divergent layer."""
        return self.fit(X, y).transform(_models(y, "y")[0])

    def score(self, X: Any, y: Any = None) -> float:
        """Return the total divergence of a new pair of clean and shortcut features.

        Alone, ``X`` is a shortcut model's features, and is compared with the fitted clean depths.
        """
        check_is_fitted(self)
        if y is not None:
            return ShortcutLocalizer(self.prediction_depth).fit(X, y).total_divergence_
        models = _models(X, "X")
        counts = depth_counts(
            np.concatenate([self.score_samples(feats) for feats in models]), len(self.layer_names_)
        )
        return float(divergence_terms(self.depth_counts_["clean"].to_numpy(), counts).sum())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the column that ``transform`` returns."""
        check_is_fitted(self)
        return np.array(["at_divergent_layer"], dtype=object)

    def _probe(self, feats: LayerFeatures) -> PredictionDepth:
        template = PredictionDepth() if self.prediction_depth is None else self.prediction_depth
        return clone(template).fit(feats.reference)

    def _measure(self, feats: LayerFeatures) -> Probed:
        probe = self._probe(feats)
        depths = probe.score_samples(feats)
        if np.isnan(depths).all():
            raise ValueError(
                "Every depth of one model is undefined: its last probes are near chance. Check "
                "that it is trained and given the right input, or lower delta."
            )
        last = feats.layer_names[-n_last_layers(len(feats.layer_names)) :]
        wrong = (
            probe.predict_layers(probe.reference_, layers=last) != np.c_[probe.reference_.labels]
        )
        return Probed(depths, probe.predict_layers(feats, layers=last), float(wrong.mean()))

    def _weigh(self, sides: list[list[Probed]], features: list[list[LayerFeatures]]) -> None:
        """Set the intervals, the noise level and the significance."""
        aligned: list[list[Probed]] = [[], []]
        units: list[list[np.ndarray]] = [[], []]
        for side in range(2):
            for model, feats in zip(sides[side], features[side], strict=True):
                order = np.argsort(
                    feats.sample_ids
                )  # the same image in the same row of every model
                aligned[side].append(Probed(model.depths[order], model.answers[order], model.error))
                units[side].append(
                    (feats.sample_ids if feats.groups is None else feats.groups)[order]
                )
        n_layers, ends = len(self.layer_names_), [self.alpha / 2, 1 - self.alpha / 2]
        terms = resampled_terms(aligned, n_layers, units, self.paired_)
        # Resamples are further apart than the models are, so only their spread is used.
        terms = np.c_[terms, terms.sum(axis=1)]
        spread = np.quantile(terms, ends, axis=0) - np.median(terms, axis=0)
        interval = (np.r_[self.divergence_, self.total_divergence_] + spread).T
        self.divergence_interval_ = pd.DataFrame(
            interval[:-1], self.divergence_.index, ["low", "high"]
        )
        self.total_divergence_interval_ = tuple(
            interval[-1].clip(min(0, self.total_divergence_)).tolist()
        )
        self.noise_level_ = noise_level(aligned, n_layers, self.alpha)
        self.significance_ = significance(
            aligned[0], aligned[1], n_layers, paired=self.paired_, alpha=self.alpha
        )

    def _doubts(
        self, sides: list[list[Probed]], features: list[list[LayerFeatures]]
    ) -> Iterator[str]:
        found, (n_clean, n_shortcut) = self.significance_, map(len, sides)
        least = 1 / math.comb(n_clean + n_shortcut, n_clean)
        if self.alpha < min(least, RULE_ALPHA):
            n_needed = next(n for n in count(3) if self.alpha * math.comb(2 * n, n) >= 2)
            outcome = "so no layer is significant"
            if found.method == "calibrated rule":
                outcome = "so the calibrated rule decided, in which alpha plays no part"
            yield f"alpha={self.alpha:g} needs {n_needed} training seeds for each model, {outcome}."
        elif n_clean == n_shortcut and not found.significant and found.pvalue <= 2 * least:
            yield (
                f"With {n_clean} seeds for each model, the true split and its reverse score the "
                f"same, so p is {found.pvalue:.2g} and a shortcut may be missed. Train one more "
                "clean seed."
            )
        if found.significant and not self.significant_layers_:
            yield "The models disagree, but decide at the same depths, so no layer can be named."
        if found.significant and _is_swapped(sides, features):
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


def _is_swapped(sides: list[list[Probed]], features: list[list[LayerFeatures]]) -> bool:
    """Compare accuracy on the test images if they have labels, and else on the training images."""
    if any(feats.labels is None for side in features for feats in side):
        return looks_swapped(*sides)
    clean, shortcut = (
        np.mean([np.mean(m.answers == np.c_[f.labels]) for m, f in zip(*side, strict=True)])
        for side in zip(sides, features, strict=True)
    )
    return bool(clean < shortcut)


def _models(given: Any, name: str) -> list[LayerFeatures]:
    models = list(given) if isinstance(given, list | tuple) else [given]
    if not models or not all(isinstance(feats, LayerFeatures) for feats in models):
        raise ValueError(
            "ShortcutLocalizer takes the clean model's LayerFeatures as X and then the suspect's "
            "as y, or a list of them each, from extractor.transform(X_test); "
            f"{name} is {type(given).__name__}."
        )
    if any(feats.reference is None or feats.reference.labels is None for feats in models):
        raise ValueError(
            f"{name} has no labelled reference, because its extractor was fitted without labels. "
            "Use LayerFeatureExtractor(model).fit(X_train, y_train).transform(X_test)."
        )
    return models


def _check_seeds_differ(*sides: list[LayerFeatures]) -> None:
    for a, b in (pair for side in sides for pair in combinations(side, 2)):
        if all(np.array_equal(a[name], b[name]) for name in reversed(a.layer_names)):
            raise ValueError(
                "Two entries of one side have the same features, so they would hide the noise of "
                "retraining. Train each model with its own random_state."
            )


def _check_comparable(models: list[LayerFeatures], names: list[str]) -> bool:
    """Refuse differing layers, warn of differing images, and say if they are paired."""
    for feats in models:
        check_same_layers(dict.fromkeys(names), dict.fromkeys(feats.layer_names), "the models")
    if (
        len({frozenset(np.asarray(f.reference.labels)) for f in models if f.reference is not None})
        > 1
    ):
        raise ValueError("The models' references have different classes. Use the same labels.")
    if any(feats.widths != models[0].widths for feats in models):
        raise ValueError(
            "The models' layers differ in width, which by itself moves depths. Use one "
            "architecture, pool and image size."
        )
    ids = [np.sort(feats.sample_ids) for feats in models]
    paired = all(np.array_equal(ids[0], other) for other in ids)
    if not paired:
        warnings.warn(
            "The models were asked about different images, so the comparison is unpaired and the "
            "divergence also reflects the images; significant_layers_ will miss many shortcuts. "
            "Transform the same test images with each model.",
            ResultWarning,
            stacklevel=3,
        )
    return paired


def _check_references(models: list[LayerFeatures]) -> None:
    """Refuse probes that were fitted on the test images, which hides a shortcut."""
    for feats in models:
        voters = np.empty(0) if feats.reference is None else feats.reference.sample_ids
        if (
            max(np.isin(feats.sample_ids, voters).mean(), np.isin(voters, feats.sample_ids).mean())
            > 0.5
        ):
            raise ValueError(
                "Most of the test images are also the probes' reference, which hides a shortcut. "
                "Fit each extractor on its own model's training images, then transform test images."
            )
