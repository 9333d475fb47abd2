"""Small pieces of English, which know nothing of an audit."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Summary = dict[str, Any]  # an audit's or a comparison's results, as its JSON has them
Row = Mapping[str, Any]  # of one of its tables

MAX_LISTED = 5  # a reader skips a longer list


def joined(items: Iterable[str], conjunction: str = "and", most: int = MAX_LISTED) -> str:
    """Join items as a sentence does. Of more than ``most``, the last ones are only counted."""
    shown = list(items)
    if len(shown) > most:
        n_named = most - 1
        shown = [*shown[:n_named], f"{len(shown) - n_named} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}"


def first_few(sentences: Sequence[str], most: int, where: str) -> list[str]:
    """Keep at most ``most`` sentences. If some are left out, the last says ``where`` they are."""
    if len(sentences) <= most:
        return list(sentences)
    n_kept = most - 1
    return [*sentences[:n_kept], f"{len(sentences) - n_kept} more are listed {where}."]


def attributed(sentences_by_name: Mapping[str, Sequence[str]]) -> list[str]:
    """Give each sentence once, and say whom it is about unless it is about all."""
    names_by_sentence: dict[str, list[str]] = {}
    for name, sentences in sentences_by_name.items():
        for text in distinct(sentences):
            names_by_sentence.setdefault(text, []).append(name)

    particular = []
    general = []
    for text, names in names_by_sentence.items():
        if len(names) == len(sentences_by_name):
            general.append(text)
        else:
            particular.append(f"For {joined(names, most=len(names))}: {text}")
    return particular + general


def distinct(items: Iterable[Any]) -> list[Any]:
    """Drop the repeats, and keep the order."""
    return list(dict.fromkeys(items))


def counted(number: float, noun: str) -> str:
    """Say "1 image" or "1,200 images"."""
    ending = "" if number == 1 else "s"
    return f"{number:,.0f} {noun}{ending}"


def capitalised(text: str) -> str:
    """Start with a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]


def sentence(clause: str) -> str:
    """Give a clause a capital and a full stop."""
    return f"{capitalised(clause)}."


def figure(value: float, measure: str) -> str:
    """Write an AUC as 0.85, and any rate as 85%."""
    return f"{value:.2f}" if measure == "auc" else f"{value:.0%}"


def difference(value: float, measure: str) -> str:
    """Write a difference in the unit of its figures: 0.12 in an AUC, and 12 points in a rate."""
    hundredths = round(100 * value)
    if measure == "auc":
        return f"{hundredths / 100:.2f}"
    return counted(hundredths, "point")


def at_least(bound: float, measure: str) -> str:
    """Write a lower bound on a difference. It is rounded down, so that it stays true."""
    return difference(math.floor(100 * bound) / 100, measure)


def at_most(bound: float, measure: str) -> str:
    """Write an upper bound on a difference. It is rounded up, so that it stays true."""
    return difference(math.ceil(100 * bound) / 100, measure)
