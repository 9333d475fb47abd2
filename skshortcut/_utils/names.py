"""Matching the columns of scores to classes, or to the labels of a multilabel task, by name."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

# Signs count as words, since they are all that tells HER2+ from HER2-, and 1 from -1.
WORD = re.compile(
    r"""
    [^\W_]+              # letters and digits
    | \+                 # a plus sign
    | -(?!\w)            # a minus sign that ends a word
    | (?<![^\W_])-(?=\d) # a minus sign that starts a number
    """,
    re.VERBOSE,
)
LETTER = re.compile(r"[^\W\d_]")  # of any alphabet


def match_columns(columns: Sequence[Any], names: Sequence[Any]) -> list[int] | None:
    """Return the position in ``columns`` of each of the class ``names``.

    Case, punctuation and order are ignored. These rules are tried in turn:

    1. The columns are the names, perhaps all with one prefix and suffix (``prob_cat``).
    2. The same, without the words that all names share (``score_cat`` for ``label_cat``).
    3. Each name is mentioned by exactly one column (``cat prob`` beside ``p_dog``).

    If none holds, the result is ``None``, and the caller matches by position. An error is raised
    instead if a column mentions a class other than the one at its position.
    """
    full_names = [_normalize(name) for name in names]
    short_names = _without_shared_words(full_names)
    for candidate_names in (full_names, short_names):
        positions = _match_with_common_affixes(columns, candidate_names)
        if positions is not None:
            return positions

    # For each column, the index of the class that it mentions, or None.
    mentioned = [find_mentioned_name(column, short_names) for column in columns]
    class_indices = range(len(names))
    if all(mentioned.count(class_index) == 1 for class_index in class_indices):
        return [mentioned.index(class_index) for class_index in class_indices]

    for position, class_index in enumerate(mentioned):
        if class_index is not None and class_index != position:
            raise InputError(
                f"The scores' names, {listing(columns, 20)}, match only some of "
                f"{listing(names, 20)}, or match them twice. Rename the columns so that each "
                "holds one of those names.",
                "scores",
            )
    return None


def find_mentioned_name(column: Any, names: Sequence[Any]) -> int | None:
    """Return the position of the longest name that occurs as whole words in a column's name.

    Names without a letter never match, since ``run_1`` says nothing about class 1. The result is
    ``None`` if no name occurs.
    """
    # With a space on each side, a substring can only match whole words.
    column_words = f" {_normalize(column)} "
    normalized = [_normalize(name) for name in names]
    matches = [name for name in normalized if LETTER.search(name) and f" {name} " in column_words]
    if not matches:
        return None
    return normalized.index(max(matches, key=len))


def _normalize(name: Any) -> str:
    """Reduce a name to lower-case words, separated by single spaces."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return " ".join(WORD.findall(text))


def _without_shared_words(names: list[str]) -> list[str]:
    """Drop the words with which all normalised names start or end.

    A name that has no other words is left whole.
    """
    word_lists = [name.split() for name in names]
    n_leading = _count_shared_words(word_lists)
    n_trailing = _count_shared_words([words[::-1] for words in word_lists])

    short_names = []
    for name, words in zip(names, word_lists, strict=True):
        remaining = words[n_leading : len(words) - n_trailing]
        short_names.append(" ".join(remaining) if remaining else name)
    return short_names


def _count_shared_words(word_lists: list[list[str]]) -> int:
    """Count the words with which all lists start.

    If those are the whole of one list, as in "mass" and "mass effect", the result is 0.
    """
    for position, words in enumerate(zip(*word_lists, strict=False)):
        if len(set(words)) > 1:
            return position
    return 0


def _match_with_common_affixes(columns: Sequence[Any], names: list[str]) -> list[int] | None:
    """Return each normalised name's column, if exactly one prefix and suffix fit all names."""
    # Spaces are removed, so that "probNormal" is read as "prob" followed by "normal".
    column_keys = [_normalize(column).replace(" ", "") for column in columns]
    name_keys = [name.replace(" ", "") for name in names]
    if len(set(name_keys)) < len(name_keys):
        return None  # two names cannot be told apart

    # An affix that fits all names fits the first, so only those need to be tried.
    affixes = _affixes_around(name_keys[0], column_keys)
    no_affix = ("", "")
    if no_affix in affixes and set(name_keys) <= set(column_keys):
        affixes = {no_affix}  # exact names take precedence

    matches = []
    for prefix, suffix in affixes:
        expected_keys = [prefix + key + suffix for key in name_keys]
        if all(column_keys.count(key) == 1 for key in expected_keys):
            matches.append([column_keys.index(key) for key in expected_keys])
    return matches[0] if len(matches) == 1 else None


def _affixes_around(name: str, columns: list[str]) -> set[tuple[str, str]]:
    """Return the text before and after each occurrence of ``name`` in any column."""
    affixes = set()
    for column in columns:
        for start in range(len(column)):
            if column.startswith(name, start):
                affixes.add((column[:start], column[start + len(name) :]))
    return affixes
