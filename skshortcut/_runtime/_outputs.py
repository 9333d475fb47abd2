"""From whatever a model returns to class scores."""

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
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)
    elif hasattr(value, "logits"):
        yield from tensors_in(value.logits)


def class_scores(result: Any, output: Output, n_images: int) -> torch.Tensor:
    """Pick the ``(N, outputs)`` scores from whatever a model returns."""
    scores = (
        output(_with_batch_axis(result, n_images))
        if callable(output)
        else _picked(result, output, n_images)
    )
    if isinstance(scores, torch.Tensor):
        scores = _with_batch_axis(scores, n_images)
    if not isinstance(scores, torch.Tensor) or not _is_flat(scores):
        raise InputError(
            f"output={output!r} must select numbers of shape (N,) or (N, classes); it gives "
            f"{_described(scores)}.",
            "output",
        )
    if n_images > 1 and scores.shape[:1] != (n_images,):
        raise ValueError(
            f"The model gave scores of shape {tuple(scores.shape)} for {n_images} images. It must "
            "give a row for each."
        )
    return scores.reshape(n_images, -1)


def _picked(result: Any, output: str | int | None, n_images: int) -> Any:
    if output is None:
        return _only_scores(result, n_images)
    by_name = dict(result) if isinstance(result, Mapping) else {}
    if output in by_name:
        return by_name[output]
    if isinstance(output, str) and not output.removeprefix("-").isdecimal():
        if not by_name and not isinstance(result, torch.Tensor) and hasattr(result, output):
            return getattr(result, output)
    elif isinstance(result, torch.Tensor):
        result = _with_batch_axis(result, n_images)
        check_number("output, as a column,", int(output), 0, result[0].numel() - 1)
        return result.reshape(len(result), -1)[:, int(output)]
    else:
        parts = list(by_name.values()) or (result if isinstance(result, tuple | list) else [])
        if -len(parts) <= int(output) < len(parts):
            return parts[int(output)]
        if str(output) in by_name:  # exporters name outputs by number
            return by_name[str(output)]
    raise InputError(
        f"output={output!r} is not there: the model gave {_described(result)}.", "output"
    )


def _only_scores(result: Any, n_images: int) -> Any:
    if isinstance(result, Mapping) and "logits" in result:
        return result["logits"]
    if hasattr(result, "logits"):
        return result.logits
    tensors = [_with_batch_axis(tensor, n_images) for tensor in tensors_in(result)]
    candidates = list(filter(_is_flat, tensors))
    is_label = [not t.is_floating_point() and t.numel() == n_images for t in candidates]
    parts = (
        result.values()
        if isinstance(result, Mapping)
        else result
        if isinstance(result, tuple)
        else ()
    )
    has_text = any(isinstance(part, np.ndarray) and part.size for part in parts)
    if has_text or (any(is_label) and len(candidates) > 1):
        # Beside a predicted label, one number may be only the confidence in that label.
        candidates = [tensor for tensor in candidates if tensor.numel() > n_images]
    if len(candidates) != 1:
        raise InputError(
            f"Cannot tell which of the model's outputs holds the class scores: it gave "
            f"{_described(result)}. Pass output= with its key or position, or a function that "
            "returns (N, classes).",
            "output",
        )
    return candidates[0]


def _with_batch_axis(result: Any, n_images: int) -> Any:
    """Put back the axis that a final squeeze takes from a batch of one."""
    is_squeezed = n_images == 1 and isinstance(result, torch.Tensor) and result.shape[:1] != (1,)
    return result[None] if is_squeezed else result


def _described(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"keys {listing(value)}"
    if isinstance(value, np.ndarray):
        return "text or a sequence"
    shapes = [tuple(tensor.shape) for tensor in tensors_in(value)]
    return f"shapes {listing(shapes)}" if shapes else f"a {type(value).__name__}"


def _is_flat(tensor: torch.Tensor) -> bool:
    """A head of 1 x 1 convolutions leaves axes of length one."""
    return all(side == 1 for side in tensor.shape[2:])
