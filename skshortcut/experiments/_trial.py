"""A finished job, and further measurements that are stored as jobs are."""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import xxhash

from skshortcut.exceptions import ShortcutWarning
from skshortcut.experiments._job import Job, KeptJob, Result, Split, code_digest


def columns_of(rows: Sequence[Mapping[str, Any]]) -> Result:
    """Turn a trial's rows into the plain arrays that are stored."""
    return {name: np.array(values.tolist()) for name, values in pd.DataFrame(rows).items()}


class Run(NamedTuple):
    """A job with its result."""

    job: Job
    result: Result

    @property
    def layers(self) -> list[str]:
        return self.result["layers"].tolist()

    @property
    def digest(self) -> str:
        return self.job.key

    def number(self, key: str) -> float:
        """Return a measure or, where it has a value per image, its mean over those defined."""
        return float(pd.Series(np.ravel(self.result[key])).mean())

    def model(self) -> tuple[Any, Any]:
        """Rebuild a ``KeptJob``'s model, and return it with its ``preprocess``."""
        if not isinstance(self.job, KeptJob):
            raise TypeError("This job did not keep its weights.")
        model = self.job.untrained()
        stored = {key: torch.tensor(self.result[f"weights/{key}"]) for key in model.state_dict()}
        model.load_state_dict(stored)
        return model, self.job.classifier().preprocess


@dataclass(frozen=True, eq=False)
class Trial:
    """A measurement that is stored and resumed as a job is: ``function(tags, **inputs)``."""

    tags: Mapping[str, Any]
    function: Callable[..., Result]
    inputs: Mapping[str, Split | Run] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """A hash of the function, its tags and inputs, and the code."""
        digests = {name: given.digest for name, given in self.inputs.items()}
        described = [self.function.__name__, dict(self.tags), digests, code_digest()]
        return xxhash.xxh3_128_hexdigest(json.dumps(described, sort_keys=True).encode())

    def run(self) -> Result:
        """Measure. The audits' own warnings are part of what is measured, so they are not shown."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ShortcutWarning)
            return self.function(self.tags, **self.inputs)
