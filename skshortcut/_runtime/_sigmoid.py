"""The logits behind a model's final sigmoid."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_SIGMOIDS = (torch.sigmoid, torch.Tensor.sigmoid, torch.nn.functional.sigmoid, torch.special.expit)


class LastSigmoid(TorchFunctionMode):
    """Remembers what the last sigmoid was given.

    A sigmoid rounds to 1, and then has no gradient, from 6 in bfloat16 and from 17 in float32.
    """

    last: tuple[torch.Tensor, torch.Tensor] | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _SIGMOIDS and args:
            self.last = args[0], result
        return result

    def logits_of(self, scores: torch.Tensor) -> torch.Tensor | None:
        """Return the logits, if the scores are that sigmoid's result or a part of it."""
        if self.last is None:
            return None
        given, result = self.last
        if scores.untyped_storage().data_ptr() != result.untyped_storage().data_ptr():
            return None
        laid_out = torch.empty_like(result).copy_(given)
        logits = laid_out.as_strided(scores.shape, scores.stride(), scores.storage_offset())
        return logits if torch.allclose(logits.sigmoid(), scores, rtol=0.01) else None
