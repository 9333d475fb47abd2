"""Running a model on one bag. Some models take a bag with a batch axis, and others without one."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from skshortcut._runtime._batching import check_repeatable, differ
from skshortcut._runtime._failures import error_text
from skshortcut._runtime._outputs import Output, class_scores, tensors_in
from skshortcut.exceptions import InputError
from skshortcut.images._internal import Batch, ModelInput


@contextmanager
def without_batch_axis(model: nn.Module) -> Iterator[None]:
    """Let a model of ``(n_tiles, n_features)`` be called with ``(1, n_tiles, n_features)``."""

    def drop_batch_axis(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        (bag,) = inputs
        return bag[0] if bag.ndim == 3 else bag

    with model.register_forward_pre_hook(drop_batch_axis):
        yield


def with_one_more_tile(bag: torch.Tensor) -> torch.Tensor:
    """Copy a model's input with its first tile repeated, unless ``preprocess`` has pooled them."""
    if bag.ndim < 3:
        return bag.clone()
    return torch.cat([bag, bag[:, :1]], dim=1)


def takes_batch_axis(model: nn.Module, bag: torch.Tensor, output: Output) -> bool:
    """Find out by trial whether a model takes a bag with its batch axis.

    Running without an error is not enough. A model that is given the wrong shape may pool over the
    wrong axis, and give a score for each tile, or wrong scores for the bag.

    ``bag`` has the shape ``(1, n_tiles, n_features)``. Call this inside ``borrowed``.
    """
    with warnings.catch_warnings(action="ignore"):  # one of the two shapes is meant to be wrong
        with_axis = _scores_or_error(model, bag, output)
        with without_batch_axis(model):
            without_axis = _scores_or_error(model, bag, output)

    if isinstance(with_axis, Exception):
        if isinstance(without_axis, Exception):
            raise _failure(bag, with_axis, without_axis) from with_axis
        return False
    if isinstance(without_axis, torch.Tensor) and differ(with_axis, without_axis):
        raise InputError(
            "The model takes a bag both with a batch axis and without, and gives different scores "
            "for the two. Start its forward method by reshaping to the shape that it was trained "
            "on: x = x.reshape(1, -1, x.shape[-1]), or x = x.reshape(-1, x.shape[-1]).",
            "model",
        )
    return True


def _scores_or_error(
    model: nn.Module, bag: torch.Tensor, output: Output
) -> torch.Tensor | Exception:
    """Return the bag's scores, if the model gives as many for a bag with one more tile."""
    longer_bag = with_one_more_tile(bag)
    try:
        result = model(bag.clone())
        tensors = [tensor.clone() for tensor in tensors_in(result)]
        scores = class_scores(result, output, n_images=1).clone()
        check_repeatable(model, bag, tensors)
        longer_result = model(longer_bag)
        longer_scores = class_scores(longer_result, output, n_images=1)
    except Exception as error:  # a user's code may raise anything
        return error

    # ``output`` could pick one tile's score, so the whole result is compared too.
    pairs = zip(tensors, tensors_in(longer_result), strict=False)
    has_pooled_output = any(tensor.shape == longer.shape for tensor, longer in pairs)
    if not has_pooled_output or scores.shape != longer_scores.shape:
        return ValueError("it gives scores for each tile, and not for the bag")
    return scores


def _failure(bag: torch.Tensor, with_axis: Exception, without_axis: Exception) -> InputError:
    def quote_first(error: Exception) -> str:
        if isinstance(error, ExceptionGroup):  # a function is tried with an array and a tensor
            error = error.exceptions[0]
        return error_text(error)

    return InputError(
        "The model must give class scores for one bag, of any number of tiles. With a batch axis, "
        f"as in {tuple(bag.shape)}, it failed with {quote_first(with_axis)}. Without, it failed "
        f"with {quote_first(without_axis)}.",
        "model",
        *getattr(with_axis, "parameters", ()),
        *getattr(without_axis, "parameters", ()),
    )


def suggest_bags(
    error: InputError, model: nn.Module, prepare: ModelInput, bag: Batch, output: Output
) -> InputError:
    """Reword the error of a model that failed on matrices which were read as grey images.

    ``bag`` is the first of them, read as a bag. The advice is firmer if the model accepts it.
    """
    try:
        takes_batch_axis(model, prepare(bag), output)
    except ValueError:
        return InputError(
            f"{error} If each sample is a bag of tile embeddings, pass bags=True.",
            *error.parameters,
            "bags",
        )
    return InputError(
        f"The model fails on samples of shape {bag.pixels[0].shape} as grey images, but accepts "
        "them as bags of tiles by features. Pass bags=True.",
        "bags",
    )
