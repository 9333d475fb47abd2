"""Small objects that are present or absent: a square, a drain-like curve, a text label."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.injectors._base import BaseInjector

Color = float | Sequence[float]
_LOCATIONS = ("constant", "random")


def blend(image: np.ndarray, cover: np.ndarray, color: Color) -> tuple[np.ndarray, np.ndarray]:
    """Lay a colour over an image, with an opacity for each pixel."""
    paint = np.asarray(color, dtype=image.dtype).reshape(-1, 1, 1)
    if len(paint) not in (1, len(image)):
        raise ValueError(f"color has {len(paint)} values, but the image {len(image)} channel(s).")
    return image * (1 - cover) + paint * cover, cover > 0


def in_pixels(size: float, shape: tuple[int, ...]) -> int:
    """Read an integer as pixels, and a float as a share of the image's shorter side."""
    return int(size) if isinstance(size, int | np.integer) else max(1, round(size * min(shape)))


def check_size(name: str, size: float) -> None:
    """Require whole pixels or a share of the image."""
    if isinstance(size, int | np.integer):
        check_number(name, size, 1)
    else:
        check_number(f"{name}, unless it is a whole number of pixels,", size, 1e-6, 1)


def _place(
    stamp: np.ndarray, shape: tuple[int, ...], location: str, rng: np.random.Generator
) -> np.ndarray:
    """Put a stamp on an empty canvas: near the top left corner, or anywhere that it fits."""
    room = np.subtract(shape, stamp.shape)
    if room.min() < 0:
        raise ValueError(f"A cue of {stamp.shape} pixels does not fit {shape}. Lower size.")
    top, left = rng.integers(room + 1) if location == "random" else room // 16
    cover = np.zeros(shape)
    cover[top : top + stamp.shape[0], left : left + stamp.shape[1]] = stamp
    return cover


