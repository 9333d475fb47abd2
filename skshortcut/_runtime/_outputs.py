"""From whatever a model returns to class scores."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from skshortcut._utils.validation import check_number, listing
from skshortcut.exceptions import InputError

Output = str | int | Callable[[Any], torch.Tensor] | None


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """Yield the tensors of a nested tuple, list or mapping, in order."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)
    elif hasattr(value, "logits"):
        yield from tensors_in(value.logits)


def class_scores(result: Any, output: Output, n_images: int) -> torch.Tensor:
    """Pick the ``(N, outputs)`` scores from whatever a model returns."""
    if n_images == 1 and isinstance(result, torch.Tensor) and result.shape[:1] != (1,):
        result = result[None]  # a final squeeze took the batch's axis too
    keys = list(result) if isinstance(result, Mapping) else None
    if callable(output):
        scores = output(result)
    elif isinstance(output, int) and isinstance(result, torch.Tensor):
        check_number("output, as a column,", output, 0, result[0].numel() - 1)
        scores = result.reshape(len(result), -1)[:, output]
    elif output is not None:
        try:
            by_item = keys is not None or isinstance(output, int)
            scores = result[output] if by_item else getattr(result, str(output))
        except (KeyError, IndexError, AttributeError) as error:
            found = f"keys {listing(keys)}" if keys else f"a {type(result).__name__}"
            raise InputError(
                f"output={output!r} is not there: the model gave {found}.", "output"
            ) from error
    elif keys is not None and "logits" in keys:
        scores = result["logits"]
    elif hasattr(result, "logits"):
        scores = result.logits
    else:
        candidates = [tensor for tensor in tensors_in(result) if _is_flat(tensor)]
        if len(candidates) != 1:
            found = listing(keys or [tuple(tensor.shape) for tensor in tensors_in(result)])
            raise InputError(
                f"Cannot tell which of the model's outputs ({found}) holds the class scores. "
                "Pass output= with its key or position, or a function that returns (N, classes).",
                "output",
            )
        scores = candidates[0]
    if not isinstance(scores, torch.Tensor) or not _is_flat(scores):
        raise InputError(
            f"output={output!r} must select a tensor of shape (N,) or (N, classes).", "output"
        )
    if n_images > 1 and scores.shape[:1] != (n_images,):
        raise ValueError(
            f"The model gave scores of shape {tuple(scores.shape)} for {n_images} images. It must "
            "give a row for each."
        )
    return scores.reshape(n_images, -1)


def _is_flat(tensor: torch.Tensor) -> bool:
    """A head of 1 x 1 convolutions leaves axes of length one."""
    return all(side == 1 for side in tensor.shape[2:])
