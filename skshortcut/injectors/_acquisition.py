"""The diffuse cues of a scanner or a site."""

import io
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.injectors._base import BaseInjector

# For each kind of strength: the default, the least and the most.
_STRENGTHS = {
    "noise": (0.05, 0, np.inf),
    "blur": (1.0, 0, np.inf),
    "gamma": (0.7, 0.01, 100),
    "compression": (20, 1, 100),
}


class AcquisitionInjector(BaseInjector):
    """Change the whole image, as another scanner or another archive would.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    kind : {"noise", "blur", "gamma", "compression"}, default="noise"
        Gaussian noise, Gaussian blur, a power law, or a trip through 8-bit JPEG. The last two need
        pixels in 0..1.
    strength : float, default=None
        In that order: the standard deviation on the 0..1 scale (0.05), the standard deviation in
        pixels (1.0), the exponent (0.7), or the JPEG quality, where lower is worse (20).
    correlation, target_class, test_rate, channel_axis, random_state
        See :class:`BaseInjector`.

    See Also
    --------
    BaseInjector : Has the methods, and takes cues of your own.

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

    def _kind(self) -> str:
        return self.kind

    def _prepare(self) -> None:
        check_choice("kind", self.kind, _STRENGTHS)
        default, least, most = _STRENGTHS[self.kind]
        self.strength_ = default if self.strength is None else self.strength
        check_number(f"strength for {self.kind}", self.strength_, least, most)

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Change every pixel."""
        in_range = -1e-6 <= image.min() <= image.max() <= 1 + 1e-6
        if self.kind == "noise":
            # The same in each channel, or a grey scan stored as RGB would turn colourful.
            changed = image + rng.normal(0, self.strength_, image.shape[1:])
        elif self.kind == "blur":
            changed = ndimage.gaussian_filter(image, self.strength_, axes=(1, 2))
        elif not in_range:
            raise ValueError(
                f"kind={self.kind!r} needs pixels in 0..1; got {image.min():.3g} to "
                f"{image.max():.3g}. Inject before normalising."
            )
        elif self.kind == "gamma":
            changed = image.clip(0) ** self.strength_
        else:
            changed = _through_jpeg(image, round(self.strength_))
        return changed.clip(0, 1) if in_range else changed, np.ones(image.shape[1:], dtype=bool)


def _through_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    def round_trip(plane: np.ndarray) -> np.ndarray:
        file = io.BytesIO()
        Image.fromarray(np.rint(plane * 255).astype(np.uint8)).save(file, "JPEG", quality=quality)
        return np.asarray(Image.open(file)) / 255

    if len(image) == 3:
        return round_trip(image.transpose(1, 2, 0)).transpose(2, 0, 1)
    return np.stack([round_trip(channel) for channel in image])
