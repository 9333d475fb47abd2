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
# higher in the middle of the images than on their rim. The value lies between the ratios for birds,
# skin lesions, chest X-rays and garments (over 25) and ultrasound, mosaics and close-ups (under 5).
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
    """Return the centres of the subject and then of the background, or ``None`` if there is none.

    The patches are split into two clusters, and the one that is commoner on the rim is the
    candidate background. But an encoder's features include a patch's position, so even a uniform
    texture gives such a cluster. A true background is recognised by its content: it is found again
    after :func:`roll_by_half` has moved it to the middle.

    Parameters
    ----------
    features : ndarray of shape (n_images, GRID_SIDE, GRID_SIDE, n_components)
        The features of the images' patches.
    rolled_features : ndarray of shape (n_rolled, GRID_SIDE, GRID_SIDE, n_components)
        The same for some of the images, after :func:`roll_by_half`.
    seed : int
        Seeds the clustering.
    """
    centres = cluster_centres(relative_to_image(features), 2, seed, n_starts=3)
    is_in_second_cluster = background_score(features, centres) > 0
    if is_in_second_cluster[:, _RIM].mean() < is_in_second_cluster[:, _MIDDLE].mean():
        centres = centres[::-1]

    # Rolled back, so that the rim and the middle are again those of the original images.
    is_subject = roll_by_half(background_score(rolled_features, centres) < 0)
    in_middle = is_subject[:, _MIDDLE].mean()
    on_rim = is_subject[:, _RIM].mean()
    # The odds ratio, multiplied out so that a share of 0 or 1 needs no division.
    is_surrounded = in_middle * (1 - on_rim) > MIN_ODDS_RATIO * on_rim * (1 - in_middle)
    return centres if is_surrounded else None


def background_score(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return, for each patch, a number that is positive for background and negative for subject."""
    scores = closeness(relative_to_image(features), centres)
    return blurred(scores[..., 1] - scores[..., 0])
