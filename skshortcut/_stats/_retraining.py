"""Whether a clean model and a shortcut model differ by more than retraining would make them.

A model is known here only by its *probes*: a nearest-neighbour classifier at each layer. The clean
models are one *side*, and the shortcut models the other. The models of a side differ only in their
training seeds. Models are *paired* if they were shown the same test images, in the same order.

With enough seeds, the answer comes from a permutation test. With fewer, it comes from the *vote
test*, which takes the probes' uncertainty as a bound on what retraining can change.
"""

import math
from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.utils import Bunch

from skshortcut._stats._divergence import depth_counts, divergence_terms
from skshortcut._stats._estimates import Estimate, standard_error

PERMUTATION_TEST = "permutation test"
VOTE_TEST = "vote test"

# This bounds the time taken. With more splits of the models, a random sample of them is used.
MAX_SPLITS = 5000


class ProbeResults(NamedTuple):
    """What one model's probes say of the test images.

    Attributes
    ----------
    depths : ndarray of shape (n_images,)
        The prediction depths, with NaN for undefined.
    vote_shares : ndarray of shape (n_images, n_classes)
        Each class's share of the neighbours' votes, averaged over all layers.
    answers : ndarray of int, of shape (n_images,)
        The class that the last probe predicts, which stands for the model's own answer.
    """

    depths: np.ndarray
    vote_shares: np.ndarray
    answers: np.ndarray

    def take(self, rows: np.ndarray) -> "ProbeResults":
        """Keep some images, in this order."""
        return ProbeResults(self.depths[rows], self.vote_shares[rows], self.answers[rows])


def retraining_test(
    clean: Sequence[ProbeResults],
    shortcut: Sequence[ProbeResults],
    n_layers: int,
    patients: np.ndarray | None,
    *,
    paired: bool,
    alpha: float,
) -> Bunch:
    """Test whether the sides differ: by permuting the seeds if that can reach ``alpha``.

    ``patients`` has shape ``(n_images,)``, and is used only if the models are paired.

    Returns
    -------
    Bunch
        The ``method``, its ``pvalue``, whether that is ``significant``, and the ``statistics`` of
        paired models. With few seeds and unpaired models there is no test, and ``pvalue`` is NaN.
    """
    method = VOTE_TEST
    pvalue = np.nan
    statistics = {}
    if paired:
        contradiction, pvalue = vote_test(clean, shortcut, patients)
        disagreements = [one.answers != other.answers for one, other in product(clean, shortcut)]
        statistics["disagreement"] = float(np.mean(disagreements))
        statistics["contradiction"] = contradiction

    if _smallest_permutation_pvalue(len(clean), len(shortcut)) <= alpha:
        method = PERMUTATION_TEST
        distances = _distances([*clean, *shortcut], n_layers, paired)
        pvalue = _permutation_pvalue(distances, len(shortcut))
    return Bunch(method=method, pvalue=pvalue, significant=pvalue <= alpha, statistics=statistics)


def vote_test(
    clean: Sequence[ProbeResults], shortcut: Sequence[ProbeResults], patients: np.ndarray | None
) -> tuple[float, float]:
    """Test whether either side's answers contradict the other side's votes.

    Retraining changes a model's answers where the neighbours' votes are split, and a shortcut
    changes them anywhere. So the null hypothesis is that a model's vote shares predict the other
    model's answers at least as well as they would predict a class drawn at those shares. This is
    Spiegelhalter's (1986) test of calibration, one-sided, with a standard error clustered by
    patient. It is made in both directions, with Bonferroni's correction.

    Returns
    -------
    contradiction : float
        The mean of :func:`_contradiction` in the direction where it is larger.
    pvalue : float
    """
    means = []
    pvalues = []
    for voting_side, answering_side in ((clean, shortcut), (shortcut, clean)):
        by_pair = [_contradiction(*pair) for pair in product(voting_side, answering_side)]
        by_image = np.mean(by_pair, axis=0)
        means.append(float(by_image.mean()))
        pvalues.append(_pvalue_of_positive_mean(by_image, patients))
    return max(means), min(1.0, 2 * min(pvalues))


def _contradiction(model: ProbeResults, other: ProbeResults) -> np.ndarray:
    """Return how far the votes for ``other``'s answers fall short of what ``model`` expects.

    A class that is drawn at the vote shares gets, on average, the sum of their squares. Where a
    model overrules its own votes, they say nothing of the other's answer, and the result is 0. So
    equal answers never count as a contradiction. The shape is ``(n_images,)``.
    """
    rows = np.arange(len(model.answers))
    share_of_random_class = (model.vote_shares**2).sum(axis=1)
    share_of_other_answer = model.vote_shares[rows, other.answers]
    follows_votes = model.answers == model.vote_shares.argmax(axis=1)
    return np.where(follows_votes, share_of_random_class - share_of_other_answer, 0)


def _pvalue_of_positive_mean(values: np.ndarray, patients: np.ndarray | None) -> float:
    """Return the p-value of a one-sided t-test, with a cluster-robust standard error."""
    mean = float(values.mean())
    influence = (values - mean) / len(values)
    error, dof = standard_error(Estimate(mean, influence, len(values)), patients)
    if error == 0:
        return 0.0 if mean > 0 else 1.0
    return float(special.stdtr(dof, -mean / error))


def _smallest_permutation_pvalue(n_clean: int, n_shortcut: int) -> float:
    n_splits = math.comb(n_clean + n_shortcut, n_clean)
    if n_splits > MAX_SPLITS:
        return 1 / (MAX_SPLITS + 1)  # the true split, among the sampled ones
    if n_clean == n_shortcut:
        return 2 / n_splits  # the true split ties with its reverse
    return 1 / n_splits


def _distances(models: Sequence[ProbeResults], n_layers: int, paired: bool) -> np.ndarray:
    """Return the symmetric distances between models, of shape ``(n_models, n_models)``.

    For paired models it is the number of different answers. Others can be compared only by the
    divergence of their depths.
    """
    if paired:
        answers = np.array([model.answers for model in models])
        return (answers[:, None] != answers).sum(axis=2)
    counts = np.array([depth_counts(model.depths, n_layers) for model in models])
    divergences = divergence_terms(counts[:, None], counts).sum(axis=2)
    return divergences + divergences.T


def _permutation_pvalue(distances: np.ndarray, n_shortcut: int) -> float:
    """Return the share of splits whose two sides are at least as far apart as the true sides.

    A split is given by the models on its shortcut side. The last ``n_shortcut`` are the true ones.
    """
    n_models = len(distances)

    def distance_between_sides(split: Sequence[int]) -> float:
        is_shortcut = np.isin(np.arange(n_models), split)
        # An exact sum, so that the order of the terms cannot break a tie.
        return math.fsum(distances[np.ix_(~is_shortcut, is_shortcut)].flat)

    true_split = tuple(range(n_models - n_shortcut, n_models))
    if math.comb(n_models, n_shortcut) <= MAX_SPLITS:
        splits = list(combinations(range(n_models), n_shortcut))
    else:
        rng = np.random.default_rng(0)
        splits = [tuple(rng.permutation(n_models)[:n_shortcut]) for _ in range(MAX_SPLITS)]
        splits.append(true_split)
    observed = distance_between_sides(true_split)
    return float(np.mean([distance_between_sides(split) >= observed for split in splits]))
