"""A user's model and checkpoint, loaded strictly and without unpickling code."""

import copy
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from skshortcut._runtime import record_origin, unwrap
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import import_extra, import_object, listing
from skshortcut.exceptions import InputError
from skshortcut.models._checkpoints import StandIn, holds_code, read_checkpoint
from skshortcut.models._zero_shot import ZeroShot

_CONTAINERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module")
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+|(?<=\.)_orig_mod\.")
_LOSS = re.compile(r"[^.]*(loss|criterion)[^.]*\.")  # Lightning saves a loss's class weights too
_OLD_DENSENET = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12]\.)")
_TRANSFORMERS = "transformers/"
_RESCALING = ("googlenet", "inception_v3")


def load_model(
    name: str,
    checkpoint: PathLike | None = None,
    *,
    pretrained: bool | None = None,
    key: str | None = None,
    **arguments: Any,
) -> nn.Module:
    """Build a model by name, load its weights, and return it in evaluation mode.

    Parameters
    ----------
    name : str
        ``"torchvision/resnet18"``, ``"timm/resnet18.a1_in1k"``, or ``"my_package.nets:build"`` for
        a function or class of your own, which is imported and called. A bare name is torchvision's
        if it has one, and else timm's. ``"transformers/FOLDER"`` is what ``save_pretrained`` wrote
        there, or a name on the Hugging Face hub, with its weights; a name such as
        ``"facebook/dinov2-small"`` needs no prefix. One that has no head loads as an encoder.
    checkpoint : path, default=None
        A torch or safetensors file; see :func:`load_weights`.
    pretrained : bool, default=None
        ``True`` downloads the published weights, whose preprocessing files and bytes then get.
        ``False`` asks for random ones. A name of torchvision or timm needs this or a checkpoint.
    key : str, default=None
        See :func:`load_weights`.
    **arguments
        For the constructor, such as ``num_classes=2``. ``prompts``, a sentence for each class in a
        list or by label, makes an image-text model a zero-shot classifier.

    Returns
    -------
    torch.nn.Module

    Examples
    --------
    >>> load_model("skshortcut.models:SmallResNet", n_classes=5).fc
    Linear(in_features=64, out_features=5, bias=True)
    """
    if re.fullmatch(r"(?!torchvision/|timm/|transformers/)[\w.-]+/[\w.-]+", name):
        name = _TRANSFORMERS + name
    is_saved = name.startswith(_TRANSFORMERS)
    if pretrained is None and checkpoint is None and not is_saved and ":" not in name:
        raise InputError(
            f"{name!r} would get random weights. Pass a checkpoint, pretrained=True for the "
            "published weights, or pretrained=False for random ones.",
            "pretrained",
        )
    with private_randomness():
        model, weights = _build(name, bool(pretrained), checkpoint is not None, arguments)
    model = unwrap(model)
    if checkpoint is not None:
        load_weights(model, checkpoint, key=key)
    if pretrained or is_saved or checkpoint is not None:
        record_origin(model, weights, is_published=checkpoint is None)
    return model.eval()


def _build(
    name: str, pretrained: bool, has_checkpoint: bool, arguments: dict[str, Any]
) -> tuple[Any, Any]:
    """Return the model and, if it is torchvision's, the description of its published weights."""
    if name.startswith(_TRANSFORMERS):
        return _from_hub(name.removeprefix(_TRANSFORMERS), **arguments), None
    if ":" in name:
        if pretrained:
            raise ValueError("pretrained=True is for torchvision and timm; pass a checkpoint.")
        return import_object(name)(**arguments), None
    import torchvision

    library, _, short = name.rpartition("/")
    if library in ("", "torchvision") and short in torchvision.models.list_models():
        if short in _RESCALING and has_checkpoint and "transform_input" not in arguments:
            raise InputError(
                f"A checkpoint does not record whether {short} rescales its input. Pass "
                "transform_input=True if it was fine-tuned from torchvision's weights, and else "
                "transform_input=False.",
                "transform_input",
            )
        weights = torchvision.models.get_model_weights(short).DEFAULT
        return torchvision.models.get_model(
            short, weights=weights if pretrained else None, **arguments
        ), weights
    if library in ("", "timm"):
        timm = import_extra("timm", f"{name!r} is not one of torchvision's models, so loading it")
        if timm.is_model(short):
            return timm.create_model(short, pretrained=pretrained, **arguments), None
    raise ValueError(
        f"There is no model {name!r}. Pass 'torchvision/NAME', 'timm/NAME', "
        "'transformers/FOLDER' or 'module:factory'."
    )


def _from_hub(source: str, prompts: Any = None, **arguments: Any) -> nn.Module:
    """Load a classifier, an encoder that was saved with no head, or one of images and prompts."""
    transformers = import_extra("transformers", "This model")
    if prompts is not None:
        model = _from_pretrained(transformers.AutoModel, source, **arguments)
        return ZeroShot(model, transformers.AutoProcessor.from_pretrained(source), prompts)
    config = transformers.AutoConfig.from_pretrained(source)
    is_bare = all(kind.endswith("Model") for kind in config.architectures or ["unknown"])
    is_bare &= "num_labels" not in arguments
    if is_bare and hasattr(config, "text_config"):
        raise InputError(
            f"{source} reads images and text. Pass prompts= for its classes.", "prompts"
        )
    kind = transformers.AutoModel if is_bare else transformers.AutoModelForImageClassification
    return _from_pretrained(kind, source, **arguments)


