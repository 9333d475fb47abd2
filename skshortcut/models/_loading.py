"""Building a model from its name."""

import inspect
import re
from typing import Any

from torch import nn

from skshortcut._runtime import record_origin, unwrap
from skshortcut._utils.files import PathLike
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import import_extra, import_object
from skshortcut.exceptions import InputError
from skshortcut.models._transformers import load_transformers_model, select_hub_arguments
from skshortcut.models._weights import ClassCountError, load_weights

# A name such as "facebook/dinov2-small", whose first half is not a library's prefix.
HUB_REPOSITORY = re.compile(r"(?!torchvision/|timm/|transformers/)[\w.-]+/[\w.-]+")
# The torchvision models that rescale their input if they are built with the published weights.
RESCALING_MODELS = ("googlenet", "inception_v3")
# The arguments with which timm may load other weights than the published ones.
TIMM_WEIGHT_ARGUMENTS = ("checkpoint_path", "pretrained_cfg", "pretrained_cfg_overlay")
# The names by which a user's factory may take the number of classes.
CLASS_COUNT_PARAMETERS = ("num_classes", "n_classes")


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
        The model, in one of these forms:

        - ``"torchvision/resnet18"`` or ``"timm/resnet18.a1_in1k"``. A name without a prefix is
          looked up in torchvision first, and then in timm.
        - ``"transformers/FOLDER"``, for a folder that ``save_pretrained`` wrote or a name on the
          Hugging Face hub. A name such as ``"facebook/dinov2-small"`` needs no prefix. The model
          comes with its weights. If it has no head, it is loaded as an encoder.
        - ``"my_package.nets:build"``, for your function or class, which is imported and called.
    checkpoint : path, default=None
        A torch or safetensors file of weights, as for :func:`load_weights`.
    pretrained : bool, default=None
        ``True`` downloads the published weights. Estimators then apply the published preprocessing
        to files and to uint8 images. ``False`` gives random weights, and is refused for a
        transformers model without a checkpoint. A torchvision or timm model needs either this or a
        checkpoint.
    key : str, default=None
        The entry of the checkpoint that holds the weights, if several entries could.
    **arguments
        Arguments for the model's constructor, such as ``in_chans=1``. The number of classes is read
        from the checkpoint by default. Arguments for the hub, such as ``revision``, also apply to
        the model's image processor. To use an image-text model as a zero-shot classifier, pass
        ``prompts``: a sentence for each class, in a list or in a dict by label.

    Returns
    -------
    torch.nn.Module
        The model, in evaluation mode.

    Examples
    --------
    >>> load_model("skshortcut.models:SmallResNet", n_classes=5).fc
    Linear(in_features=64, out_features=5, bias=True)
    """
    if HUB_REPOSITORY.fullmatch(name):
        name = f"transformers/{name}"
    if checkpoint is None:
        return _load(name, checkpoint, pretrained, key, arguments)

    # The model is built with its default number of classes, and again if the checkpoint's differs.
    parameter, initial_arguments = _class_count_parameter(name)
    try:
        return _load(name, checkpoint, pretrained, key, initial_arguments | arguments)
    except ClassCountError as error:
        if parameter is None or parameter in arguments:
            raise
        return _load(name, checkpoint, pretrained, key, arguments | {parameter: error.n_outputs})


def _class_count_parameter(name: str) -> tuple[str | None, dict[str, int]]:
    """Return the constructor's parameter for the number of classes, or ``None`` if it has none.

    Also return arguments that give the parameter a value, if it has no default.
    """
    if name.startswith("transformers/"):
        return "num_labels", {}
    if ":" not in name:
        return "num_classes", {}

    parameters = inspect.signature(import_object(name)).parameters
    for parameter in CLASS_COUNT_PARAMETERS:
        if parameter in parameters:
            is_required = parameters[parameter].default is inspect.Parameter.empty
            if is_required:
                return parameter, {parameter: 2}  # any number would do: the checkpoint corrects it
            return parameter, {}
    # The builders of torchvision and timm pass it on among their keywords.
    if name.startswith(("torchvision.", "timm.", "timm:")):
        return "num_classes", {}
    return None, {}


def _load(
    name: str,
    checkpoint: PathLike | None,
    pretrained: bool | None,
    key: str | None,
    arguments: dict[str, Any],
) -> nn.Module:
    with private_randomness():
        if name.startswith("transformers/"):
            source = name.removeprefix("transformers/")
            if pretrained is False and checkpoint is None:
                raise InputError(
                    f"pretrained=False asks for random weights, but {source!r} loads with its "
                    "saved ones. Leave pretrained out, or build the model from its config with "
                    "transformers.",
                    "pretrained",
                )
            model = _load_from_transformers(source, checkpoint, key, arguments)
        elif ":" in name:
            if pretrained:
                raise InputError(
                    "pretrained=True is only for torchvision and timm. Pass a checkpoint.",
                    "pretrained",
                )
            model = _load_from_factory(name, checkpoint, key, arguments)
        elif pretrained is None and checkpoint is None:
            raise InputError(
                f"{name!r} would get random weights. Pass a checkpoint, pretrained=True for the "
                "published weights, or pretrained=False for random ones.",
                "pretrained",
            )
        elif _is_in_torchvision(name):
            architecture = name.removeprefix("torchvision/")
            model = _load_from_torchvision(architecture, pretrained, checkpoint, key, arguments)
        elif _is_in_timm(name):
            architecture = name.removeprefix("timm/")
            model = _load_from_timm(architecture, pretrained, checkpoint, key, arguments)
        else:
            raise ValueError(
                f"There is no model {name!r}. Pass 'torchvision/NAME', 'timm/NAME', "
                "'transformers/FOLDER' or 'MODULE:FUNCTION'."
            )
    return model.eval()


def _is_in_torchvision(name: str) -> bool:
    import torchvision

    return name.removeprefix("torchvision/") in torchvision.models.list_models()


def _is_in_timm(name: str) -> bool:
    architecture = name.removeprefix("timm/")
    if "/" in architecture:  # it has another library's prefix
        return False
    timm = import_extra("timm", f"{name!r} is not one of torchvision's models, so loading it")
    return timm.is_model(architecture)


def _load_from_transformers(
    source: str, checkpoint: PathLike | None, key: str | None, arguments: dict[str, Any]
) -> nn.Module:
    model = load_transformers_model(source, arguments, has_checkpoint=checkpoint is not None)
    if checkpoint is not None:
        load_weights(model, checkpoint, key=key)
    hub_arguments = select_hub_arguments(arguments)
    record_origin(
        model, is_published=checkpoint is None, transformers_source=source, **hub_arguments
    )
    return model


def _load_from_factory(
    name: str, checkpoint: PathLike | None, key: str | None, arguments: dict[str, Any]
) -> nn.Module:
    factory = import_object(name)
    model = unwrap(factory(**arguments))
    if checkpoint is not None:
        load_weights(model, checkpoint, key=key)
        # A library's architecture was probably trained on normalised images, so the user must say.
        if type(model).__module__.startswith(("torchvision.", "timm.")):
            record_origin(model, is_published=False)
    return model


def _load_from_torchvision(
    architecture: str,
    pretrained: bool | None,
    checkpoint: PathLike | None,
    key: str | None,
    arguments: dict[str, Any],
) -> nn.Module:
    import torchvision

    may_rescale = architecture in RESCALING_MODELS and "transform_input" not in arguments
    if checkpoint is not None and may_rescale:
        raise InputError(
            f"A checkpoint does not record whether {architecture} rescales its input. Pass "
            "transform_input=True if it was fine-tuned from torchvision's weights, and else "
            "transform_input=False.",
            "transform_input",
        )
    published_weights = torchvision.models.get_model_weights(architecture).DEFAULT
    initial_weights = published_weights if pretrained else None
    model = torchvision.models.get_model(architecture, weights=initial_weights, **arguments)
    if checkpoint is not None:
        load_weights(model, checkpoint, key=key)
    if pretrained or checkpoint is not None:
        transform = published_weights.transforms()
        record_origin(model, is_published=checkpoint is None, torchvision_transform=transform)
    return model


def _load_from_timm(
    architecture: str,
    pretrained: bool | None,
    checkpoint: PathLike | None,
    key: str | None,
    arguments: dict[str, Any],
) -> nn.Module:
    import timm

    model = timm.create_model(architecture, pretrained=bool(pretrained), **arguments)
    if checkpoint is not None:
        load_weights(model, checkpoint, key=key)
    elif pretrained and arguments.keys().isdisjoint(TIMM_WEIGHT_ARGUMENTS):
        record_origin(model, is_published=True)
    return model
