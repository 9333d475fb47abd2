"""Whether a clean model and a shortcut model differ by more than retraining would make them.

The clean models are one *side*, and the shortcut models the other. The models of a side differ only
in their seeds. With enough of them, the answer comes from a permutation test over the *splits* of
all models into two sides. With fewer, it comes from a rule with calibrated thresholds. Models are
``paired`` if they were shown the same test images, in the same order.

A model is known here only by its *probes*: a nearest-neighbour classifier at each layer. An image's
*depth* is the layer from which the probes' prediction no longer changes.
"""

import math
from collections.abc import Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.utils import Bunch

from skshortcut._stats._divergence import depth_counts, divergence_terms
from skshortcut._stats._resampling import bootstrap_weights

# The false positive rate that the calibrated rule aims for. Its six thresholds, which follow, were
# chosen on the tuning half of the calibration benchmark.
RULE_ALPHA = 0.05
# A model is confident of one class against another if it leads by this share of the votes.
CONFIDENT_VOTE_MARGIN = 0.5
# The share of the images on which the models must be confident of different classes.
MIN_CONTRADICTION = 0.06
# The share of the images on which they must disagree, beyond their two error rates.
MIN_EXCESS_DISAGREEMENT = 0.05
# An image is easy if the clean model's depth is within this quantile.
EASY_DEPTH_QUANTILE = 0.3
# The share of the easy images on which they must disagree.
MIN_EASY_DISAGREEMENT = 0.19
# The divergence of their depths, beyond chance, that is enough by itself.
MIN_DIVERGENCE_BITS = 0.8

# By sampling alone, two histograms of n images diverge by about n_layers / n nats on average. This
# many times that is put down to chance.
CHANCE_DIVERGENCE_FACTOR = 3

# A shortcut makes the training images easier. If the clean side's error on them is lower by this
# much, the sides may have been passed the wrong way round.
SWAPPED_ERROR_MARGIN = 0.02

# These bound the time taken. With more splits of the models, a random sample of them is used.
MAX_SPLITS = 5000
N_RESAMPLES = 500

# Sums are rounded to this many decimals, so that the order of their terms cannot break a tie.
TIE_DECIMALS = 12


class ProbeResults(NamedTuple):
    """What one model's probes say of the test images.

    Attributes
    ----------
    depths : ndarray of shape (n_images,)
        The prediction depths, with NaN for undefined.
    votes : ndarray of shape (n_images, n_classes)
        Each class's share of the neighbours' votes, over the later half of the layers.
    answers : ndarray of shape (n_images, n_last_layers)
        The classes that the last probes predict, which stand for the model's own answers.
    error : float
        The error rate of those probes on the model's own training images.
    """

    depths: np.ndarray
    votes: np.ndarray
    answers: np.ndarray
    error: float

    def take(self, rows: np.ndarray) -> "ProbeResults":
        """Keep some images, in this order."""
        return ProbeResults(self.depths[rows], self.votes[rows], self.answers[rows], self.error)


def n_last_layers(n_layers: int) -> int:
    """Return how many of the last probes stand for a model's decision: a quarter of them."""
    return max(1, round(n_layers / 4))


def _vote_margin(model: ProbeResults, other: ProbeResults) -> np.ndarray:
    """Return by how much a model's top class leads the other model's top class in its votes.

    The result has shape ``(n_images,)``, and is zero where the two models agree.
    """
    rows = np.arange(len(model.votes))
    return model.votes.max(axis=1) - model.votes[rows, other.votes.argmax(axis=1)]


def _pair_statistics(
    clean: ProbeResults, shortcut: ProbeResults, n_layers: int, paired: bool
) -> dict[str, float]:
    """Measure how unlike two models are. If they are not paired, only their depths can be compared.

    Retraining changes the answers on images that are close calls. A shortcut makes a model
    confident of one class where the clean model is confident of another: a ``contradiction``.

    Two models of one task disagree only where one of them errs. So ``excess_disagreement``, beyond
    their two error rates, shows that one has learned something else. Overfitted models hide their
    errors, but still agree on easy images, where a shortcut causes ``easy_disagreement``.
    """
    clean_counts = depth_counts(clean.depths, n_layers)
    shortcut_counts = depth_counts(shortcut.depths, n_layers)
    total_divergence = float(divergence_terms(clean_counts, shortcut_counts).sum())
    if not paired:
        return {"total_divergence": total_divergence}

    disagreement = (clean.answers != shortcut.answers).mean(axis=1)
    is_easy = clean.depths <= np.nanquantile(clean.depths, EASY_DEPTH_QUANTILE)
    smaller_margin = np.minimum(_vote_margin(clean, shortcut), _vote_margin(shortcut, clean))
    return {
        "total_divergence": total_divergence,
        "disagreement": disagreement.mean(),
        "excess_disagreement": disagreement.mean() - clean.error - shortcut.error,
        "easy_disagreement": disagreement[is_easy].mean(),
        "contradiction": np.mean(smaller_margin > CONFIDENT_VOTE_MARGIN),
    }


