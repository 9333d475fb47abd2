"""How well the fine detail of two images agrees, and how much of it an image has."""

import cv2
import numpy as np

from skshortcut.images._internal import resized_array

# Images are aligned at the first size, and compared at their own size up to the second.
ALIGNMENT_SIZE = 64
MAX_COMPARED_SIZE = 256
# Fine detail is what a Gaussian blur of this width removes. It is compared in windows of this side.
DETAIL_SIGMA = 2
WINDOW_SIZE = 7
# A window counts half if its detail has this share of the image's mean energy, and less below that.
FAINT_DETAIL = 0.1
# Contrasts level off beyond this multiple of their mean size in the image.
CAP_OVER_MEAN = 2

# Alignment stops after 20 steps, or when a step adds less than 0.001 to the correlation.
ALIGNMENT_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)

_TINY = 1e-12


def capped(contrast: np.ndarray) -> np.ndarray:
    """Cap each image's strong contrasts, so that a burnt-in label counts only by its area."""
    cap = CAP_OVER_MEAN * np.abs(contrast).mean(axis=(-2, -1), keepdims=True)
    return np.tanh(contrast / (cap + _TINY))


def grey_square(image: np.ndarray) -> np.ndarray:
    """Return an image, or the mean of a volume's slices, as a grey square of unit variance."""
    grey = image.reshape(-1, *image.shape[-2:]).mean(axis=0, keepdims=True)
    size = min(max(grey.shape), MAX_COMPARED_SIZE)
    square = resized_array(grey, size)[0]
    return ((square - square.mean()) / (square.std() + _TINY)).astype(np.float32)


def _detail(image: np.ndarray, size: int) -> np.ndarray:
    shrunk = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
    return shrunk - cv2.GaussianBlur(shrunk, (0, 0), DETAIL_SIGMA)


def _window_means(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (WINDOW_SIZE, WINDOW_SIZE))


def _weights(energy: np.ndarray) -> np.ndarray:
    """Weight all windows with detail about equally, so a mark or a frame counts by its area."""
    return energy / (energy + FAINT_DETAIL * energy.mean())


def count_details(image: np.ndarray) -> float:
    """Estimate the number of independent pixels: all for white noise, and fewer if it is smooth."""
    detail = _detail(image, len(image))
    area = _weights(_window_means(detail**2).clip(_TINY)).sum()
    detail = capped(detail)
    squared_steps = sum((np.diff(detail, axis=axis) ** 2).sum() for axis in (0, 1))
    roughness = squared_steps / (4 * (detail**2).sum() + _TINY)  # 1 for white noise
    return float(area * roughness)


def detail_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Correlate the detail of two grey squares, as they are or aligned, whichever agrees better.

    Aligning undoes a slight crop, but a burnt-in label can mislead it.
    """
    size = min(len(first), len(second))
    first_detail = _detail(first, size)
    second_detail = _detail(second, size)
    aligned = cv2.warpAffine(
        second_detail,
        _alignment(first, second, size),
        (size, size),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return max(_local_correlation(first_detail, other) for other in (second_detail, aligned))


def _local_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean correlation within small windows."""
    first_energy = _window_means(first**2).clip(_TINY)
    second_energy = _window_means(second**2).clip(_TINY)
    correlations = _window_means(first * second) / np.sqrt(first_energy * second_energy)
    weights = _weights(np.maximum(first_energy, second_energy))
    return float(np.average(correlations, weights=weights))


def _alignment(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """Return the affine map from the first image's pixels to the second's, at ``size`` pixels.

    It maximises the enhanced correlation coefficient (Evangelidis and Psarakis 2008).
    """
    coarse_size = min(size, ALIGNMENT_SIZE)
    template = capped(_detail(first, coarse_size))
    moving = capped(_detail(second, coarse_size))
    try:
        _, warp = cv2.findTransformECC(
            template, moving, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, ALIGNMENT_STOP
        )
    except cv2.error:  # It does not converge for images that have nothing in common.
        return np.eye(2, 3)
    return warp * np.array([1, 1, size / coarse_size])  # Only the shift depends on the size.
