"""An experiment is a list of jobs, and a function that reports on their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run, Trial

T = TypeVar("T")

SMOKE_IMAGE_SIZE = 16


# Compared by identity, so that data cached for one run is not reused by the next.
@dataclass(frozen=True, eq=False)
class Scale:
    """The preset at which an experiment runs, and the folder of its data.

    An experiment gives each setting for the ``small`` and the ``paper`` preset. The ``smoke``
    preset takes the ``small`` settings, and shrinks the grids, the images and the training.
    """

    preset: str
    data_home: Path

    @property
    def is_smoke(self) -> bool:
        """Whether the preset is ``smoke``."""
        return self.preset == "smoke"

    @property
    def is_small(self) -> bool:
        """Whether the preset is ``small``."""
        return self.preset == "small"

    @property
    def is_paper(self) -> bool:
        """Whether the preset is ``paper``."""
        return self.preset == "paper"

    def pick(self, small: T, paper: T) -> T:
        """Return the preset's value of a setting."""
        return paper if self.is_paper else small

    def grid(self, small: Sequence[T], paper: Sequence[T] | None = None) -> Sequence[T]:
        """Return the values to loop over. ``smoke`` takes the first; ``paper`` defaults to all."""
        if self.is_smoke:
            return small[:1]
        if self.is_paper and paper is not None:
            return paper
        return small

    def size(self, small: int, paper: int) -> int:
        """Return the side of the images, in pixels."""
        if self.is_smoke:
            return SMOKE_IMAGE_SIZE
        return self.pick(small, paper)

    def training(self, model: str, small: dict[str, Any], paper: dict[str, Any]) -> dict[str, Any]:
        """Return the parameters of :class:`~skshortcut.TorchClassifier`."""
        if self.is_paper:
            return {"model": model, **paper}
        # A short run has no time to wait for early stopping, so it anneals the learning rate.
        parameters = {"model": model, "schedule": "cosine", "batch_size": 32, **small}
        if self.is_smoke:
            parameters.update(model="small_resnet", max_epochs=2)
        return parameters


class Claim(NamedTuple):
    """A statement that an experiment tests, what was measured, and whether the statement held."""

    claim: str
    measured: str
    held: bool

    @classmethod
    def at_most(cls, claim: str, rates: pd.Series, most: float) -> "Claim":
        """Test that no rate is above ``most``."""
        held = bool(rates.max() <= most)
        return cls(f"{claim}: at most {most:.0%}", _describe_range(rates), held)

    @classmethod
    def at_least(cls, claim: str, rates: pd.Series, least: float) -> "Claim":
        """Test that no rate is below ``least``."""
        held = bool(rates.min() >= least)
        return cls(f"{claim}: at least {least:.0%}", _describe_range(rates), held)


def _describe_range(rates: pd.Series) -> str:
    return f"{rates.min():.1%} to {rates.max():.1%} over {len(rates)} rows"


def tally(claim: str, outcomes: Any, unit: str) -> Claim:
    """Test that every one of the boolean ``outcomes`` is true. ``unit`` says what they count."""
    held = np.asarray(outcomes, dtype=bool)
    return Claim(claim, f"{held.sum()} of {held.size} {unit}", bool(held.all()))


def ordering(claim: str, values: pd.Series) -> Claim:
    """Test that the values increase strictly, in the order given."""
    measured = ", ".join(f"{name} {value:.3g}" for name, value in values.items())
    steps = np.diff(values.to_numpy())
    return Claim(claim, measured, bool((steps > 0).all()))


@dataclass
class Report:
    """The results of an experiment.

    Attributes
    ----------
    table : DataFrame
        The measured numbers, beside the paper's in the columns that start with ``paper_``.
    claims : list of Claim
        Each of the paper's claims, and whether it held.
    figures : dict of matplotlib Figure
        By name, which starts with the number of the paper's figure.
    more_tables : dict of DataFrame
        By the name of their file.
    """

    table: pd.DataFrame
    claims: list[Claim]
    figures: dict[str, Any] = field(default_factory=dict)
    more_tables: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """A reproduction of a paper's table or figure.

    Attributes
    ----------
    jobs : callable
        Lists the models to train.
    report : callable
        Makes the report from the finished jobs, which it gets in the same order.
    """

    jobs: Callable[[Scale], list[Job]]
    report: Callable[[list[Run]], Report]


@dataclass(frozen=True)
class Benchmark:
    """An experiment in two stages: it trains models, and then tries this library on them.

    Attributes
    ----------
    jobs : callable
        Lists the models to train.
    trials : callable
        Lists the measurements to make on the finished jobs.
    report : callable
        Makes the report from the finished jobs and one table of all the trials' rows, which has a
        column for each of their tags.
    """

    jobs: Callable[[Scale], list[Job]]
    trials: Callable[[Scale, list[Run]], list[Trial]]
    report: Callable[[list[Run], pd.DataFrame], Report]


def where(runs: Sequence[Run], **tags: Any) -> list[Run]:
    """Return the runs whose jobs have these tags. ``None`` matches a job without the tag."""
    return [
        run for run in runs if all(run.job.tags.get(name) == value for name, value in tags.items())
    ]
