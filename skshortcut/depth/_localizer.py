"""``ShortcutLocalizer``: the layers at which two models' depths part ways."""

import math
import warnings
from collections.abc import Iterator
from itertools import count
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._stats import (
    RULE_ALPHA,
    Probed,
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
from skshortcut.depth._twins import (
    check_comparable,
    check_sides,
    image_keys,
    probe_error,
    put_to,
    read_models,
)
from skshortcut.exceptions import InputError, ResultWarning
from skshortcut.features import LayerFeatures

_FEWEST_IMAGES = 20


class _NoLayers(list[str]):
    """An empty list that says why when it is shown."""

    def __init__(self, reason: str = "") -> None:
        self.reason = reason

    def __repr__(self) -> str:
        return super().__repr__() if self else f"[]  # {self.reason}"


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
        The paper's rule, most divergent first, if the models differ by more than retraining
        explains. Otherwise it is empty, and says why when it is printed.
    significant_layers_ : list of str
        For such models, the most divergent layer, and any others that are above ``noise_level_``
        and at least half as divergent.
    explanation_ : str
        The answer in a sentence.
    significance_ : Bunch
        How that was decided. With enough seeds to reach ``alpha`` (three a side for 0.05),
        ``method`` is ``"permutation test"``, and there is a ``pvalue``. With fewer it is
        ``"calibrated rule"``: fixed thresholds on its ``statistics``, whose error rates were
        measured on two-class models and which ``alpha`` does not change. With equally many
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
        """Compare two models on the same test images, best where the cue ignores the label.

        Parameters
        ----------
        X : LayerFeatures, dict of arrays, or a list of either
            The clean model's features, from an extractor that was fitted with labels. A list has
            one entry per training seed. A dict has the layers in their order, and a row for each
            image, in the same order for every model.
        y : LayerFeatures, dict of arrays, or a list of either
            The suspect model's.
        reference : tuple of two, default=None
            For dicts: the clean and the suspect model's features of their training images.
        labels : array-like, default=None
            Those training images' classes.
        """
        self.__dict__.pop("divergent_layers_", None)
        check_number("percentile", self.percentile, 0, 100)
        check_number("alpha", self._level, 1e-4, 0.5)
        if reference is not None and not (
            isinstance(reference, tuple | list) and len(reference) == 2
        ):
            raise InputError("reference must be a pair: the clean and the suspect's.", "reference")
        clean, shortcut = (
            read_models(given, name, training, labels)
            for given, name, training in zip((X, y), "Xy", reference or (None, None), strict=True)
        )
        names = clean[0].layer_names
        check_comparable(clean + shortcut, names)
        check_sides(clean, shortcut)
        keys = image_keys(clean + shortcut)
        paired = all(np.array_equal(np.sort(keys[0]), np.sort(own)) for own in keys)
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
        self._weigh(sides, clean + shortcut, keys)
        excess = excess_terms(counts["clean"], counts["shortcut"])
        named = standing_out(excess, self.noise_level_.bits) * bool(self.significance_.significant)
        self.significant_layers_ = [names[i] for i in named]
        divergent = [names[i] for i in divergent_positions(excess, self.percentile)]
        if self.alpha is not None and not self.significance_.significant:
            self._check_could_tell(sides)
            divergent = []
        self.explanation_ = self._explain(divergent)
        self.divergent_layers_ = divergent or _NoLayers(self.explanation_)
        for doubt in self._doubts(sides, [clean, shortcut]):
            warnings.warn(doubt, ResultWarning, stacklevel=2)
        return self

    def score_samples(self, X: LayerFeatures) -> np.ndarray:
        """Return the depths of a shortcut model's features, by probes on their own reference."""
        check_is_fitted(self)
        is_bare = getattr(X, "reference", None) is None and len(self._shortcut_references) == 1
        (feats,) = read_models([X], "X", self._shortcut_references if is_bare else None)
        check_comparable([feats], self.layer_names_)
        return self._probe(feats).score_samples(feats)

    def transform(self, X: LayerFeatures) -> np.ndarray:
        """Mark, in one boolean column, the samples decided at one of ``divergent_layers_``."""
        depths = self.score_samples(X)
        return np.isin(depths, list(map(self.layer_names_.index, self.divergent_layers_)))[:, None]

    def fit_transform(self, X: Any, y: Any = None, **known: Any) -> np.ndarray:
        """Fit, and mark what the (first) suspect model decides at a divergent layer."""
        self.fit(X, y, **known)
        divergent = list(map(self.layer_names_.index, self.divergent_layers_))
        return np.isin(self.shortcut_depths_[0], divergent)[:, None]

    def score(self, X: Any, y: Any = None) -> float:
        """Return the total divergence of a new pair of clean and shortcut features.

        Alone, ``X`` is a shortcut model's features, and is compared with the fitted clean depths.
        """
        check_is_fitted(self)
        if y is not None:
            return ShortcutLocalizer(self.prediction_depth, alpha=None).fit(X, y).total_divergence_
        models = X if isinstance(X, list | tuple) else [X]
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

    @property
    def _level(self) -> float:
        return RULE_ALPHA if self.alpha is None else self.alpha

    def _measure(self, feats: LayerFeatures) -> Probed:
        probe = self._probe(feats)
        return put_to(probe, feats, probe_error(probe))

    def _check_could_tell(self, sides: list[list[Probed]]) -> None:
        """Refuse to answer "no layer" where a shortcut would have got that answer too."""
        chance = 1 - 1 / sides[0][0].votes.shape[1]
        if not self.paired_ and self.significance_.method == "calibrated rule":
            reason = "The models were asked about different images. Transform the same with each"
        elif len(self.layer_names_) < 2:
            reason = "There is only one layer. Extract several"
        elif min(len(model.depths) for side in sides for model in side) < _FEWEST_IMAGES:
            reason = f"There are fewer than {_FEWEST_IMAGES} test images. Pass more"
        elif max(model.error for side in sides for model in side) > 0.9 * chance:
            reason = "One model's last probes are at chance. Check its weights and its input"
        else:
            return
        raise ValueError(
            f"These features cannot show whether the models differ. {reason}, or pass alpha=None "
            "for the paper's rule with no test."
        )

    def _explain(self, divergent: list[str]) -> str:
        found = self.significance_
        if self.alpha is None and divergent:
            return "The paper's rule, with no test; it names a layer for clean models too."
        if self.alpha is not None and not found.significant:
            return f"The models differ no more than retraining explains ({found.method})."
        if not divergent:
            return "The models decide at the same depths, so no layer can be named."
        return f"The models differ by more than retraining explains ({found.method})."

    def _weigh(
        self, sides: list[list[Probed]], features: list[LayerFeatures], keys: list[np.ndarray]
    ) -> None:
        """Set the intervals, the noise level and the significance."""
        aligned: list[list[Probed]] = [[], []]
        units: list[list[np.ndarray]] = [[], []]
        models = [(side, model) for side in range(2) for model in sides[side]]
        for (side, model), feats, own in zip(models, features, keys, strict=True):
            order = np.argsort(own)  # the same image in the same row of every model
            aligned[side].append(model.take(order))
            units[side].append((own if feats.groups is None else feats.groups)[order])
        n_layers, ends = len(self.layer_names_), [self._level / 2, 1 - self._level / 2]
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
        self.noise_level_ = noise_level(aligned, n_layers, self._level)
        self.significance_ = significance(
            aligned[0], aligned[1], n_layers, paired=self.paired_, alpha=self._level
        )

    def _doubts(
        self, sides: list[list[Probed]], features: list[list[LayerFeatures]]
    ) -> Iterator[str]:
        if not self.paired_:
            yield (
                "The models were asked about different images, so the comparison is unpaired and "
                "the divergence also reflects the images. Transform the same images with each."
            )
        if self.alpha is None:
            return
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
