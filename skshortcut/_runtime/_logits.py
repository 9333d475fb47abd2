"""From a model's outputs, be they logits or probabilities, to margins."""

import numpy as np
from scipy import special

from skshortcut._utils.validation import listing

# What float32 can tell from 0 and from 1, so that a saturated sigmoid stays finite.
_LEAST_CHANCE, _MOST_CHANCE = 1e-38, 1 - 2**-25


def lie_in_unit_range(outputs: np.ndarray) -> bool:
    """Say whether every output is from 0 to 1."""
    return bool(outputs.min() >= 0 and outputs.max() <= 1)


def are_probabilities(outputs: np.ndarray) -> bool:
    """Decide, from all images' outputs, whether they are the probabilities of classes."""
    adds_up = outputs.shape[1] == 1 or np.abs(outputs.sum(axis=1) - 1).max() < 0.01
    return bool(adds_up and lie_in_unit_range(outputs))


def as_margins(outputs: np.ndarray, *, probabilities: bool) -> np.ndarray:
    """Return each class's log odds against the others, along the last axis.

    One output stands for the second of two classes. Probabilities become logits first, so that a
    final sigmoid or softmax changes no result.
    """
    logits = outputs.astype(np.float64)
    if probabilities:
        chances = logits.clip(_LEAST_CHANCE, _MOST_CHANCE)
        logits = special.logit(chances) if logits.shape[-1] == 1 else np.log(chances)
    if logits.shape[-1] == 1:
        return np.concatenate([-logits, logits], axis=-1)
    if logits.shape[-1] == 2:
        return logits - logits[..., ::-1]
    before = np.logaddexp.accumulate(logits, axis=-1)
    after = np.logaddexp.accumulate(logits[..., ::-1], axis=-1)[..., ::-1]
    nothing = np.full((*logits.shape[:-1], 1), -np.inf)
    others = np.logaddexp(
        np.concatenate([nothing, before[..., :-1]], axis=-1),
        np.concatenate([after[..., 1:], nothing], axis=-1),
    )
    return logits - others


def check_outputs(n_outputs: int, classes: np.ndarray, *, is_picked: bool = False) -> None:
    """Refuse outputs that cannot be those of these classes."""
    if n_outputs == len(classes) or (n_outputs, len(classes)) == (1, 2):
        return
    if n_outputs == 1:
        subject = "The chosen output is" if is_picked else "There is"
        raise ValueError(
            f"{subject} one score for each image, so the labels must be two classes; they are "
            f"{listing(classes)}. Map them to present and absent first."
        )
    raise ValueError(
        f"The model has {n_outputs} outputs, and there are {len(classes)} classes. If the outputs "
        "are independent findings, pass output= with the position of this one, or use "
        "MultiLabelAudit; if y lacks some classes, pass classes= with all of them, in output order."
    )
