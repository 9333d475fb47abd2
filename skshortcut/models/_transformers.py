"""Models and weights that the transformers library loads, from a folder or from the hub."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import import_extra, listing
from skshortcut.exceptions import InputError
from skshortcut.models._zero_shot import ZeroShot

# The arguments of `from_pretrained` that say where to find a repository's files. The config, the
# weights and the processor must all get them, or they could come from different revisions.
HUB_ARGUMENTS = (
    "cache_dir",
    "code_revision",
    "force_download",
    "local_files_only",
    "proxies",
    "revision",
    "subfolder",
    "token",
    "trust_remote_code",
)


def select_hub_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that say where to find a repository's files."""
    return {name: value for name, value in arguments.items() if name in HUB_ARGUMENTS}


def load_transformers_model(
    source: str, arguments: Mapping[str, Any], *, has_checkpoint: bool
) -> nn.Module:
    """Load a classifier, an encoder that was saved with no head, or a zero-shot classifier.

    The source's weights must fit the model, unless a checkpoint is going to replace them.
    """
    transformers = import_extra("transformers", "This model")
    hub_arguments = select_hub_arguments(arguments)
    arguments = dict(arguments)
    prompts = arguments.pop("prompts", None)

    if prompts is not None:
        model, loading_info = _from_pretrained(transformers.AutoModel, source, **arguments)
        _check_loading_info(model, loading_info)
        processor = transformers.AutoProcessor.from_pretrained(source, **hub_arguments)
        return ZeroShot(model, processor, prompts)

    config = transformers.AutoConfig.from_pretrained(source, **hub_arguments)
    asks_for_head = "num_labels" in arguments or "id2label" in arguments
    if asks_for_head or not _is_headless(config):
        model_class = transformers.AutoModelForImageClassification
    elif hasattr(config, "text_config"):
        raise InputError(
            f"{source} reads images and text. Pass prompts= for its classes.", "prompts"
        )
    else:
        model_class = transformers.AutoModel

    model, loading_info = _from_pretrained(model_class, source, **arguments)
    if not has_checkpoint:
        _check_loading_info(model, loading_info)
    return model


def convert_saved_weights(
    model: Any, saved: Path | Mapping[str, torch.Tensor]
) -> dict[str, torch.Tensor]:
    """Return the weights that ``save_pretrained`` wrote, under the names that the model uses.

    ``saved`` is the folder, or the content of its weights file. transformers renames weights only
    while it builds a model, so they are loaded into a second model of the same class.
    """
    if isinstance(saved, Path):
        converted, loading_info = _from_pretrained(type(model), saved, config=model.config)
    else:
        converted, loading_info = _from_pretrained(
            type(model), None, config=model.config, state_dict=saved
        )
    # The second model has every default part, such as a pooler, which the first may lack.
    missing = set(loading_info["missing_keys"])
    loading_info["missing_keys"] = missing & model.state_dict().keys()
    _check_loading_info(model, loading_info)
    return {name: value for name, value in converted.state_dict().items() if name not in missing}


def _is_headless(config: Any) -> bool:
    """Return whether an encoder was saved, as ``ViTModel``, and not ``ViTFor...`` some task."""
    if not config.architectures:
        return False
    return all(name.endswith("Model") for name in config.architectures)


def _from_pretrained(
    model_class: Any, source: str | Path | None, **arguments: Any
) -> tuple[nn.Module, dict[str, Any]]:
    """Return the model, and the names of the weights that are missing, unexpected or misshapen."""
    with private_randomness():
        return model_class.from_pretrained(
            source,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **copy.deepcopy(arguments),  # transformers changes a config that it is given
        )


def _check_loading_info(model: nn.Module, loading_info: Mapping[str, Any]) -> None:
    """Refuse weights that do not fit, where transformers would leave some of the model random."""
    faults = [
        f"{fault}: {listing(sorted(names), 4)}" for fault, names in loading_info.items() if names
    ]
    if faults:
        raise ValueError(
            f"The checkpoint does not fit {type(model).__name__}; {'; '.join(faults)}. Pass the "
            "arguments that the saved model was built with, such as num_labels=2, "
            "add_pooling_layer=False or use_mask_token=True."
        )
