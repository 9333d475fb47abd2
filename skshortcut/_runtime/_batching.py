"""How many images a model can be given at once."""

import sys
from typing import NamedTuple

import torch
from torch import nn

from skshortcut._runtime._failures import model_failure
from skshortcut._runtime._outputs import tensors_in
from skshortcut.exceptions import InputError

# Two outputs count as equal if rounding can explain their difference. The tolerance is a share of
# their largest value, plus a small constant. In low precision, that share is raised to a few units
# in the last place.
RELATIVE_TOLERANCE = 1e-3
MAX_UNITS_IN_LAST_PLACE = 8
ABSOLUTE_TOLERANCE = 1e-5

Outputs = list[torch.Tensor]


class BatchLimits(NamedTuple):
    """The smallest and the largest number of images that a model takes in one forward pass."""

    min_size: int = 1
    max_size: int = sys.maxsize

    def padded(self, batch: torch.Tensor) -> torch.Tensor:
        """Repeat a single image, if the model cannot take a batch of one."""
        if len(batch) >= self.min_size:
            return batch
        return torch.cat([batch] * self.min_size)


def batch_limits(model: nn.Module, image: torch.Tensor, other: torch.Tensor) -> BatchLimits:
    """Try a model on one image and on two, and refuse it if its outputs are random.

    The model gets one image at a time if two make it fail, give no more outputs than one, or
    affect each other. ``image`` and ``other`` are batches of one. Call it inside ``borrowed``.
    """
    single_result = _outputs_or_error(model, image)
    copies_result = _outputs_or_error(model, torch.cat([image, image]))
    if isinstance(single_result, Exception):
        if isinstance(copies_result, Exception):
            raise model_failure(model, image, single_result) from single_result
        return _limits_without_single_images(model, image, other, copies_result, single_result)

    check_repeatable(model, image, single_result)
    if isinstance(copies_result, Exception):
        return BatchLimits(max_size=1)

    pairs = list(zip(single_result, copies_result, strict=False))
    grows_with_batch = any(double.numel() == 2 * single.numel() for single, double in pairs)
    if single_result and not grows_with_batch:
        return BatchLimits(max_size=1)

    has_row_per_image = [_has_row_per_image(single, double) for single, double in pairs]
    if _mixes_images(model, image, other, copies_result, has_row_per_image):
        return BatchLimits(max_size=1)
    return BatchLimits()


def _limits_without_single_images(
    model: nn.Module,
    image: torch.Tensor,
    other: torch.Tensor,
    copies_result: Outputs,
    error: Exception,
) -> BatchLimits:
    """Find the limits of a model that fails on one image, as after a ``squeeze()``."""
    check_repeatable(model, torch.cat([image, image]), copies_result)

    has_row_per_image = [output.shape[:1] == (2,) for output in copies_result]
    if _mixes_images(model, image, other, copies_result, has_row_per_image):
        raise InputError(
            "The model lets the images of a batch affect one another, and fails on one alone "
            f"with {error!r}. Compute any mean or standard deviation for each image, and not "
            "over the batch.",
            "model",
        )

    takes_only_pairs = isinstance(_outputs_or_error(model, torch.cat([image] * 3)), Exception)
    if takes_only_pairs:
        return BatchLimits(min_size=2, max_size=2)
    return BatchLimits(min_size=2)


def _has_row_per_image(single: torch.Tensor, double: torch.Tensor) -> bool:
    """Compare an output for one image, whose batch axis may be squeezed away, with that for two."""
    is_stacked = double.shape in ((2, *single.shape), (2, *single.shape[1:]))
    return is_stacked and double.numel() == 2 * single.numel()


def _mixes_images(
    model: nn.Module,
    image: torch.Tensor,
    other: torch.Tensor,
    copies_result: Outputs,
    has_row_per_image: list[bool],
) -> bool:
    """Say whether an image's outputs beside ``other`` differ from those beside a copy of it.

    Both batches have two images, since rounding differs between batch sizes. Only the outputs that
    are marked in ``has_row_per_image`` are compared.
    """
    batch = torch.cat([image, other])
    pair_result = _outputs_or_error(model, batch)
    if isinstance(pair_result, Exception):
        raise model_failure(model, batch, pair_result) from pair_result

    for beside_copy, beside_other, is_compared in zip(
        copies_result, pair_result, has_row_per_image, strict=False
    ):
        if is_compared and differ(beside_copy[0], beside_other[0]):
            return True
    return False


def check_repeatable(model: nn.Module, batch: torch.Tensor, first_outputs: Outputs) -> None:
    """Refuse a model whose outputs for a batch are not those that it gave before."""
    second_outputs = tensors_in(model(batch.clone()))
    if any(map(differ, first_outputs, second_outputs)):
        raise InputError(
            "The model gives the same image a different output each time. Look for dropout that "
            "ignores evaluation mode, such as F.dropout without training=self.training.",
            "model",
        )


def _outputs_or_error(model: nn.Module, batch: torch.Tensor) -> Outputs | Exception:
    """Return the model's outputs, or its error. It gets a copy, since it may work in place."""
    try:
        return [output.clone() for output in tensors_in(model(batch.clone()))]
    except Exception as error:  # a user's code may raise anything
        return error


def differ(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Say whether two float tensors of one shape differ by more than rounding."""
    if not first.is_floating_point() or not first.numel() or first.shape != second.shape:
        return False

    first = first.nan_to_num(0, 0, 0)
    second = second.nan_to_num(0, 0, 0)
    relative = max(RELATIVE_TOLERANCE, MAX_UNITS_IN_LAST_PLACE * torch.finfo(first.dtype).eps)
    tolerance = relative * first.abs().max() + ABSOLUTE_TOLERANCE
    return bool((first - second).abs().max() > tolerance)
