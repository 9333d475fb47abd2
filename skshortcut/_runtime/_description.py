"""The description of a model: how its input is prepared, and what is known of its outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from skshortcut._runtime._batching import BatchLimits
from skshortcut._runtime._borrowing import copy_of
from skshortcut._runtime._classes import Classes
from skshortcut._runtime._opaque import OpaqueModel, as_opaque
from skshortcut._runtime._outputs import Output
from skshortcut._runtime._published import has_published_weights, published_preprocess
from skshortcut._runtime._settings import stated_settings
from skshortcut._runtime._sklearn import SklearnImageModel, SklearnModel, has_own_description
from skshortcut._runtime._wrappers import unwrap
from skshortcut._utils.validation import check_choice
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.images._internal import open_bags

Preprocessing = Callable[[torch.Tensor], torch.Tensor] | str | None

# Those of the ModelSettings that a Description holds. The others say how to run the model.
DESCRIBED_SETTINGS = ("preprocess", "channel_axis", "output", "scale", "classes", "pos_label")


@dataclass(frozen=True)
class Description:
    """An estimator's settings for its model, with those that the model brings filled in.

    Attributes
    ----------
    module : torch.nn.Module
        The module that is run.
    wrapper : object
        What the user passed, or the scikit-learn estimator inside it.
    preprocess, channel_axis, output, scale, classes, pos_label
        See :class:`ModelSettings`. ``preprocess`` is a function or ``None``.
    bags : bool or None
        Whether the samples are bags. It is ``None`` for an estimator that has no such parameter.
    drops_batch_axis : bool
        Whether the module takes a bag without a batch axis, which a runner finds by trial.
    is_input_known : bool
        Whether the user or the publisher of the weights chose the preprocessing.
    expects_raw : bool or None
        Whether the images must be files or uint8 (``True``) or floats (``False``), because the
        default preprocessing of a published architecture depends on that. ``None`` allows both.
    limits : BatchLimits
        The batch sizes that the module can take, which a runner finds by trial.
    """

    module: nn.Module
    wrapper: Any = None
    preprocess: Any = None
    channel_axis: int | None = None
    output: Output = None
    scale: str | None = None
    classes: Any = None
    pos_label: Any = None
    bags: bool | None = None
    drops_batch_axis: bool = False
    is_input_known: bool = False
    expects_raw: bool | None = None
    limits: BatchLimits = field(default_factory=BatchLimits)

    @property
    def has_layers(self) -> bool:
        """Whether the model's layers can be read."""
        return not isinstance(self.module, OpaqueModel | SklearnImageModel)

    @property
    def takes_table(self) -> bool:
        """Whether the model is a scikit-learn estimator of embeddings."""
        if not isinstance(self.module, SklearnModel):
            return False
        return self.has_layers and self.module.encoder is None

    def open(self, X: Any, *, may_vary: bool = False) -> Images:
        """Wrap ``X`` as this model reads it; :func:`open_images` explains ``may_vary``."""
        if self.bags:
            return open_bags(X)
        if isinstance(self.module, SklearnModel) and self.takes_table:
            X = self.module.check_table(X)
        images = open_images(X, self.channel_axis, self.module, may_vary=may_vary)
        if self.expects_raw is not None and images.is_raw != self.expects_raw:
            raise InputError(
                "Files and uint8 images get the model's published preprocessing, and floats do "
                "not, so one kind cannot follow the other. Use the same kind throughout, or pass "
                "preprocess=.",
                "preprocess",
            )
        return images

    def read_classes(self, y: np.ndarray, n_outputs: int) -> Classes:
        """Match the labels to the model's outputs."""
        fitted_classes = getattr(self.wrapper, "classes_", None)
        names = None
        if self.classes is None and fitted_classes is None:
            names = self.output_names(n_outputs)
        return Classes.read(
            y,
            n_outputs,
            stated=self.classes,
            fitted=fitted_classes,
            names=names,
            pos_label=self.pos_label,
        )

    def output_names(self, n_outputs: int) -> list[str] | None:
        """Return the names that an ONNX file or a Hugging Face model gives to its outputs."""
        if isinstance(self.module, OpaqueModel) and self.module.onnx is not None:
            return self.module.onnx.class_names(n_outputs)

        config = getattr(self.module, "config", None)
        names = getattr(config, "id2label", None) or {}
        if len(names) != n_outputs:
            return None
        return [names[position] for position in range(n_outputs)]