def _sampling_margin(proportion: float, n_images: int) -> float:
    """Return the one-sided margin of error of a proportion, by the normal approximation."""
    z = -special.ndtri(RULE_ALPHA)
    return float(z * np.sqrt(proportion * (1 - proportion) / n_images))


def _answers_differ(statistics: dict[str, float], n_images: int) -> bool:
    """Apply the calibrated rule to the answers of paired models."""
    contradiction = statistics["contradiction"]
    if contradiction - _sampling_margin(contradiction, n_images) > MIN_CONTRADICTION:
        return True
    excess_by_chance = _sampling_margin(statistics["disagreement"], n_images)
    has_excess = statistics["excess_disagreement"] > max(MIN_EXCESS_DISAGREEMENT, excess_by_chance)
    return has_excess and statistics["easy_disagreement"] > MIN_EASY_DISAGREEMENT


def _depths_differ(statistics: dict[str, float], n_images: int, n_layers: int) -> bool:
    """Apply the calibrated rule to the depths."""
    bits_by_chance = CHANCE_DIVERGENCE_FACTOR * n_layers / n_images / math.log(2)
    return statistics["total_divergence"] - bits_by_chance > MIN_DIVERGENCE_BITS


def _permutation_pvalue(
    clean: Sequence[ProbeResults], shortcut: Sequence[ProbeResults], n_layers: int, paired: bool
) -> float:
    """Return the share of splits whose two sides are at least as far apart as the true sides."""
    models = [*clean, *shortcut]
    n_models = len(models)
    n_shortcut = len(shortcut)

    distance_name = "disagreement" if paired else "total_divergence"
    distances = np.zeros((n_models, n_models))
    for i, j in permutations(range(n_models), 2):
        distances[i, j] = _pair_statistics(models[i], models[j], n_layers, paired)[distance_name]
    errors = np.array([model.error for model in models])
    mean_depths = np.array([np.nanmean(model.depths) for model in models])

    def ranking_key(split: Sequence[int]) -> tuple[float, float, float]:
        """Order a split, which is given as the indices of the models on its shortcut side."""
        shortcut_side = np.array(split)
        clean_side = np.setdiff1d(np.arange(n_models), shortcut_side)
        distance = math.fsum(distances[np.ix_(clean_side, shortcut_side)].flat)
        # With equally many seeds a side, a split and its reverse are equally far apart. Of the two,
        # the one whose shortcut side finds its task easier ranks higher.
        total_error = errors[shortcut_side].sum().round(TIE_DECIMALS)
        total_depth = mean_depths[shortcut_side].sum().round(TIE_DECIMALS)
        return distance, -total_error, -total_depth

    true_split = tuple(range(len(clean), n_models))
    if math.comb(n_models, n_shortcut) <= MAX_SPLITS:
        splits = list(combinations(range(n_models), n_shortcut))
    else:
        rng = np.random.default_rng(0)
        splits = [tuple(rng.permutation(n_models)[:n_shortcut]) for _ in range(MAX_SPLITS)]
        splits.append(true_split)
    observed = ranking_key(true_split)
    return float(np.mean([ranking_key(split) >= observed for split in splits]))


def significance(
    clean: Sequence[ProbeResults],
    shortcut: Sequence[ProbeResults],
    n_layers: int,
    *,
    paired: bool,
    alpha: float,
) -> Bunch:
    """Test whether the two sides differ: by permuting the seeds, or else by the calibrated rule.

    Returns
    -------
    Bunch
        The ``method``; whether the difference is ``significant``; the permutation test's
        ``pvalue``, or NaN; and the ``statistics``, averaged over all pairs of a clean model and a
        shortcut model.
    """
    pairs = [_pair_statistics(*pair, n_layers, paired) for pair in product(clean, shortcut)]
    statistics = {name: float(np.mean([pair[name] for pair in pairs])) for name in pairs[0]}
    n_images = min(len(model.depths) for model in (*clean, *shortcut))
    depths_differ = _depths_differ(statistics, n_images, n_layers)
    rule_holds = depths_differ or (paired and _answers_differ(statistics, n_images))

    # The smallest possible p-value is 1 / n_splits. The rule is used if that is too large even for
    # the rule's own alpha. A stricter alpha must not switch to the rule, which might find more.
    n_splits = math.comb(len(clean) + len(shortcut), len(clean))
    has_too_few_models = max(alpha, RULE_ALPHA) * n_splits < 1
    if has_too_few_models:
        return Bunch(
            method="calibrated rule", significant=rule_holds, pvalue=np.nan, statistics=statistics
        )

    pvalue = _permutation_pvalue(clean, shortcut, n_layers, paired)
    method = "permutation test"
    significant = pvalue <= alpha
    if not significant:
        # The rule covers two cases that the permutation test misses. In the first, the true split
        # ranks second, behind its own reverse, and first place would have been significant.
        has_reverse = len(clean) == len(shortcut)
        lost_tie_break = has_reverse and pvalue <= 2 / n_splits and 1 / n_splits <= alpha
        # In the second, the cue follows the label in the test images. The models then answer
        # alike, and only their depths differ.
        only_depths_differ = depths_differ and alpha >= RULE_ALPHA
        if (lost_tie_break and rule_holds) or only_depths_differ:
            method = "permutation test and calibrated rule"
            significant = True
    return Bunch(method=method, significant=significant, pvalue=pvalue, statistics=statistics)


