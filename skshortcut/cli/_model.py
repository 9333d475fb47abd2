"""Reading the flags that name a model, and those that say how to run it."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from skshortcut._utils.validation import check_number, import_object, listing
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._flags import (
    TRANSFORMERS_PREFIX,
    is_onnx_file,
    parse_literal,
    parse_model_arguments,
    require,
)


def read_model(arguments: argparse.Namespace) -> Any:
    """Return the model that the flags name; for an ONNX file, its path."""
    require(arguments, "model")
    name = arguments.model
    if is_onnx_file(name):
        if arguments.checkpoint:
            raise ValueError("An ONNX file has its own weights. Leave out --checkpoint.")
        if not Path(name).expanduser().is_file():
            raise ValueError(f"--model: there is no file {name}.")
        return name

    from skshortcut.models import load_model

    # A function that builds a network gives it random weights, so it needs a checkpoint. With
    # --embeddings, the function returns a classifier that is already fitted.
    is_factory = ":" in name and not name.startswith(TRANSFORMERS_PREFIX)
    if is_factory and not arguments.embeddings:
        require(arguments, "checkpoint")
    with prefix_errors("--model, --model-args or --checkpoint"):
        model_arguments = parse_model_arguments(arguments.model_args)
        model = load_model(
            name, arguments.checkpoint, key=arguments.checkpoint_key, **model_arguments
        )
    takes_pixels = not arguments.embeddings and not arguments.bags
    if takes_pixels and not _has_preprocessing_steps(arguments) and not arguments.preprocess:
        _check_default_preprocess(model)
    return model


def _check_default_preprocess(model: Any) -> None:
    """Raise an error now, before the files are read, if the model's preprocessing is unknown."""
    from skshortcut._runtime import describe

    stand_in_for_files = np.zeros((1, 3, 8, 8), dtype=np.uint8)
    describe(None, stand_in_for_files, model)


def _has_preprocessing_steps(arguments: argparse.Namespace) -> bool:
    return bool(arguments.size or arguments.mean or arguments.std)


def running_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Check and return the parameters that say how to run the model."""
    faults = Faults()
    # The device of an ONNX file is checked by onnxruntime, which may reach a GPU that torch cannot.
    if arguments.model and not is_onnx_file(arguments.model):
        from skshortcut._utils.devices import resolve_device

        with faults:
            resolve_device(arguments.device)
    with faults:
        check_number("batch_size", arguments.batch_size, 1)
    with faults:
        preprocess = _read_preprocess(arguments)
    faults.raise_any()
    options = {
        "preprocess": preprocess,
        "output": arguments.output,  # It stays text, since a key may look like a number.
        "batch_size": arguments.batch_size,
        "device": arguments.device,
    }
    return options | bags_option(arguments)


def bags_option(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the parameter ``bags``, if its flag is passed."""
    return {"bags": True} if arguments.bags else {}


def _read_preprocess(arguments: argparse.Namespace) -> Any:
    """Return the ``preprocess`` parameter, from ``--preprocess`` or from its separate steps."""
    has_steps = _has_preprocessing_steps(arguments)
    if not arguments.preprocess:
        return _preprocess_from_steps(arguments) if has_steps else None
    if has_steps:
        raise ValueError("--preprocess replaces --size, --mean and --std; pass one or the other.")
    if arguments.preprocess in ("published", "none"):
        return arguments.preprocess
    with prefix_errors("--preprocess"):
        return import_object(arguments.preprocess)


def _preprocess_from_steps(arguments: argparse.Namespace) -> Any:
    """Check ``--size``, ``--mean`` and ``--std``, and return them as a ``Preprocess``."""
    from skshortcut.images import Preprocess

    size = None
    if arguments.size:
        if len(arguments.size) > 2 or min(arguments.size) < 1:
            raise ValueError("--size takes one side, or a height and a width, in pixels.")
        size = (arguments.size[0], arguments.size[-1])

    for values in (arguments.mean, arguments.std):
        if values and arguments.channels == 3 and len(values) not in (1, 3):
            raise ValueError("--mean and --std take one value, or one for each channel.")
    if arguments.std and min(arguments.std) <= 0:
        raise ValueError("--std must be above 0.")

    # --channels is applied earlier, when the files are read.
    return Preprocess(size, channels=None, mean=arguments.mean or 0.0, std=arguments.std or 1.0)


def meaning_options(arguments: argparse.Namespace, y: Any) -> dict[str, Any]:
    """Return the parameters that say what the outputs mean.

    ``y`` has the labels, or a column for each finding. A class that is typed as ``1`` becomes the
    number or the text, whichever ``y`` has.
    """
    has_findings = y.ndim > 1
    labels = [] if has_findings else np.unique(y).tolist()
    label_by_text = {str(label): label for label in labels}

    def as_label(text: str) -> Any:
        if has_findings:
            return text
        return label_by_text.get(text, parse_literal(text))

    classes = None
    if arguments.classes:
        classes = [as_label(text) for text in arguments.classes]
        missing = [label for label in labels if label not in classes]
        if missing:
            raise ValueError(
                f"--classes lacks {listing(missing)}, which the images have as a label."
            )
    positive = as_label(arguments.positive) if arguments.positive else None
    return {"classes": classes, "pos_label": positive, "scale": arguments.scale}
