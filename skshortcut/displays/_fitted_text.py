"""A title or a label that fits its axes, whatever size the figure is given later."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from matplotlib.text import Text
from matplotlib.transforms import Bbox

from skshortcut._utils.shortening import text_width

# In points. Journals such as Nature accept no smaller text in a figure.
MIN_FONT_SIZE = 5

WORD_BOUNDARY = re.compile(
    r"""
    (?<=[\s…])              # after a space, or where a name was shortened
    | (?<=\.)(?=[a-z])      # between the parts of a layer's name
    | (?=[\u2e80-\uffef])   # before a Chinese, Japanese or Korean character
    """,
    re.VERBOSE,
)
# An escaped dollar sign counts as one character, so that no line break falls inside it.
CHARACTER = re.compile(r"\\\$|.")
UNESCAPED_DOLLAR = re.compile(r"(?<!\\)\$")


class FittedText(Text):
    """Text that is wrapped, and if need be made smaller, each time that it is measured or drawn.

    matplotlib's own ``wrap=True`` stops only at the edge of the figure, and breaks only at spaces.

    Parameters
    ----------
    ax : matplotlib Axes
        The text fits its width or, if the text is vertical, its height.
    share : float, default=1
        The part of that length which the text may take. Above 1, it extends over other axes.
    **properties
        As for :class:`matplotlib.text.Text`.
    """

    def __init__(self, ax: Any, share: float = 1, **properties: Any) -> None:
        super().__init__(**properties)
        self._ax = ax
        self._share = share
        self.set_figure(ax.figure)

    @classmethod
    def copy_of(cls, text: Text, ax: Any) -> Self:
        """Return a fitted text with the same words, place and style."""
        fitted = cls(ax, text=text.get_text(), rotation_mode=text.get_rotation_mode())
        fitted.update_from(text)
        fitted.set_position(text.get_position())
        return fitted

    def draw(self, renderer: Any) -> None:
        with self._fitted(renderer):
            super().draw(renderer)

    def get_window_extent(self, renderer: Any = None, dpi: float | None = None) -> Bbox:
        with self._fitted(renderer):
            return super().get_window_extent(renderer, dpi)

    def get_tightbbox(self, renderer: Any = None) -> Bbox:
        """Ask the layout for height only, or it would push the neighbouring axes aside."""
        extent = self.get_window_extent(renderer)
        return Bbox.from_extents(self._ax.bbox.x0, extent.y0, self._ax.bbox.x1, extent.y1)

    @contextmanager
    def _fitted(self, renderer: Any) -> Iterator[None]:
        """Replace the text and its size by fitted ones, until the block ends."""
        text = self.get_text()
        font_size = float(self.get_fontsize())
        room = self._room()
        # The displays escape every dollar sign, so this is a formula that the user added later. A
        # line break could split it.
        is_mathematics = UNESCAPED_DOLLAR.search(text) is not None
        if text.strip() and not is_mathematics and self._length(text, renderer) > room:
            words = WORD_BOUNDARY.split(text)
            longest_word = max(self._length(word, renderer) for word in words)
            if longest_word > room:
                self.set_fontsize(max(MIN_FONT_SIZE, int(font_size * room / longest_word)))
            lines = self._break_lines(text, room, renderer)
            self.set_text("\n".join(line.strip() for line in lines))
        try:
            yield
        finally:
            self.set_text(text)
            self.set_fontsize(font_size)

    def _room(self) -> float:
        """Return the length, in pixels, that a line may have."""
        # An image may leave part of its place empty, and the text can use that too.
        place = self._ax.get_position(original=True).transformed(self._ax.figure.transSubfigure)
        is_vertical = self.get_rotation() == 90
        return self._share * (place.height if is_vertical else place.width)

    def _length(self, text: str, renderer: Any) -> float:
        """Return the length of a text's longest line, in pixels."""
        # A browser draws the wide characters of an SVG file even if no font here has them. Each is
        # as wide as an em dash.
        stand_in = "".join("—" if text_width(character) == 2 else character for character in text)
        unwrapped = Text(
            text=stand_in.strip(), fontproperties=self.get_fontproperties(), figure=self.figure
        )
        return unwrapped.get_window_extent(renderer).width

    def _break_lines(self, text: str, room: float, renderer: Any) -> Iterator[str]:
        """Yield lines that fit. A word is broken only if it is longer than a line."""
        for paragraph in text.splitlines():
            line = ""
            for word in WORD_BOUNDARY.split(paragraph):
                if self._length(line + word, renderer) <= room:
                    line += word
                    continue
                if line:
                    yield line
                *full_lines, line = self._break_word(word, room, renderer)
                yield from full_lines
            yield line

    def _break_word(self, word: str, room: float, renderer: Any) -> list[str]:
        if self._length(word, renderer) <= room:
            return [word]
        first, *others = CHARACTER.findall(word)
        pieces = [first]
        for character in others:
            if self._length(pieces[-1] + character, renderer) <= room:
                pieces[-1] += character
            else:
                pieces.append(character)
        return pieces
