"""Whether two models differ by more than retraining would make them."""

import math
from collections.abc import Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.utils import Bunch

from skshortcut._stats._divergence import depth_counts, divergence_terms
from skshortcut._stats._resampling import bootstrap_weights

# Chosen on the tuning half of the calibration benchmark.
_SURE_LEAD, _LEAST_CONTRADICTION, _LEAST_BITS = 0.5, 0.06, 0.8
_EASY_SHARE, _LEAST_EXCESS, _LEAST_ON_EASY = 0.3, 0.05, 0.19
RULE_ALPHA = 0.05  # the level that those thresholds aim for
_SWAPPED_ERROR = 0.02
_MOST_SPLITS = 5000
_RESAMPLES = 500


class Probed(NamedTuple):
    """One model's depths, and its last probes' answers and error on its own reference.

    ``votes`` has each class's share of the votes, over the later half of the layers.
    """

    depths: np.ndarray
    votes: np.ndarray
    answers: np.ndarray
    error: float

    def take(self, rows: np.ndarray) -> "Probed":
        """Keep some images, in this order."""
        return Probed(self.depths[rows], self.votes[rows], self.answers[rows], self.error)


def n_last_layers(n_layers: int) -> int:
    """Say how many of the last probes stand for a model's decision: a quarter."""
    return max(1, round(n_layers / 4))


def pair_statistics(
    clean: Probed, shortcut: Probed, n_layers: int, paired: bool
) -> dict[str, float]:
    """Measure how unlike two models are.

    Retraining changes the answers on images that are close calls. A shortcut makes a model sure of
    one class where its twin is sure of another, which is a contradiction.

    Also, two models of one task disagree only where one of them errs, so disagreement beyond their
    two error rates shows that one has learned something else. Overfitted models hide their errors,
    but still agree on the images that the clean one decides earliest; a shortcut flips those too.
    """
    counts = (depth_counts(model.depths, n_layers) for model in (clean, shortcut))
    found = {"total_divergence": float(divergence_terms(*counts).sum())}
    if not paired:
        return found
    rows, first, second = np.arange(len(clean.votes)), clean.votes, shortcut.votes
    leads = [
        own[rows, own.argmax(axis=1)] - own[rows, other.argmax(axis=1)]
        for own, other in ((first, second), (second, first))
    ]
    differs = (clean.answers != shortcut.answers).mean(axis=1)
    is_easy = clean.depths <= np.nanquantile(clean.depths, _EASY_SHARE)
    return found | {
        "disagreement": differs.mean(),
        "excess_disagreement": differs.mean() - clean.error - shortcut.error,
        "easy_disagreement": differs[is_easy].mean(),
        "contradiction": np.mean(np.minimum(*leads) > _SURE_LEAD),
    }


def _margin(share: float, n_images: int) -> float:
    return float(-special.ndtri(RULE_ALPHA) * np.sqrt(share * (1 - share) / n_images))


def _answer_apart(statistics: dict[str, float], n_images: int) -> bool:
    """Say whether the models contradict each other, or disagree too often, beyond chance."""
    if "contradiction" not in statistics:
        return False
    contradiction, excess = statistics["contradiction"], statistics["excess_disagreement"]
    least_excess = max(_LEAST_EXCESS, _margin(statistics["disagreement"], n_images))
    return contradiction - _margin(contradiction, n_images) > _LEAST_CONTRADICTION or (
        excess > least_excess and statistics["easy_disagreement"] > _LEAST_ON_EASY
    )


def significance(
    clean: Sequence[Probed],
    shortcut: Sequence[Probed],
    n_layers: int,
    *,
    paired: bool,
    alpha: float,
) -> Bunch:
    """Permute the seeds if there are enough; else use the calibrated rule.

    A stricter ``alpha`` never changes the method, since the rule could then find more.
    """
    pairs = [pair_statistics(a, b, n_layers, paired) for a, b in product(clean, shortcut)]
    statistics = {name: float(np.mean([pair[name] for pair in pairs])) for name in pairs[0]}
    n_images = min(len(model.depths) for model in (*clean, *shortcut))
    bits_by_chance = 3 * n_layers / n_images / math.log(2)
    is_far = statistics["total_divergence"] - bits_by_chance > _LEAST_BITS
    passes = is_far or _answer_apart(statistics, n_images)
    n_splits = math.comb(len(clean) + len(shortcut), len(clean))
    if max(alpha, RULE_ALPHA) * n_splits < 1:
        return Bunch(
            method="calibrated rule", significant=passes, pvalue=np.nan, statistics=statistics
        )
    pvalue = _permutation_pvalue([*clean, *shortcut], len(shortcut), n_layers, paired)
    found = Bunch(
        method="permutation test", significant=pvalue <= alpha, pvalue=pvalue, statistics=statistics
    )
    is_tied = len(clean) == len(shortcut) and 1 / n_splits <= alpha < pvalue <= 2 / n_splits
    # Where the cue follows the label, the models answer alike, and only their depths differ.
    if (is_tied and passes) or (is_far and not found.significant and alpha >= RULE_ALPHA):
        found.update(method="permutation test and calibrated rule", significant=True)
    return found


