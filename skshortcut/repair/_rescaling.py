"""A repaired model, with its probabilities on the scale that is wanted."""

import numpy as np
from scipy import special
from torch import nn

from skshortcut.exceptions import InputError
from skshortcut.repair._candidates import RepairContext
from skshortcut.repair._finding import find_head
from skshortcut.repair._head import read_head_inputs
from skshortcut.repair._linear import logits_of
from skshortcut.repair._methods import UNCHANGED
from skshortcut.repair._refitting import Refit
from skshortcut.repair._scale import evening_offsets, matching_offsets


def rescaled(
    context: RepairContext, method: str, made: Refit, prior: np.ndarray | None
) -> nn.Module:
    """Shift the biases of a method's model to a ``prior``, or else to the original's scale.

    Held-out logits are used where there are any, since a model is too sure of its own images.
    """
    model, held_out, images, cells = made.model, made.held_out, context.real.images, context.cells
    reader = context.reader_of(model)
    if method == UNCHANGED and prior is None:
        return model
    if method == UNCHANGED and context.head is None:
        raise InputError(
            "No repair helps, and no linear layer gives the model's scores, so they cannot be "
            "moved to a prevalence. Leave it out, or name one method that trains the model, such "
            "as 'fine_tune'.",
            "prevalence",
        )
    if context.head is None:
        return model  # the offsets were trained into it
    # Training may have changed a temperature, so the head is then found again.
    is_trained = method not in (UNCHANGED, "erase", "last_layer")
    if (head := find_head(reader, images, context.meaning) if is_trained else context.head) is None:
        raise InputError(
            f"After {method}, the last linear layer no longer gives the model's scores, so they "
            "cannot be put on the right scale. Something after it was trained, such as a gate, or "
            "training diverged. Name one layer to train with layer=, or lower lr.",
            "layer",
        )
    weight, bias = head.read(model)
    features = context.real.features
    if is_trained and (held_out is None or head.curve or not head.has_bias):
        features = read_head_inputs(reader, images, head)[1]
    if held_out is not None and head.curve is None:
        rows, logits = held_out
    else:
        rows, logits = np.arange(len(images)), logits_of((weight, bias), features)

    def link(own: np.ndarray) -> np.ndarray:
        if head.curve is None:
            return own
        return np.c_[np.zeros(len(own)), np.interp(own[:, 1] - own[:, 0], *head.curve)]

    # The other methods fit equally common classes already.
    offsets = np.zeros(logits.shape[1])
    if method in (UNCHANGED, "erase") or head.curve is not None:
        offsets = evening_offsets(logits, cells.codes[rows], cells.weights(rows))
    if prior is None:
        wanted = special.expit(context.meaning.margins(context.real.outputs[rows])).mean(axis=0)
        offsets = matching_offsets(logits, offsets + np.log(np.bincount(cells.codes)), wanted, link)
    else:
        offsets += np.log(prior)
    shift = np.diff(offsets) if len(bias) == 1 else offsets - offsets.mean()
    return head.replaced(model, (weight, bias + shift), features)
