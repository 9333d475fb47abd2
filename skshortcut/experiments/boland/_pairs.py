"""Compare each shortcut model with the clean model that was trained in the same way."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from skshortcut._stats import depth_counts, divergence_terms, divergent_positions, welch_test
from skshortcut.experiments._experiment import Claim, tally, where
from skshortcut.experiments._trial import Run

# A cue counts as learned if its cue_gain is this much or more.
MIN_CUE_GAIN = 0.05


class ModelPair:
    """A shortcut model and its clean model, on the test set that has the shortcut model's cue.

    Attributes
    ----------
    clean, shortcut : Run
        The two models.
    tags : dict
        The shortcut model's tags.
    cue : str
        The name of its cue.
    has_cue : ndarray of shape (n_images,)
        Whether each test image has the cue. If the cue is the background, they all do.
    clean_depths, shortcut_depths : ndarray of shape (n_images,)
        Each test image's depth in each model.
    divergence_terms : ndarray of shape (n_layers,)
        Each layer's term of the divergence between the two distributions of depth.
    divergent_positions : list of int
        The positions of the layers with the largest terms.
    """

    def __init__(self, clean: Run, shortcut: Run) -> None:
        self.clean = clean
        self.shortcut = shortcut
        self.tags = shortcut.job.tags
        self.cue = self.tags["cue"]
        self.has_cue = np.asarray(shortcut.job.tests[self.cue].cue) >= 0
        self.clean_depths = clean.result[f"{self.cue}/depths"]
        self.shortcut_depths = shortcut.result[f"{self.cue}/depths"]
        n_layers = len(shortcut.layers)
        self.divergence_terms = divergence_terms(
            depth_counts(self.clean_depths, n_layers), depth_counts(self.shortcut_depths, n_layers)
        )
        self.divergent_positions = divergent_positions(self.divergence_terms)

    def measures(self) -> dict[str, Any]:
        """Return the pair's row of a table."""
        auc = self.shortcut.number(f"{self.cue}/auc")
        clean_auc = self.clean.number(f"{self.cue}/auc")
        return {
            **self.tags,
            "cue_gain": cue_gain(self.shortcut),
            "auc": auc,
            "clean_auc": clean_auc,
            "auc_drop": clean_auc - auc,
            "divergence": self.divergence_terms.sum(),
            "mean_depth": self.shortcut_depths.mean(),
            "clean_mean_depth": self.clean_depths.mean(),
            "mean_depth_with_cue": self.shortcut_depths[self.has_cue].mean(),
            # The paper puts the earlier divergent layers down to the images without the cue.
            "deepest_divergent_layer": max(self.divergent_positions, default=np.nan),
            "p_value": welch_test(self.clean_depths, self.shortcut_depths).pvalue,
        }


def pair_with_clean_models(runs: list[Run]) -> list[ModelPair]:
    """Return a pair for each run that was trained with a cue."""
    pairs = []
    for run in runs:
        if run.job.tags["cue"] != "none":
            clean_tags = {**run.job.tags, "cue": "none"}
            (clean,) = where(runs, **clean_tags)
            pairs.append(ModelPair(clean, run))
    return pairs


def cue_gain(run: Run) -> float:
    """Return the balanced accuracy where the cue agrees with the label, less that on all images."""
    cue_name = run.job.tags["cue"]
    test = run.job.tests[cue_name]
    y = np.asarray(test.y)
    predicted = run.result[f"{cue_name}/score"] > 0.5

    # A background is coded as the class that it suggests. A planted cue suggests class 1, and its
    # absence is coded as -1.
    suggested_class = np.asarray(test.cue)
    if cue_name != "background":
        suggested_class = suggested_class >= 0
    agrees = suggested_class == y

    accuracy_where_agrees = balanced_accuracy_score(y[agrees], predicted[agrees])
    return float(accuracy_where_agrees - balanced_accuracy_score(y, predicted))


def tally_learned(
    claim: str, outcomes: pd.Series | pd.DataFrame, cues_learned: Any, unit: str
) -> Claim:
    """Test that every outcome is true, and count one as false if its cues were not learned."""
    is_learned = np.asarray(cues_learned, dtype=bool)
    result = tally(claim, outcomes.to_numpy(bool) & is_learned, unit)
    if is_learned.all():
        return result
    measured = f"{result.measured}; in {(~is_learned).sum()}, a cue was not learned"
    return Claim(claim, measured, result.held)
