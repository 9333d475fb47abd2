"""Attribute a layer's score to the pixels, by integrated gradients from a blurred image.

The method is that of Sundararajan, Taly and Yan (2017). Grad-CAM's enlarged map misplaces the
evidence, because a deep neuron often fires beside its object. A single gradient at the input misses
a strong cue, because the network is saturated there.

Each image is written as a blurred baseline plus its *detail*. Heat maps have the shape
``(n_images, *spatial)``, and values from 0 to 1. ``unsigned_maps`` and ``traced_maps`` make the
maps of ``ProbeGradCAM``'s methods of those names.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.distance import cdist
from torch import nn

from skshortcut.explain._heads import read_activation
from skshortcut.features._internal import Layer
from skshortcut.images._internal import coordinates

# The standard deviation of the blur that makes the baseline, as a share of each side.
BASELINE_SIGMA = 1 / 8

# The standard deviation of the blur that smooths the attributions, as a share of each side: one
# and a half pixels in an image of 32.
SMOOTHING_SIGMA = 1.5 / 32

# The points between the baseline and the image at which the gradient is taken.
N_STEPS = 4

# How many of a map's strongest spots are checked by occlusion.
N_OCCLUDED_SPOTS = 4

# The radius of an occluded spot, in coordinates that run from -1 to 1 across the image.
OCCLUSION_RADIUS = 0.25

# The highest value that a map gives to evidence that occlusion does not confirm.
MAX_UNCONFIRMED_VALUE = 0.5

# A difference smaller than this share of a float32 value is taken for rounding error.
RELATIVE_TOLERANCE = 1e-5


def unsigned_maps(
    model: nn.Module, batch: torch.Tensor, layer: Layer, gradient: torch.Tensor
) -> np.ndarray:
    """Return the size of each pixel's attribution, whether it is for the class or against it.

    ``gradient`` is that of the explained score with respect to the layer's activation.
    """
    attributions = _attributions(model, batch, layer, gradient, _detail(batch))
    flat_maps = np.abs(attributions).reshape(len(attributions), -1)
    return _scale_rows_to_one(flat_maps).reshape(attributions.shape)


def traced_maps(
    model: nn.Module,
    batch: torch.Tensor,
    layer: Layer,
    gradient: torch.Tensor,
    *,
    positive_only: bool,
) -> np.ndarray:
    """Return attribution maps whose strongest spots are checked by occlusion.

    ``gradient`` is that of the explained score with respect to the layer's activation. Unless
    ``positive_only``, evidence against the class shows too, such as a cue that was outweighed.
    """
    detail = _detail(batch)
    attributions = _attributions(model, batch, layer, gradient, detail)

    def score_with_blur(mask: np.ndarray) -> np.ndarray:
        """Return each image's linearised score, with its detail removed where ``mask`` is 1."""
        removed_detail = batch.new_tensor(mask[:, None] * detail).view_as(batch)
        activation = read_activation(model, batch - removed_detail, layer, stop_early=True)
        contributions = (activation * gradient).movedim(layer.batch_axis, 0)
        return contributions.flatten(1).sum(dim=1).float().numpy(force=True)

    return _reweight_by_occlusion(attributions, score_with_blur, positive_only=positive_only)


def _detail(batch: torch.Tensor) -> np.ndarray:
    """Return the images minus their blurred copies, with shape (n_images, n_channels, *spatial)."""
    if batch.ndim <= 2:
        batch = batch[:, None]  # vectors have no channel axis
    pixels = batch.float().numpy(force=True)
    detail = pixels - _blur(pixels, BASELINE_SIGMA)
    detail[np.abs(detail) <= RELATIVE_TOLERANCE * np.abs(pixels)] = 0
    return detail


def _attributions(
    model: nn.Module, batch: torch.Tensor, layer: Layer, gradient: torch.Tensor, detail: np.ndarray
) -> np.ndarray:
    """Return smoothed integrated gradients, summed over channels, up to a constant factor.

    The score is linearised at the layer, as ``sum(activation * gradient)``.
    """
    detail_tensor = batch.new_tensor(detail).view_as(batch)
    summed_gradients = torch.zeros_like(batch)
    for step in range(N_STEPS):
        removed_share = (step + 0.5) / N_STEPS  # the midpoint rule
        with torch.enable_grad():
            inputs = (batch - removed_share * detail_tensor).detach().requires_grad_()
            # The model gets a copy, since it may change its input in place.
            activation = read_activation(model, inputs.clone(), layer, stop_early=True)
            if not activation.requires_grad:
                raise ValueError(
                    "The model passes no gradient to its input. Use method='hirescam'."
                )
            score = (activation * gradient).sum()
            summed_gradients += torch.autograd.grad(score, inputs)[0]

    pixel_gradients = summed_gradients.float().numpy(force=True).reshape(detail.shape)
    attributions = (pixel_gradients * detail).sum(axis=1, keepdims=True)
    return _blur(attributions, SMOOTHING_SIGMA)[:, 0]


def _reweight_by_occlusion(
    attributions: np.ndarray,
    score_with_blur: Callable[[np.ndarray], np.ndarray],
    *,
    positive_only: bool,
) -> np.ndarray:
    """Blur each of the strongest spots alone, and weight it by how far the score then drops.

    A few integration steps find the spots that matter, but often misjudge their order.
    ``score_with_blur(mask)`` returns each image's score with its detail removed where ``mask``,
    which has the shape of ``attributions``, is 1.
    """
    shape = attributions.shape
    signed = attributions.reshape(len(attributions), -1)  # (n_images, n_pixels)
    magnitude = np.abs(signed)
    positions = coordinates(shape[1:]).reshape(-1, attributions.ndim - 1)  # a row for each pixel
    original_score = score_with_blur(np.zeros_like(attributions))
    rounding_error = RELATIVE_TOLERANCE * np.abs(original_score)

    not_yet_occluded = np.ones_like(signed)
    confirmed = np.zeros_like(signed)
    for _ in range(N_OCCLUDED_SPOTS):
        remaining = magnitude * not_yet_occluded
        peak_positions = positions[remaining.argmax(axis=1)]
        # A disc around each image's peak. The fourth power makes it flat, with a soft edge.
        mask = np.exp(-((cdist(peak_positions, positions) / OCCLUSION_RADIUS) ** 4))

        score_drop = original_score - score_with_blur(mask.reshape(shape))
        if not positive_only:
            score_drop = np.abs(score_drop)
        score_drop = (score_drop - rounding_error).clip(min=0)

        # The spot's peak value is the geometric mean of its attribution and of the drop.
        spot = remaining * mask
        peak_value = np.sqrt(score_drop * spot.max(axis=1))
        confirmed += peak_value[:, None] * _scale_rows_to_one(spot)
        not_yet_occluded *= 1 - mask

    evidence = signed.clip(min=0) if positive_only else magnitude
    unconfirmed = MAX_UNCONFIRMED_VALUE * _scale_rows_to_one(evidence)
    return np.maximum(_scale_rows_to_one(confirmed), unconfirmed).reshape(shape)


def _scale_rows_to_one(rows: np.ndarray) -> np.ndarray:
    """Divide each row by its maximum. A row of zeros stays as it is."""
    return rows / rows.max(axis=1, keepdims=True).clip(min=1e-30)


def _blur(batch: np.ndarray, relative_sigma: float) -> np.ndarray:
    """Blur the spatial axes of an array of shape (n_images, n_channels, *spatial)."""
    spatial_sigmas = [relative_sigma * side for side in batch.shape[2:]]
    return ndimage.gaussian_filter(batch, sigma=[0, 0, *spatial_sigmas])
