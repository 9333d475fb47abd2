"""How many images a model can be given at once."""

import sys
from itertools import compress
from typing import NamedTuple

import torch
from torch import nn

from skshortcut._runtime._failures import model_failure
from skshortcut._runtime._outputs import tensors_in
from skshortcut.exceptions import InputError


class BatchLimits(NamedTuple):
    """The fewest and the most images in one forward pass."""

    fewest: int = 1
    most: int = sys.maxsize

    def padded(self, batch: torch.Tensor) -> torch.Tensor:
        """Repeat an image that would be alone, if the model needs that."""
        return batch if len(batch) >= self.fewest else torch.cat([batch] * self.fewest)


def batch_limits(model: nn.Module, image: torch.Tensor, other: torch.Tensor) -> BatchLimits:
    """Run a borrowed model on one image and on two, and refuse it if it does not repeat itself.

    It takes one at a time if two make it fail, give no more outputs than one, or affect each other.
    """
    twins = torch.cat([image, image])
    alone, together = _outputs(model, image), _outputs(model, twins)
    if isinstance(alone, Exception):  # such as a squeeze that took the batch's axis too
        if isinstance(together, Exception):
            raise model_failure(model, image, alone) from alone
        _check_repeatable(model, twins, together)
        if _mixes(
            model,
            torch.cat([image, other]),
            together,
            [len(t) == 2 for t in map(torch.atleast_1d, together)],
        ):
            raise InputError(
                "The model lets the images of a batch affect one another, and fails on one alone "
                f"with {alone!r}. Take any mean or spread over each image, not over the batch.",
                "model",
            )
        takes_more = not isinstance(_outputs(model, twins[[0, 0, 0]]), Exception)
        return BatchLimits(2) if takes_more else BatchLimits(2, 2)
    _check_repeatable(model, image, alone)
    if isinstance(together, Exception):
        return BatchLimits(most=1)
    pairs = list(zip(alone, together, strict=False))
    grows = not alone or any(two.numel() == 2 * one.numel() for one, two in pairs)
    has_rows = [
        two.shape in ((2, *one.shape), (2, *one.shape[1:])) and two.numel() == 2 * one.numel()
        for one, two in pairs
    ]
    is_apart = grows and not _mixes(model, torch.cat([image, other]), together, has_rows)
    return BatchLimits() if is_apart else BatchLimits(most=1)


def _mixes(
    model: nn.Module, pair: torch.Tensor, of_twins: list[torch.Tensor], has_rows: list[bool]
) -> bool:
    """Compare two batches of one size, since rounding differs between sizes."""
    if isinstance(of_pair := _outputs(model, pair), Exception):
        raise model_failure(model, pair, of_pair) from of_pair
    outputs = compress(zip(of_twins, of_pair, strict=False), has_rows)
    return not all(_are_close(one[0], other[0]) for one, other in outputs)


def _outputs(model: nn.Module, batch: torch.Tensor) -> list[torch.Tensor] | Exception:
    try:
        return [output.clone() for output in tensors_in(model(batch.clone()))]
    except Exception as error:  # a user's code may raise anything
        return error


def _check_repeatable(model: nn.Module, batch: torch.Tensor, before: list[torch.Tensor]) -> None:
    if isinstance(again := _outputs(model, batch), Exception):
        raise again
    if not all(map(_are_close, before, again)):
        raise InputError(
            "The model gives the same image a different output each time. Look for dropout that "
            "ignores evaluation mode, such as F.dropout without training=self.training.",
            "model",
        )


def _are_close(one: torch.Tensor, other: torch.Tensor) -> bool:
    if not (one.is_floating_point() and one.numel() and one.shape == other.shape):
        return True
    one, other = one.nan_to_num(0, 0, 0), other.nan_to_num(0, 0, 0)
    rounding = max(1e-3, 8 * torch.finfo(one.dtype).eps) * one.abs().max() + 1e-5
    return bool((one - other).abs().max() <= rounding)
