"""Near-copies among images: proposed by their thumbnails, and confirmed by their fine detail.

At both steps, a pair is compared with a look-alike, as ``_look_alikes`` explains.
"""

from functools import cache, lru_cache

import numpy as np
from scipy import fft, ndimage
from sklearn.utils import gen_batches

from skshortcut._stats import approximate_neighbours, unit_rows
from skshortcut._utils.progress import Verbose, progress
from skshortcut.audit._sources._image_detail import (
    capped,
    count_details,
    detail_correlation,
    grey_square,
)
from skshortcut.audit._sources._look_alikes import LOOK_ALIKE_RANK, N_NEIGHBOURS
from skshortcut.images import Images

# In pixels. A thumbnail is coarse enough to survive resizing, compression and a slight crop.
THUMBNAIL_SIZE = 16

# A pair's *gain* is its signal-to-noise ratio over the look-alike's. It needs the first gain to be
# proposed, and the second to be confirmed.
# Both were set on the training sets of MNIST, Fashion-MNIST, KMNIST, BUSI and ChestX-ray14.
MIN_GAIN_OF_THUMBNAILS = 2
MIN_GAIN_OF_DETAIL = 20
# The likeliest pairs are compared first. After this many failures in a row, few copies can be left.
MAX_MISSES_IN_A_ROW = 300
# The look-alike's correlation is clipped to this range, so a correlation of 0.995 always passes.
LOOK_ALIKE_RANGE = (0.1, 0.9)
# The detail must also correlate this well, which leaves half of its variance to compression.
MIN_CORRELATION = 0.7
# An image with few details needs a higher correlation. Two of one writer's characters in KMNIST,
# which have about 200 details, can reach 0.91. They need 0.96.
MISMATCH_PER_DETAIL = 1 / 5000

N_ORIENTATIONS = 8  # four quarter turns, each with its mirror image
_ROWS_PER_CHUNK = 512
_TINY = 1e-12


def local_contrast(thumbnails: np.ndarray) -> np.ndarray:
    """Return each pixel's difference from its surroundings, as a unit row for each thumbnail."""
    contrast = thumbnails - ndimage.uniform_filter(thumbnails, size=(1, 3, 3))
    return unit_rows(capped(contrast).reshape(len(thumbnails), -1))


def near_images(
    images: Images, signatures: np.ndarray, rows: np.ndarray, seed: int, verbose: Verbose
) -> list[tuple[int, int]]:
    """Return the pairs of near-copies among ``rows``, given all images' :func:`local_contrast`."""
    neighbours, correlations = _similar_thumbnails(signatures, rows, seed)
    look_alikes = neighbours[:, LOOK_ALIKE_RANK]

    @lru_cache(maxsize=N_NEIGHBOURS)
    def read(row: int) -> np.ndarray:
        return grey_square(images.take([row]).first().pixels[0])

    @cache
    def compare(position: int, other_position: int) -> float:
        row, other = rows[[position, other_position]]
        # A batch of one row, with one neighbour.
        by_orientation = _oriented_correlations(signatures[[row]], signatures[None, [other]])[0, 0]
        orientation = int(np.abs(by_orientation).argmax())
        sign = np.sign(by_orientation[orientation])  # negative if black and white are swapped
        return detail_correlation(sign * _oriented(read(row), orientation), read(other))

    def is_confirmed(pair: np.ndarray) -> bool:
        correlation = compare(*pair)
        n_details = min(count_details(read(row)) for row in rows[pair])
        if correlation < max(MIN_CORRELATION, 1 - MISMATCH_PER_DETAIL * n_details):
            return False
        baselines = (compare(position, look_alikes[position]) for position in pair)
        return all(_gain(correlation, baseline) >= MIN_GAIN_OF_DETAIL for baseline in baselines)

    confirmed = []
    n_misses = 0
    candidates = _candidates(neighbours, correlations)
    with progress(candidates, label="Comparing", verbose=verbose, unit="pair") as pairs:
        for pair in pairs:
            if is_confirmed(pair):
                confirmed.append(tuple(rows[pair]))
                n_misses = 0
            else:
                n_misses += 1
            if n_misses == MAX_MISSES_IN_A_ROW:
                break
    return confirmed


def _gain(correlation: np.ndarray | float, of_look_alike: np.ndarray | float) -> np.ndarray:
    """Divide a pair's signal-to-noise ratio, which is r / (1 - r), by the look-alike's."""
    baseline = np.clip(of_look_alike, *LOOK_ALIKE_RANGE)
    return correlation / np.maximum(1 - correlation, _TINY) * (1 - baseline) / baseline


def _similar_thumbnails(
    signatures: np.ndarray, rows: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's neighbours, as positions in ``rows``, and their thumbnails' correlations.

    Both have shape ``(len(rows), N_NEIGHBOURS)``, with the highest correlation first.
    """
    chunks = list(gen_batches(len(rows), _ROWS_PER_CHUNK))
    descriptors = np.concatenate([_descriptors(signatures[rows[chunk]]) for chunk in chunks])
    neighbours = approximate_neighbours(descriptors, N_NEIGHBOURS, seed)

    correlations = np.empty(neighbours.shape, dtype=np.float32)
    for chunk in chunks:
        others = signatures[rows[neighbours[chunk]]]
        by_orientation = _oriented_correlations(signatures[rows[chunk]], others)
        correlations[chunk] = np.abs(by_orientation).max(axis=2)

    order = np.argsort(-correlations, axis=1, kind="stable")
    return np.take_along_axis(neighbours, order, 1), np.take_along_axis(correlations, order, 1)


def _candidates(neighbours: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Return the pairs that are worth comparing, each once, and the likeliest copies first."""
    baselines = correlations[:, LOOK_ALIKE_RANK]
    gains = _gain(correlations, np.maximum(baselines[:, None], baselines[neighbours]))
    is_candidate = gains > MIN_GAIN_OF_THUMBNAILS
    pairs = np.column_stack([is_candidate.nonzero()[0], neighbours[is_candidate]])
    pairs, firsts = np.unique(np.sort(pairs, axis=1), axis=0, return_index=True)
    return pairs[np.argsort(-gains[is_candidate][firsts], kind="stable")]


def _descriptors(signatures: np.ndarray) -> np.ndarray:
    """Describe thumbnails in a way that mirroring, quarter turns and inversion do not change.

    They change only the signs of the cosine transform's coefficients, or transpose them.
    """
    thumbnails = signatures.reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    magnitudes = np.abs(fft.dctn(thumbnails, axes=(1, 2), norm="ortho"))
    vertical, horizontal = np.triu_indices(THUMBNAIL_SIZE)
    return magnitudes[:, vertical, horizontal] + magnitudes[:, horizontal, vertical]


def _oriented(image: np.ndarray, orientation: int) -> np.ndarray:
    is_mirrored, n_turns = divmod(orientation, 4)
    return np.rot90(image.T if is_mirrored else image, n_turns)


_PIXELS = np.arange(THUMBNAIL_SIZE**2).reshape(THUMBNAIL_SIZE, THUMBNAIL_SIZE)
_ORIENTED_PIXELS = np.column_stack([_oriented(_PIXELS, i).ravel() for i in range(N_ORIENTATIONS)])


def _oriented_correlations(signatures: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Correlate each signature, in each orientation, with several others.

    The shapes are ``(n, n_pixels)`` and ``(n, k, n_pixels)``, and the result's is ``(n, k, 8)``.
    """
    return others @ signatures.take(_ORIENTED_PIXELS, axis=1)