def describe(
    estimator: Any, X: Any, model: Any, *, may_vary: bool = False
) -> tuple[Description, Images]:
    """Describe a model from an estimator's parameters and from the model itself, and open ``X``."""
    settings = stated_settings(estimator)
    module: nn.Module = as_opaque(model, settings["device"]) or unwrap(model)

    # An ONNX file's only output is returned without its name.
    onnx = module.onnx if isinstance(module, OpaqueModel) else None
    if onnx is not None and onnx.output_names == [settings["output"]]:
        settings["output"] = None

    # The first pass through a lazy module creates its weights, which would change the user's.
    if any(nn.parameter.is_lazy(tensor) for tensor in module.state_dict().values()):
        module = copy_of(module)
        module.eval()
        model = module

    if isinstance(module, SklearnModel) and settings["bags"]:
        raise InputError(
            "A scikit-learn model takes one vector for each slide. Pass those vectors and leave "
            "out bags=True, or pass a function from one bag to its scores.",
            "model",
            "bags",
        )
    if isinstance(module, SklearnModel) and SklearnImageModel.is_needed(module, X):
        module = SklearnImageModel(module.estimator, X, settings["channel_axis"])

    stated: dict[str, Any] = {
        name: value for name, value in settings.items() if name in DESCRIBED_SETTINGS
    }
    description = Description(module, model, bags=settings["bags"], **stated)
    if isinstance(module, SklearnModel) and not has_own_description(model):
        description = replace(description, wrapper=module.estimator)

    fitted = _fitted_description(model, module)
    if fitted is not None:
        description = _fill_in(description, fitted)
    images = description.open(X, may_vary=may_vary)

    if fitted is None and description.preprocess is None:
        return _with_default_preprocess(description, images), images
    return _with_stated_preprocess(description), images


def _fitted_description(model: Any, module: nn.Module) -> Description | None:
    """Return the settings that a fitted classifier brings with it, or ``None``."""
    description = getattr(model, "_description", None)
    if not isinstance(module, SklearnModel):
        return description

    # A Pipeline prepares its images as its extractor does, but gives its own scores.
    if description is None and module.extractor is not None:
        description = replace(module.extractor._reader.description, output=None)
    return replace(description or Description(module), scale=module.scale)


def _fill_in(description: Description, fitted: Description) -> Description:
    """Take each setting that the user left at ``None`` from a fitted classifier."""
    inherited = {
        name: getattr(fitted, name)
        for name in DESCRIBED_SETTINGS
        if getattr(description, name) is None
    }
    if "preprocess" in inherited:
        inherited["expects_raw"] = fitted.expects_raw
    if fitted.bags:
        inherited["bags"] = True
    return replace(description, **inherited)


def _with_stated_preprocess(description: Description) -> Description:
    """Resolve ``"published"`` and ``"none"``."""
    preprocess = description.preprocess
    if isinstance(preprocess, str):
        check_choice("preprocess", preprocess, ("published", "none"))
        preprocess = _published_or_raise(description.module) if preprocess == "published" else None
    return replace(description, preprocess=preprocess, is_input_known=True)


def _with_default_preprocess(description: Description, images: Images) -> Description:
    """Give files and uint8 images the published preprocessing. Floats may have had it already."""
    is_published = has_published_weights(description.module)
    if is_published is None:  # the user's own architecture
        return description
    if not images.is_raw:
        return replace(description, expects_raw=False)

    preprocess = _published_or_raise(description.module, is_published)
    return replace(description, preprocess=preprocess, expects_raw=True, is_input_known=True)


def _published_or_raise(module: nn.Module, is_applicable: bool = True) -> Any:
    """Return the published preprocessing, or raise an error that lists the choices."""
    preprocess = published_preprocess(module)
    if preprocess is not None and is_applicable:
        return preprocess

    choices = (
        "preprocess='none' for pixels in 0..1, or preprocess=Preprocess(size, channels, mean, std)"
    )
    if preprocess is not None:
        choices = f"preprocess='published' for that of the published weights, {choices}"
    raise InputError(
        f"These weights do not say how {type(module).__name__}'s images were prepared in "
        f"training. Pass {choices}.",
        "preprocess",
    )
