"""What to tell a user whose model fails on its first images."""

import inspect
import traceback
from typing import Any, NamedTuple

import torch
from torch import nn

from skshortcut._runtime._borrowing import CONVOLUTIONS, copy_of
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError
from skshortcut.images._internal import resize

_USUAL_SIDE = 224


class _Failure(NamedTuple):
    """The line and the module at which a model failed, and what it said."""

    place: list[Any]
    module: Any
    text: str

    @classmethod
    def of(cls, error: BaseException) -> "_Failure":
        errors = error.exceptions if isinstance(error, ExceptionGroup) else [error]
        ends = [list(traceback.walk_tb(one.__traceback__))[-1] for one in errors]
        module = ends[-1][0].f_locals.get("self")
        place = [id(module), *((frame.f_code, line) for frame, line in ends)]
        said = dict.fromkeys(f"{type(one).__name__}: {one}".rstrip(". \n") for one in errors)
        return cls(place, module, "; and given a tensor in place of an array, ".join(said))


class _Advice(NamedTuple):
    text: str = ""
    parameter: str = "model"


def model_failure(model: nn.Module, batch: torch.Tensor, error: Exception) -> InputError:
    """Give the model's own error, and any remedy that a trial bears out."""
    if isinstance(error, InputError):
        return InputError(str(error), *error.parameters)
    failure = _Failure.of(error)
    advice = _advice(model, batch, failure)
    given = f"The model failed on input of shape {tuple(batch.shape[1:])} per sample"
    return InputError(f"{given}, with {failure.text}. {advice.text}".rstrip(), advice.parameter)


def _advice(model: nn.Module, batch: torch.Tensor, failure: _Failure) -> _Advice:
    parameters = inspect.signature(model.forward).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    if len(required) > 1:
        return _Advice(
            f"It needs {listing(required)}, and must take the image alone. Wrap it in a module "
            "that supplies the rest, or audit its saved scores."
        )
    is_mixed = len({weights.dtype for weights in model.parameters()}) > 1
    if is_mixed and _attempt(copy_of(model).float(), batch.float()) is None:
        return _Advice(f"It mixes precisions, and was given {batch.dtype}. Try model.float().")
    if not batch.is_cpu and _attempt(copy_of(model).cpu(), batch.cpu()) is None:
        return _Advice("It does run on the processor: pass device='cpu'.", "device")
    causes = _faults_of_shape(model, batch, failure) if 3 <= batch.ndim <= 5 else []
    if not causes:
        return _Advice()
    return _Advice(
        f"It takes images of {' and '.join(causes)}. Images are resized or repeated only by "
        "preprocess=Preprocess(size, channels).",
        "preprocess",
    )


def _faults_of_shape(model: nn.Module, batch: torch.Tensor, failure: _Failure) -> list[str]:
    channels = getattr(failure.module, "in_channels", 1 if batch.shape[1] == 3 else 3)
    repeated = batch[:, [0] * channels]
    if (left := _attempt(model, repeated)) is None:
        return [f"{channels} channel(s)"]
    if left.place != failure.place and isinstance(failure.module, CONVOLUTIONS):
        sizes = ["another size"] * _depends_on_size(model, repeated, left)
        if sizes or not isinstance(left.module, CONVOLUTIONS):
            return [f"{channels} channel(s)", *sizes]
    if _depends_on_size(model, batch, failure):
        return ["another size"]
    return []


def _depends_on_size(model: nn.Module, batch: torch.Tensor, failure: _Failure) -> bool:
    """Say whether another size ends the failure, or changes the numbers in it."""
    sides = batch.shape[2:]
    scaled = [2 * side if max(sides) <= _USUAL_SIDE else side // 2 + 1 for side in sides]
    for size in [scaled, *[[_USUAL_SIDE] * 2] * (len(sides) == 2)]:
        found = _attempt(model, resize(batch.float(), size).to(batch))
        if found is None:
            return True
        # A convolution takes any size that is large enough, and only mentions it.
        is_same_step = found.place == failure.place and not isinstance(found.module, CONVOLUTIONS)
        if is_same_step and found.text != failure.text:
            return True
    return False


def _attempt(model: nn.Module, batch: torch.Tensor) -> _Failure | None:
    try:
        model(batch.clone())
    except Exception as error:  # a user's code may raise anything
        return _Failure.of(error)
    return None
