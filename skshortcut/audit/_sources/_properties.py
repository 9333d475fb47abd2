"""Properties of an image that a site or a device may leave on it, and signs of bad input."""

from typing import Any

import numpy as np

from skshortcut._runtime import MAX_SPREAD_RATIO
from skshortcut._utils.attributes import MISSING
from skshortcut.audit._cases import Cases
from skshortcut.exceptions import Code, Problem
from skshortcut.images._internal import Batch
from skshortcut.interventions._internal import border, corners

PROPERTIES = ["brightness", "contrast", "border", "corner marks", "size", "sharpness", "colour"]
_NO_CONTRAST = 1e-6  # rounding error in float32


def has_borders(image: np.ndarray) -> bool:
    """Say whether a channels-first sample is a picture or a volume with an inside and a rim."""
    return image.ndim >= 3 and min(image.shape[-2:]) >= 3


def measure_properties(batch: Batch) -> np.ndarray:
    """Return a row of ``PROPERTIES`` for each image. Vectors and signals have no columns."""
    if isinstance(batch.pixels, np.ndarray):
        values = _measure_stack(batch.pixels)
    else:
        values = np.concatenate([_measure_stack(image[None]) for image in batch.pixels])
    if values.shape[1]:  # large images were shrunk as they were read
        values[:, PROPERTIES.index("size")] = np.prod(batch.shapes, axis=1)
    return values


def _measure_stack(images: np.ndarray) -> np.ndarray:
    """Measure images of one shape. The column of their size is left at 0."""
    n_images = len(images)
    if not has_borders(images[0]):
        return np.empty((n_images, 0))
    height, width = images.shape[-2:]
    grey = images.mean(axis=1)
    # Second differences across and down, for all but the outermost pixels.
    edges = np.abs(np.diff(grey[..., 1:-1, :], 2, axis=-1))
    edges += np.abs(np.diff(grey[..., 1:-1], 2, axis=-2))
    in_border = border(height, width)
    in_corners = corners(height, width)[1:-1, 1:-1]

    def flat(values: np.ndarray) -> np.ndarray:
        return values.reshape(n_images, -1)

    columns = {
        "brightness": flat(grey).mean(axis=1),
        "contrast": flat(grey).std(axis=1),
        "border": flat(grey[..., in_border]).mean(axis=1),
        "corner marks": flat(edges[..., in_corners]).max(axis=1, initial=0),
        "size": np.zeros(n_images),
        "sharpness": flat(edges).mean(axis=1),
        "colour": flat(np.ptp(images, axis=1)).mean(axis=1),
    }
    return np.stack([columns[name] for name in PROPERTIES], axis=1, dtype=np.float64)


def problems_of_input(properties: np.ndarray, cases: Cases, input_spread: float) -> list[Problem]:
    """List the signs of blank or wrongly scaled images, on which a model may still score well.

    ``input_spread`` is the standard deviation of the input of the model's first batch norm, divided
    by what it was in training.
    """
    problems = []
    if max(input_spread, 1 / input_spread) > MAX_SPREAD_RATIO:
        problems.append(Problem(Code.INPUT_SPREAD, {"ratio": input_spread}))
    if not properties.shape[1]:
        return problems

    blank_rows = np.flatnonzero(properties[:, PROPERTIES.index("contrast")] < _NO_CONTRAST)
    if len(blank_rows):
        details: dict[str, Any] = {"n_images": len(blank_rows), "rows": blank_rows.tolist()}
        for name, attribute in cases.attributes.items():
            codes = np.unique(attribute.codes[blank_rows])
            if len(blank_rows) > 1 and len(codes) == 1 and codes[0] != MISSING:
                details |= {"attribute": name, "value": attribute.values[codes[0]]}
        problems.append(Problem(Code.BLANK_IMAGES, details))
    return problems
