"""Telling the subject of an image from its background, and whether there is a background at all."""

import numpy as np

from skshortcut.discovery._patches import (
    GRID_SIDE,
    blurred,
    closeness,
    cluster_centres,
    relative_to_image,
)

# A background surrounds the subject: the odds that a patch is the subject's are this many times
# higher in the middle of the images than on their rim. In development that ratio was over 25 for
# birds, skin lesions, chest X-rays and garments, and under 5 for ultrasound, mosaics and close-ups.
MIN_ODDS_RATIO = 10

_RIM = np.pad(np.zeros((GRID_SIDE - 2,) * 2, dtype=bool), 1, constant_values=True)
_MIDDLE = np.pad(np.ones((GRID_SIDE // 2,) * 2, dtype=bool), GRID_SIDE // 4)


def roll_by_half(array: np.ndarray) -> np.ndarray:
    """Shift the last two axes by half their length, so that rim and middle change places."""
    height, width = array.shape[-2:]
    return np.roll(array, (height // 2, width // 2), axis=(-2, -1))


def learn_background(
    features: np.ndarray, rolled_features: np.ndarray, seed: int
) -> np.ndarray | None:
    """Return the centres of the subject and of the background, or ``None`` if there is none.

    The patches fall into two clusters, and the background is the one that favours the rim. But an
    encoder knows where a patch lies, so it finds such a cluster in any texture. A true background
    is told by what it shows, and is found again when :func:`roll_by_half` moves it to the middle.

    Parameters
    ----------
    features, rolled_features : ndarray of shape (n_images, GRID_SIDE, GRID_SIDE, n_components)
        Of the images, and of some of them after :func:`roll_by_half`.
    """
    centres = cluster_centres(relative_to_image(features), 2, seed, n_starts=3)
    is_second = background_score(features, centres) > 0
    if is_second[:, _RIM].mean() < is_second[:, _MIDDLE].mean():
        centres = centres[::-1]

    # Rolled back, so that the rim and the middle are again those of the original images.
    is_subject = roll_by_half(background_score(rolled_features, centres) < 0)
    in_middle = is_subject[:, _MIDDLE].mean()
    on_rim = is_subject[:, _RIM].mean()
    is_surrounded = in_middle * (1 - on_rim) > MIN_ODDS_RATIO * on_rim * (1 - in_middle)
    return centres if is_surrounded else None


def background_score(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return, for each patch, a number that is positive for background and negative for subject."""
    scores = closeness(relative_to_image(features), centres)
    return blurred(scores[..., 1] - scores[..., 0])
