"""Users' names as matplotlib text: escaped, shortened, and in a font that has their characters."""

import re
from functools import cache
from typing import Any

# Longer tick labels would leave too little room for the plot.
MAX_NAME_LENGTH = 22


def escape_text(text: Any) -> str:
    """Escape text, so that matplotlib neither reads it as mathematics nor hides it in a legend."""
    escaped = str(text).replace("$", r"\$")
    if escaped.startswith("_"):  # a legend skips such labels
        return f" {escaped}"
    return escaped


def shorten_name(name: str) -> str:
    """Cut a long name at the front, since similar names differ at the end."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    tail_length = MAX_NAME_LENGTH - 1
    return f"…{name[-tail_length:]}"


def shorten_layer_name(name: str) -> str:
    """Abbreviate a layer's parent modules, "denseblock3" to "d3", until its name is short."""
    parts = name.split(".")
    for position, parent in enumerate(parts[:-1]):
        if len(".".join(parts)) <= MAX_NAME_LENGTH:
            break
        initial = parent[:1]
        number = re.sub(r"^\D+", "", parent[1:])
        parts[position] = initial + number
    return shorten_name(".".join(parts))


def add_fallback_fonts(figure: Any) -> None:
    """Add installed fonts to each text of a figure whose font lacks some of its characters."""
    from matplotlib import font_manager
    from matplotlib.text import Text

    for text in figure.findobj(Text):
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
