"""What a checkpoint file holds, read without running any code that it names."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

from skshortcut._utils.limits import check_limit
from skshortcut._utils.validation import import_extra


class _Ignored:
    """Stands in for an object that is saved beside the weights, such as settings or a score."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def read_checkpoint(path: Path) -> Any:
    """Return the tensors and plain data of a torch or safetensors file."""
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
    unknown = []
    if zipfile.is_zipfile(path):  # torch writes checksums unless told not to, but never reads them
        with zipfile.ZipFile(path) as archive:
            if any(member.CRC for member in archive.infolist()) and (name := archive.testzip()):
                raise OSError(f"the checksum of {name} is wrong")
        unknown = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    # torch fills only its own kinds of dict, so those of Lightning and others become one.
    stand_ins: Any = [(OrderedDict if n.endswith("Dict") else _Ignored, n) for n in unknown]
    with torch.serialization.safe_globals(stand_ins):
        content = torch.load(path, "cpu", weights_only=True)
    parts = (
        [content.get(key) for key in ("model", "state_dict")]
        if isinstance(content, dict)
        else [content]
    )
    if any(isinstance(part, _Ignored) for part in parts):
        raise pickle.UnpicklingError("the weights are inside an object")
    return content
