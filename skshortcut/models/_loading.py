"""A user's model and checkpoint, loaded strictly and without unpickling code."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from skshortcut._runtime import unwrap
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.limits import check_limit
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import import_extra, import_object, listing
from skshortcut.exceptions import ModelWarning

_CONTAINERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module")
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+|(?<=\.)_orig_mod\.")
_LOSS = re.compile(r"[^.]*(loss|criterion)[^.]*\.")  # Lightning saves a loss's class weights too
_RESCALING = ("googlenet", "inception_v3")


def load_model(
    name: str,
    checkpoint: PathLike | None = None,
    *,
    pretrained: bool = False,
    key: str | None = None,
    **arguments: Any,
) -> nn.Module:
    """Build a model by name, load its weights, and return it in evaluation mode.

    Parameters
    ----------
    name : str
        ``"torchvision/resnet18"``, ``"timm/resnet18.a1_in1k"``, or ``"my_package.nets:build"`` for
        a function or class of your own, which is imported and called. A bare name is torchvision's
        if it has one, and else timm's.
    checkpoint : path, default=None
        A torch or safetensors file; see :func:`load_weights`.
    pretrained : bool, default=False
        Download the published weights. Without this or a checkpoint, the weights are whatever the
        factory gives.
    key : str, default=None
        See :func:`load_weights`.
    **arguments
        For the constructor, such as ``num_classes=2``.

    Returns
    -------
    torch.nn.Module

    Examples
    --------
    >>> load_model("skshortcut.models:SmallResNet", n_classes=5).fc
    Linear(in_features=64, out_features=5, bias=True)
    """
    if "." in name and ":" not in name and not pretrained and checkpoint is None:
        warnings.warn(
            f"{name!r} gets random weights without pretrained=True.", ModelWarning, stacklevel=2
        )
    with private_randomness():
        model = unwrap(_build(name, pretrained, checkpoint is not None, arguments))
    return (model if checkpoint is None else load_weights(model, checkpoint, key=key)).eval()


def _build(name: str, pretrained: bool, has_checkpoint: bool, arguments: dict[str, Any]) -> Any:
    if ":" in name:
        if pretrained:
            raise ValueError("pretrained=True is for torchvision and timm; pass a checkpoint.")
        return import_object(name)(**arguments)
    import torchvision

    library, _, short = name.rpartition("/")
    if library in ("", "torchvision") and short in torchvision.models.list_models():
        if short in _RESCALING and has_checkpoint and "transform_input" not in arguments:
            raise ValueError(
                f"A checkpoint does not record whether {short} rescales its input. Pass "
                "transform_input=True if it was fine-tuned from torchvision's weights, and else "
                "transform_input=False."
            )
        weights = "DEFAULT" if pretrained else None
        return torchvision.models.get_model(short, weights=weights, **arguments)
    if library in ("", "timm"):
        timm = import_extra("timm", f"{name!r} is not one of torchvision's models, so loading it")
        if timm.is_model(short):
            return timm.create_model(short, pretrained=pretrained, **arguments)
    raise ValueError(
        f"There is no model {name!r}. Pass 'torchvision/NAME', 'timm/NAME' or 'module:factory'."
    )


def load_weights(
    model: nn.Module, checkpoint: PathLike | Mapping[str, Any], *, key: str | None = None
) -> nn.Module:
    """Load weights into a model, all of them or none, and return it.

    The weights may lie under a key such as ``state_dict``, and their names may start with
    ``module.``, ``_orig_mod.`` or, as Lightning saves them, the name of one attribute. A file that
    holds pickled objects is refused, since opening it would run code.

    Parameters
    ----------
    model : torch.nn.Module
        Changed in place.
    checkpoint : path or dict
        A torch or safetensors file, or what it holds.
    key : str, default=None
        The entry that holds the weights, where there are several.

    Examples
    --------
    >>> saved = {"state_dict": {"module.weight": torch.ones(1, 1), "module.bias": torch.ones(1)}}
    >>> load_weights(nn.Linear(1, 1), saved).bias.item()
    1.0
    """
    content = (
        checkpoint if isinstance(checkpoint, Mapping) else _read(Path(checkpoint).expanduser())
    )
    wanted = model.state_dict()
    weights = _renamed(_find_weights(content, key), wanted)
    # Checkpoints from before this counter existed are whole without it.
    counters = {name: value for name, value in wanted.items() if name.endswith("batches_tracked")}
    weights = counters | weights
    faults = {
        "missing": [name for name in wanted if name not in weights],
        "unexpected": [name for name in weights if name not in wanted],
        "of another shape": [
            f"{name}: {tuple(value.shape)} saved, {tuple(wanted[name].shape)} wanted"
            for name, value in weights.items()
            if name in wanted and not nn.parameter.is_lazy(wanted[name])
            if value.shape != wanted[name].shape
        ],
    }
    if found := [f"{fault}: {listing(names, 4)}" for fault, names in faults.items() if names]:
        raise ValueError(
            f"The checkpoint does not fit {type(model).__name__}; {'; '.join(found)}. Check the "
            "architecture and its arguments, such as num_classes."
        )
    model.load_state_dict(weights)
    return model


def _read(path: Path) -> Any:
    if not path.is_file():
        raise FileNotFoundError(f"There is no checkpoint {path}.")
    check_limit(path, path.stat().st_size, "bytes of arrays or weights", "Save the weights alone.")
    is_safetensors = path.suffix.lower() == ".safetensors"
    reader = import_extra("safetensors.torch", "Reading this file") if is_safetensors else None
    try:
        return reader.load_file(path) if reader else _read_torch(path)
    except pickle.UnpicklingError as error:
        raise ValueError(
            f"{path} is not a file of plain weights. If it holds pickled objects, opening it would "
            "run code: where it was made, use torch.save(model.state_dict(), path)."
        ) from error
    except Exception as error:  # the readers raise all kinds on a damaged file
        raise ValueError(f"{path} is truncated, damaged or not a checkpoint: {error}") from error


def _read_torch(path: Path) -> Any:
    if zipfile.is_zipfile(path):  # torch writes checksums unless told not to, but never reads them
        with zipfile.ZipFile(path) as archive:
            if any(member.CRC for member in archive.infolist()) and (name := archive.testzip()):
                raise OSError(f"the checksum of {name} is wrong")
    return torch.load(path, "cpu", weights_only=True)


def _is_weights(value: Any) -> bool:
    is_filled = isinstance(value, Mapping) and len(value) > 0
    return is_filled and all(isinstance(item, torch.Tensor) for item in value.values())


def _shapes(weights: Mapping[str, torch.Tensor]) -> list[torch.Size]:
    return [value.shape for value in weights.values() if value.ndim]


def _find_weights(content: Any, key: str | None) -> Mapping[str, torch.Tensor]:
    if not isinstance(content, Mapping):
        raise ValueError(f"The checkpoint holds a {type(content).__name__}, not named weights.")
    if key is None and _is_weights(content):
        return content
    holders = [name for name, value in content.items() if _is_weights(value)]
    usual = [name for name in holders if name in _CONTAINERS]
    chosen = [name for name in holders if name == key] if key else usual or holders
    if key is None and len(chosen) == 1:  # a running average may be the model that is in use
        chosen = [name for name in holders if _shapes(content[name]) == _shapes(content[chosen[0]])]
    if len(chosen) != 1:
        raise ValueError(
            f"Cannot tell which entry of the checkpoint holds the weights; it has "
            f"{listing(content)}. Pass key= with one that is a state dict."
        )
    return content[chosen[0]]


def _renamed(weights: Mapping[str, torch.Tensor], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Give saved weights the model's names, if they differ only by what wrappers add."""
    own = {_WRAPPERS.sub("", name): name for name in wanted}
    plain = {_WRAPPERS.sub("", name): value for name, value in weights.items()}
    plain = {name: value for name, value in plain.items() if name in own or not _LOSS.match(name)}
    if not own.keys() & plain.keys():
        inner = {_WRAPPERS.sub("", name.partition(".")[2]): value for name, value in plain.items()}
        if len({name.partition(".")[0] for name in plain}) == 1 and own.keys() & inner.keys():
            plain = inner
    return {own.get(name, name): value for name, value in plain.items()}