def looks_swapped(clean: Sequence[Probed], shortcut: Sequence[Probed]) -> bool:
    """Say whether the clean side fits its training images better, as a shortcut would make it."""
    errors = [np.mean([model.error for model in side]) for side in (clean, shortcut)]
    return bool(errors[1] - errors[0] > _SWAPPED_ERROR)


def _permutation_pvalue(
    models: list[Probed], n_shortcut: int, n_layers: int, paired: bool
) -> float:
    """Rank the true split of the seeds into two sides among all splits."""
    n = len(models)
    difficulty = np.array([(model.error, np.nanmean(model.depths)) for model in models])
    apart = np.zeros((n, n))
    for i, j in permutations(range(n), 2):
        found = pair_statistics(models[i], models[j], n_layers, paired)
        apart[i, j] = found["disagreement" if paired else "total_divergence"]

    def statistic(side: Sequence[int]) -> tuple[float, ...]:
        between = apart[np.ix_(np.setdiff1d(range(n), side), np.array(side))]
        # With equally many seeds a side, a split and its reverse are equally far apart. Of the two,
        # the one whose suspects find their task easier ranks higher.
        return math.fsum(between.flat), *-difficulty[list(side)].sum(axis=0).round(12)

    true = tuple(range(n - n_shortcut, n))
    if math.comb(n, n_shortcut) <= _MOST_SPLITS:
        splits = list(combinations(range(n), n_shortcut))
    else:
        rng = np.random.default_rng(0)
        splits = [true, *(tuple(rng.permutation(n)[:n_shortcut]) for _ in range(_MOST_SPLITS))]
    observed = statistic(true)
    return float(np.mean([statistic(side) >= observed for side in splits]))


def _one_hot(depths: np.ndarray, n_layers: int) -> np.ndarray:
    return (depths[:, None] == np.arange(n_layers)).astype(np.float32)


def resampled_terms(
    sides: Sequence[Sequence[Probed]],
    n_layers: int,
    units: Sequence[Sequence[np.ndarray]],
    paired: bool,
) -> np.ndarray:
    """Return the divergence by layer in resamples of the seeds, and of the images by group."""
    rng, counts = np.random.default_rng(0), []
    for models, groups in zip(sides, units, strict=True):
        each = []
        for model, own in zip(models, groups, strict=True):
            seed = 0 if paired else int(rng.integers(2**31))
            weights = bootstrap_weights(len(own), own, seed, _RESAMPLES)[1:]
            each.append(weights @ _one_hot(model.depths, n_layers))
        drawn = rng.multinomial(len(models), np.full(len(models), 1 / len(models)), _RESAMPLES)
        counts.append(np.einsum("rm,mrl->rl", drawn, each))
    return divergence_terms(*counts)


def noise_level(sides: Sequence[Sequence[Probed]], n_layers: int, alpha: float) -> Bunch:
    """Return the divergence that one layer reaches by chance, and what kind of chance that is."""
    counts = [[depth_counts(model.depths, n_layers) for model in models] for models in sides]
    largest = [divergence_terms(*pair).max() for side in counts for pair in permutations(side, 2)]
    if largest:
        return Bunch(bits=float(np.quantile(largest, 1 - alpha)), source="retraining")
    rng, pooled = np.random.default_rng(0), counts[0][0] + counts[1][0]
    drawn = [rng.multinomial(side[0].sum(), pooled / pooled.sum(), _RESAMPLES) for side in counts]
    largest_drawn = divergence_terms(*drawn).max(axis=1)
    return Bunch(bits=float(np.quantile(largest_drawn, 1 - alpha)), source="image sampling")
