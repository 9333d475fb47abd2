"""From activations and gradients to maps that lie on the user's images."""

import warnings

import numpy as np
import torch
from scipy import ndimage
from torch import nn
from torch.nn import functional as F

from skshortcut.features import Layer, run_tapped
from skshortcut.images import Batch, ModelInput, resize

METHODS = {"gradcam": "GradCAM", "hirescam": "HiResCAM", "traced": "HiResCAM"}
_BLUR = 1.5 / 32  # of each side
_SPOTS = [(-0.3, -0.3), (0.3, -0.3), (-0.3, 0.3), (0.3, 0.3)]  # inside any usual crop
_ROUNDING = 1e-5


def weigh(activation: torch.Tensor, gradient: torch.Tensor, method: str) -> np.ndarray:
    """Combine ``(N, C, *grid)`` tensors by pytorch-grad-cam's rule.

    The library is given a stand-in and never sees the user's model: it would switch that to
    evaluation mode, overwrite its gradients, and stretch every map to full range.
    """
    import pytorch_grad_cam

    stand_in = nn.PReLU()
    explainer = getattr(pytorch_grad_cam, METHODS[method])(stand_in, [stand_in])
    # Every rule treats positions alike, so any grid can go through as one row.
    values, slopes = (
        t.float().flatten(2)[:, :, None].numpy(force=True) for t in (activation, gradient)
    )
    maps = explainer.get_cam_image(None, stand_in, None, values, slopes, False)[:, 0]
    if method != "traced":  # that one measures from the median, and not from zero
        maps = maps.clip(0)
    noise = _ROUNDING * np.abs(values * slopes).sum(axis=1).max(axis=(1, 2))
    if method == "traced" and maps.shape[1] == 1:
        maps[:, 0] = slopes.any(axis=(1, 2, 3))  # a lone place can still be traced
    else:
        maps[np.ptp(maps, axis=1) <= noise] = 0  # nothing stands out
    return maps.reshape(len(maps), *activation.shape[2:])


def trace_to_input(
    model: nn.Module, batch: torch.Tensor, layer: Layer, gradient: torch.Tensor, coarse: np.ndarray
) -> np.ndarray:
    """Find the pixels that the strongest places of a coarse map respond to.

    A deep unit often fires beside its object, so enlarging the coarse map misplaces the evidence.
    Instead its places are weighed by their squared excess over the median, and the input gradient
    of that sum is taken, in magnitude, and smoothed.
    """
    places = tuple(range(1, coarse.ndim))
    median = np.median(coarse, places, keepdims=True) if coarse[0].size > 1 else 0
    excess = (coarse - median).clip(0)
    weights = (excess / excess.max(places, keepdims=True).clip(1e-30)) ** 2
    kept: list[torch.Tensor] = []
    with torch.enable_grad():
        source = batch.detach().requires_grad_()
        run_tapped(model, source.clone(), [layer], lambda _, tensor: kept.append(tensor.clone()))
        if not kept[0].requires_grad:
            raise ValueError("The model passes no gradient to its input. Use method='hirescam'.")
        pull = layer.maps(gradient) * gradient.new_tensor(weights)[:, None]
        slopes = torch.autograd.grad((layer.maps(kept[0]) * pull).sum(), source)[0]
    channels = slopes if slopes.ndim > 2 else slopes[:, None]  # a vector has none
    strength = channels.float().abs().sum(dim=1).numpy(force=True)
    return ndimage.gaussian_filter(strength, [0, *(_BLUR * side for side in strength.shape[1:])])


class Placement:
    """Lay maps of the model's input onto the images, allowing for crops, pads, flips and turns."""

    def __init__(self, prepare: ModelInput) -> None:
        self.prepare = ModelInput(prepare.preprocess, torch.device("cpu"), torch.float32)
        self.grids: dict[tuple[int, ...], torch.Tensor | None] = {}

    def __call__(self, coarse: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Return one map at the image's size, with a peak of 1 or all 0."""
        shape = image.shape
        if shape not in self.grids:
            can_move = (
                len(shape) == 3 and min(shape[1:]) >= 8 and self.prepare.preprocess is not None
            )
            self.grids[shape] = self._sampling_grid(image) if can_move else None
        tensor, grid = torch.from_numpy(coarse)[None, None], self.grids[shape]
        if grid is None:
            full = resize(tensor, shape[1:] or shape)[0, 0]
        else:
            full = F.grid_sample(tensor, grid, padding_mode="border", align_corners=False)[0, 0]
            full = full * (grid[0].abs() <= 1).all(dim=-1)  # the model never saw the rest
        return (full / full.max() if full.max() > 0 else full).numpy()

    def _sampling_grid(self, image: np.ndarray) -> torch.Tensor | None:
        """Send four spots through ``preprocess``, and fit the affine map that moved them.

        Only their places are read, so windows, gamma and standardisation do not mislead it.
        """
        here = _coordinates(image.shape[1:])
        spots = np.stack([(np.abs(here - at) <= 0.15).all(axis=-1) for at in _SPOTS])
        levels = np.where(spots, max(image.max(), 1), min(image.min(), 0)).astype(np.float32)
        probes = Batch(slice(len(spots)), np.repeat(levels[:, None], len(image), axis=1), None)
        seen = self.prepare(probes).numpy()
        moved = np.abs(seen - np.median(seen, axis=0)).sum(axis=1)
        peaks = moved.max(axis=tuple(range(1, moved.ndim)), keepdims=True)
        if moved.ndim == 3 and (peaks > 0).all():
            before = _centres(spots, here)
            after = _centres(moved * (moved > peaks / 10), _coordinates(moved.shape[1:]))
            pixel = 2 / min(*moved.shape[1:], *image.shape[1:])
            if np.abs(after - before).max() < pixel / 4:
                return None
            design = np.c_[before, np.ones(len(before))]
            affine = np.linalg.lstsq(design, after, rcond=None)[0]
            if np.abs(design @ affine - after).max() < pixel / 2:
                return torch.tensor(here @ affine[:2] + affine[2], dtype=torch.float32)[None]
        warnings.warn(
            "Could not work out how preprocess moves pixels, so the maps are stretched over the "
            "whole image and may be misplaced. Crop the images beforehand.",
            stacklevel=4,
        )
        return None


def _coordinates(shape: tuple[int, ...]) -> np.ndarray:
    """Give each pixel's x and y, from -1 to 1."""
    sides = [(2 * np.arange(side) + 1) / side - 1 for side in shape[::-1]]
    return np.stack(np.meshgrid(*sides), axis=-1)


def _centres(masses: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    return np.tensordot(masses / masses.sum(axis=(1, 2), keepdims=True), coordinates, 2)
