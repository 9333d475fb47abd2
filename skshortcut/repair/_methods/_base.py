"""The interface of a method of repair, and of what it fits."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skshortcut.repair._linear import Linear
from skshortcut.repair._problem import RepairProblem, ScoredImages
from skshortcut.repair._training import Trainer

# Without an attribute, an image's weight falls with the probability of its label at this rate:
# gamma of Qiu et al. (2023).
ERROR_WEIGHT = 4


@dataclass(frozen=True)
class NewHead:
    """A classifier of the original's features."""

    linear: Linear

    def logits(self, images: ScoredImages) -> np.ndarray:
        """Score some images."""
        return self.linear.logits(images.features)


@dataclass(frozen=True)
class NewNetwork:
    """A trained copy of the original."""

    trainer: Trainer

    def logits(self, images: ScoredImages) -> np.ndarray:
        """Score some images."""
        return self.trainer.logits_of(images.images)


Candidate = NewHead | NewNetwork


class RepairMethod(ABC):
    """One way to make a model rely less on a cue."""

    name: ClassVar[str]
    uses_edits: ClassVar[bool] = False

    def __init__(self, problem: RepairProblem) -> None:
        self.problem = problem

    @property
    @abstractmethod
    def trains_network(self) -> bool:
        """Whether ``fit`` returns a ``NewNetwork``, which is slow."""

    @abstractmethod
    def obstacle(self) -> str | None:
        """Say why the method cannot be used, in words that can follow "since"."""

    def reason_to_pass_over(self, succeeded: Collection[str]) -> str | None:
        """Say why ``"auto"`` need not try the method, given those that have ``succeeded``."""
        return None

    @abstractmethod
    def fit(self, rows: np.ndarray, offsets: np.ndarray) -> Candidate:
        """Fit on the real images at ``rows``, with the classes equally common.

        A network is trained to add ``offsets``, of shape ``(n_classes,)``, to those logits. They
        are zero unless it has no head to take them later.
        """

    def _obstacle_to_weighting(self) -> str | None:
        """Say why the cue cannot be removed by weighting the images, if it cannot."""
        cells = self.problem.cells
        if cells.is_confounded:
            return "no label has two values of the attribute"
        if cells.attribute is None and self.problem.cues.is_pointed_at:
            return "it needs an attribute"
        return None

    def _obstacle_to_new_head(self) -> str | None:
        if self.problem.head is not None:
            return None
        if self.problem.is_sklearn:
            return "the model's scores are not those of a last step that can be replaced"
        return (
            "no linear layer was found to give the model's scores. Name its last layer with "
            "layer=, and 'fine_tune' or 'edit' trains that alone"
        )

    def _obstacle_to_training(self) -> str | None:
        if self.problem.is_sklearn:
            return "a scikit-learn model has no network to train"
        if self.problem.reader.description.bags:
            return "a model of bags is repaired in its last layer only"
        return None

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        """Weight some images so that the cells, or else the model's errors, count alike."""
        cells = self.problem.cells
        if cells.attribute is not None:
            return cells.weights(rows)
        labels = cells.labels[rows]
        label_probabilities = np.exp(self.problem.real.logits[rows, labels])
        weights = np.exp(-ERROR_WEIGHT * label_probabilities)
        weights /= np.bincount(labels, weights)[labels]
        return weights / weights.mean()
