"""The preprocessing that was published with a model's weights, and whether it still applies.

It applies only while every weight of the model equals a published one. Even a model whose last
layer alone was trained may have been trained on images that were prepared in another way.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import nn

from skshortcut._runtime._borrowing import first_layer, placement
from skshortcut._utils.validation import import_extra
from skshortcut.images import Preprocess

# The attribute that `record_origin` sets. It holds no class of this library, so that the model can
# be unpickled without it.
ORIGIN_ATTRIBUTE = "_skshortcut_origin"
WEIGHTS_FILE = "model.safetensors"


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
        # Bicubic resizing overshoots. The publishers resized uint8 images, which cannot.
        lowest = batch.min().clamp(max=0)
        highest = batch.max().clamp(min=1)
        resized = resized.clamp(lowest, highest)
        cropped = functional.center_crop(resized, list(self.crop))
        normalize = Preprocess(channels=len(self.mean), mean=self.mean, std=self.std)
        return normalize(cropped)


def record_origin(
    model: nn.Module,
    *,
    is_published: bool,
    torchvision_transform: Any = None,
    transformers_source: str | None = None,
    **hub_arguments: Any,
) -> None:
    """Note on a newly loaded model what was published for its architecture.

    ``is_published`` says whether the weights that it has now are the published ones. The
    preprocessing is ``torchvision_transform``, or the image processor in the folder or repository
    ``transformers_source``. A timm model needs neither, since its ``pretrained_cfg`` describes it.
    """
    image_processor = None
    if transformers_source is not None:
        # Read now: the source may change later, and a token must not be stored with the model.
        image_processor = _load_image_processor(transformers_source, **hub_arguments)
    weight_hashes: set[str] = set()
    if is_published:
        weight_hashes = _hash_weights(model.state_dict().values())
    origin = {
        "weight_hashes": weight_hashes,
        "torchvision_transform": torchvision_transform,
        "image_processor": image_processor,
    }
    setattr(model, ORIGIN_ATTRIBUTE, origin)


def has_published_weights(model: nn.Module) -> bool | None:
    """Return whether every weight of the model is known to be a published one.

    Return ``None`` for a custom model, for which nothing was published.
    """
    if hasattr(model, ORIGIN_ATTRIBUTE):
        published_hashes = getattr(model, ORIGIN_ATTRIBUTE)["weight_hashes"]
    elif hasattr(model, "name_or_path"):  # transformers
        published_hashes = _hash_published_weights(model.name_or_path, model)
    elif hasattr(model, "pretrained_cfg"):  # timm
        config: Any = model.pretrained_cfg
        published_hashes = _hash_published_weights(config.get("hf_hub_id"), model)
    else:
        return None
    if not published_hashes:
        return False
    return _hash_weights(model.state_dict().values()) <= published_hashes


def published_preprocess(model: nn.Module) -> Any:
    """Return the preprocessing of the architecture's published weights, or ``None`` if unknown."""
    if hasattr(model, "pretrained_cfg"):
        return _if_channels_fit(_from_timm_config(model.pretrained_cfg), model)
    if hasattr(model, ORIGIN_ATTRIBUTE):
        origin = getattr(model, ORIGIN_ATTRIBUTE)
        if origin["image_processor"] is not None:
            return origin["image_processor"]
        return _if_channels_fit(_from_torchvision(origin["torchvision_transform"]), model)

    source = getattr(model, "name_or_path", "")
    if not source:
        return None
    weights_file = _find_weights_file(source)
    if weights_file is None or Path(source).is_dir():
        return _load_image_processor(source)
    # The cache names each folder after its commit. The hub's latest commit may be another.
    return _load_image_processor(source, revision=weights_file.parent.name)


def _load_image_processor(source: str, **hub_arguments: Any) -> Any:
    """Return the image processor in a folder or a hub repository, or ``None`` if it has none."""
    transformers = import_extra("transformers", "This model")
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(source, **hub_arguments)
    except (OSError, ValueError):  # there is none, or it is of a kind that transformers lacks
        return None
    rescales = getattr(processor, "do_rescale", True) is not False
    normalizes = getattr(processor, "do_normalize", True) is not False
    if not rescales and not normalizes:
        return None  # it does not say whether the model saw pixels in 0..1 or in 0..255
    return processor


def _hash_weights(values: Iterable[Any]) -> set[str]:
    """Hash each floating-point tensor. Names are left out, as libraries change them on loading."""
    hashes = set()
    for value in values:
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            flat = value.detach().to("cpu", torch.float32).flatten().contiguous()
            hashes.add(xxhash.xxh3_128_hexdigest(flat.numpy().data))
    return hashes


def _hash_published_weights(source: Any, model: nn.Module) -> set[str]:
    """Hash the weights that a folder or a hub repository holds, in the model's precision."""
    weights_file = _find_weights_file(source)
    if weights_file is None:
        return set()
    safetensors = import_extra("safetensors.torch", "This model")
    _, dtype = placement(model)
    tensors = safetensors.load_file(weights_file).values()
    return _hash_weights(tensor.to(dtype) for tensor in tensors if tensor.is_floating_point())


def _find_weights_file(source: str | None) -> Path | None:
    """Return the weights of a folder or of a downloaded hub repository. Nothing is downloaded."""
    if not source:
        return None
    if Path(source, WEIGHTS_FILE).is_file():
        return Path(source, WEIGHTS_FILE)
    hub = import_extra("huggingface_hub", "This model")
    try:
        path = hub.try_to_load_from_cache(source, WEIGHTS_FILE)
    except ValueError:  # not the name of a repository
        return None
    return Path(path) if isinstance(path, str) else None


def _from_timm_config(config: Any) -> Published | None:
    """Translate timm's ``pretrained_cfg``, unless ``Published`` cannot resize as it asks."""
    _, height, width = config["input_size"]
    resized_height = int(height / config["crop_pct"])
    resized_width = int(width / config["crop_pct"])
    crop_mode = config.get("crop_mode", "center")
    resize: tuple[int, ...]
    if crop_mode == "squash":
        resize = (resized_height, resized_width)
    elif crop_mode == "center" and height == width:
        resize = (resized_height,)
    else:
        return None
    return Published(
        resize=resize,
        crop=(height, width),
        interpolation=config["interpolation"],
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )


def _from_torchvision(transform: Any) -> Published | None:
    """Translate the transform of torchvision's weights, if it is a classifier's."""
    if not hasattr(transform, "crop_size"):
        return None
    return Published(
        resize=tuple(transform.resize_size),
        crop=tuple(transform.crop_size),
        interpolation=transform.interpolation.value,
        mean=tuple(transform.mean),
        std=tuple(transform.std),
    )


def _if_channels_fit(preprocess: Published | None, model: nn.Module) -> Published | None:
    """Return the preprocessing, unless the model was built for another number of channels."""
    n_channels = getattr(first_layer(model), "in_channels", None)
    if preprocess is None or n_channels != len(preprocess.mean):
        return None
    return preprocess
