"""Choosing leads among the candidate directions of all layers.

A *lead* is a direction in one layer that the model's score follows among images of one label, and
that may therefore be a cue. A layer's *summaries* have the shape ``(n_images, 3, n_channels)``: the
mean, the maximum and the minimum of each channel. A layer without positions has only the first.

The layers are the model's, and optionally those of the *encoder*, an independent pretrained
network. The score is read from ``margins``: the model's log-odds, of shape
``(n_images, n_classes)``. A lead is *distinct* if the images with it and without it lie far apart.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skshortcut._utils.threads import thread_map
from skshortcut.discovery._directions import (
    Directions,
    find_score_direction,
    find_splitting_directions,
)
from skshortcut.discovery._splits import (
    DISTINCT_SEPARATION,
    GAUSSIAN_SEPARATION,
    LabelGroups,
    separation,
    unit_columns,
)

# Precedes the name of a layer that belongs to the encoder, and not to the model.
ENCODER_PREFIX = "encoder: "

# A model's late layers only repeat its score, so a candidate's weight falls linearly with its
# depth. At the last layer it has fallen by this share.
DEPTH_PENALTY = 0.8

# Of two equally good candidates, the one from peaks is preferred, since it can be localised.
PEAK_BONUS = 1.1

# This is p * (1 - p) for a cue on a tenth of the images. Rarer ones get less weight.
COMMON_CUE_VARIANCE = 0.09

# A candidate is skipped if it correlates more than this with the leads before it, within labels.
MAX_CORRELATION = 0.7

# The bounds on a candidate's distinctness, so that it cannot outweigh everything else.
DISTINCTNESS_BOUNDS = (0.5, 4)

# Two leads that correlate more than this are taken to show the same cue.
SAME_CUE_CORRELATION = 0.8


@dataclass(frozen=True)
class Lead:
    """A direction in one layer's summaries. Its strength is above zero where it is present.

    Attributes
    ----------
    layer : str
        The name of the layer.
    statistic : {"mean", "peak"}
        Whether the features are the channels' means, or their maxima and negated minima.
    weights : ndarray of shape (n_features,)
        The direction.
    offset : float
        The threshold between absence and presence.
    loadings : ndarray of shape (n_features,)
        How much each standardised feature rises with the strength.
    class_index : int
        The class whose score follows the lead. This and ``sign`` are set when a lead is selected.
    sign : {1, -1}
        Whether that score rises or falls with the strength.
    """

    layer: str
    statistic: str
    weights: np.ndarray
    offset: float
    loadings: np.ndarray
    class_index: int = 1
    sign: int = 1

    @property
    def is_in_encoder(self) -> bool:
        """Whether the layer is the encoder's, and not the model's."""
        return self.layer.startswith(ENCODER_PREFIX)

    def strength(self, summaries: np.ndarray) -> np.ndarray:
        """Return the strength in each image, given the summaries of the lead's layer."""
        return _select_features(summaries, self.statistic) @ self.weights - self.offset


class _Candidates(NamedTuple):
    """Possible leads, and their strengths of shape ``(n_images, n_leads)``."""

    leads: list[Lead]
    strengths: np.ndarray


def split_layers(summaries: Mapping[str, np.ndarray]) -> tuple[list[str], list[str]]:
    """Return the names of the model's layers and of the encoder's, each in order of depth."""
    model_layers = [name for name in summaries if not name.startswith(ENCODER_PREFIX)]
    encoder_layers = [name for name in summaries if name.startswith(ENCODER_PREFIX)]
    return model_layers, encoder_layers


