"""Mixins for estimators that hold a user's model or return images."""

import copy
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, TransformerMixin


class SharingEstimator(BaseEstimator):
    """An estimator whose clones share its large, read-only parameters."""

    _shared_parameters: ClassVar[tuple[str, ...]] = ("model",)

    def __sklearn_clone__(self) -> Self:
        hollow = copy.copy(self)
        for name in self._shared_parameters:
            setattr(hollow, name, None)
        twin = BaseEstimator.__sklearn_clone__(hollow)
        for name in self._shared_parameters:
            setattr(twin, name, getattr(self, name))
        return twin


class NativeOutputMixin(TransformerMixin):
    """A transformer whose output is no table, whatever scikit-learn's global setting."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **kwargs)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing; present so that ``Pipeline.set_output`` works on the other steps."""
        return self
