"""What a checkpoint file holds, read without running any code that it names."""

import pickle
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from skshortcut._utils.limits import check_limit
from skshortcut._utils.validation import import_extra
from skshortcut.exceptions import InputError

_TENSOR_BUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3")


class StandIn(dict):
    """Takes the place of any class, function or object. It keeps a mapping's items, and no more."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> "StandIn":
        return StandIn()

    __setstate__ = append = extend = add = __call__


class _InertUnpickler(pickle.Unpickler):
    """Imports nothing. A file can reach only stand-ins, ordered dicts, and what builds a tensor."""

    def find_class(self, module: str, name: str) -> Any:
        # Each function is made anew, since a pickle can set the attributes of what it is given.
        if module == "torch._utils" and name in _TENSOR_BUILDERS:
            return lambda *arguments: getattr(torch._utils, name)(*arguments)
        if module == "torch._utils" and name.startswith("_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if (module, name) == ("torch._tensor", "_rebuild_from_type_v2"):
            return lambda build, subclass, arguments, state: build(*arguments)
        if (module, name) == ("torch.storage", "UntypedStorage"):
            return SimpleNamespace(dtype=torch.uint8)
        if module == "torch" and isinstance(vars(torch).get(name), torch.dtype):
            return vars(torch)[name]
        return OrderedDict if (module, name) == ("collections", "OrderedDict") else StandIn

    def load(self) -> Any:
        # In the legacy format, torch would also look into the source of each module's class.
        read: Any = getattr(self, "persistent_load", None)
        self.persistent_load = lambda pid: read(pid) if pid[0] == "storage" else StandIn  # type: ignore[method-assign]
        return super().load()


_INERT_PICKLE = SimpleNamespace(
    __name__="inert",
    Unpickler=_InertUnpickler,
    load=lambda file, **options: _InertUnpickler(file, **options).load(),
)


def read_checkpoint(path: Path) -> Any:
    """Return the tensors and plain data of a torch or safetensors file."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no checkpoint {path}.")
    check_limit(path, path.stat().st_size, "bytes of arrays or weights", "Save the weights alone.")
    is_safetensors = path.suffix.lower() == ".safetensors"
    reader = import_extra("safetensors.torch", "Reading this file") if is_safetensors else None
    try:
        return reader.load_file(path) if reader else _read_torch(path)
    except InputError:
        raise
    except Exception as error:  # the readers raise all kinds on a damaged file
        raise ValueError(f"{path} is truncated, damaged or not a checkpoint: {error}") from error


def holds_code(what: str) -> InputError:
    """Refuse weights that lie inside a model."""
    return InputError(
        f"The checkpoint holds {what}, and opening that would run code. Where it was made, use "
        "torch.save(model.state_dict(), path).",
        "checkpoint",
        "key",
    )


def _read_torch(path: Path) -> Any:
    if zipfile.is_zipfile(path):  # torch writes checksums unless told not to, but never reads them
        with zipfile.ZipFile(path) as archive:
            if any(member.CRC for member in archive.infolist()) and (name := archive.testzip()):
                raise OSError(f"the checksum of {name} is wrong")
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                raise holds_code("TorchScript")
    try:
        with warnings.catch_warnings(action="ignore"):  # of a protocol that it may not know
            return torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, UnicodeDecodeError):
        # torch's own safe reader knows neither other objects nor the newer protocols.
        return torch.load(path, "cpu", _INERT_PICKLE, weights_only=False, encoding="latin1")
