"""An experiment is a list of jobs, and a way to report on their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from skshortcut.experiments._job import Job, Result

T = TypeVar("T")
PRESETS = ("smoke", "small", "paper")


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


class Run(NamedTuple):
    """A job with its result."""

    job: Job
    result: Result

    @property
    def layers(self) -> list[str]:
        return self.result["layers"].tolist()

    def number(self, key: str) -> float:
        """Return a measure or, where it has a value per image, its mean over those defined."""
        return float(pd.Series(np.ravel(self.result[key])).mean())


class Claim(NamedTuple):
    """What a paper says, the test that it was put to, and what came out."""

    claim: str
    measured: str
    held: bool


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
    """

    table: pd.DataFrame
    claims: list[Claim]
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """The jobs at a scale, any further jobs that need their results, and the report on all."""

    jobs: Callable[[Scale], list[Job]]
    report: Callable[[list[Run]], Report]
    follow_up: Callable[[Scale, list[Run]], list[Job]] = lambda scale, runs: []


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
