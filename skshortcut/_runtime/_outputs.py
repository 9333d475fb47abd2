"""Picking the class scores from whatever a model returns."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from skshortcut._utils.validation import check_number, listing
from skshortcut.exceptions import InputError

Output = str | int | Callable[[Any], torch.Tensor] | None


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """Yield the tensors of a nested tuple, list or mapping, in order."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for part in _parts(value):
            yield from tensors_in(part)
    elif hasattr(value, "logits"):
        yield from tensors_in(value.logits)


def class_scores(result: Any, output: Output, n_images: int) -> torch.Tensor:
    """Pick scores of shape ``(n_images, n_outputs)`` from a model's result, as ``output`` says."""
    scores: Any
    if output is None:
        scores = _find_scores(result, n_images)
    elif callable(output):
        scores = output(_with_batch_axis(result, n_images))
    else:
        scores = _select(result, output, n_images)

    scores = _with_batch_axis(scores, n_images)
    if not isinstance(scores, torch.Tensor) or not _is_flat(scores):
        raise InputError(
            f"output={output!r} must select numbers of shape (N,) or (N, classes); it gives "
            f"{_describe(scores)}.",
            "output",
        )
    if n_images > 1 and scores.shape[:1] != (n_images,):
        raise ValueError(
            f"The model gave scores of shape {tuple(scores.shape)} for {n_images} images. It must "
            "give a row for each."
        )
    return scores.reshape(n_images, -1)


def _select(result: Any, output: str | int, n_images: int) -> Any:
    """Return the part of a result that has this key, attribute name or position."""
    is_mapping = isinstance(result, Mapping)
    if is_mapping and output in result:
        return result[output]

    # Text is a name, unless it is a position such as "-1", which is how the command line gives one.
    if isinstance(output, str) and not output.removeprefix("-").isdecimal():
        if not is_mapping and not isinstance(result, torch.Tensor) and hasattr(result, output):
            return getattr(result, output)
    elif isinstance(result, torch.Tensor):
        result = _with_batch_axis(result, n_images)
        check_number("output, as a column,", int(output), 0, result[0].numel() - 1)
        return result.reshape(len(result), -1)[:, int(output)]
    else:
        parts = _parts(result)
        if -len(parts) <= int(output) < len(parts):
            return parts[int(output)]
        if is_mapping and str(output) in result:  # exporters name outputs by number
            return result[str(output)]

    raise InputError(
        f"output={output!r} is not there: the model gave {_describe(result)}.", "output"
    )


def _find_scores(result: Any, n_images: int) -> Any:
    """Return the logits, or else the only part of a result that can be class scores."""
    if isinstance(result, Mapping) and "logits" in result:
        return result["logits"]
    if hasattr(result, "logits"):
        return result.logits

    tensors = [_with_batch_axis(tensor, n_images) for tensor in tensors_in(result)]
    candidates = [tensor for tensor in tensors if _is_flat(tensor)]

    # Beside a predicted label, one number per image may be only the confidence in that label.
    has_text_labels = isinstance(result, Mapping | tuple) and any(
        isinstance(part, np.ndarray) and part.size for part in _parts(result)
    )
    has_integer_labels = len(candidates) > 1 and any(
        not tensor.is_floating_point() and tensor.numel() == n_images for tensor in candidates
    )
    if has_text_labels or has_integer_labels:
        candidates = [tensor for tensor in candidates if tensor.numel() > n_images]

    if len(candidates) != 1:
        raise InputError(
            "Cannot tell which of the model's outputs holds the class scores: it gave "
            f"{_describe(result)}. Pass output= with its key or position, or a function that "
            "returns (N, classes).",
            "output",
        )
    return candidates[0]


def _parts(value: Any) -> list[Any]:
    """List the items of a tuple or a list, or the values of a mapping. Anything else has none."""
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, tuple | list):
        return list(value)
    return []


def _with_batch_axis(value: Any, n_images: int) -> Any:
    """Put back the axis that a final ``squeeze()`` takes from a batch of one."""
    if n_images == 1 and isinstance(value, torch.Tensor) and value.shape[:1] != (1,):
        return value[None]
    return value


def _is_flat(tensor: torch.Tensor) -> bool:
    """Say whether any axes past the second have length one, as after 1 x 1 convolutions."""
    return all(length == 1 for length in tensor.shape[2:])


def _describe(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"keys {listing(value)}"
    if isinstance(value, np.ndarray):
        return "text or a sequence"
    shapes = [tuple(tensor.shape) for tensor in tensors_in(value)]
    if shapes:
        return f"shapes {listing(shapes)}"
    return f"a {type(value).__name__}"
