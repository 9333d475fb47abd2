"""The parameters that every audit has."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from sklearn.utils import Tags, estimator_html_repr

from skshortcut._runtime import Output
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    check_number,
)
from skshortcut.features._selection import LayerSpec
from skshortcut.injectors import BaseInjector


class BaseAudit(SharingEstimator):
    """The parameters that every audit has; see :class:`ShortcutAudit`."""

    def __init__(
        self,
        model: Any,
        *,
        preprocess: Callable[[torch.Tensor], torch.Tensor] | None = None,
        layers: LayerSpec = "auto",
        output: Output = None,
        classes: Sequence[Any] | None = None,
        injectors: Mapping[str, BaseInjector] | Sequence[BaseInjector] | None = None,
        threshold: Any = None,
        alpha: float = 0.05,
        min_effect: float = 0.1,
        min_shift: float = 0.5,
        max_images: int = 2000,
        channel_axis: int | None = None,
        batch_size: int = 64,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.preprocess = preprocess
        self.layers = layers
        self.output = output
        self.classes = classes
        self.injectors = injectors
        self.threshold = threshold
        self.alpha = alpha
        self.min_effect = min_effect
        self.min_shift = min_shift
        self.max_images = max_images
        self.channel_axis = channel_axis
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _begin(self) -> int:
        """Check the parameters, and return the seed."""
        self.__dict__.pop("findings_", None)  # a failed fit must not look fitted
        check_number("alpha", self.alpha, 1e-3, 0.5)
        check_number("min_effect", self.min_effect, 0, 0.5)
        check_number("min_shift", self.min_shift, 0)
        check_number("max_images", self.max_images, 20, integer=True)
        check_number("batch_size", self.batch_size, 1, integer=True)
        return as_seed(self.random_state)

    def _notebook(self) -> str:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self._notebook() if self.__sklearn_is_fitted__() else estimator_html_repr(self)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "findings_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags
