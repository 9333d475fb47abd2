"""The preprocessing that was published with a model's weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from skshortcut._runtime._borrowing import fingerprint, first_layer
from skshortcut._utils.validation import import_extra
from skshortcut.images import Preprocess

_ORIGIN = "_skshortcut_origin"  # plain data, so that the module still pickles on its own
_KINDRED = 0.5  # the cosine between published weights and those that were tuned from them


@dataclass(frozen=True)
class Published:
    """Resize the shorter side (or both, if there are two), crop the centre, and normalise."""

    resize: tuple[int, ...]
    crop: tuple[int, ...]
    interpolation: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        from torchvision.transforms import InterpolationMode, functional

        mode = InterpolationMode(self.interpolation)
        resized = functional.resize(batch, list(self.resize), mode, antialias=True)
        resized = resized.clamp(batch.min().clamp(max=0), batch.max().clamp(min=1))  # as bytes do
        cropped = functional.center_crop(resized, list(self.crop))
        return Preprocess(None, len(self.mean), self.mean, self.std)(cropped)


def record_origin(model: nn.Module, torchvision_weights: Any, *, is_published: bool) -> None:
    """Note on a newly loaded model whether it has its architecture's published weights."""
    preset = torchvision_weights and torchvision_weights.transforms()
    recipe = None
    if hasattr(preset, "crop_size"):
        sizes = tuple(preset.resize_size), tuple(preset.crop_size)
        recipe = (*sizes, preset.interpolation.value, tuple(preset.mean), tuple(preset.std))
    is_public = type(model).__module__.startswith(("torchvision.", "timm.", "transformers."))
    if is_public and (layer := first_layer(model)) is not None:
        setattr(model, _ORIGIN, (recipe, fingerprint(layer) if is_published else None))


def is_as_published(model: nn.Module) -> bool | None:
    """Say whether the first layer has published weights, or someone's tuning of them.

    ``None`` is for a user's own model, of which nothing was published.
    """
    if (layer := first_layer(model)) is None:
        return None
    if hasattr(model, _ORIGIN):
        return bool(getattr(model, _ORIGIN)[1] == fingerprint(layer))
    if getattr(model, "name_or_path", ""):
        return True
    # timm describes its weights whether or not it loaded them, so compare with its download.
    if not (hub_id := (getattr(model, "pretrained_cfg", None) or {}).get("hf_hub_id")):
        return None
    hub = import_extra("huggingface_hub", "A timm model")
    if not isinstance(path := hub.try_to_load_from_cache(hub_id, "model.safetensors"), str):
        return None
    name = next(name for name, module in model.named_modules() if module is layer)
    with import_extra("safetensors", "A timm model").safe_open(path, "pt") as file:
        if f"{name}.weight" not in set(file.keys()):
            return False
        published = file.get_tensor(f"{name}.weight").flatten().float()
    own = layer.weight.detach().cpu().flatten().float()
    if own.shape == published.shape and torch.cosine_similarity(own, published, 0) < _KINDRED:
        return None
    return own.shape == published.shape and torch.allclose(own, published, 0.01, 1e-5)


def published_preprocess(model: nn.Module) -> Any:
    """Return the preprocessing of the architecture's published weights, or ``None``."""
    if source := getattr(model, "name_or_path", ""):
        if Path(source).is_dir() and not list(Path(source).glob("*processor_config.json")):
            return None
        kind = import_extra("transformers", "This model").AutoImageProcessor
        processor = kind.from_pretrained(source)
        # One that scales nothing does not say whether the model saw 0..1 or 0..255.
        steps = (getattr(processor, step, True) for step in ("do_rescale", "do_normalize"))
        return None if all(step is False for step in steps) else processor
    if config := getattr(model, "pretrained_cfg", None):
        crop = tuple(config["input_size"][1:])
        resize = tuple(int(side / config["crop_pct"]) for side in crop)
        keeps_shape = config.get("crop_mode", "center") == "center" and crop[0] == crop[1]
        colours = tuple(config["mean"]), tuple(config["std"])
        found = Published(
            resize[:1] if keeps_shape else resize, crop, config["interpolation"], *colours
        )
    elif recipe := getattr(model, _ORIGIN, [None])[0]:
        found = Published(*recipe)
    else:
        return None
    return found if getattr(first_layer(model), "in_channels", None) == len(found.mean) else None
