"""From a model's outputs, which may be logits or probabilities, to the loss of each image."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from skshortcut._runtime import Description, LastSigmoid, Meaning, Output, Runner, class_scores
from skshortcut.exceptions import InputError
from skshortcut.neighbors._internal import spans
from skshortcut.training._sampling import TrainingSet

# How far above 1 rounding may take an output that is a probability.
PROBABILITY_TOLERANCE = 1e-3

# These keep the logarithm and the logit of a probability finite, at 0 and at 1.
LOG_EPSILON = 1e-30
LOGIT_EPSILON = 1e-7

# Given a batch of inputs, a training set and the batch's rows in it, runs the model and returns the
# losses, of shape (batch_size,).
LossFunction = Callable[[torch.Tensor, TrainingSet, np.ndarray], torch.Tensor]


def inspect_outputs(runner: Runner, n_classes: int) -> Meaning:
    """Check that a started runner's model can learn these classes, and find its outputs' scale."""
    n_model_classes = max(runner.n_outputs, 2)  # a single output stands for two classes
    if n_model_classes != n_classes:
        raise ValueError(
            f"The model's output is for {n_model_classes} classes, and y has {n_classes}. Replace "
            "its last layer."
        )

    # An untrained model's logits may all lie in 0..1, so look at the range that it can reach.
    possible_outputs = runner.possible_outputs()
    scale = runner.description.scale or _scale_of_range(possible_outputs)
    if scale == "score" and runner.n_outputs == 1:
        raise InputError(
            "The model's one output is neither a probability nor a logit. Train it without its "
            "last step, such as a factor of 100, or pass scale='logit'.",
            "scale",
        )
    return Meaning.of(possible_outputs, scale)


def _scale_of_range(possible_outputs: np.ndarray) -> str:
    """Name the scale of a model's outputs from the range of values that it can give."""
    if possible_outputs.min() < 0:
        return "logit"
    if possible_outputs.max() <= 1 + PROBABILITY_TOLERANCE:
        return "probability"
    return "score"


class LogitConverter:
    """Turns what a model returns into logits that gradients can flow through.

    Parameters
    ----------
    meaning : Meaning
        The scale of the outputs, and the constant that each image's outputs add up to, if any.
    output : str, int, callable or None
        Picks the outputs, where the model returns several things.

    Attributes
    ----------
    has_sigmoid_outputs : bool
        Whether the outputs are probabilities as from a sigmoid, and not from a softmax.
    """

    def __init__(self, meaning: Meaning, output: Output) -> None:
        self.output = output
        self.row_total = meaning.total
        self.has_sigmoid_outputs = meaning.scale == "probability" and not meaning.total
        self._last_sigmoid = LastSigmoid()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record the input of the model's last sigmoid. Run the model and ``convert`` within this.

        A sigmoid's output rounds to 1 for a confident error, which would then have no gradient.
        """
        if not self.has_sigmoid_outputs:
            yield
            return
        try:
            with self._last_sigmoid:
                yield
        finally:
            self._last_sigmoid = LastSigmoid()  # the used one holds tensors that cannot be copied

    def convert(self, result: Any, n_images: int) -> torch.Tensor:
        """Return the logits of a forward pass, with shape (n_images, n_classes)."""
        outputs = class_scores(result, self.output, n_images)
        if self.row_total:
            probabilities = _at_least_float32(outputs) / self.row_total
            logits = (probabilities + LOG_EPSILON).log()
        elif self.has_sigmoid_outputs:
            sigmoid_input = self._last_sigmoid.logits_of(outputs)
            if sigmoid_input is None:  # the model computed its probabilities in another way
                logits = _at_least_float32(outputs).logit(LOGIT_EPSILON)
            else:
                logits = _at_least_float32(sigmoid_input)
        else:
            logits = outputs

        if logits.shape[1] == 1:
            return F.pad(logits, (1, 0))  # the softmax of (0, z) gives the sigmoid of z
        return logits


def _at_least_float32(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def batch_losses(
    inputs: torch.Tensor,
    examples: TrainingSet,
    rows: np.ndarray,
    *,
    loss_function: LossFunction,
    converter: LogitConverter,
    description: Description,
) -> torch.Tensor:
    """Apply a loss function to a batch, in forward passes of a size that the model can take.

    Some models take only one image at a time. Others fail on a single image, which is repeated.
    """
    limits = description.limits
    losses = []
    for part in spans(len(inputs), limits.max_size):
        padded_inputs = limits.padded(inputs[part])
        padded_rows = np.resize(rows[part], len(padded_inputs))
        with converter.recording():
            padded_losses = loss_function(padded_inputs, examples, padded_rows)
        n_images = part.stop - part.start
        losses.append(padded_losses[:n_images])
    return torch.cat(losses)
