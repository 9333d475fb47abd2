"""Summaries of prediction depth, as Murali et al. (2023) report them."""

import math

import numpy as np
import pandas as pd

from skshortcut.experiments._trial import Run

# The paper describes an early peak only in words. These thresholds are ours.
_EARLY_LAYER_SHARE = 0.15
MIN_PEAK_SHARE = 0.5
PEAK_DEFINITION = "half of the images or more in the first 15% of layers"


def paper_mean_depth(run: Run, depths: np.ndarray) -> float:
    """Return the mean of the defined depths, counted as the paper counts: from 1, and not 0."""
    mean_depth = pd.Series(depths).mean() + 1
    if run.job.training["model"] == "densenet121":
        return 4 * mean_depth  # the paper counts convolutions, and probes every fourth
    return mean_depth


def early_share(run: Run, depths: np.ndarray) -> float:
    """Return the share of images that are decided in the early layers. NaN is not early."""
    if len(depths) == 0:
        return np.nan
    n_early_layers = math.ceil(_EARLY_LAYER_SHARE * len(run.layers))
    return float(np.mean(depths < n_early_layers))
