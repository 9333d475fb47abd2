"""An experiment is a list of jobs, and a way to report on their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run, Trial

T = TypeVar("T")


@dataclass(frozen=True, eq=False)  # so that data cached for one run is not reused by the next
class Scale:
    """A preset, and the folder of its data. ``smoke`` is ``small``, shrunk and on made-up data."""

    preset: str
    data_home: Path

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    def pick(self, small: T, paper: T) -> T:
        """Choose a setting."""
        return paper if self.is_paper else small

    def grid(self, small: Sequence[T], paper: Sequence[T] | None = None) -> Sequence[T]:
        """Choose the values to repeat over; a smoke run takes only the first."""
        return small[:1] if self.preset == "smoke" else self.pick(small, paper or small)

    def size(self, small: int, paper: int) -> int:
        """Choose the side of the images."""
        return 16 if self.preset == "smoke" else self.pick(small, paper)

    def training(self, model: str, small: dict[str, Any], paper: dict[str, Any]) -> dict[str, Any]:
        """Choose the trainer's parameters. Short runs anneal, as they cannot wait to stop early."""
        if self.is_paper:
            return {"model": model} | paper
        short = {"model": model, "schedule": "cosine", "batch_size": 32} | small
        return (
            short | {"model": "small_resnet", "max_epochs": 2} if self.preset == "smoke" else short
        )


class Claim(NamedTuple):
    """What a paper says, the test that it was put to, and what came out."""

    claim: str
    measured: str
    held: bool

    @classmethod
    def at_most(cls, claim: str, rates: pd.Series, most: float) -> "Claim":
        """Judge a claim that no row's rate is above a target."""
        return cls(f"{claim}: at most {most:.0%}", _span(rates), bool(rates.max() <= most))

    @classmethod
    def at_least(cls, claim: str, rates: pd.Series, least: float) -> "Claim":
        """Judge a claim that no row's rate is below a target."""
        return cls(f"{claim}: at least {least:.0%}", _span(rates), bool(rates.min() >= least))


def _span(rates: pd.Series) -> str:
    return f"{rates.min():.1%} to {rates.max():.1%} over {len(rates)} rows"


@dataclass
class Report:
    """What an experiment found.

    Attributes
    ----------
    table : DataFrame
        Our numbers, beside the paper's in the columns that start with ``paper_``.
    claims : list of Claim
        Each of the paper's claims, and whether it held.
    figures : dict of matplotlib Figure
        By the number of the paper's figure.
    more_tables : dict of DataFrame
        By the name of their file.
    """

    table: pd.DataFrame
    claims: list[Claim]
    figures: dict[str, Any] = field(default_factory=dict)
    more_tables: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """The jobs at a scale, and the report on them."""

    jobs: Callable[[Scale], list[Job]]
    report: Callable[[list[Run]], Report]


@dataclass(frozen=True)
class Benchmark:
    """The models at a scale, the trials on them, and the report on the models and the trials' rows.

    A trial returns columns of equal length, to which its tags are added.
    """

    jobs: Callable[[Scale], list[Job]]
    trials: Callable[[Scale, list[Run]], list[Trial]]
    report: Callable[[list[Run], pd.DataFrame], Report]


def where(runs: Sequence[Run], **tags: Any) -> list[Run]:
    """Keep the runs with these tags."""
    return [run for run in runs if all(run.job.tags.get(key) == tags[key] for key in tags)]


def tally(claim: str, outcomes: Any, unit: str) -> Claim:
    """Judge a claim that must hold in every one of several cases."""
    held = np.asarray(outcomes, dtype=bool)
    return Claim(claim, f"{held.sum()} of {held.size} {unit}", bool(held.all()))


def ordering(claim: str, values: pd.Series) -> Claim:
    """Judge a claim that some values rise, in the order given."""
    shown = ", ".join(f"{name} {value:.3g}" for name, value in values.items())
    return Claim(claim, shown, bool((np.diff(values.to_numpy()) > 0).all()))
