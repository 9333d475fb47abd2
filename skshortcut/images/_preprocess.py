"""The usual preprocessing: resizing, repeating channels and normalising."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch

from skshortcut._utils.validation import tensors_to_numpy
from skshortcut.images._resizing import resize

# A standard deviation above this is meant for pixels in 0..255, and not for pixels in 0..1.
MIN_STD_OF_UINT8 = 10

# Pixels outside these bounds are not on the scale of 0..1, even allowing for noise and edits.
MIN_PLAUSIBLE_PIXEL = -0.5
MAX_PLAUSIBLE_PIXEL = 2


@dataclass(frozen=True)
class Preprocess:
    """Preprocessing that resizes images, repeats a grey channel, and normalises.

    Each step is done only if its parameter is given. Any function from one batch tensor to another
    can serve as an estimator's ``preprocess``. This one covers the usual case, and can be pickled.

    Read more in the :doc:`manual </reference/models>`.

    Parameters
    ----------
    size : int or tuple of int, default=None
        The side, or the height and width, to resize to. Nothing is cropped.
    channels : int, default=None
        The number of channels to which a grey image is repeated.
    mean : float or sequence of float, default=0
        The value to subtract, from all channels or from each. It is on the scale of 0..1.
    std : float or sequence of float, default=1
        The value to divide by afterwards, for all channels or for each.

    See Also
    --------
    skshortcut._runtime.ModelSettings : Describes the ``preprocess`` parameter that takes it.

    Examples
    --------
    >>> Preprocess(size=32, channels=3, mean=0.5, std=0.25)(torch.ones(2, 1, 8, 8)).shape
    torch.Size([2, 3, 32, 32])
    """

    size: int | tuple[int, ...] | None = None
    channels: int | None = None
    mean: float | Sequence[float] = 0.0
    std: float | Sequence[float] = 1.0

    def __post_init__(self) -> None:
        # Users often pass computed tensors. Plain numbers and tuples can be compared and hashed.
        for field in fields(Preprocess):
            value = getattr(self, field.name)
            if value is None:
                continue
            numbers = np.ravel(tensors_to_numpy(value)).tolist()
            is_scalar = len(numbers) == 1 and not isinstance(value, list | tuple)
            object.__setattr__(self, field.name, numbers[0] if is_scalar else tuple(numbers))

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        if self.size is not None:
            batch = resize(batch, self.size)
        if self.channels is not None:
            batch = batch.expand(-1, self.channels, *batch.shape[2:])

        n_spatial_axes = batch.ndim - 2
        per_channel = (-1,) + (1,) * n_spatial_axes
        mean = batch.new_tensor(self.mean).view(per_channel)
        std = batch.new_tensor(self.std).view(per_channel)
        _check_same_scale(batch, mean, std)
        return (batch - mean) / std


def _check_same_scale(batch: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> None:
    """Refuse a mean and std that are meant for pixels on another scale than the batch's.

    ``ModelInput`` puts "preprocess cannot be applied:" before these messages.
    """
    low, high = batch.aminmax()

    expects_unit_range = mean.min() > 0 and mean.max() < 1 and std.max() < 1
    if expects_unit_range and (low < MIN_PLAUSIBLE_PIXEL or high > MAX_PLAUSIBLE_PIXEL):
        raise ValueError(
            "its mean and std are for pixels in 0..1, but these pixels lie far outside that range. "
            "Floats are not scaled: divide 0..255 by 255, and do not normalise twice"
        )

    expects_uint8 = std.min() > MIN_STD_OF_UINT8
    if expects_uint8 and 0 <= low < high <= 1:
        raise ValueError(
            f"its std is above {MIN_STD_OF_UINT8}, but these pixels lie in 0..1, because files and "
            "uint8 are scaled to that range. Divide mean and std by 255"
        )
