"""Directions in one layer's features that may correspond to a cue.

``features`` always has the shape ``(n_images, n_features)``. An image's *strength* is its
projection on a direction, minus a threshold. "Within labels" means after subtracting each label's
mean, which ``by_label.centre`` does.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from skshortcut.discovery._splits import LabelGroups, two_means_threshold, unit_columns

# The search is limited to this many principal components...
MAX_COMPONENTS = 24

# ...and to fewer, unless there are this many images for each.
IMAGES_PER_COMPONENT = 10

# This many principal components are candidates themselves.
N_LEADING_COMPONENTS = 2

# The weight of skewness in the ICA, at which a cue on a fifth of the images counts about as much as
# one on half of them.
SKEWNESS_WEIGHT = 0.03

# When the score is regressed on the features, the ridge penalty is this times their number.
RIDGE_PENALTY = 0.3

# A principal component is dropped if its singular value is below this share of the largest.
MIN_RELATIVE_SINGULAR_VALUE = 1e-3

# A feature is constant if its standard deviation is below this share of its largest value.
ROUNDING_TOLERANCE = 1e-5

# No feature is divided by less than this share of the median standard deviation, so that the noise
# of a nearly constant one is not amplified.
MIN_RELATIVE_DEVIATION = 0.05

N_ICA_ITERATIONS = 25
N_LDA_ITERATIONS = 4

# Added to the diagonal of the LDA's covariance, which a perfect split would make singular.
LDA_REGULARISATION = 0.01


@dataclass(frozen=True)
class Directions:
    """Candidate directions. The images' strengths are ``features @ weights - offsets``.

    Attributes
    ----------
    weights : ndarray of shape (n_features, n_directions)
        The directions.
    offsets : ndarray of shape (n_directions,)
        The thresholds that split the images in two.
    loadings : ndarray of shape (n_features, n_directions)
        The covariance of each standardised feature with each strength, within labels.
    """

    weights: np.ndarray
    offsets: np.ndarray
    loadings: np.ndarray


def find_splitting_directions(
    features: np.ndarray, by_label: LabelGroups, seed: int
) -> Directions | None:
    """Find directions along which the images of one label fall into two groups.

    They are the leading principal components within labels, and refined versions of those and of
    the independent components. Return None if no feature varies within labels.
    """
    n_images = len(features)
    centred = by_label.centre(features)
    scales = _standardising_scales(features, centred)
    if not scales.any():
        return None
    standardised = centred * scales

    # Whiten: project on the principal components, each scaled to unit variance within labels.
    n_estimable = max(2, n_images // IMAGES_PER_COMPONENT)
    n_components = min(MAX_COMPONENTS, np.count_nonzero(scales), n_estimable)
    _, singular_values, axes = randomized_svd(
        standardised, n_components, n_iter=2, random_state=seed
    )
    has_variance = singular_values > MIN_RELATIVE_SINGULAR_VALUE * singular_values[0]
    component_scales = np.sqrt(n_images) / singular_values[has_variance]
    whitening = scales[:, None] * axes[has_variance].T * component_scales
    mean = features.mean(axis=0)
    whitened = ((features - mean) @ whitening).astype(np.float64)

    # From here on, directions are columns in the whitened space, whose axes are the components.
    principal = np.eye(whitened.shape[1])[:, :N_LEADING_COMPONENTS]
    independent = _independent_components(whitened, by_label)
    refined = _refine_as_discriminants(whitened, by_label, np.hstack([principal, independent]))
    directions = np.hstack([principal, refined])

    # Express the directions and their thresholds in terms of the original features.
    strengths = whitened @ directions
    weights = whitening @ directions
    offsets = mean @ weights + two_means_threshold(strengths)
    loadings = standardised.T @ by_label.centre(strengths).astype(np.float32) / n_images
    return Directions(weights, offsets, loadings)


def find_score_direction(
    features: np.ndarray, by_label: LabelGroups, margins: np.ndarray, other_cues: np.ndarray
) -> Directions | None:
    """Regress the model's score on the features, within labels and adjusting for other cues.

    This finds a faint cue, such as a tint within the images' natural range of colours, which does
    not split them in two. The model has learned such a cue's direction, and an early layer can
    explain little else of the score.

    ``margins`` holds the model's log-odds for each class, with shape ``(n_images, n_classes)``.
    ``other_cues`` is 1 where a cue is present, with shape ``(n_images, n_cues)``. Return one
    direction, or None if no feature varies after the adjustment.
    """
    covariates = by_label.centre(other_cues)
    adjusted_features = _regress_out(covariates, by_label.centre(features))
    adjusted_margins = _regress_out(covariates, by_label.centre(margins))
    scales = _standardising_scales(features, adjusted_features)
    if not scales.any():
        return None
    standardised = adjusted_features * scales

    ridge = Ridge(alpha=RIDGE_PENALTY * features.shape[1]).fit(standardised, adjusted_margins)
    slopes_by_class = ridge.coef_.T
    best_explained_class = (standardised @ slopes_by_class).var(axis=0).argmax()
    slopes = slopes_by_class[:, [best_explained_class]]

    weights = scales[:, None] * slopes
    loadings = standardised.T @ (standardised @ slopes) / len(features)
    return Directions(weights, two_means_threshold(features @ weights), loadings)


def _regress_out(covariates: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the residuals of a least-squares regression of the values on the covariates."""
    coefficients = np.linalg.lstsq(covariates, values, rcond=None)[0]
    return values - covariates @ coefficients


