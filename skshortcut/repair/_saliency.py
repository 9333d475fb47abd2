"""Locating a small mark by the model's own gradients."""

from collections.abc import Generator

import numpy as np
import torch
from scipy import ndimage

from skshortcut._runtime import Meaning
from skshortcut._utils.progress import progress
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Placement
from skshortcut.training._internal import LogitConverter

# The side of the square that is taken for the mark, as a share of the image's side.
BOX_SIDE = 0.28

# Gradients take far more memory than scores do.
MAX_BATCH_SIZE = 16


def strongest_spots(
    reader: ModelReader, meaning: Meaning, images: Images, explained_class: int
) -> Generator[np.ndarray, None, None]:
    """Yield a mask for each image, of the square whose details raise a class's score the most.

    A pixel's attribution is its gradient times its difference from the pixels around it. A model
    that passes no gradient to its input has no attributions, and gets an arbitrary square.
    """
    limits = reader.description.limits
    converter = LogitConverter(meaning, reader.description.output)
    place_on_image = Placement(reader.description.preprocess)
    batch_size = images.how_many_fit(min(MAX_BATCH_SIZE, reader.batch_size, limits.max_size))
    bar = progress(label="Locating", verbose=reader.verbose, total=len(images), unit="image")
    with bar:
        for batch in images.batches(batch_size):
            with reader.running() as (model, prepare), torch.enable_grad(), converter.recording():
                inputs = limits.padded(prepare(batch)).requires_grad_()
                # The model gets a copy, since it may change its input in place.
                logits = converter.convert(model(inputs.clone()), len(inputs))
                score = (logits[:, explained_class] - logits.mean(dim=1)).sum()
                gradients = _gradient(score, inputs)

            pixels = inputs.float().numpy(force=True)
            for i, image in enumerate(batch.pixels):
                attributions = _attributions(pixels[i], gradients[i])
                yield _box_at_peak(place_on_image(attributions, image))
            bar.update(len(batch.pixels))


def _gradient(score: torch.Tensor, inputs: torch.Tensor) -> np.ndarray:
    if not score.requires_grad:
        return np.zeros(inputs.shape, dtype=np.float32)
    (gradient,) = torch.autograd.grad(score, inputs, materialize_grads=True)
    return gradient.float().nan_to_num().numpy(force=True)


def _attributions(image: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Return a map of a channels-first input, smoothed over half of a box."""
    box = _box_sides(image.shape[1:])
    details = image - ndimage.uniform_filter(image, box, axes=(1, 2))
    attributions = (gradient * details).sum(axis=0)
    return ndimage.uniform_filter(attributions, box // 2 + 1, mode="constant")


def _box_at_peak(heat_map: np.ndarray) -> np.ndarray:
    peak = np.zeros(heat_map.shape, dtype=bool)
    peak.flat[heat_map.argmax()] = True
    return ndimage.maximum_filter(peak, _box_sides(heat_map.shape))


def _box_sides(image_sides: tuple[int, ...]) -> np.ndarray:
    return np.ceil(BOX_SIDE * np.array(image_sides)).astype(int)