def looks_swapped(clean: Sequence[ProbeResults], shortcut: Sequence[ProbeResults]) -> bool:
    """Return whether the sides seem to have been passed the wrong way round.

    A shortcut makes the training images easier, so the clean side should not fit them better.
    """
    clean_error = np.mean([model.error for model in clean])
    shortcut_error = np.mean([model.error for model in shortcut])
    return bool(shortcut_error - clean_error > SWAPPED_ERROR_MARGIN)


def _resampled_counts(
    models: Sequence[ProbeResults],
    patients: Sequence[np.ndarray],
    n_layers: int,
    paired: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Count one side's depths in each resample; shape ``(N_RESAMPLES, n_layers)``."""
    counts_by_model = []
    for model, model_patients in zip(models, patients, strict=True):
        # Paired models share a seed, so that they are given the same resamples of the patients.
        seed = 0 if paired else int(rng.integers(2**31))
        weights = bootstrap_weights(len(model_patients), model_patients, seed, N_RESAMPLES)
        weights = weights[1:]  # the first row is the observed sample
        is_at_depth = model.depths[:, None] == np.arange(n_layers)
        counts_by_model.append(weights @ is_at_depth.astype(np.float32))

    # Resample the models too, and add up the counts of those that are drawn.
    n_models = len(models)
    times_drawn = rng.multinomial(n_models, np.full(n_models, 1 / n_models), size=N_RESAMPLES)
    return np.einsum("rm,mrl->rl", times_drawn, counts_by_model)


def resampled_terms(
    sides: Sequence[Sequence[ProbeResults]],
    n_layers: int,
    patients: Sequence[Sequence[np.ndarray]],
    paired: bool,
) -> np.ndarray:
    """Return each layer's term of the divergence, in a bootstrap of the models and the patients.

    Parameters
    ----------
    sides : pair of sequences of ProbeResults
        The clean models, and the shortcut models.
    n_layers : int
        The number of probed layers.
    patients : pair of sequences of ndarray of shape (n_images,)
        The patients of each model's images.
    paired : bool
        Whether all models were shown the same images.

    Returns
    -------
    ndarray of shape (N_RESAMPLES, n_layers)
    """
    clean, shortcut = sides
    clean_patients, shortcut_patients = patients
    rng = np.random.default_rng(0)
    clean_counts = _resampled_counts(clean, clean_patients, n_layers, paired, rng)
    shortcut_counts = _resampled_counts(shortcut, shortcut_patients, n_layers, paired, rng)
    return divergence_terms(clean_counts, shortcut_counts)


def noise_level(sides: Sequence[Sequence[ProbeResults]], n_layers: int, alpha: float) -> Bunch:
    """Estimate how large a layer's term of the divergence can be without a shortcut.

    The result's ``bits`` is the ``1 - alpha`` quantile of the largest term under noise alone.

    ``sides`` holds the clean models and the shortcut models. If a side has several, the ``source``
    of the noise is ``"retraining"``, and they are compared with each other. Otherwise it is
    ``"image sampling"``, and both sides are drawn at random from their pooled depths.
    """
    clean, shortcut = sides
    clean_counts = [depth_counts(model.depths, n_layers) for model in clean]
    shortcut_counts = [depth_counts(model.depths, n_layers) for model in shortcut]

    retrained_pairs = [*permutations(clean_counts, 2), *permutations(shortcut_counts, 2)]
    if retrained_pairs:
        source = "retraining"
        terms = np.array([divergence_terms(*pair) for pair in retrained_pairs])
    else:
        source = "image sampling"
        pooled_counts = clean_counts[0] + shortcut_counts[0]
        shares = pooled_counts / pooled_counts.sum()
        rng = np.random.default_rng(0)
        clean_draws = rng.multinomial(clean_counts[0].sum(), shares, size=N_RESAMPLES)
        shortcut_draws = rng.multinomial(shortcut_counts[0].sum(), shares, size=N_RESAMPLES)
        terms = divergence_terms(clean_draws, shortcut_draws)
    return Bunch(bits=float(np.quantile(terms.max(axis=1), 1 - alpha)), source=source)