class SquareInjector(BaseInjector):
    """Plant a small square, the simple object of Boland et al. (2024).

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    location : {"constant", "random"}, default="constant"
        Near the top left corner, or anywhere.
    size : int or float, default=0.15
        Its side, in pixels or as a share of the image's shorter side.
    color : float or sequence of float, default=None
        On the 0..1 scale; by default red in RGB images and white in others.
    opacity : float, default=1.0
        Lower is fainter.
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Has the methods, and takes cues of your own.

    References
    ----------
    Boland, Goatman, Tsaftaris and Dahdouh. There are no shortcuts to anywhere worth going. MIDL,
    2024.

    Examples
    --------
    >>> X = np.zeros((4, 20, 20), dtype=np.uint8)
    >>> marked = SquareInjector(location="random").fit_transform(X, [0, 1, 0, 1])
    >>> (marked == 255).sum(axis=(1, 2))
    array([0, 9, 0, 9])
    """

    def __init__(
        self,
        location: str = "constant",
        *,
        size: float = 0.15,
        color: Color | None = None,
        opacity: float = 1.0,
        correlation: float = 1.0,
        target_class: Any = None,
        test_rate: float = 0.5,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.location = location
        self.size = size
        self.color = color
        self.opacity = opacity
        super().__init__(
            correlation=correlation,
            target_class=target_class,
            test_rate=test_rate,
            channel_axis=channel_axis,
            random_state=random_state,
        )

    def _prepare(self) -> None:
        check_choice("location", self.location, _LOCATIONS)
        check_size("size", self.size)
        check_number("opacity", self.opacity, 0, 1)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the square."""
        side = in_pixels(self.size, image.shape[1:])
        cover = _place(np.full((side, side), self.opacity), image.shape[1:], self.location, rng)
        default: Color = (1.0, 0.0, 0.0) if len(image) == 3 else 1.0
        return blend(image, cover, default if self.color is None else self.color)


class CurveInjector(BaseInjector):
    """Plant an upright, semi-opaque curve like a chest drain, Boland et al.'s complex object.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    length : float, default=0.7
        As a share of the image's height.
    thickness : int or float, default=0.03
        In pixels, or as a share of the image's shorter side.
    bend : float, default=0.12
        How far its middle bows to one side, as a share of its length.
    max_rotation : float, default=20
        It is turned by up to this many degrees either way.
    max_shift : float, default=0.15
        It is moved from the centre by up to this share of each side.
    color : float or sequence of float, default=1.0
        On the 0..1 scale.
    opacity : float, default=0.5
        Lower is fainter.
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Has the methods, and takes cues of your own.

    References
    ----------
    Boland, Goatman, Tsaftaris and Dahdouh. There are no shortcuts to anywhere worth going. MIDL,
    2024.

    Examples
    --------
    >>> marked = CurveInjector().fit_transform(np.zeros((2, 64, 64)), [0, 1])
    >>> marked.max(axis=(1, 2))
    array([0. , 0.5])
    """

    def __init__(
        self,
        *,
        length: float = 0.7,
        thickness: float = 0.03,
        bend: float = 0.12,
        max_rotation: float = 20,
        max_shift: float = 0.15,
        color: Color = 1.0,
        opacity: float = 0.5,
        correlation: float = 1.0,
        target_class: Any = None,
        test_rate: float = 0.5,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.length = length
        self.thickness = thickness
        self.bend = bend
        self.max_rotation = max_rotation
        self.max_shift = max_shift
        self.color = color
        self.opacity = opacity
        super().__init__(
            correlation=correlation,
            target_class=target_class,
            test_rate=test_rate,
            channel_axis=channel_axis,
            random_state=random_state,
        )

    def _prepare(self) -> None:
        check_size("thickness", self.thickness)
        check_number("length", self.length, 0.01, 2)
        check_number("bend", self.bend, 0, 0.5)
        check_number("max_rotation", self.max_rotation, 0, 180)
        check_number("max_shift", self.max_shift, 0, 0.5)
        check_number("opacity", self.opacity, 0, 1)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw an arc of a parabola, with soft edges."""
        shape = np.array(image.shape[1:])
        centre = (shape - 1) / 2 + shape * rng.uniform(-self.max_shift, self.max_shift, 2)
        angle = np.radians(rng.uniform(-self.max_rotation, self.max_rotation))
        down, right = np.indices(tuple(shape)) - centre[:, None, None]
        along = down * np.cos(angle) + right * np.sin(angle)
        across = right * np.cos(angle) - down * np.sin(angle)
        half = self.length * shape[0] / 2
        bow = rng.choice([-1, 1]) * self.bend * 2 * half
        slope = 2 * bow * along / half**2
        distance = np.abs(across - bow * (0.5 - (along / half) ** 2)) / np.hypot(1, slope)
        radius = in_pixels(self.thickness, tuple(shape)) / 2
        cover = (radius + 0.5 - distance).clip(0, 1) * (half + 0.5 - np.abs(along)).clip(0, 1)
        return blend(image, self.opacity * cover, self.color)


class TextInjector(BaseInjector):
    """Plant a short text, like the side marker or the "PORTABLE" of a radiograph.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    text : str, default="R"
        Drawn in Pillow's built-in font, and narrowed if it would not fit.
    location : {"constant", "random"}, default="constant"
        Near the top left corner, or anywhere.
    size : int or float, default=0.2
        Its height, in pixels or as a share of the image's shorter side.
    color : float or sequence of float, default=1.0
        On the 0..1 scale.
    opacity : float, default=1.0
        Lower is fainter.
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Has the methods, and takes cues of your own.

    Examples
    --------
    >>> marked = TextInjector("AP").fit_transform(np.zeros((2, 64, 64)), [0, 1])
    >>> marked.any(axis=(1, 2))
    array([False,  True])
    """

    def __init__(
        self,
        text: str = "R",
        *,
        location: str = "constant",
        size: float = 0.2,
        color: Color = 1.0,
        opacity: float = 1.0,
        correlation: float = 1.0,
        target_class: Any = None,
        test_rate: float = 0.5,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.text = text
        self.location = location
        self.size = size
        self.color = color
        self.opacity = opacity
        super().__init__(
            correlation=correlation,
            target_class=target_class,
            test_rate=test_rate,
            channel_axis=channel_axis,
            random_state=random_state,
        )

    def _prepare(self) -> None:
        if not isinstance(self.text, str) or not self.text.strip():
            raise ValueError(f"text must be a string with something to see; got {self.text!r}.")
        check_choice("location", self.location, _LOCATIONS)
        check_size("size", self.size)
        check_number("opacity", self.opacity, 0, 1)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the text."""
        shape = image.shape[1:]
        stamp = self.opacity * _lettering(self.text, in_pixels(self.size, shape), shape[1])
        return blend(image, _place(stamp, shape, self.location, rng), self.color)


@lru_cache(maxsize=32)
def _lettering(text: str, height: int, most_width: int) -> np.ndarray:
    page = Image.new("L", (96 * (len(text) + 1), 128 * (text.count("\n") + 1)))
    ImageDraw.Draw(page).text((16, 16), text, 255, ImageFont.load_default(64), stroke_width=1)
    ink = page.crop(page.getbbox())
    width = int(np.clip(round(height * ink.width / ink.height), 1, most_width))
    return np.asarray(ink.resize((width, height), Image.Resampling.BOX)) / 255
