"""Finding the weights in a checkpoint, and loading them strictly into a model."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from skshortcut._utils.files import PathLike
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError
from skshortcut.models._checkpoints import is_skipped_object, pickled_code_error, read_checkpoint
from skshortcut.models._transformers import convert_saved_weights

StateDict = dict[str, torch.Tensor]

# The keys under which training scripts usually save a model's weights.
USUAL_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module")
# What DataParallel and torch.compile add to the names of weights.
WRAPPER_PREFIX = re.compile(r"^(module\.|_orig_mod\.)+|(?<=\.)_orig_mod\.")
# Lightning saves the class weights of a loss beside the network's, as "loss_fn.pos_weight".
LOSS_PREFIX = re.compile(r"[^.]*(loss|criterion)[^.]*\.")
# Early versions of torchvision wrote "denselayer1.norm.1." for "denselayer1.norm1.".
OLD_DENSENET_NAME = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12]\.)")


class ClassCountError(InputError):
    """Raised when a checkpoint would fit only if the model had ``n_outputs`` outputs."""

    n_outputs: int


def load_weights(
    model: nn.Module, checkpoint: PathLike | Mapping[str, Any], *, key: str | None = None
) -> nn.Module:
    """Load a checkpoint's weights into a model, and return the model.

    If any weight is missing, unexpected or of the wrong shape, none is loaded. The weights may lie
    under a key such as ``state_dict``. Their names may start with ``module.``, with ``_orig_mod.``
    or, as Lightning saves them, with the name of an attribute.

    Pickled objects are not rebuilt. Those beside the weights are ignored, and a checkpoint of a
    whole pickled model is refused.

    Parameters
    ----------
    model : torch.nn.Module
        The model, which is changed in place.
    checkpoint : path or dict
        A torch or safetensors file, the contents of one, or a folder that ``save_pretrained``
        wrote.
    key : str, default=None
        The entry of the checkpoint that holds the weights, if several entries could.

    Returns
    -------
    torch.nn.Module
        The same ``model``.

    Examples
    --------
    >>> saved = {"state_dict": {"module.weight": torch.ones(1, 1), "module.bias": torch.ones(1)}}
    >>> load_weights(nn.Linear(1, 1), saved).bias.item()
    1.0
    """
    expected = model.state_dict()
    is_transformers_model = hasattr(model, "save_pretrained")

    if isinstance(checkpoint, Mapping):
        content = checkpoint
    else:
        path = Path(checkpoint).expanduser()
        if is_transformers_model and path.is_dir():  # the folder of save_pretrained
            content = convert_saved_weights(model, path)
        else:
            content = read_checkpoint(path)

    weights = _match_names(_find_state_dict(content, key), expected.keys())
    if is_transformers_model and weights.keys() != expected.keys():
        # save_pretrained may write other names than the model uses.
        weights = convert_saved_weights(model, weights)

    # Checkpoints from before batch norm counted its batches are complete without the count.
    for name, value in expected.items():
        if name.endswith("batches_tracked"):
            weights.setdefault(name, value)

    _check_names_and_shapes(weights, expected, type(model).__name__)
    model.load_state_dict(weights)
    return model


def _check_names_and_shapes(weights: StateDict, expected: StateDict, class_name: str) -> None:
    """Refuse weights that do not suit the model. ``load_state_dict`` would load some first."""
    missing = [name for name in expected if name not in weights]
    unexpected = [name for name in weights if name not in expected]
    misshapen = []
    for name, value in weights.items():
        if name not in expected or nn.parameter.is_lazy(expected[name]):
            continue
        saved_shape = tuple(value.shape)
        expected_shape = tuple(expected[name].shape)
        if saved_shape != expected_shape:
            misshapen.append(f"{name}: {saved_shape} saved, {expected_shape} wanted")

    names_by_fault = {"missing": missing, "unexpected": unexpected, "of another shape": misshapen}
    faults = [f"{fault}: {listing(names, 4)}" for fault, names in names_by_fault.items() if names]
    if not faults:
        return
    message = (
        f"The checkpoint does not fit {class_name}; {'; '.join(faults)}. Check the "
        "architecture and its arguments, such as num_classes=2."
    )
    n_outputs = None if missing or unexpected else _saved_output_count(weights, expected)
    if n_outputs is None:
        raise InputError(message, "num_classes")  # the parameter that is most likely at fault
    error = ClassCountError(message, "num_classes")
    error.n_outputs = n_outputs
    raise error


def _saved_output_count(weights: StateDict, expected: StateDict) -> int | None:
    """Return the checkpoint's number of outputs, if only that differs from the model's shapes."""
    counts = set()
    for name, value in weights.items():
        if nn.parameter.is_lazy(expected[name]) or value.shape == expected[name].shape:
            continue
        if value.ndim == 0 or value.shape[1:] != expected[name].shape[1:]:
            return None
        counts.add(len(value))
    return counts.pop() if len(counts) == 1 else None


def _find_state_dict(content: Any, key: str | None) -> StateDict:
    """Return the state dict that a checkpoint is, or that one of its entries holds."""
    if not isinstance(content, Mapping):
        raise ValueError(f"The checkpoint holds a {type(content).__name__}, not named weights.")
    if is_skipped_object(content):
        raise pickled_code_error("a whole model or another object")
    if key is None and _is_state_dict(content):
        return dict(content)

    state_dict_keys = [name for name, value in content.items() if _is_state_dict(value)]
    usual_keys = [name for name in state_dict_keys if name in USUAL_KEYS]
    if key:
        _refuse_pickled_models(content, [key], state_dict_keys)
        candidates = [name for name in state_dict_keys if name == key]
    elif usual_keys:
        candidates = usual_keys
    else:
        _refuse_pickled_models(content, USUAL_KEYS, state_dict_keys)
        candidates = state_dict_keys

    if key is None and len(candidates) == 1:
        # Another entry with the same shapes, such as a running average of the weights, may be the
        # one that is meant. It becomes a candidate too, so that the user has to choose.
        shapes = _shapes(content[candidates[0]])
        candidates = [name for name in state_dict_keys if _shapes(content[name]) == shapes]
    if len(candidates) != 1:
        raise InputError(
            f"Cannot tell which entry of the checkpoint holds the weights; it has "
            f"{listing(content)}. Pass key= with one that is a state dict.",
            "key",
        )
    return dict(content[candidates[0]])


def _refuse_pickled_models(
    content: Mapping[str, Any], keys: Collection[str], state_dict_keys: list[str]
) -> None:
    """Raise if an entry under one of ``keys`` is an object, and name the entries that can load."""
    object_keys = [key for key in keys if is_skipped_object(content.get(key))]
    if not object_keys:
        return
    description = f"a whole model or another object under {listing(object_keys)}"
    if state_dict_keys:
        description += f" (pass key= to load {listing(state_dict_keys)})"
    raise pickled_code_error(description)


def _is_state_dict(value: Any) -> bool:
    if not isinstance(value, Mapping) or len(value) == 0:
        return False
    return all(isinstance(item, torch.Tensor) for item in value.values())


def _shapes(weights: StateDict) -> list[torch.Size]:
    """Return the shapes of the weights, leaving out scalars such as counters."""
    return [value.shape for value in weights.values() if value.ndim > 0]


def _match_names(saved: StateDict, expected_names: Collection[str]) -> StateDict:
    """Give saved weights the model's names, where they differ only by how they were saved."""
    # The model may have wrapped parts too, so both sides are compared without those prefixes.
    expected_name_of = {WRAPPER_PREFIX.sub("", name): name for name in expected_names}
    bare_names = set(expected_name_of)

    weights = {}
    for saved_name, value in saved.items():
        name = WRAPPER_PREFIX.sub("", saved_name)
        belongs_to_loss = name not in bare_names and LOSS_PREFIX.match(name)
        if not belongs_to_loss:
            weights[name] = value

    weights = _strip_outer_modules(weights, bare_names)
    weights = _update_densenet_names(weights, bare_names)
    weights = _apply_pruning_masks(weights, bare_names)
    return {expected_name_of.get(name, name): value for name, value in weights.items()}


