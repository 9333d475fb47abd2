"""Users' names as matplotlib text: escaped, shortened, and in a font that has their characters."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from skshortcut._utils.shortening import shorten_names, text_width

# In characters. A longer name would leave too little room for the plot in a figure 3.3 inches wide.
MAX_NAME_WIDTH = 20


def escape_text(text: Any) -> str:
    """Escape text, so that matplotlib neither reads it as mathematics nor hides it in a legend."""
    escaped = str(text).replace("$", r"\$")
    if escaped.startswith("_"):  # a legend skips such labels
        return f" {escaped}"
    return escaped


def name_labels(names: Iterable[Any], max_width: int = MAX_NAME_WIDTH) -> list[str]:
    """Return a short, escaped label for each name. Different names get different labels."""
    full_names = [str(name) for name in names]
    short_names = shorten_names(full_names, max_width)
    return [escape_text(short_names[name]) for name in full_names]


def layer_labels(layer_names: Sequence[str]) -> list[str]:
    """Return a label for each layer, with its parent modules abbreviated if that is unambiguous."""
    abbreviations = [abbreviate_parents(name) for name in layer_names]
    if len(set(abbreviations)) < len(set(layer_names)):
        return name_labels(layer_names)
    return name_labels(abbreviations)


def abbreviate_parents(layer_name: str) -> str:
    """Abbreviate a layer's parent modules, "denseblock3" to "d3", until its name is short."""
    parts = layer_name.split(".")
    for position, parent in enumerate(parts[:-1]):
        if text_width(".".join(parts)) <= MAX_NAME_WIDTH:
            break
        initial = parent[:1]
        number = re.sub(r"^\D+", "", parent[1:])
        parts[position] = initial + number
    return ".".join(parts)


def add_fallback_fonts(ax: Any) -> None:
    """Add installed fonts to each text of the axes whose font lacks some of its characters."""
    from matplotlib import font_manager
    from matplotlib.text import Text

    for text in ax.findobj(Text):
        if text.get_text().isascii():
            continue
        font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        available = {chr(code) for code in font.get_charmap()}
        missing = set(text.get_text()) - available - {"\n"}
        families = {_find_font_family(character) for character in missing}
        fallbacks = sorted(family for family in families if family is not None)
        text.set_fontfamily([*text.get_fontfamily(), *fallbacks])


@cache
def _find_font_family(character: str) -> str | None:
    """Return an installed font family that has the character, a sans-serif one if possible."""
    from matplotlib import font_manager

    entries = font_manager.fontManager.ttflist
    for entry in sorted(entries, key=lambda entry: ("Sans" not in entry.name, entry.name)):
        if "Last Resort" in entry.name:  # it draws a box for every character
            continue
        try:
            font = font_manager.get_font(entry.fname)
        except (OSError, RuntimeError):  # matplotlib still lists fonts that were uninstalled
            continue
        if font.get_char_index(ord(character)):
            return entry.name
    return None