def _standardising_scales(features: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """Return the factors that give the centred features unit variance, or 0 for constant ones."""
    deviations = centred.std(axis=0)
    exceeds_rounding = deviations > ROUNDING_TOLERANCE * np.abs(features).max(axis=0)
    if not exceeds_rounding.any():
        return np.zeros_like(deviations)
    floor = MIN_RELATIVE_DEVIATION * np.median(deviations[exceeds_rounding])
    return np.where(exceeds_rounding, 1 / np.maximum(deviations, floor), 0)


def _independent_components(whitened: np.ndarray, by_label: LabelGroups) -> np.ndarray:
    """Return a rotation whose columns are independent components, by symmetric FastICA.

    A cue is either present or absent, so along it the images are far from Gaussian. The usual tanh
    contrast misses a cue on a fifth of a label's images, which has the kurtosis of a Gaussian. So
    this differs from scikit-learn's FastICA in also rewarding skewness within each label.
    """
    n_images, n_components = whitened.shape
    centred = by_label.centre(whitened).astype(np.float32)
    rotation = np.eye(n_components, dtype=np.float32)
    for _ in range(N_ICA_ITERATIONS):
        sources = centred @ rotation

        # FastICA's fixed-point update, weighted by how far from Gaussian each source is.
        tanh = np.tanh(sources)
        tanh_update = centred.T @ tanh / n_images - rotation * (1 - tanh**2).mean(axis=0)
        non_gaussianity = (tanh_update * rotation).sum(axis=0)

        # The gradient of the squared skewness. Clipping keeps outliers from dominating it.
        clipped = sources.clip(-3, 3)
        cubes = clipped * clipped * clipped  # numpy's power is much slower
        skewness = by_label.means(cubes)[by_label.codes]
        skewness_update = centred.T @ (skewness * clipped * clipped) / n_images

        # Take the orthogonal matrix that is nearest to the update.
        update = tanh_update * non_gaussianity + SKEWNESS_WEIGHT * skewness_update
        left, _, right = np.linalg.svd(update)
        rotation = left @ right
    return rotation


def _refine_as_discriminants(
    whitened: np.ndarray, by_label: LabelGroups, directions: np.ndarray
) -> np.ndarray:
    """Split the images along each direction, refit it as the two sides' LDA, and repeat.

    ``directions`` and the result have the shape ``(n_components, n_directions)``.
    """
    n_images, n_components = whitened.shape
    centred = by_label.centre(whitened)
    label_means = by_label.means(whitened)
    # Whitened features have the identity as their covariance within labels.
    within_covariance = (1 + LDA_REGULARISATION) * np.eye(n_components)
    for _ in range(N_LDA_ITERATIONS):
        strengths = whitened @ directions
        presence = (strengths > two_means_threshold(strengths)).astype(np.float64)

        # The effect of each cue's presence, within labels: (n_directions, n_components).
        presence_variance = (by_label.centre(presence) ** 2).mean(axis=0).clip(min=1e-9)
        cue_effects = (centred.T @ presence / n_images / presence_variance).T

        # The effect of each label, apart from the cue: (n_directions, n_labels, n_components).
        excess_prevalence = (by_label.means(presence) - presence.mean(axis=0)).T
        label_effects = label_means - excess_prevalence[:, :, None] * cue_effects[:, None]

        # The noise is the variance within labels that the cue does not explain. The labels'
        # effects count as noise too, so that one threshold serves every label.
        cue_covariance = (
            presence_variance[:, None, None] * cue_effects[:, :, None] * cue_effects[:, None]
        )
        label_covariance = (label_effects.transpose(0, 2, 1) * by_label.shares) @ label_effects
        noise_covariance = within_covariance - cue_covariance + label_covariance

        discriminants = np.linalg.solve(noise_covariance, cue_effects[..., None])[..., 0].T
        directions = unit_columns(discriminants)
    return directions
