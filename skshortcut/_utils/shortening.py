"""Shortening users' names for pages and figures, so that no two of them become one."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

ELLIPSIS = "…"


def text_width(text: str) -> int:
    """Return the width of a text in columns: two for a character such as 病, none for an accent."""
    return sum(_character_width(character) for character in text)


def shorten_names(names: Iterable[Any], max_width: int) -> dict[str, str]:
    """Return a short form of each name, by ``str(name)``. Different names get different forms.

    Pass all names that a reader could confuse, such as every value of an attribute, and not only
    those that are shown. Their order does not matter.

    A name that fits in ``max_width`` columns is kept, and a longer one loses its middle. Names that
    would then look alike show the place at which they differ. Any that still do are numbered.

    Examples
    --------
    >>> names = [f"University Hospital, {side} Campus, Radiology" for side in ("North", "South")]
    >>> list(shorten_names(names, 24).values())
    ['Univer…North Ca…adiology', 'Univer…South Ca…adiology']
    """
    full_names = sorted({str(name) for name in names})
    short_names = {name: _cut_middle(name, max_width) for name in full_names}

    for lookalikes in _find_lookalikes(short_names):
        shared_start = _shared_start(lookalikes)
        for name in lookalikes:
            short_names[name] = _cut_around_difference(name, shared_start, max_width)

    for lookalikes in _find_lookalikes(short_names):
        numbers = count(1)
        for name in lookalikes:
            # This includes the name's own short form, so every lookalike gets a number.
            taken = set(short_names.values())
            while short_names[name] in taken:
                suffix = f" #{next(numbers)}"
                short_names[name] = _cut_middle(name, max_width - len(suffix)) + suffix
    return short_names


def _find_lookalikes(short_names: dict[str, str]) -> list[list[str]]:
    """Return the groups of names that share a short form, leaving out any name that is whole."""
    names_by_form = defaultdict(list)
    for name, short_name in short_names.items():
        names_by_form[short_name].append(name)
    return [
        [name for name in names if name != short_name]
        for short_name, names in names_by_form.items()
        if len(names) > 1
    ]


def _shared_start(names: list[str]) -> str:
    """Return the longest text with which all the names start."""
    shared = ""
    for characters in zip(*names, strict=False):
        if len(set(characters)) > 1:
            break
        shared += characters[0]
    return shared


def _cut_middle(name: str, max_width: int) -> str:
    if text_width(name) <= max_width:
        return name
    start = _keep_start(name, max_width // 2)
    end = _keep_end(name, max_width - text_width(start + ELLIPSIS))
    return start + ELLIPSIS + end


def _cut_around_difference(name: str, shared_start: str, max_width: int) -> str:
    """Keep a little of the name's start, and go on from the word in which it first differs."""
    start = _keep_start(name, max_width // 4) + ELLIPSIS
    start_of_word = _keep_end(_last_word(shared_start), max_width // 4)
    rest = start_of_word + name.removeprefix(shared_start)
    return start + _cut_middle(rest, max_width - text_width(start))


def _last_word(text: str) -> str:
    """Return the letters and digits that end a text. A wide character, such as 病, is not one."""
    start = len(text)
    while start > 0 and _is_narrow_letter_or_digit(text[start - 1]):
        start -= 1
    return text[start:]


def _keep_start(text: str, max_width: int) -> str:
    width = 0
    for position, character in enumerate(text):
        width += _character_width(character)
        if width > max_width:
            return text[:position]
    return text


def _keep_end(text: str, max_width: int) -> str:
    end = _keep_start(text[::-1], max_width)[::-1]
    while end and _character_width(end[0]) == 0:  # an accent whose letter was cut off
        end = end[1:]
    return end


def _is_narrow_letter_or_digit(character: str) -> bool:
    return character.isalnum() and _character_width(character) == 1


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):  # combining marks, and joiners
        return 0
    if unicodedata.east_asian_width(character) in ("W", "F"):  # wide, and full-width
        return 2
    return 1
