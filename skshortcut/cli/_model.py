"""From flags to a model, and to the parameters that go with it."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from skshortcut._utils.validation import check_number, import_object, listing
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import dict_of, require, value_of


def read_model(arguments: argparse.Namespace) -> Any:
    """Return a torch module, or the path of an ONNX file."""
    require(arguments, "model")
    if _is_onnx(arguments):
        if arguments.checkpoint:
            raise ValueError("An ONNX file has its own weights. Leave out --checkpoint.")
        if not Path(arguments.model).expanduser().is_file():
            raise ValueError(f"--model: there is no file {arguments.model}.")
        return arguments.model
    from skshortcut.models import load_model

    if (
        ":" in arguments.model
        and not arguments.model.startswith("transformers/")
        and not arguments.embeddings
    ):
        require(arguments, "checkpoint")
    with prefix_errors("--model, --model-args or --checkpoint"):
        return load_model(
            arguments.model,
            arguments.checkpoint,
            key=arguments.checkpoint_key,
            **dict_of(arguments.model_args),
        )


def _is_onnx(arguments: argparse.Namespace) -> bool:
    return str(arguments.model).lower().endswith(".onnx")


def running_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the parameters that every estimator of a model takes, apart from their meaning."""
    if arguments.model and not _is_onnx(arguments):  # onnxruntime may reach a GPU that torch cannot
        from skshortcut._utils.devices import resolve_device

        resolve_device(arguments.device)
    check_number("batch_size", arguments.batch_size, 1)
    return {
        "preprocess": _preprocess(arguments),
        "output": arguments.output,  # as text, since a key may look like a number
        "batch_size": arguments.batch_size,
        "device": arguments.device,
    }


def _preprocess(arguments: argparse.Namespace) -> Any:
    size, mean, std = arguments.size, arguments.mean, arguments.std
    if arguments.preprocess and (size or mean or std):
        raise ValueError("--preprocess replaces --size, --mean and --std; pass one or the other.")
    if arguments.preprocess in ("published", "none"):
        return arguments.preprocess
    if arguments.preprocess:
        with prefix_errors("--preprocess"):
            return import_object(arguments.preprocess)
    if size and (len(size) > 2 or min(size) < 1):
        raise ValueError("--size takes one side, or a height and a width, in pixels.")
    if arguments.channels == 3 and {len(mean or [0]), len(std or [1])} - {1, 3}:
        raise ValueError("--mean and --std take one value, or one for each channel.")
    if std and min(std) <= 0:
        raise ValueError("--std must be above 0.")
    if not (size or mean or std):
        return None
    from skshortcut.images import Preprocess

    return Preprocess(size and (size[0], size[-1]), None, mean or 0.0, std or 1.0)


def meaning_options(arguments: argparse.Namespace, y: Any) -> dict[str, Any]:
    """Return the parameters that say what the outputs mean, with classes as the table has them."""
    by_text = {} if y.ndim > 1 else {str(label): label for label in np.unique(y).tolist()}

    def as_label(text: str) -> Any:
        return text if y.ndim > 1 else by_text.get(text, value_of(text))

    classes = arguments.classes and list(map(as_label, arguments.classes))
    if classes and (lacking := [label for label in by_text.values() if label not in classes]):
        raise ValueError(f"--classes lacks {listing(lacking)}, which the table has as a label.")
    positive = arguments.positive and as_label(arguments.positive)
    return {"classes": classes, "pos_label": positive, "scale": arguments.scale}
