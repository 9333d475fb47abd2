"""Matching the columns of scores to classes or findings, by name."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError


def _key(name: Any) -> str:
    """Reduce a name to lower-case words; a sign is a word too, as in HER2+ and -1."""
    text = unicodedata.normalize("NFKC", str(name))
    return " ".join(re.findall(r"[^\W_]+|\+|-(?!\w)|(?<![^\W_])-(?=\d)", text.casefold()))


def _without_shared_words(keys: list[str]) -> list[str]:
    words = [key.split() for key in keys]
    start, end = (
        next((i for i, same in enumerate(zip(*ordered, strict=False)) if len(set(same)) > 1), 0)
        for ordered in (words, map(reversed, words))
    )
    return [" ".join(w[start : len(w) - end]) or key for w, key in zip(words, keys, strict=True)]


def mentioned(column: Any, names: Sequence[Any]) -> int | None:
    """Return the position of the longest name that stands as words in a column's name.

    Numbers do not count, since ``run_1`` says nothing of class 1.
    """
    keys = [_key(name) for name in names]
    found = [
        key for key in keys if re.search(r"[^\W\d]", key) and f" {key} " in f" {_key(column)} "
    ]
    return keys.index(max(found, key=len)) if found else None


def match_columns(columns: Sequence[Any], names: Sequence[Any]) -> list[int] | None:
    """Return each name's column, whatever their case, order or common affix.

    ``None`` means that no name matches, so that the columns go by position.
    """
    have = [_key(column).replace(" ", "") for column in columns]
    wanted = [_key(name) for name in names]
    for keys in (wanted, _without_shared_words(wanted)):
        keys = [key.replace(" ", "") for key in keys]
        affixes = {
            (column[:at], column[at + len(keys[0]) :])
            for column in have
            for at in range(len(column))
            if column.startswith(keys[0], at)
        }
        spelled = [[f"{before}{key}{after}" for key in keys] for before, after in affixes]
        whole = [keys] if keys in spelled and set(keys) <= set(have) else spelled
        whole = [own for own in whole if sorted(c for c in have if c in own) == sorted(set(own))]
        if len(whole) == 1 and len(set(keys)) == len(keys):
            return [have.index(column) for column in whole[0]]
    hints = [mentioned(column, _without_shared_words(wanted)) for column in columns]
    if all(hints.count(position) == 1 for position in range(len(names))):
        return [hints.index(position) for position in range(len(names))]
    if any(hint not in (None, position) for position, hint in enumerate(hints)):
        raise InputError(
            f"The scores' names, {listing(columns, 20)}, match only some of {listing(names, 20)}, "
            "or match them twice. Rename the columns so that each holds one of those names.",
            "scores",
        )
    return None
