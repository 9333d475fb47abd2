"""The *head* of a model: the linear classifier that turns its last features into its logits."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import nn

from skshortcut._runtime import copy_of
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch
from skshortcut.repair._linear import Linear
from skshortcut.repair._products import Product, watching_products

# Rows of a cosine head that are too far apart are shrunk by each of these in turn, until they fit.
SHRINKING_FACTORS = 0.9 ** np.arange(100)


class Head(Protocol):
    """Reads the last features of a model, and replaces the classifier that follows them."""

    def read(self, reader: ModelReader, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Return the images' outputs, and their features, of shape ``(n_images, n_features)``."""

    def linear_of(self, model: nn.Module) -> Linear | None:
        """Return the model's own classifier, or ``None`` if that is not linear."""

    def with_linear(self, model: nn.Module, linear: Linear, features: np.ndarray) -> nn.Module:
        """Return a copy of the model with this classifier. ``features`` are typical inputs."""

    def logit_for(self, margin: float) -> float:
        """Return the log odds of class 1 from the head at which the model gives this margin."""


class HeadLayer(NamedTuple):
    """One linear layer of a head.

    Attributes
    ----------
    position : int
        Its place among the products of a forward pass, counted from the end.
    weight_name, bias_name : str
        The names of its parameters. It may have no bias.
    is_transposed : bool
        Whether the weights are stored with a column for each output.
    row_lengths : ndarray of shape (n_outputs,), or None
        The lengths to which a cosine head scales its weights before it uses them.
    """

    position: int
    weight_name: str
    bias_name: str | None
    is_transposed: bool
    row_lengths: np.ndarray | None

    def weight_of(self, model: nn.Module) -> torch.Tensor:
        """Return a view of the weights, with a row for each output."""
        weight = model.get_parameter(self.weight_name).data
        return weight.T if self.is_transposed else torch.atleast_2d(weight)


@dataclass(frozen=True)
class TorchHead:
    """A ``Head`` whose logits are ``gain`` times the sum of some layers' outputs, plus constants.

    Attributes
    ----------
    layers : list of HeadLayer
        One, or two that are averaged. Their features are joined side by side.
    outputs : list of int
        The layers' outputs that are used: one for each class, or a single one for two classes.
    gain : float
        What the model multiplies the layers' outputs by, as with a temperature.
    constants : ndarray of shape (len(outputs),)
    curve : tuple of two ndarrays, or None
        For a single output: some rising logits, and the model's margin at each. They differ where
        the model moves its score to an operating point.
    """

    layers: list[HeadLayer]
    outputs: list[int]
    gain: float
    constants: np.ndarray
    curve: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def has_bias(self) -> bool:
        """Whether a bias can move the logits."""
        return any(layer.bias_name for layer in self.layers)

    @property
    def parameter_names(self) -> list[str]:
        """The names of the weights and the biases."""
        biases = [layer.bias_name for layer in self.layers if layer.bias_name]
        return [layer.weight_name for layer in self.layers] + biases

    def read(self, reader: ModelReader, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Return the images' outputs, and their features."""
        collector = FeatureCollector()

        def collect(products: list[Product]) -> None:
            inputs = [products[layer.position].inputs for layer in self.layers]
            collector.add(torch.hstack(inputs).float())

        with watching_products(reader.module, collect):
            outputs = reader.read(images, on_batch=collector.end_batch)
        return outputs, collector.features()

    def linear_of(self, model: nn.Module) -> Linear:
        """Return the model's own classifier."""
        weights = []
        biases = self.constants.copy()
        for layer in self.layers:
            weight = as_float64(layer.weight_of(model).flatten(1))[self.outputs]
            if layer.row_lengths is not None:
                stored_lengths = np.linalg.norm(weight, axis=1)
                weight *= (layer.row_lengths[self.outputs] / stored_lengths)[:, None]
            weights.append(self.gain * weight)
            if layer.bias_name:
                biases += self.gain * as_float64(model.get_parameter(layer.bias_name))[self.outputs]
        return Linear.from_rows(np.hstack(weights), biases)

    def with_linear(self, model: nn.Module, linear: Linear, features: np.ndarray) -> nn.Module:
        """Return a copy of the model with this classifier."""
        weights, biases = linear.to_rows(len(self.outputs))
        weights = weights / self.gain
        biases = (biases - self.constants) / self.gain
        bias_names = [layer.bias_name for layer in self.layers if layer.bias_name]
        if not bias_names:
            weights = weights + np.outer(biases, _constant_direction(features))

        model = copy_of(model)
        for name in bias_names:
            bias = model.get_parameter(name).data
            bias[self.outputs] = torch.from_numpy(biases / len(bias_names)).to(bias)
        for layer in self.layers:
            stored = layer.weight_of(model)
            # Take this layer's columns, and leave the rest for the next.
            weight, weights = np.hsplit(weights, [stored[0].numel()])
            if layer.row_lengths is not None:
                weight = _with_row_lengths(weight, layer.row_lengths[self.outputs])
            stored[self.outputs] = torch.from_numpy(weight).to(stored).view(-1, *stored.shape[1:])
        return model

    def logit_for(self, margin: float) -> float:
        """Return the log odds of class 1 from the head at which the model gives this margin."""
        if self.curve is None:
            return margin
        logits, margins = self.curve
        return margin + float(np.interp(margin, margins, logits - margins))


class FeatureCollector:
    """Joins the features of the forward passes that score a set of images."""

    def __init__(self) -> None:
        self._passes: list[np.ndarray] = []
        self._batches: list[np.ndarray] = []

    def add(self, features: torch.Tensor) -> None:
        """Keep the features of one pass."""
        self._passes.append(features.numpy(force=True).copy())

    def end_batch(self, batch: Batch) -> None:
        """Drop the copy of a lone image that some models must be given."""
        self._batches.append(np.concatenate(self._passes)[: len(batch.pixels)])
        self._passes.clear()

    def features(self) -> np.ndarray:
        """Return a row for each image."""
        return np.concatenate(self._batches)


def as_float64(tensor: torch.Tensor) -> np.ndarray:
    """Copy a tensor into an array."""
    return tensor.cpu().double().numpy(force=True).copy()


def _constant_direction(features: np.ndarray) -> np.ndarray:
    """Return weights that give about 1 for every image, which can stand in for a bias."""
    second_moments = features.T.astype(float) @ features / len(features)
    n_features = len(second_moments)
    ridge = 1e-4 * second_moments.trace() / n_features * np.eye(n_features)
    return np.linalg.solve(second_moments + ridge, features.mean(axis=0))


def _with_row_lengths(weights: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Give the rows these lengths by adding one vector to all, which changes no probability.

    Rows that are too far apart for that are shrunk first, which changes no predicted class.
    """
    n_classes, n_features = weights.shape
    if n_classes == 1 or n_features < n_classes:
        return weights
    centred = weights - weights.mean(axis=0)
    # Centred rows span one dimension fewer than their number, so the last axis is outside the span.
    _, _, axes = np.linalg.svd(centred, full_matrices=n_features == n_classes)
    perpendicular = axes[-1]
    for factor in SHRINKING_FACTORS:
        # Within the rows' span, move them until each lacks the same squared length...
        rows = factor * centred
        lacking = lengths**2 - (rows**2).sum(axis=1)
        rows = rows + np.linalg.lstsq(2 * rows, lacking - lacking.mean(), rcond=1e-9)[0]
        remainder = lengths[0] ** 2 - rows[0] @ rows[0]
        if remainder >= 0:
            break
    # ...and add that at right angles to them all.
    return rows + np.sqrt(max(remainder, 0)) * perpendicular