def load_weights(
    model: nn.Module, checkpoint: PathLike | Mapping[str, Any], *, key: str | None = None
) -> nn.Module:
    """Load weights into a model, all of them or none, and return it.

    The weights may lie under a key such as ``state_dict``, and their names may start with
    ``module.``, ``_orig_mod.`` or, as Lightning saves them, the name of an attribute. No
    pickled code is run: objects beside the weights are ignored, and a whole model is refused.

    Parameters
    ----------
    model : torch.nn.Module
        Changed in place.
    checkpoint : path or dict
        A torch or safetensors file, or what it holds; or the folder of ``save_pretrained``.
    key : str, default=None
        The entry that holds the weights, where there are several.

    Examples
    --------
    >>> saved = {"state_dict": {"module.weight": torch.ones(1, 1), "module.bias": torch.ones(1)}}
    >>> load_weights(nn.Linear(1, 1), saved).bias.item()
    1.0
    """
    wanted, is_hugging_face = model.state_dict(), hasattr(model, "save_pretrained")
    if not isinstance(checkpoint, Mapping):
        path = Path(checkpoint).expanduser()
        if is_hugging_face and path.is_dir():
            checkpoint = _from_pretrained(type(model), path, config=model.config).state_dict()
        else:
            checkpoint = read_checkpoint(path)
    weights = _renamed(_find_weights(checkpoint, key), wanted)
    if is_hugging_face and weights.keys() != wanted.keys():  # it saves them under other names
        weights = _from_pretrained(
            type(model), None, config=model.config, state_dict=weights
        ).state_dict()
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
        raise InputError(
            f"The checkpoint does not fit {type(model).__name__}; {'; '.join(found)}. Check the "
            "architecture and its arguments, such as num_classes=2.",
            "num_classes",
        )
    model.load_state_dict(weights)
    return model


def _from_pretrained(kind: Any, source: Any, **arguments: Any) -> nn.Module:
    """Load as transformers does, but refuse where it would leave some weights random."""
    with private_randomness():
        model, report = kind.from_pretrained(
            source,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **copy.deepcopy(arguments),
        )
    faults = [f"{key}: {listing(sorted(names), 4)}" for key, names in report.items() if names]
    if faults:
        raise ValueError(
            f"The checkpoint does not fit {type(model).__name__}; {'; '.join(faults)}."
        )
    return model


def _is_weights(value: Any) -> bool:
    is_filled = isinstance(value, Mapping) and len(value) > 0
    return is_filled and all(isinstance(item, torch.Tensor) for item in value.values())


def _is_object(value: Any) -> bool:
    return isinstance(value, StandIn) and not value


def _shapes(weights: Mapping[str, torch.Tensor]) -> list[torch.Size]:
    return [value.shape for value in weights.values() if value.ndim]


def _find_weights(content: Any, key: str | None) -> Mapping[str, torch.Tensor]:
    if not isinstance(content, Mapping):
        raise ValueError(f"The checkpoint holds a {type(content).__name__}, not named weights.")
    if key is None and _is_weights(content):
        return content
    if _is_object(content):
        raise holds_code("a whole model or another object")
    holders = [name for name, value in content.items() if _is_weights(value)]
    usual = [name for name in holders if name in _CONTAINERS]
    if objects := [
        n for n in ([key] if key else () if usual else _CONTAINERS) if _is_object(content.get(n))
    ]:
        others = f" (pass key= to load {listing(holders)})" if holders else ""
        raise holds_code(f"a whole model or another object under {listing(objects)}{others}")
    chosen = [name for name in holders if name == key] if key else usual or holders
    if key is None and len(chosen) == 1:  # a running average may be the model that is in use
        chosen = [name for name in holders if _shapes(content[name]) == _shapes(content[chosen[0]])]
    if len(chosen) != 1:
        raise InputError(
            f"Cannot tell which entry of the checkpoint holds the weights; it has "
            f"{listing(content)}. Pass key= with one that is a state dict.",
            "key",
        )
    return content[chosen[0]]


def _renamed(weights: Mapping[str, torch.Tensor], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Give saved weights the model's names, if they differ only by what wrappers add."""
    own = {_WRAPPERS.sub("", name): name for name in wanted}
    plain = {_WRAPPERS.sub("", name): value for name, value in weights.items()}
    plain = {name: value for name, value in plain.items() if name in own or not _LOSS.match(name)}
    inner = plain
    while (
        not own.keys() & inner.keys()
        and len({name.partition(".")[0] for name in inner} - {""}) == 1
    ):
        inner = {_WRAPPERS.sub("", name.partition(".")[2]): value for name, value in inner.items()}
    plain = inner if own.keys() & inner.keys() else plain
    if any(map(_OLD_DENSENET.search, plain.keys() - own.keys())):
        plain = {_OLD_DENSENET.sub(r"\1\2", name): value for name, value in plain.items()}
    if "features.norm5.weight" in own and "classifier.weight" in own:  # CheXNet adds a sigmoid
        plain = {name.replace("classifier.0.", "classifier."): v for name, v in plain.items()}
    for name in [name for name in own if name not in plain]:  # torch's pruning saves two factors
        if {f"{name}_orig", f"{name}_mask"} <= plain.keys():
            plain[name] = plain.pop(f"{name}_orig") * plain.pop(f"{name}_mask")
    return {own.get(name, name): value for name, value in plain.items()}