def _strip_outer_modules(weights: StateDict, expected_names: set[str]) -> StateDict:
    """Remove a prefix that all names share, such as "model.net.", to reach the model's names."""
    stripped = weights
    while expected_names.isdisjoint(stripped):
        outer_modules = {name.partition(".")[0] for name in stripped}
        outer_modules.discard("")  # a name that has been stripped to nothing
        if len(outer_modules) != 1:
            return weights
        inner = {}
        for name, value in stripped.items():
            inner_name = name.partition(".")[2]
            inner[WRAPPER_PREFIX.sub("", inner_name)] = value
        stripped = inner
    return stripped


def _update_densenet_names(weights: StateDict, expected_names: set[str]) -> StateDict:
    """Give the weights of an old DenseNet, such as CheXNet, the names that torchvision uses now."""
    has_linear_head = {"features.norm5.weight", "classifier.weight"} <= expected_names
    renamed = {}
    for name, value in weights.items():
        if name not in expected_names:
            name = OLD_DENSENET_NAME.sub(r"\1\2", name)
        if has_linear_head:  # CheXNet's head is a Sequential of that layer and a sigmoid
            name = name.replace("classifier.0.", "classifier.")
        renamed[name] = value
    return renamed


def _apply_pruning_masks(weights: StateDict, expected_names: set[str]) -> StateDict:
    """Multiply out the two tensors that torch's pruning saves in place of each pruned weight."""
    merged = dict(weights)
    for name in sorted(expected_names - weights.keys()):
        if f"{name}_orig" in merged and f"{name}_mask" in merged:
            unpruned = merged.pop(f"{name}_orig")
            mask = merged.pop(f"{name}_mask")
            merged[name] = unpruned * mask
    return merged
