"""Small objects that are present or absent: a square, a drain-like curve, a text label."""

from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.injectors._base import BaseInjector
from skshortcut.injectors._drawing import LOCATIONS, Color, blend, check_size, in_pixels, place

_RED = (1.0, 0.0, 0.0)
_WHITE = 1.0

# Text is rendered at this size, in pixels, and then resized.
_FONT_SIZE = 64


class SquareInjector(BaseInjector):
    """Plant a small square, the simple object of Boland et al. (2024).

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    location : {"constant", "random"}, default="constant"
        Whether the square lies near the top left corner, or at a random position.
    size : int or float, default=0.15
        The square's side. An integer is in pixels, and a float is a share of the image's shorter
        side.
    color : float or sequence of float, default=None
        The colour, from 0 to 1, for all channels or for each. By default, it is red in RGB images
        and white in others.
    opacity : float, default=1.0
        The opacity, from 0 (invisible) to 1 (solid).
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Documents the methods, and how to write another injector.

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

    def _fit_cue(self) -> None:
        check_choice("location", self.location, LOCATIONS)
        check_size("size", self.size)
        check_number("opacity", self.opacity, 0, 1)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the square."""
        shape = image.shape[1:]
        side = in_pixels(self.size, shape)
        square = np.full((side, side), self.opacity)
        alpha = place(square, shape, self.location, rng)

        color = self.color
        if color is None:
            color = _RED if len(image) == 3 else _WHITE
        return blend(image, alpha, color)


class CurveInjector(BaseInjector):
    """Plant an upright, semi-opaque curve like a chest drain, Boland et al.'s complex object.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    length : float, default=0.7
        The curve's length, as a share of the image's height.
    thickness : int or float, default=0.03
        The curve's thickness. An integer is in pixels, and a float is a share of the image's
        shorter side.
    bend : float, default=0.12
        How far the middle of the curve bows to one side, as a share of its length.
    max_rotation : float, default=20
        The largest random rotation, in degrees either way.
    max_shift : float, default=0.15
        The largest random shift from the centre, as a share of each side of the image.
    color : float or sequence of float, default=1.0
        The colour, from 0 to 1, for all channels or for each.
    opacity : float, default=0.5
        The opacity, from 0 (invisible) to 1 (solid).
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Documents the methods, and how to write another injector.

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

    def _fit_cue(self) -> None:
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
        shape = image.shape[1:]
        along, across = self._random_axes(shape, rng)
        half_length = self.length * shape[0] / 2
        direction = rng.choice([-1, 1])

        # The middle of the arc lies at across = bow / 2, and its ends at across = -bow / 2.
        bow = direction * self.bend * 2 * half_length
        arc = bow * (0.5 - (along / half_length) ** 2)
        slope = 2 * bow * along / half_length**2
        distance_to_arc = np.abs(across - arc) / np.hypot(1, slope)  # to first order

        # The opacity fades over one pixel, at the sides and at the ends.
        radius = in_pixels(self.thickness, shape) / 2
        within_thickness = (radius + 0.5 - distance_to_arc).clip(0, 1)
        within_length = (half_length + 0.5 - np.abs(along)).clip(0, 1)
        coverage = within_thickness * within_length
        return blend(image, self.opacity * coverage, self.color)

    def _random_axes(
        self, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each pixel's coordinates along and across a randomly shifted and turned curve."""
        sides = np.array(shape)
        shift = sides * rng.uniform(-self.max_shift, self.max_shift, 2)
        centre = (sides - 1) / 2 + shift
        angle = np.radians(rng.uniform(-self.max_rotation, self.max_rotation))

        down, right = np.indices(shape) - centre[:, np.newaxis, np.newaxis]
        along = down * np.cos(angle) + right * np.sin(angle)
        across = right * np.cos(angle) - down * np.sin(angle)
        return along, across


class TextInjector(BaseInjector):
    """Plant a short text, like the side marker or the "PORTABLE" of a radiograph.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    text : str, default="R"
        The text. It is drawn in Pillow's built-in font, and narrowed if it would not fit.
    location : {"constant", "random"}, default="constant"
        Whether the text lies near the top left corner, or at a random position.
    size : int or float, default=0.2
        The text's height. An integer is in pixels, and a float is a share of the image's shorter
        side.
    color : float or sequence of float, default=1.0
        The colour, from 0 to 1, for all channels or for each.
    opacity : float, default=1.0
        The opacity, from 0 (invisible) to 1 (solid).
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Documents the methods, and how to write another injector.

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

    def _fit_cue(self) -> None:
        if not isinstance(self.text, str) or not self.text.strip():
            raise ValueError(f"text must be a string that is not blank; got {self.text!r}.")
        check_choice("location", self.location, LOCATIONS)
        check_size("size", self.size)
        check_number("opacity", self.opacity, 0, 1)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the text."""
        shape = image.shape[1:]
        height = in_pixels(self.size, shape)
        letters = _render_text(self.text, height, max_width=shape[1])
        alpha = place(self.opacity * letters, shape, self.location, rng)
        return blend(image, alpha, self.color)


@lru_cache(maxsize=32)
def _render_text(text: str, height: int, max_width: int) -> np.ndarray:
    """Return text as a ``(height, width)`` array, which is 1 on the letters and 0 around them."""
    # The page has ample room for any letters, and is cropped afterwards.
    n_lines = text.count("\n") + 1
    page_width = (len(text) + 1) * _FONT_SIZE * 3 // 2
    page_height = n_lines * _FONT_SIZE * 2
    margin = _FONT_SIZE // 4
    page = Image.new("L", (page_width, page_height))
    font = ImageFont.load_default(_FONT_SIZE)
    ImageDraw.Draw(page).text((margin, margin), text, fill=255, font=font, stroke_width=1)
    letters = page.crop(page.getbbox())

    natural_width = round(height * letters.width / letters.height)
    width = int(np.clip(natural_width, 1, max_width))
    resized = letters.resize((width, height), Image.Resampling.BOX)
    return np.asarray(resized) / 255
