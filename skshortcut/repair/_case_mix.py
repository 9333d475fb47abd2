"""Telling a model that reads a cue from one whose sites have more and less severe patients.

Either way, the score differs between the attribute's values among images of one label. To cancel a
true difference in severity, a repair would have to read the cue, and so would plant a shortcut.

The last features can tell the two apart, if severity moves them as the disease does, and the cue
varies independently of that. A discriminant of the label that is fitted within values gains nothing
from the cue. So its gap between the values, relative to its gap between the labels, is case mix.

The values are pooled into two *sides*: those that the model's score favours, and the others.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from skshortcut._stats import Estimate, interval
from skshortcut.repair._linear import floored_spread, usable_folds
from skshortcut.repair._reliance import ALPHA, favoured_side

# A smaller gap, in standard deviations of the model's score within a cell, is not worth a repair.
NEGLIGIBLE_GAP = 0.1

# A larger gap (an AUC of 0.86) is not put down to case mix, since a network that has merged the cue
# with the disease shows it in every discriminant.
MAX_CASE_MIX_GAP = 1.5

# The discriminants see so many principal components of the standardised features, for speed.
MAX_COMPONENTS = 256

# Added to each variance. On development seeds, more left part of a cue in the discriminant.
RIDGE = 0.03


@dataclass(frozen=True)
class CaseMix:
    """What a difference in severity accounts for.

    Attributes
    ----------
    may_explain_gap : bool
        Whether it could be all of the model's gap between the values.
    features : ndarray of shape (n_images, n_features)
        The last features, less any difference in severity that is clearly shown. A head that is
        made to score all values alike on these has no need to cancel that difference.
    """

    may_explain_gap: bool
    features: np.ndarray


@dataclass(frozen=True)
class _Gaps:
    """A least-squares regression on the value and the label, as weights on the images.

    The product of ``of_side`` with any measure is the gap between the two sides of the attribute,
    and that of ``of_label`` the gap between one class and the others.
    """

    design: np.ndarray
    pseudo_inverse: np.ndarray
    of_side: np.ndarray
    of_label: np.ndarray

    @classmethod
    def fit(
        cls, values: np.ndarray, labels: np.ndarray, is_favoured: np.ndarray, is_class: np.ndarray
    ) -> "_Gaps":
        """Set up the regression. All arrays have shape ``(n_images,)``."""
        value_columns = values[:, None] == np.unique(values)
        label_columns = labels[:, None] == np.unique(labels)
        design = np.hstack([value_columns, label_columns]).astype(float)
        pseudo_inverse = np.linalg.pinv(design, rcond=1e-10)
        value_rows, label_rows = np.vsplit(pseudo_inverse, [value_columns.shape[1]])
        of_side = _difference_of_means(is_favoured) @ value_columns @ value_rows
        of_label = _difference_of_means(is_class) @ label_columns @ label_rows
        return cls(design, pseudo_inverse, of_side, of_label)

    def residuals(self, measures: np.ndarray) -> np.ndarray:
        """Return what the value and the label leave unexplained."""
        return measures - self.design @ (self.pseudo_inverse @ measures)


def estimate_case_mix(
    features: np.ndarray,
    margins: np.ndarray,
    labels: np.ndarray,
    values: np.ndarray,
    patients: np.ndarray | None,
    folds: np.ndarray,
) -> CaseMix:
    """Compare the model's gap between the values with that of Fisher's discriminant.

    Parameters
    ----------
    features : ndarray of shape (n_images, n_features)
    margins : ndarray of shape (n_images, n_classes)
        The model's log odds of each class.
    labels, values, patients, folds : ndarray of shape (n_images,)
    """
    is_favoured, favoured_class = favoured_side(margins, labels, values)
    is_class = labels == favoured_class
    if not features.var(axis=0).any() or len(usable_folds(folds, labels)) < 2:
        return CaseMix(False, features)

    gaps = _Gaps.fit(values, labels, is_favoured, is_class)
    score = margins[:, favoured_class]
    score = score / max(gaps.residuals(score).std(), 1e-12)
    model_gap = gaps.of_side @ score
    model_label_gap = gaps.of_label @ score

    # Each image's score on the discriminants of the label and of the side, from the other folds.
    components = _principal_components(features)
    discriminants = np.zeros((len(labels), 2))
    for fold in np.unique(folds):
        rows = folds != fold
        fold_gaps = _Gaps.fit(values[rows], labels[rows], is_favoured[rows], is_class[rows])
        discriminants[~rows] = components[~rows] @ _discriminants(components[rows], fold_gaps)
    severity, side_score = discriminants.T

    # An image has influence twice: where it is scored, and where it helps to fit the discriminant.
    severity_noise = gaps.residuals(severity)
    severity_gap = Estimate(
        gaps.of_side @ severity,
        gaps.of_side * severity_noise + gaps.of_label * gaps.residuals(side_score),
        len(labels),
    )
    severity_label_gap = Estimate(
        gaps.of_label @ severity, 2 * gaps.of_label * severity_noise, len(labels)
    )

    # The two ratios of gaps are compared by cross-multiplying (Fieller), as either may be infinite.
    score_noise = gaps.residuals(score)
    gap_to_explain = Estimate(model_gap - NEGLIGIBLE_GAP, gaps.of_side * score_noise, len(labels))
    label_gap = Estimate(model_label_gap, gaps.of_label * score_noise, len(labels))
    excess = _product(gap_to_explain, severity_label_gap) - _product(severity_gap, label_gap)
    is_exceeded = interval(excess, patients, 2 * ALPHA).low > 0
    may_explain_gap = bool(model_gap <= MAX_CASE_MIX_GAP and not is_exceeded)

    if min(severity_label_gap.value, model_label_gap) <= 0:
        return CaseMix(may_explain_gap, features)
    # How much more severe the favoured side is, as a share of the way from the others to the class.
    shift = _shrunk(severity_gap, patients) / severity_label_gap.value
    if shift == 0 or abs(shift) * model_label_gap > MAX_CASE_MIX_GAP:
        return CaseMix(may_explain_gap, features)
    shifts = shift * (is_favoured - is_favoured.mean())
    adjusted = features - np.outer(shifts, gaps.of_label @ features)
    return CaseMix(may_explain_gap, adjusted.astype(features.dtype))


def _difference_of_means(is_first: np.ndarray) -> np.ndarray:
    """Return the weights that give the mean of some images less the mean of the others."""
    return is_first / max(is_first.sum(), 1) - ~is_first / max((~is_first).sum(), 1)


def _principal_components(features: np.ndarray) -> np.ndarray:
    standardised = features / floored_spread(features.std(axis=0))
    pca = PCA(min(MAX_COMPONENTS, *features.shape), random_state=0)
    return pca.fit_transform(standardised).astype(float)


def _discriminants(features: np.ndarray, gaps: _Gaps) -> np.ndarray:
    """Return the weights that tell the labels apart, and the sides; ``(n_features, 2)``."""
    residuals = gaps.residuals(features)
    covariance = residuals.T @ residuals / len(residuals) + RIDGE * np.eye(features.shape[1])
    mean_differences = np.stack([gaps.of_label, gaps.of_side]) @ features
    return np.linalg.solve(covariance, mean_differences.T)


def _shrunk(estimate: Estimate, patients: np.ndarray | None) -> float:
    """Return zero unless an estimate is significant, and nearly all of it if it is precise.

    This is the non-negative garrote of Breiman (1995).
    """
    margin_of_error = interval(estimate, patients, 2 * ALPHA).high - estimate.value
    if not abs(estimate.value) > margin_of_error:
        return 0.0
    return estimate.value - margin_of_error**2 / estimate.value


def _product(first: Estimate, second: Estimate) -> Estimate:
    """Multiply two estimates from the same images, by the delta method."""
    influence = first.value * second.influence + second.value * first.influence
    return Estimate(first.value * second.value, influence, first.n_patients)
