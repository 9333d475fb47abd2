"""Cues that change the whole image, as a scanner or a site does."""

import io
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.injectors._base import BaseInjector


class _StrengthRange(NamedTuple):
    default: float
    minimum: float
    maximum: float


_STRENGTH_RANGES = {
    "noise": _StrengthRange(default=0.05, minimum=0, maximum=np.inf),
    "blur": _StrengthRange(default=1.0, minimum=0, maximum=np.inf),
    "gamma": _StrengthRange(default=0.7, minimum=0.01, maximum=100),
    "compression": _StrengthRange(default=20, minimum=1, maximum=100),
}

# Rounding can leave a pixel this far outside 0..1.
_RANGE_TOLERANCE = 1e-6


class AcquisitionInjector(BaseInjector):
    """Change the whole image, as another scanner or another archive would.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    kind : {"noise", "blur", "gamma", "compression"}, default="noise"
        The change: Gaussian noise, Gaussian blur, gamma correction, or 8-bit JPEG compression. The
        last two need pixels in 0..1.
    strength : float, default=None
        Its meaning and its default depend on ``kind``:

        - ``"noise"``: the standard deviation on the 0..1 scale, by default 0.05;
        - ``"blur"``: the standard deviation in pixels, by default 1.0;
        - ``"gamma"``: the exponent, by default 0.7;
        - ``"compression"``: the JPEG quality, where lower is worse, by default 20.
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    strength_ : float
        The strength that is used: ``strength``, or the default for ``kind``.

    See Also
    --------
    BaseInjector : Documents the methods, and how to write another injector.

    Examples
    --------
    >>> X = np.full((2, 8, 8), 0.25)
    >>> AcquisitionInjector("gamma", strength=0.5).fit_transform(X, [0, 1])[:, 0, 0]
    array([0.25, 0.5 ])
    """

    def __init__(
        self,
        kind: str = "noise",
        *,
        strength: float | None = None,
        correlation: float = 1.0,
        target_class: Any = None,
        test_rate: float = 0.5,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.kind = kind
        self.strength = strength
        super().__init__(
            correlation=correlation,
            target_class=target_class,
            test_rate=test_rate,
            channel_axis=channel_axis,
            random_state=random_state,
        )

    def _cue_name(self) -> str:
        return self.kind

    def _fit_cue(self) -> None:
        check_choice("kind", self.kind, _STRENGTH_RANGES)
        allowed = _STRENGTH_RANGES[self.kind]
        self.strength_ = allowed.default if self.strength is None else self.strength
        check_number(f"strength for {self.kind}", self.strength_, allowed.minimum, allowed.maximum)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Change every pixel."""
        shape = image.shape[1:]
        is_in_unit_range = image.min() >= -_RANGE_TOLERANCE and image.max() <= 1 + _RANGE_TOLERANCE
        if self.kind in ("gamma", "compression") and not is_in_unit_range:
            raise ValueError(
                f"kind={self.kind!r} needs pixels in 0..1; got {image.min():.3g} to "
                f"{image.max():.3g}. Inject before normalising."
            )

        if self.kind == "noise":
            # The same in each channel, or a grey scan stored as RGB would turn colourful.
            changed = image + rng.normal(0, self.strength_, shape)
        elif self.kind == "blur":
            changed = ndimage.gaussian_filter(image, self.strength_, axes=(1, 2))
        elif self.kind == "gamma":
            changed = image.clip(0) ** self.strength_
        else:
            changed = _compress(image, quality=round(self.strength_))

        if is_in_unit_range:
            changed = changed.clip(0, 1)
        return changed, np.ones(shape, dtype=bool)


def _compress(image: np.ndarray, quality: int) -> np.ndarray:
    """Apply JPEG compression to a ``(C, H, W)`` image: as RGB, or else channel by channel."""
    if len(image) == 3:
        channels_last = image.transpose(1, 2, 0)
        return _jpeg_round_trip(channels_last, quality).transpose(2, 0, 1)
    return np.stack([_jpeg_round_trip(channel, quality) for channel in image])


def _jpeg_round_trip(pixels: np.ndarray, quality: int) -> np.ndarray:
    """Encode and decode an ``(H, W)`` or ``(H, W, 3)`` array of values in 0..1."""
    as_bytes = np.rint(pixels * 255).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(as_bytes).save(buffer, "JPEG", quality=quality)
    return np.asarray(Image.open(buffer)) / 255
