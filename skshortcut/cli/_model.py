"""From flags to a model, and to the parameters that go with it."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from skshortcut._utils.devices import resolve_device
from skshortcut._utils.validation import check_number, import_object, listing
from skshortcut.cli._errors import blaming
from skshortcut.cli._flags import dict_of, require, value_of
from skshortcut.images import Preprocess
from skshortcut.models import load_model


def read_model(arguments: argparse.Namespace) -> Any:
    """Return a torch module, or the path of an ONNX file."""
    require(arguments, "model")
    if arguments.model.lower().endswith(".onnx"):
        if not Path(arguments.model).expanduser().is_file():
            raise ValueError(f"--model: there is no file {arguments.model}.")
        return arguments.model
    if not arguments.model.startswith("transformers/"):
        require(arguments, "checkpoint")
    with blaming("--model, --model-args or --checkpoint"):
        return load_model(
            arguments.model,
            arguments.checkpoint,
            key=arguments.checkpoint_key,
            **dict_of(arguments.model_args),
        )


def running_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the parameters that every estimator of a model takes, apart from ``classes``."""
    resolve_device(arguments.device)
    check_number("batch_size", arguments.batch_size, 1)
    return {
        "preprocess": _preprocess(arguments),
        "output": value_of(arguments.output),
        "batch_size": arguments.batch_size,
        "device": arguments.device,
    }


def _preprocess(arguments: argparse.Namespace) -> Any:
    size, mean, std = arguments.size, arguments.mean, arguments.std
    if arguments.preprocess and (size or mean or std):
        raise ValueError("--preprocess replaces --size, --mean and --std; pass one or the other.")
    if arguments.preprocess:
        with blaming("--preprocess"):
            return import_object(arguments.preprocess)
    if size and (len(size) > 2 or min(size) < 1):
        raise ValueError("--size takes one side, or a height and a width, in pixels.")
    if arguments.channels == 3 and {len(mean or [0]), len(std or [1])} - {1, 3}:
        raise ValueError("--mean and --std take one value, or one for each channel.")
    if std and min(std) <= 0:
        raise ValueError("--std must be above 0.")
    return Preprocess(size and (size[0], size[-1]), None, mean or 0.0, std or 1.0)


def classes_of(arguments: argparse.Namespace, y: Any) -> list[Any] | None:
    """Read ``--classes`` as the table's labels."""
    by_text = {str(label): label for label in np.unique(y).tolist()}
    if arguments.classes is None:
        return None
    classes = [by_text.get(text, value_of(text)) for text in arguments.classes]
    if lacking := [label for label in by_text.values() if label not in classes]:
        raise ValueError(f"--classes lacks {listing(lacking)}, which the table has as a label.")
    return classes
