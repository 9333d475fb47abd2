"""A model's last linear layer: finding it, reading what it is given, and replacing its weights."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import nn

from skshortcut._runtime import CONVOLUTIONS, copy_of
from skshortcut.features._reader import ModelReader
from skshortcut.images import Images
from skshortcut.images._source import Batch

_TRIED_ON = 8  # images
Linear = tuple[np.ndarray, np.ndarray]  # weights, with a row for each output, and biases


@dataclass(frozen=True)
class Head:
    """The module at ``path``, whose outputs ``rows`` are the logits."""

    path: str
    rows: list[int]
    has_bias: bool

    def read(self, model: nn.Module) -> Linear:
        """Return its weights."""
        module: Any = model.get_submodule(self.path)
        weight = module.weight.flatten(1).cpu().double().numpy(force=True)[self.rows]
        bias = (
            module.bias.cpu().double().numpy(force=True)[self.rows]
            if self.has_bias
            else 0 * weight[:, 0]
        )
        return weight, bias

    def replaced(self, model: nn.Module, linear: Linear) -> nn.Module:
        """Return a copy of the model with these weights."""
        twin = copy_of(model)
        module: Any = twin.get_submodule(self.path)
        weight, bias = (torch.from_numpy(part).to(module.weight) for part in linear)
        module.weight.data[self.rows] = weight.view(-1, *module.weight.shape[1:])
        if self.has_bias:
            module.bias.data[self.rows] = bias
        return twin


def read_head_inputs(
    reader: ModelReader, images: Images, head: Head | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the images' outputs, what the head is given for each, and their ids."""
    features, passes, ids = [], [], []

    def keep(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        passes.append(torch.atleast_2d(inputs[0]).flatten(1).float().numpy(force=True).copy())

    def end(batch: Batch) -> None:
        ids.append(batch.ids)
        if passes:  # a lone last image may have been repeated
            features.append(np.concatenate(passes)[: len(batch.ids)])
            passes.clear()

    with ExitStack() as hooks:
        if head is not None:
            hooks.enter_context(
                reader.module.get_submodule(head.path).register_forward_pre_hook(keep)
            )
        outputs = reader.read(images, on_batch=end)
    return outputs, np.concatenate(features or [outputs[:, :0]]), np.concatenate(ids)


def find_head(reader: ModelReader, images: Images) -> Head | None:
    """Find the linear layer whose outputs are the scores, before any final sigmoid or softmax."""
    calls: list[tuple[str, Any, torch.Tensor]] = []
    at_once = min(_TRIED_ON, reader.description.limits.most)

    def keep(
        path: str, module: Any, inputs: tuple[torch.Tensor, ...], result: torch.Tensor
    ) -> None:
        takes_one_vector = inputs[0].numel() == at_once * module.weight[0].numel()
        calls.append(
            (path, module, result.reshape(at_once, -1).clone() if takes_one_vector else result[:0])
        )

    with reader.passing() as score, ExitStack() as hooks:
        for path, module in reader.module.named_modules():
            if isinstance(module, (nn.Linear, *CONVOLUTIONS)):
                hooks.enter_context(module.register_forward_hook(partial(keep, path)))
        outputs = score(images.take(np.arange(_TRIED_ON) % len(images)).first(_TRIED_ON))
    for path, module, _ in reversed(calls):
        is_plain = "weight" in dict(module.named_parameters(recurse=False))
        results = [call[2] for call in calls if call[0] == path]
        if is_plain and list(map(len, results)) == [at_once] * (_TRIED_ON // at_once):
            logits = torch.cat(results).cpu().double().numpy(force=True)
            if rows := _rows_behind(outputs, logits):
                return Head(path, rows, module.bias is not None)
    return None


def _rows_behind(outputs: np.ndarray, logits: np.ndarray) -> list[int]:
    whole = [logits, special.softmax(logits, axis=1), special.log_softmax(logits, axis=1)]
    for version in (*whole, special.expit(logits)):
        if version.shape == outputs.shape and np.allclose(version, outputs, rtol=0.01, atol=1e-3):
            return list(range(logits.shape[1]))
    for version in (logits, special.expit(logits)) if outputs.shape[1] == 1 else ():
        gaps = np.nan_to_num(np.abs(version - outputs).max(axis=0), nan=np.inf)
        if gaps.min() < 1e-3:  # one finding among several
            return [int(gaps.argmin())]
    return []
