"""Base classes for estimators that hold a user's model or return images."""

import copy
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, TransformerMixin


class SharingEstimator(BaseEstimator):
    """An estimator whose clones share the parameters named in ``_shared_parameters``.

    ``sklearn.base.clone`` would otherwise copy them, although they are large and never changed.
    """

    _shared_parameters: ClassVar[tuple[str, ...]] = ("model",)

    def __sklearn_clone__(self) -> Self:
        without_shared = copy.copy(self)
        for name in self._shared_parameters:
            setattr(without_shared, name, None)

        cloned = BaseEstimator.__sklearn_clone__(without_shared)
        for name in self._shared_parameters:
            setattr(cloned, name, getattr(self, name))
        return cloned


class NativeOutputMixin(TransformerMixin):
    """A transformer whose output is never made a DataFrame, whatever ``transform_output`` says."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **kwargs)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing; present so that ``Pipeline.set_output`` works on the other steps."""
        return self