def search_leads(
    summaries: Mapping[str, np.ndarray],
    margins: np.ndarray,
    by_label: LabelGroups,
    n_leads: int,
    seed: int,
) -> list[Lead]:
    """Return at most ``n_leads`` leads, given each layer's summaries and the model's margins."""
    candidates = _propose_candidates(summaries, by_label, seed)
    if candidates is None:
        return []

    model_layers, encoder_layers = split_layers(summaries)
    priors = _prior_weights(candidates, model_layers, by_label)
    leads = _select_greedily(candidates, priors, margins, by_label, n_leads)

    # Look for a faint cue only where a fit to the score is not merely the model's decision again.
    first_model_layer = model_layers[:1]  # either list may be empty
    last_encoder_layer = encoder_layers[-1:]
    for layer in first_model_layer + last_encoder_layer:
        leads = _substitute_score_direction(leads, layer, summaries, margins, by_label)
    return leads


def _select_features(summaries: np.ndarray, statistic: str) -> np.ndarray:
    """Return the features of shape ``(n_images, n_features)`` that a statistic consists of."""
    if statistic == "mean":
        return summaries[:, 0]
    maxima = summaries[:, 1]
    minima = summaries[:, 2]
    return np.hstack([maxima, -minima])


def _has_positions(summaries: np.ndarray) -> bool:
    return summaries.shape[1] > 1


def _propose_candidates(
    summaries: Mapping[str, np.ndarray], by_label: LabelGroups, seed: int
) -> _Candidates | None:
    """Collect the directions that split the images, from every statistic of every layer."""
    sources = []
    for layer, layer_summaries in summaries.items():
        sources.append((layer, "mean"))
        if _has_positions(layer_summaries):
            sources.append((layer, "peak"))

    def propose(source: tuple[str, str]) -> _Candidates | None:
        layer, statistic = source
        features = _select_features(summaries[layer], statistic)
        directions = find_splitting_directions(features, by_label, seed)
        if directions is None:
            return None
        return _as_candidates(directions, features, layer, statistic)

    with thread_map() as parallel_map:
        proposals = [result for result in parallel_map(propose, sources) if result is not None]
    if not proposals:
        return None
    leads = [lead for proposal in proposals for lead in proposal.leads]
    return _Candidates(leads, np.hstack([proposal.strengths for proposal in proposals]))


def _as_candidates(
    directions: Directions, features: np.ndarray, layer: str, statistic: str
) -> _Candidates:
    """Turn directions into leads whose strength has unit variance, and is positive if present."""
    strengths = features @ directions.weights - directions.offsets
    if statistic == "peak":
        # A mark raises the peaks.
        points_to_presence = directions.loadings.sum(axis=0) > 0
    else:
        # Otherwise the rarer side is called present.
        points_to_presence = (strengths > 0).mean(axis=0) <= 0.5
    factors = np.where(points_to_presence, 1, -1) / strengths.std(axis=0).clip(min=1e-12)

    leads = [
        Lead(
            layer,
            statistic,
            weights=factor * directions.weights[:, column],
            offset=factor * directions.offsets[column],
            loadings=np.sign(factor) * directions.loadings[:, column],
        )
        for column, factor in enumerate(factors)
    ]
    return _Candidates(leads, strengths * factors)


def _prior_weights(
    candidates: _Candidates, model_layers: list[str], by_label: LabelGroups
) -> np.ndarray:
    """Weigh each candidate by how much it looks like a cue, regardless of the score."""
    depth_weights = np.linspace(1, 1 - DEPTH_PENALTY, len(model_layers))
    priors = np.ones(len(candidates.leads))
    for index, lead in enumerate(candidates.leads):
        if not lead.is_in_encoder:
            priors[index] *= depth_weights[model_layers.index(lead.layer)]
        if lead.statistic == "peak":
            priors[index] *= PEAK_BONUS

    # A blend of two cues follows the score better than either does, but is less distinct.
    # Distinctness is 1 for a Gaussian.
    distinctness = separation(candidates.strengths, by_label) / GAUSSIAN_SEPARATION
    distinctness = distinctness.clip(*DISTINCTNESS_BOUNDS)

    # A few odd images stand far apart whatever the score does, so a rare candidate gets less credit
    # for being distinct. The sum of squares is about the number of images on the rarer side.
    presence = by_label.centre((candidates.strengths > 0).astype(float))
    n_minority = (presence**2).sum(axis=0)
    commonness = (n_minority / len(presence) / COMMON_CUE_VARIANCE).clip(0, 1)
    priors *= distinctness**commonness
    priors[n_minority < 2] = 0  # an outlier or two are no cue
    return priors


