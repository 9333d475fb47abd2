"""The recording step: where scores come from. Only this package runs a model or reads an image."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from skshortcut._runtime import Classes
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._observations import Task
from skshortcut.audit._records import Examination, Recording, Subject
from skshortcut.audit._settings import Settings
from skshortcut.exceptions import Problem


class Source(Protocol):
    """A model with its images, or saved scores.

    Attributes
    ----------
    given : object
        The images or the scores as the user passed them.
    output_names : list or None
        The names of the model's outputs, if they have any.
    files : sequence of str or None
        Each image's file.
    problems : list of Problem
        Problems with the input that were found before the audit began.
    """

    given: Any
    subject: Subject
    n_images: int
    n_outputs: int
    output_names: list[Any] | None
    files: Any
    problems: list[Problem]

    def matched(self, values: Any, name: str) -> Any:
        """Return values that are given for each image, in the order of the images."""

    def labels(self, y: Any) -> np.ndarray:
        """Return one class for each image."""

    def read_classes(self, labels: np.ndarray) -> Classes:
        """Match the labels to the outputs."""

    def record(self, tasks: Sequence[Task], settings: Settings) -> Recording:
        """Return the outputs for all images."""

    def examine(self, evidence: Mapping[str, Evidence]) -> Mapping[str, Examination]:
        """For each task, edit the images and read the layers, where the source allows it."""
