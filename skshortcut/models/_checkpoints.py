"""Reading a checkpoint file without running any code that it names.

``torch.load(weights_only=True)`` reads most files. It refuses a file that has any other object
beside the weights, such as a config, or that uses a newer pickle protocol. Such a file is read by
an unpickler that imports nothing, and puts a placeholder where each object was.
"""

import pickle
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import torch

from skshortcut._utils.limits import check_limit
from skshortcut._utils.validation import import_extra
from skshortcut.exceptions import InputError

# The functions of torch._utils that a pickle calls to make a tensor from its storage.
TENSOR_BUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3")


def read_checkpoint(path: Path) -> Any:
    """Return the tensors and plain data of a torch or safetensors file."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no checkpoint {path}.")
    check_limit(path, path.stat().st_size, "bytes of arrays or weights", "Save the weights alone.")
    if path.suffix.lower() == ".safetensors":
        read = import_extra("safetensors.torch", "Reading this file").load_file
    else:
        read = _read_torch_file
    try:
        return read(path)
    except InputError:  # it already says what is wrong, and the file is not damaged
        raise
    except Exception as error:  # the readers raise all kinds on a damaged file
        raise ValueError(f"{path} is truncated, damaged or not a checkpoint: {error}") from error


def is_skipped_object(value: Any) -> bool:
    """Return whether a value from a checkpoint stands for an object that was not unpickled.

    A placeholder that has items stands for a subclass of ``dict``, whose content was read.
    """
    return isinstance(value, _Placeholder) and len(value) == 0


def pickled_code_error(description: str) -> InputError:
    """Return the error for a checkpoint whose weights cannot be reached without running code."""
    return InputError(
        f"The checkpoint holds {description}, and opening that would run code. Save it again, "
        "where it was made, with torch.save(model.state_dict(), path).",
        "checkpoint",
        "key",
    )


def _read_torch_file(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        _check_archive(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of newer pickle protocols
            return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, UnicodeDecodeError):
        # torch.load takes anything with these three attributes in place of the pickle module.
        pickle_module = SimpleNamespace(
            __name__="restricted", Unpickler=_RestrictedUnpickler, load=_restricted_load
        )
        return torch.load(
            path,
            map_location="cpu",
            pickle_module=pickle_module,
            weights_only=False,
            encoding="latin1",  # for files from Python 2
        )


def _check_archive(path: Path) -> None:
    """Refuse a file in torch's zip format that is damaged, or that holds TorchScript."""
    with zipfile.ZipFile(path) as archive:
        # torch writes checksums unless it is told not to, but never verifies them.
        has_checksums = any(member.CRC for member in archive.infolist())
        if has_checksums:
            damaged_member = archive.testzip()
            if damaged_member:
                raise OSError(f"the checksum of {damaged_member} is wrong")
        is_torchscript = any(name.endswith("/constants.pkl") for name in archive.namelist())
        if is_torchscript:
            raise pickled_code_error("TorchScript")


class _Placeholder(dict):
    """Takes the place of any class, function or object in a pickle.

    It accepts and ignores whatever unpickling does to it, except that it keeps a mapping's items,
    since the weights may lie in a subclass of ``dict``.
    """

    __hash__ = object.__hash__  # type: ignore[assignment]  # an object may be a key

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> "_Placeholder":
        return _Placeholder()

    def _ignore(self, *arguments: Any) -> None:
        pass

    __setstate__ = _ignore
    append = _ignore
    extend = _ignore
    add = _ignore


class _RestrictedUnpickler(pickle.Unpickler):
    """An unpickler that can make only tensors, ordered dicts, plain data and placeholders."""

    def find_class(self, module: str, name: str) -> Any:
        # Each function is a new lambda, since a pickle can set the attributes of what it is given.
        if module == "torch._utils" and name in TENSOR_BUILDERS:
            return lambda *arguments: getattr(torch._utils, name)(*arguments)
        # A parameter, or another subclass of Tensor, is read as a plain tensor.
        if module == "torch._utils" and name.startswith("_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch._tensor" and name == "_rebuild_from_type_v2":
            return lambda build, subclass, arguments, state: build(*arguments)
        # torch.load reads only the dtype of a storage's class.
        if module == "torch.storage" and name == "UntypedStorage":
            return SimpleNamespace(dtype=torch.uint8)
        if module == "torch" and isinstance(vars(torch).get(name), torch.dtype):
            return vars(torch)[name]
        if module == "collections" and name == "OrderedDict":
            return OrderedDict
        return _Placeholder

    def load(self) -> Any:
        # torch.load sets persistent_load to a function that reads storages. In the legacy format,
        # that function would also inspect the source code of each module's class.
        torch_persistent_load: Any = getattr(self, "persistent_load", None)

        def load_only_storages(persistent_id: Any) -> Any:
            if persistent_id[0] == "storage":
                return torch_persistent_load(persistent_id)
            return _Placeholder

        self.persistent_load = load_only_storages  # type: ignore[method-assign,assignment]
        return super().load()


def _restricted_load(file: IO[bytes], **options: Any) -> Any:
    return _RestrictedUnpickler(file, **options).load()
