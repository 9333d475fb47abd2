"""One description of a model: how it is fed, and what is known of its outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from skshortcut._runtime._batching import BatchLimits
from skshortcut._runtime._borrowing import copy_of, unwrap
from skshortcut._runtime._meaning import Classes
from skshortcut._runtime._opaque import OpaqueModel, as_opaque
from skshortcut._runtime._outputs import Output
from skshortcut._runtime._published import is_as_published, published_preprocess
from skshortcut._runtime._settings import SETTINGS, stated_settings
from skshortcut._runtime._sklearn import SklearnImageModel, SklearnModel
from skshortcut._utils.validation import check_choice
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images

Preprocessing = Callable[[torch.Tensor], torch.Tensor] | str | None
_NO_LIMITS = BatchLimits()


@dataclass(frozen=True)
class Description:
    """An estimator's settings for its model, with those that the model brings filled in.

    ``wrapper`` is what the user passed around ``module``. ``is_input_known`` says that the user or
    the weights' publisher chose the preprocessing. If the publisher did, ``for_raw`` says whether
    it was chosen for files and bytes or for floats. A runner finds ``limits`` by trial.
    """

    module: nn.Module
    wrapper: Any = None
    preprocess: Any = None
    channel_axis: int | None = None
    output: Output = None
    scale: str | None = None
    classes: Any = None
    pos_label: Any = None
    is_input_known: bool = False
    for_raw: bool | None = None
    limits: BatchLimits = _NO_LIMITS

    @property
    def has_layers(self) -> bool:
        return not isinstance(self.module, OpaqueModel | SklearnImageModel)

    @property
    def takes_table(self) -> bool:
        """Whether the model is a scikit-learn estimator of embeddings."""
        return (
            isinstance(self.module, SklearnModel)
            and self.module.encoder is None
            and self.has_layers
        )

    def open(self, X: Any, *, may_vary: bool = False) -> Images:
        """Wrap ``X`` as this model reads it."""
        if isinstance(self.module, SklearnModel) and self.takes_table:
            X = self.module.check_table(X)
        images = open_images(X, self.channel_axis, self.module, may_vary=may_vary)
        if self.for_raw is not None and images.is_raw != self.for_raw:
            raise InputError(
                "Files and bytes get the model's published preprocessing, and floats do not, so "
                "one kind cannot follow the other. Pass one kind throughout, or pass preprocess=.",
                "preprocess",
            )
        return images

    def read_classes(self, y: np.ndarray, n_outputs: int, names: Any = None) -> Classes:
        """Match the labels to the outputs, which may have ``names``."""
        own = getattr(self.wrapper, "classes_", None)
        if names is None and self.classes is None and own is None:
            names = self.output_names(n_outputs)
        return Classes.read(
            y, n_outputs, stated=self.classes, own=own, names=names, pos_label=self.pos_label
        )

    def output_names(self, n_outputs: int) -> list[str] | None:
        """Return the names that a Hugging Face model, or an ONNX map, gives to the outputs."""
        if isinstance(self.module, OpaqueModel) and self.module.onnx:
            fitting = [keys for keys in self.module.onnx.map_keys if len(keys) == n_outputs]
            is_telling = len(fitting) == 1 and fitting[0] != list(range(n_outputs))
            return list(map(str, fitting[0])) if is_telling else None
        by_position = getattr(getattr(self.module, "config", None), "id2label", None) or {}
        return [by_position[i] for i in range(n_outputs)] if len(by_position) == n_outputs else None


def describe(
    estimator: Any, X: Any, model: Any, *, may_vary: bool = False
) -> tuple[Description, Images]:
    """Describe a model as an estimator's parameters and the model itself say, and open ``X``."""
    settings = stated_settings(estimator)
    module: nn.Module = as_opaque(model, getattr(estimator, "device", None)) or unwrap(model)
    onnx = module.onnx if isinstance(module, OpaqueModel) else None
    if onnx and onnx.output_names == [settings["output"]]:
        settings["output"] = None  # a lone output comes without its name
    if any(map(nn.parameter.is_lazy, module.state_dict().values())):
        module = model = copy_of(module)  # its first pass will create its weights
        module.eval()
    if isinstance(module, SklearnModel) and SklearnImageModel.is_needed(module, X):
        module = SklearnImageModel(module.estimator, X, settings["channel_axis"])
    found = Description(module, model, **settings)
    inner = getattr(model, "_description", None)
    if inner is None and isinstance(module, SklearnModel):
        inner = Description(module)
        if module.extractor is not None:
            inner = replace(module.extractor._reader.description, output=None)
        found = replace(found, wrapper=module.estimator)
    if inner is not None and isinstance(module, SklearnModel):
        inner = replace(inner, scale=module.scale)
    if inner is not None:
        # One of our classifiers brings the settings that it was fitted with.
        unset = {name: getattr(inner, name) for name in SETTINGS if settings[name] is None}
        found = replace(found, **unset, for_raw=inner.for_raw if "preprocess" in unset else None)
    images = found.open(X, may_vary=may_vary)
    if isinstance(found.preprocess, str):
        check_choice("preprocess", found.preprocess, ("published", "none"))
        published = found.preprocess == "published"
        found = replace(found, preprocess=_published(module) if published else None)
    elif found.preprocess is None and inner is None:
        if (is_unchanged := is_as_published(module)) is None:
            return found, images
        if images.is_raw:
            found = replace(found, preprocess=_published(module, is_unchanged))
        return replace(found, for_raw=images.is_raw, is_input_known=images.is_raw), images
    return replace(found, is_input_known=True), images


def _published(module: nn.Module, is_unchanged: bool = True) -> Any:
    found = published_preprocess(module)
    if found is None or not is_unchanged:
        published = "preprocess='published' for that of the published weights, " * bool(found)
        raise InputError(
            f"These weights do not say how {type(module).__name__}'s images were prepared in "
            f"training. Pass {published}preprocess='none' for pixels in 0..1, or "
            "preprocess=Preprocess(size, channels, mean, std).",
            "preprocess",
        )
    return found
