"""How much the divergence between two models' depths varies by chance.

The clean models are one *side*, and the shortcut models the other. A side is a sequence with each
training seed's depths, of shape ``(n_images,)``, with NaN for undefined.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from sklearn.utils import Bunch

from skshortcut._stats._divergence import depth_counts, divergence_terms
from skshortcut._stats._resampling import bootstrap_weights

# The number of bootstrap samples. More would make the bounds steadier, and take longer.
N_RESAMPLES = 500


def resampled_terms(
    sides: Sequence[Sequence[np.ndarray]],
    n_layers: int,
    patients: Sequence[Sequence[np.ndarray]],
    paired: bool,
) -> np.ndarray:
    """Return each layer's term of the divergence, in a bootstrap of the seeds and the patients.

    Parameters
    ----------
    sides : pair of sequences of ndarray of shape (n_images,)
        The depths of the clean models, and of the shortcut models.
    n_layers : int
        The number of probed layers.
    patients : pair of sequences of ndarray of shape (n_images,)
        The patients of each model's images.
    paired : bool
        Whether all models were shown the same images, in the same order.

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


def _resampled_counts(
    side: Sequence[np.ndarray],
    patients: Sequence[np.ndarray],
    n_layers: int,
    paired: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Count one side's depths in each resample; shape ``(N_RESAMPLES, n_layers)``."""
    counts_by_model = []
    for depths, model_patients in zip(side, patients, strict=True):
        # Paired models share a seed, so that they are given the same resamples of the patients.
        seed = 0 if paired else int(rng.integers(2**31))
        weights = bootstrap_weights(len(model_patients), model_patients, seed, N_RESAMPLES)
        weights = weights[1:]  # the first row is the observed sample
        is_at_depth = depths[:, None] == np.arange(n_layers)
        counts_by_model.append(weights @ is_at_depth.astype(np.float32))

    # Resample the models too, and add up the counts of those that are drawn.
    n_models = len(side)
    times_drawn = rng.multinomial(n_models, np.full(n_models, 1 / n_models), size=N_RESAMPLES)
    return np.einsum("rm,mrl->rl", times_drawn, counts_by_model)


def noise_level(sides: Sequence[Sequence[np.ndarray]], n_layers: int, alpha: float) -> Bunch:
    """Estimate how large a layer's term of the divergence can be without a shortcut.

    The result's ``bits`` is the ``1 - alpha`` quantile of the largest term under noise alone.

    If a side has several models, the ``source`` of the noise is ``"retraining"``, and they are
    compared with each other. Otherwise it is ``"image sampling"``, and both sides are drawn at
    random from their pooled depths.
    """
    clean, shortcut = sides
    clean_counts = [depth_counts(depths, n_layers) for depths in clean]
    shortcut_counts = [depth_counts(depths, n_layers) for depths in shortcut]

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
