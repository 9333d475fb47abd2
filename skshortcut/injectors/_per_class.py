"""Cues of which each class has its own: a patch's place, a background, a domino's top half."""

import colorsys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_choice, check_number, require_labels
from skshortcut.images import open_images
from skshortcut.images._internal import resize, with_channels
from skshortcut.injectors._base import BaseInjector
from skshortcut.injectors._marks import Color, blend, check_size, in_pixels


class ClassPatchInjector(BaseInjector):
    """Plant a patch whose place gives the class away, as in Murali et al.'s patched KMNIST.

    The first nine classes take the corners, the middles of the edges and the centre; further
    classes take the places halfway between those.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    size : int or float, default=1/7
        Its side, in pixels or as a share of the image's shorter side: 4 of 28.
    color : float or sequence of float, default=1.0
        On the 0..1 scale.
    correlation, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Has the methods, and takes cues of your own.

    References
    ----------
    Murali, Puli, Yu, Ranganath and Batmanghelich. Beyond distribution shift: spurious features
    through the lens of training dynamics. TMLR, 2023.

    Examples
    --------
    >>> marked = ClassPatchInjector().fit_transform(np.zeros((2, 28, 28)), ["a", "b"])
    >>> [np.argwhere(image)[0].tolist() for image in marked]
    [[0, 0], [0, 24]]
    """

    one_cue_per_class = True

    def __init__(
        self,
        *,
        size: float = 1 / 7,
        color: Color = 1.0,
        correlation: float = 1.0,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.size = size
        self.color = color
        self.correlation = correlation
        self.channel_axis = channel_axis
        self.random_state = random_state

    def _prepare(self) -> None:
        check_size("size", self.size)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the patch at the class's place."""
        shape = image.shape[1:]
        side = in_pixels(self.size, shape)
        top, left = _corners(len(self.classes_), shape, side)[cue]
        cover = np.zeros(shape)
        cover[top : top + side, left : left + side] = 1
        return blend(image, cover, self.color)


@lru_cache(maxsize=32)
def _corners(n_classes: int, shape: tuple[int, int], side: int) -> list[tuple[int, int]]:
    """List distinct top-left corners, on ever finer lattices."""
    rooms = (shape[0] - side, shape[1] - side)
    found: dict[tuple[int, int], None] = {}
    for steps in (2**level for level in range(max(shape).bit_length() + 1)):
        tops, lefts = ([room * i // steps for i in range(steps + 1)] for room in rooms)
        found |= dict.fromkeys((top, left) for top in tops for left in lefts)
        if len(found) >= n_classes and min(rooms) >= 0:
            return list(found)
    raise ValueError(
        f"An image of {shape} has no {n_classes} places for a patch of {side} pixels. Lower size."
    )


class _Donors:
    """Images to paste, in one pool for each class."""

    def __init__(self, X: Any, y: Any, injector: BaseInjector) -> None:
        self.images = open_images(X)
        labels = require_labels(None, self.images.labels(y), len(self.images), injector)
        self.pools = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        if len(self.pools) < len(injector.classes_):
            raise ValueError(
                f"y has {len(injector.classes_)} classes, but the images to paste have only "
                f"{len(self.pools)}. Pass images of one kind for each class."
            )

    def like(self, image: np.ndarray, cue: int, rng: np.random.Generator) -> np.ndarray:
        """Draw one of a class's images, with the size and channels of ``image``."""
        donor = self.images.take([rng.choice(self.pools[cue])]).first().pixels[0]
        sized = resize(torch.from_numpy(donor)[None], image.shape[1:])[0].numpy()
        return with_channels(sized, len(image))


class BackgroundInjector(BaseInjector, SharingEstimator):
    """Replace the background with one that gives the class away, as in Waterbirds.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    backgrounds : images, default=None
        Real backgrounds. By default each class gets stripes of its own direction and tint.
    background_labels : array-like, default=None
        Their kinds. In sorted order, the first kind goes with the first class, and so on.
    foreground : "center", "bright" or callable, default="center"
        What stays: the central ellipse; the pixels brighter than 0.1, for objects on black; or the
        boolean ``(H, W)`` mask that a function makes of a ``(C, H, W)`` image.
    margin : float, default=0.1
        The share of each side that lies outside the central ellipse, at either end.
    correlation, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Has the methods, and takes cues of your own.

    Examples
    --------
    >>> marked = BackgroundInjector().fit_transform(np.zeros((2, 32, 32)), [0, 1])
    >>> bool(marked[:, 0, 0].all()), bool(marked[:, 16, 16].any())
    (True, False)
    """

    one_cue_per_class = True
    _shared_parameters = ("backgrounds", "background_labels")

    def __init__(
        self,
        backgrounds: Any = None,
        background_labels: Any = None,
        *,
        foreground: str | Callable[[np.ndarray], np.ndarray] = "center",
        margin: float = 0.1,
        correlation: float = 1.0,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.backgrounds = backgrounds
        self.background_labels = background_labels
        self.foreground = foreground
        self.margin = margin
        self.correlation = correlation
        self.channel_axis = channel_axis
        self.random_state = random_state

    def _prepare(self) -> None:
        if not callable(self.foreground):
            check_choice(
                "foreground, unless it is a function,", self.foreground, ("center", "bright")
            )
        check_number("margin", self.margin, 0, 0.49)
        self._donors = None
        if self.backgrounds is not None:
            self._donors = _Donors(self.backgrounds, self.background_labels, self)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill all but the foreground."""
        shape = np.array(image.shape[1:])[:, None, None]
        down, right = (np.indices(image.shape[1:]) + 0.5) / shape - 0.5
        if callable(self.foreground):
            kept = np.asarray(self.foreground(image.copy()), dtype=bool)
        elif self.foreground == "bright":
            kept = image.max(axis=0) > 0.1
        else:
            kept = np.hypot(down, right) <= 0.5 - self.margin
        if self._donors is not None:
            background = self._donors.like(image, cue, rng)
        else:
            turn = cue / len(self.classes_)
            position = down * np.cos(np.pi * turn) + right * np.sin(np.pi * turn)
            stripes = 0.75 + 0.25 * np.sin(2 * np.pi * (5 * position + rng.random()))
            tint = (
                colorsys.hsv_to_rgb(0.1 + turn, 0.6, 0.7) if len(image) == 3 else [0.3 + turn / 2]
            )
            background = stripes * np.reshape(tint, (-1, 1, 1))
        return np.where(kept, image, background), ~kept


class DominoInjector(BaseInjector, SharingEstimator):
    """Stack an image from a second dataset on top, as in Murali et al.'s Dominoes.

    The result is twice as tall. Without a cue (-1) the top is black: the core-only test image.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    tops : images, default=None
        The spurious halves, resized to match. By default scikit-learn's bundled digits.
    top_labels : array-like, default=None
        Their classes. In sorted order, the first goes with the first class of ``y``, and so on.
    correlation, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Has the methods, and takes cues of your own.

    References
    ----------
    Murali, Puli, Yu, Ranganath and Batmanghelich. Beyond distribution shift: spurious features
    through the lens of training dynamics. TMLR, 2023.

    Examples
    --------
    >>> DominoInjector().fit_transform(np.zeros((2, 32, 32, 3)), [0, 1]).shape
    (2, 64, 32, 3)
    """

    one_cue_per_class = True
    _shared_parameters = ("tops", "top_labels")

    def __init__(
        self,
        tops: Any = None,
        top_labels: Any = None,
        *,
        correlation: float = 1.0,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.tops = tops
        self.top_labels = top_labels
        self.correlation = correlation
        self.channel_axis = channel_axis
        self.random_state = random_state

    def _prepare(self) -> None:
        tops, labels = self.tops, self.top_labels
        if tops is None:
            from sklearn.datasets import load_digits

            digits = load_digits()
            tops, labels = digits.images / 16, digits.target
        self._donors = _Donors(tops, labels, self)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Put one of the class's top halves above the image."""
        domino, mask = self._without_cue(image)
        domino[:, : image.shape[1]] = self._donors.like(image, cue, rng)
        mask[: image.shape[1]] = True
        return domino, mask

    def _without_cue(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return super()._without_cue(np.concatenate([np.zeros_like(image), image], axis=1))