def _select_greedily(
    candidates: _Candidates,
    priors: np.ndarray,
    margins: np.ndarray,
    by_label: LabelGroups,
    n_leads: int,
) -> list[Lead]:
    """Select the candidates that the score follows most, and that add most to those before them."""
    residuals = unit_columns(by_label.centre(candidates.strengths))
    correlations = residuals.T @ unit_columns(by_label.centre(margins))  # (n_candidates, n_classes)
    relevance = np.abs(correlations).max(axis=1) * priors

    leads = []
    for _ in range(n_leads):
        # The length of the part of each candidate that the selected leads do not explain.
        novelty = np.linalg.norm(residuals, axis=0)
        unexplained_variance = novelty**2
        is_novel = unexplained_variance > 1 - MAX_CORRELATION**2
        merits = np.where(is_novel, relevance * novelty, 0)
        best = int(merits.argmax())
        if merits[best] <= 1e-9:
            break
        leads.append(_with_followed_class(candidates.leads[best], correlations[best]))

        # Project the selected lead out of every candidate (Gram-Schmidt).
        selected_axis = unit_columns(residuals[:, [best]])
        residuals = residuals - selected_axis @ (selected_axis.T @ residuals)
    return leads


def _with_followed_class(lead: Lead, correlations: np.ndarray) -> Lead:
    """Record which class's score follows a lead most, given its correlation with each."""
    # Of two classes, one falls as much as the other rises. Name the one that rises.
    is_binary = len(correlations) == 2
    class_index = int(correlations.argmax() if is_binary else np.abs(correlations).argmax())
    sign = 1 if correlations[class_index] > 0 else -1
    return replace(lead, class_index=class_index, sign=sign)


def _substitute_score_direction(
    leads: list[Lead],
    layer: str,
    summaries: Mapping[str, np.ndarray],
    margins: np.ndarray,
    by_label: LabelGroups,
) -> list[Lead]:
    """Replace one lead with the direction that the score follows in a layer's channel means.

    That finds a cue which is too faint to split the images in two. The leads are unchanged if the
    direction resembles a distinct one, and a sole lead is never replaced.
    """
    if len(leads) < 2 or not _has_positions(summaries[layer]):
        return leads
    strengths = np.column_stack([lead.strength(summaries[lead.layer]) for lead in leads])
    is_distinct = separation(strengths, by_label) >= DISTINCT_SEPARATION
    distinct_cues = (strengths[:, is_distinct] > 0).astype(float)

    features = _select_features(summaries[layer], "mean")
    direction = find_score_direction(features, by_label, margins, distinct_cues)
    if direction is None:
        return leads
    candidate = _as_candidates(direction, features, layer, "mean")
    # Selecting the one candidate records its class, or drops it if the score does not follow it.
    selected = _select_greedily(candidate, np.ones(1), margins, by_label, n_leads=1)

    unit_strengths = unit_columns(by_label.centre(strengths))
    unit_candidate = unit_columns(by_label.centre(candidate.strengths))
    correlations = np.abs(unit_strengths.T @ unit_candidate)[:, 0]
    if not selected or (correlations[is_distinct] > MAX_CORRELATION).any():
        return leads

    # Replace the lead that shows the same cue, or else the last one (not distinct, if possible).
    if correlations.max() > SAME_CUE_CORRELATION:
        replaced = int(correlations.argmax())
    elif is_distinct.all():
        replaced = len(leads) - 1
    else:
        replaced = int(np.flatnonzero(~is_distinct)[-1])
    return [*leads[:replaced], selected[0], *leads[replaced + 1 :]]
