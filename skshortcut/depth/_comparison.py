"""Compare the clean models' depths and answers with the shortcut models'.

Each of the two *sides*, the clean one and the one suspected of a shortcut, has one model for each
training seed.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._stats import (
    depth_counts,
    divergence_terms,
    divergent_positions,
    excess_terms,
    noise_level,
    resampled_terms,
    retraining_test,
    standing_out,
)
from skshortcut.depth._measurements import ModelMeasurements

# Where the cue follows the label in the test images too, the models answer alike and only their
# depths differ. A divergence that is surely above this many bits counts by itself. Clean models
# that differed only in their training reached 0.58 bits in the development trials.
MIN_LARGE_DIVERGENCE = 0.8
LARGE_DIVERGENCE = "large divergence"


@dataclass(frozen=True)
class Comparison:
    """How the two sides differ. Fields not listed here are :class:`ShortcutLocalizer`'s attributes.

    Attributes
    ----------
    clean, shortcut : list of ModelMeasurements
        The two sides.
    n_patients : int
        The number of patients among the test images.
    output_test : Bunch or None
        Like ``significance``, for the probes on the models' outputs, if there are any.
    """

    clean: list[ModelMeasurements]
    shortcut: list[ModelMeasurements]
    paired: bool
    n_patients: int
    depth_counts: pd.DataFrame
    divergence: pd.Series
    divergence_interval: pd.DataFrame
    total_divergence_interval: tuple[float, float]
    noise_level: Bunch
    significance: Bunch
    output_test: Bunch | None

    def most_divergent_layers(self, percentile: float) -> list[str]:
        """Name the layers by the rule of Boland et al. (2024), whatever the test says."""
        positions = divergent_positions(self._excess_divergence, percentile)
        return self.divergence.index[positions].tolist()

    def significant_layers(self) -> list[str]:
        """Name the layers that stand out from the noise, if the sides differ."""
        if not self.significance.significant:
            return []
        positions = standing_out(self._excess_divergence, self.noise_level.bits)
        return self.divergence.index[positions].tolist()

    @property
    def _excess_divergence(self) -> np.ndarray:
        """The divergence by layer, capped at zero where only the smoothing makes it positive."""
        counts = self.depth_counts
        return excess_terms(counts["clean"].to_numpy(), counts["shortcut"].to_numpy())


def compare_sides(
    clean: list[ModelMeasurements],
    shortcut: list[ModelMeasurements],
    layer_names: list[str],
    alpha: float,
) -> Comparison:
    """Measure the divergence of the sides' depths, and test whether retraining explains it."""
    models = clean + shortcut
    n_layers = len(layer_names)
    layers = pd.Index(layer_names, name="layer")
    paired = all(np.array_equal(model.image_keys, models[0].image_keys) for model in models)
    # If only some models' features were given groups, those are the groups of all.
    patients = min((model.patients for model in models), key=_count_distinct)

    clean_depths = [model.results.depths for model in clean]
    shortcut_depths = [model.results.depths for model in shortcut]
    clean_counts = depth_counts(np.concatenate(clean_depths), n_layers)
    shortcut_counts = depth_counts(np.concatenate(shortcut_depths), n_layers)
    divergence = pd.Series(divergence_terms(clean_counts, shortcut_counts), layers)
    shared_patients = patients if paired else None
    divergence_interval, total_interval = _intervals(
        clean, shortcut, divergence, shared_patients, alpha
    )

    clean_results = [model.results for model in clean]
    shortcut_results = [model.results for model in shortcut]
    significance = retraining_test(
        clean_results, shortcut_results, n_layers, patients, paired=paired, alpha=alpha
    )
    significance.statistics["total_divergence"] = float(divergence.sum())
    if not significance.significant and total_interval[0] > MIN_LARGE_DIVERGENCE:
        significance.update(method=LARGE_DIVERGENCE, significant=True)

    output_test = None
    if paired and all(model.output_answers is not None for model in models):
        clean_outputs, shortcut_outputs = (
            [model.results._replace(answers=np.asarray(model.output_answers)) for model in side]
            for side in (clean, shortcut)
        )
        output_test = retraining_test(
            clean_outputs, shortcut_outputs, n_layers, patients, paired=True, alpha=alpha
        )

    return Comparison(
        clean=clean,
        shortcut=shortcut,
        paired=paired,
        n_patients=_count_distinct(patients),
        depth_counts=pd.DataFrame({"clean": clean_counts, "shortcut": shortcut_counts}, layers),
        divergence=divergence.rename("divergence"),
        divergence_interval=divergence_interval,
        total_divergence_interval=total_interval,
        noise_level=noise_level([clean_depths, shortcut_depths], n_layers, alpha),
        significance=significance,
        output_test=output_test,
    )


def _count_distinct(values: np.ndarray) -> int:
    return len(pd.unique(values))


def _intervals(
    clean: list[ModelMeasurements],
    shortcut: list[ModelMeasurements],
    divergence: pd.Series,
    shared_patients: np.ndarray | None,
    alpha: float,
) -> tuple[pd.DataFrame, tuple[float, float]]:
    """Bootstrap the divergence over seeds and patients: by layer, and then its total.

    ``shared_patients`` are those of paired models' images. Without them, each model has its own.
    """
    paired = shared_patients is not None
    depths = [[model.results.depths for model in side] for side in (clean, shortcut)]
    patients = [
        [model.patients if shared_patients is None else shared_patients for model in side]
        for side in (clean, shortcut)
    ]
    resampled = resampled_terms(depths, len(divergence), patients, paired)

    below, above = _spread_about_median(resampled, alpha)
    by_layer = pd.DataFrame({"low": divergence + below, "high": divergence + above})

    total = float(divergence.sum())
    total_below, total_above = _spread_about_median(resampled.sum(axis=1), alpha)
    # The total is negative only by rounding, and the interval must then still contain it.
    total_low = max(total + total_below, min(0.0, total))
    return by_layer, (float(total_low), float(total + total_above))


def _spread_about_median(resampled: np.ndarray, alpha: float) -> np.ndarray:
    """Return the lower and the upper bootstrap quantile along axis 0, minus the median.

    Resampling adds noise, which inflates a divergence. So an interval takes only its spread from
    the resamples, and is centred on the observed value.
    """
    quantiles = np.quantile(resampled, [alpha / 2, 1 - alpha / 2], axis=0)
    return quantiles - np.median(resampled, axis=0)
