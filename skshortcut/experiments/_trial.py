"""Finished jobs, and trials: measurements on finished jobs, which are stored as jobs are."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from skshortcut.exceptions import ShortcutWarning
from skshortcut.experiments._job import Job, JobWithWeights, Result, Split, storage_key


class Run(NamedTuple):
    """A job with its result."""

    job: Job
    result: Result

    @property
    def layers(self) -> list[str]:
        """The names of the layers at which depth was measured."""
        return self.result["layers"].tolist()

    @property
    def digest(self) -> str:
        """A hash that identifies the run as the input of a trial."""
        return self.job.key

    def number(self, key: str) -> float:
        """Return a measure. Of one with a value for each image, return the mean, ignoring NaN."""
        values = pd.Series(np.ravel(self.result[key]))
        return float(values.mean())

    def model(self) -> tuple[Any, Any]:
        """Rebuild a ``JobWithWeights``'s trained network, and return it with its ``preprocess``."""
        if not isinstance(self.job, JobWithWeights):
            raise TypeError("This job did not keep its weights.")
        model = self.job.untrained()
        weights = {key: torch.tensor(self.result[f"weights/{key}"]) for key in model.state_dict()}
        model.load_state_dict(weights)
        return model, self.job.classifier().preprocess


@dataclass(frozen=True, eq=False)
class Trial:
    """A call of ``function(tags, **inputs)``, which is stored and resumed as a job is.

    Attributes
    ----------
    tags : dict
        The trial's settings. They also name its rows in tables.
    function : callable
        Returns a table, as a dict of arrays of equal length; see :func:`columns_of`.
    inputs : dict of Split or Run
        The images and the trained models that the function needs.
    """

    tags: Mapping[str, Any]
    function: Callable[..., Result]
    inputs: Mapping[str, Split | Run] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """A hash of the function's name, its tags and inputs, and the code."""
        digests = {name: value.digest for name, value in self.inputs.items()}
        return storage_key([self.function.__name__, dict(self.tags), digests])

    def run(self) -> Result:
        """Call the function."""
        with warnings.catch_warnings():
            # Trials give the library hard cases on purpose, so its warnings are expected.
            warnings.simplefilter("ignore", ShortcutWarning)
            return self.function(self.tags, **self.inputs)


def columns_of(rows: Sequence[Mapping[str, Any]]) -> Result:
    """Turn a trial's rows into an array for each column, which can be stored without pickle."""
    table = pd.DataFrame(rows)
    return {name: np.array(column.tolist()) for name, column in table.items()}
