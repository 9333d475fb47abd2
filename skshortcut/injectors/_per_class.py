"""Cues that differ from class to class: a patch's position, a background, a domino's top half."""

import colorsys
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import torch

from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_choice, check_number, require_labels
from skshortcut.images import open_images
from skshortcut.images._internal import resize, with_channels
from skshortcut.injectors._base import BaseInjector
from skshortcut.injectors._drawing import Color, blend, check_size, in_pixels

# With ``foreground="bright"``, a pixel belongs to the object if any channel exceeds this.
_BRIGHTNESS_THRESHOLD = 0.1

# The stripes across one side of a default background.
_N_STRIPES = 5


class ClassPatchInjector(BaseInjector):
    """Plant a patch whose position reveals the class, as in Murali et al.'s patched KMNIST.

    The first nine classes get the corners, the middles of the edges and the centre. Further classes
    get the positions halfway between those.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    size : int or float, default=1/7
        The patch's side. An integer is in pixels, and a float is a share of the image's shorter
        side. The default gives 4 pixels in an image of 28.
    color : float or sequence of float, default=1.0
        The colour, from 0 to 1, for all channels or for each.
    correlation, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Documents the methods, and how to write another injector.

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

    def _fit_cue(self) -> None:
        check_size("size", self.size)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the patch at the class's place."""
        shape = image.shape[1:]
        side = in_pixels(self.size, shape)
        positions = _patch_positions(len(self.classes_), shape, side)
        top, left = positions[cue]
        alpha = np.zeros(shape)
        alpha[top : top + side, left : left + side] = 1
        return blend(image, alpha, self.color)


@lru_cache(maxsize=32)
def _patch_positions(n_classes: int, shape: tuple[int, int], side: int) -> list[tuple[int, int]]:
    """Return at least ``n_classes`` distinct ``(top, left)`` positions for a square patch.

    They come from grids of 2 x 2, 3 x 3, 5 x 5 and so on, the coarsest first.
    """
    height, width = shape
    max_top = height - side
    max_left = width - side
    patch_fits = max_top >= 0 and max_left >= 0
    n_grids = max(shape).bit_length() + 1  # the last has a position at every pixel

    positions: dict[tuple[int, int], None] = {}  # an ordered set
    for level in range(n_grids):
        n_steps = 2**level
        tops = [max_top * step // n_steps for step in range(n_steps + 1)]
        lefts = [max_left * step // n_steps for step in range(n_steps + 1)]
        positions.update(dict.fromkeys(product(tops, lefts)))
        if patch_fits and len(positions) >= n_classes:
            return list(positions)
    raise ValueError(
        f"An image of {shape} has fewer than {n_classes} positions for a patch of {side} pixels. "
        "Lower size."
    )


class _Donors:
    """Images to paste into others. ``pools`` holds the rows that go with each class."""

    def __init__(self, X: Any, y: Any, injector: BaseInjector) -> None:
        self.images = open_images(X)
        labels = require_labels(None, self.images.labels(y), len(self.images), owner=injector)
        self.pools = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        if len(self.pools) < len(injector.classes_):
            raise ValueError(
                f"y has {len(injector.classes_)} classes, but the images to paste have only "
                f"{len(self.pools)}. Pass images of one kind for each class."
            )

    def sample(self, cue: int, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Return a random image from the pool of a class, converted to the shape ``(C, H, W)``."""
        row = rng.choice(self.pools[cue])
        donor = self.images.take([row]).first().pixels[0]
        batch_of_one = torch.from_numpy(donor).unsqueeze(0)
        resized = resize(batch_of_one, shape[1:])[0].numpy()
        return with_channels(resized, shape[0])


class BackgroundInjector(BaseInjector, SharingEstimator):
    """Replace the background with one that reveals the class, as in Waterbirds.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    backgrounds : images, default=None
        The images to use as backgrounds. By default, each class gets stripes of a different
        direction and tint.
    background_labels : array-like, default=None
        The kind of each background, such as land or water. In sorted order, the first kind goes
        with the first class, and so on.
    foreground : "center", "bright" or callable, default="center"
        The part of the image to keep. ``"center"`` is a central ellipse. ``"bright"`` is the pixels
        above 0.1, for objects on black. A function takes a ``(C, H, W)`` image, and returns a
        boolean ``(H, W)`` mask.
    margin : float, default=0.1
        The distance from the central ellipse to each edge, as a share of the image's side.
    correlation, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Documents the methods, and how to write another injector.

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

    def _fit_cue(self) -> None:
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
        """Replace every pixel outside the foreground."""
        is_foreground = self._foreground_mask(image)
        if self._donors is None:
            class_fraction = cue / len(self.classes_)
            background = _striped_background(class_fraction, image.shape, rng)
        else:
            background = self._donors.sample(cue, image.shape, rng)
        return np.where(is_foreground, image, background), ~is_foreground

    def _foreground_mask(self, image: np.ndarray) -> np.ndarray:
        if callable(self.foreground):
            return np.asarray(self.foreground(image.copy()), dtype=bool)
        if self.foreground == "bright":
            return image.max(axis=0) > _BRIGHTNESS_THRESHOLD
        down, right = _centred_coordinates(image.shape[1:])
        return np.hypot(down, right) <= 0.5 - self.margin


def _centred_coordinates(shape: tuple[int, ...]) -> np.ndarray:
    """Return the pixels' centres, from -0.5 to 0.5 on each axis, with shape ``(2, H, W)``."""
    sides = np.reshape(shape, (2, 1, 1))
    return (np.indices(shape) + 0.5) / sides - 0.5


def _striped_background(
    class_fraction: float, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Return stripes with a random phase, which broadcast to the shape ``(C, H, W)``.

    ``class_fraction`` is the class's index divided by the number of classes. It sets the stripes'
    direction, and their hue or shade of grey.
    """
    down, right = _centred_coordinates(shape[1:])
    angle = np.pi * class_fraction
    position = down * np.cos(angle) + right * np.sin(angle)
    phase = _N_STRIPES * position + rng.random()
    brightness = 0.75 + 0.25 * np.sin(2 * np.pi * phase)

    tint: Color
    if shape[0] == 3:
        tint = colorsys.hsv_to_rgb(h=0.1 + class_fraction, s=0.6, v=0.7)
    else:
        tint = 0.3 + class_fraction / 2
    return brightness * np.reshape(tint, (-1, 1, 1))


class DominoInjector(BaseInjector, SharingEstimator):
    """Stack an image from a second dataset on top, as in Murali et al.'s Dominoes.

    The result is twice as tall. With no cue (``cue=-1`` in ``inject``), the top half is black,
    which is the paper's core-only test image.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    tops : images, default=None
        The images for the top half, which are resized to match. By default, they are
        scikit-learn's bundled digits.
    top_labels : array-like, default=None
        The class of each of ``tops``. In sorted order, the first goes with the first class of
        ``y``, and so on.
    correlation, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Documents the methods, and how to write another injector.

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

    def _fit_cue(self) -> None:
        tops = self.tops
        labels = self.top_labels
        if tops is None:
            from sklearn.datasets import load_digits

            digits = load_digits()
            tops = digits.images / 16  # their pixels run from 0 to 16
            labels = digits.target
        self._donors = _Donors(tops, labels, self)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Put one of the class's top halves above the image."""
        height = image.shape[1]
        domino, mask = self._without_cue(image)
        domino[:, :height] = self._donors.sample(cue, image.shape, rng)
        mask[:height] = True
        return domino, mask

    def _without_cue(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        black_top = np.zeros_like(image)
        domino = np.concatenate([black_top, image], axis=1)
        return super()._without_cue(domino)
