"""A model's last linear layers as one: reading their inputs, and replacing their weights."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from skshortcut._runtime import SklearnModel, copy_of
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch
from skshortcut.repair._products import Product, watching

Linear = tuple[np.ndarray, np.ndarray]  # weights, with a row for each output, and biases


class Part(NamedTuple):
    """One product, with the names of its parameters.

    A cosine head sets the ``lengths`` of its weights' rows, and keeps only their directions.
    """

    number: int
    weight: str
    bias: str | None
    is_transposed: bool
    lengths: np.ndarray | None

    def matrix(self, model: nn.Module) -> torch.Tensor:
        """Return a view of the weights, with a row for each output."""
        weight = model.get_parameter(self.weight).data
        return weight.T if self.is_transposed else torch.atleast_2d(weight)


@dataclass(frozen=True)
class Head:
    """The logits are the sum of the parts' outputs ``rows``, times ``gains``, plus ``constants``.

    A ``curve`` takes a single logit to the model's own, where those are not in proportion.
    """

    parts: list[Part]
    rows: list[int]
    gains: np.ndarray
    constants: np.ndarray
    curve: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def has_bias(self) -> bool:
        return any(part.bias for part in self.parts)

    def read(self, model: nn.Module) -> Linear:
        """Return the weights of all parts side by side."""
        weights, bias = [], self.constants.copy()
        for part, gain in zip(self.parts, self.gains, strict=True):
            weight = as_numbers(part.matrix(model).flatten(1))[self.rows]
            if part.lengths is not None:
                weight *= part.lengths[self.rows, None] / np.linalg.norm(weight, axis=1)[:, None]
            weights.append(gain[:, None] * weight)
            bias += gain * as_numbers(model.get_parameter(part.bias))[self.rows] if part.bias else 0
        return np.hstack(weights), bias

    def replaced(self, model: nn.Module, linear: Linear, features: np.ndarray) -> nn.Module:
        """Return a copy of the model with these weights."""
        twin, weights, bias = copy_of(model), linear[0], linear[1] - self.constants
        if not self.has_bias:  # the direction in which all features are alike stands in for one
            weights = weights + np.outer(bias, _constant_direction(features))
        for part, gain in zip(self.parts, self.gains, strict=True):
            matrix = part.matrix(twin)
            own, weights = np.hsplit(weights, [matrix[0].numel()])
            own = own / gain[:, None]
            if part.lengths is not None:
                own = _with_lengths(own, part.lengths[self.rows])
            matrix[self.rows] = torch.from_numpy(own).to(matrix).view(-1, *matrix.shape[1:])
            if part.bias:
                values = twin.get_parameter(part.bias).data
                values[self.rows], bias = torch.from_numpy(bias / gain).to(values), 0 * bias
        return twin


@dataclass(frozen=True)
class SklearnHead(Head):
    """The last step of a scikit-learn model, which a logistic regression replaces."""

    @property
    def has_bias(self) -> bool:
        return True

    def read(self, model: Any) -> Linear:
        """Return the weights of a linear classifier."""
        return model.steps[-1].coef_, np.ravel(model.steps[-1].intercept_) + self.constants

    def replaced(self, model: Any, linear: Linear, features: np.ndarray) -> nn.Module:
        """Return a model of the same steps, and a new last one with these weights."""
        old, new = model.steps[-1], LogisticRegression()
        new.coef_, new.intercept_ = linear
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(old, name):
                setattr(new, name, getattr(old, name))
        return model.with_last_step(new)


def as_numbers(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy().copy()


def _constant_direction(features: np.ndarray) -> np.ndarray:
    squares = features.T.astype(float) @ features / len(features)
    ridge = 1e-4 * squares.trace() / len(squares) * np.eye(len(squares))
    return np.linalg.solve(squares + ridge, features.mean(axis=0))


def _with_lengths(weights: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Add one vector to all rows, which changes no probability, so that they have these lengths.

    Where they are too far apart for that, they are shrunk first.
    """
    centred = weights - weights.mean(axis=0)
    if len(weights) == 1 or weights.shape[1] < len(weights):
        return weights
    across = np.linalg.svd(centred, full_matrices=weights.shape[1] == len(weights))[2][-1]
    for shrinking in 0.9 ** np.arange(100):
        rows = shrinking * centred
        lacking = lengths**2 - (rows**2).sum(axis=1)
        rows = rows + np.linalg.lstsq(2 * rows, lacking - lacking.mean(), rcond=1e-9)[0]
        if (left := lengths[0] ** 2 - rows[0] @ rows[0]) >= 0:
            break
    return rows + np.sqrt(max(left, 0)) * across


def read_embeddings(
    reader: ModelReader, model: SklearnModel, images: Images
) -> tuple[np.ndarray, np.ndarray]:
    """Return the images' outputs, and the table that a scikit-learn model is given for them."""
    passes: list[np.ndarray] = []
    embeddings = []

    def collect(_: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        passes.append(as_numbers(inputs[0]))

    def end_batch(batch: Batch) -> None:
        # A lone image may have been repeated.
        embeddings.append(np.concatenate(passes)[: len(batch.pixels)])
        passes.clear()

    with model.embedding.register_forward_pre_hook(collect):
        outputs = reader.read(images, on_batch=end_batch)
    return outputs, np.concatenate(embeddings)


def read_head_inputs(
    reader: ModelReader, images: Images, head: Head | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the images' outputs, and what the head is given for each."""
    if isinstance(reader.module, SklearnModel) and head is not None:
        outputs, embeddings = read_embeddings(reader, reader.module, images)
        return outputs, reader.module.last_step_input(embeddings)

    passes: dict[int, list[np.ndarray]] = {part.number: [] for part in head.parts} if head else {}
    features = []

    def keep(product: Product) -> None:
        if product.number in passes:
            passes[product.number].append(product.inputs.float().numpy(force=True).copy())

    def end(batch: Batch) -> None:
        sides = [np.concatenate(own) for own in passes.values()] or [
            np.empty((len(batch.pixels), 0))
        ]
        features.append(
            np.hstack(sides)[: len(batch.pixels)]
        )  # a lone image may have been repeated
        for own in passes.values():
            own.clear()

    listening: Any = watching(reader.module, keep) if head else nullcontext()
    with listening:
        outputs = reader.read(images, on_batch=end)
    return outputs, np.concatenate(features)
