"""From activations and gradients to maps that lie on the user's images."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.distance import cdist
from torch import nn

from skshortcut._runtime import run_tapped
from skshortcut.features._internal import Layer
from skshortcut.images._internal import coordinates

RULES = {"gradcam": "GradCAM", "hirescam": "HiResCAM"}
_MAP_BLUR, _BASELINE_BLUR = 1.5 / 32, 1 / 8  # of each side
_STEPS = 4
_N_CHECKED, _CHECKED_RADIUS = 4, 0.25  # of half a side
_UNCHECKED_HEIGHT = 0.5
_ROUNDING = 1e-5


def weigh(activation: torch.Tensor, gradient: torch.Tensor, method: str) -> np.ndarray:
    """Combine ``(N, C, *grid)`` tensors by pytorch-grad-cam's rule.

    The library is given a stand-in and never sees the user's model: it would switch that to
    evaluation mode, overwrite its gradients, and stretch every map to full range.
    """
    import pytorch_grad_cam

    stand_in = nn.PReLU()
    explainer = getattr(pytorch_grad_cam, RULES[method])(stand_in, [stand_in])
    # Every rule treats positions alike, so any grid can go through as one row.
    values, slopes = (
        t.float().flatten(2)[:, :, None].numpy(force=True) for t in (activation, gradient)
    )
    maps = explainer.get_cam_image(None, stand_in, None, values, slopes, False)[:, 0].clip(0)
    noise = _ROUNDING * np.abs(values * slopes).sum(axis=1).max(axis=(1, 2))
    maps[np.ptp(maps, axis=1) <= noise] = 0  # nothing stands out
    return maps.reshape(len(maps), *activation.shape[2:])


def trace_to_input(
    model: nn.Module,
    batch: torch.Tensor,
    layer: Layer,
    gradient: torch.Tensor,
    *,
    is_signed: bool,
    is_checked: bool,
) -> np.ndarray:
    """Share a layer's score among the pixels, by integrated gradients from a blurred image.

    A deep unit often fires beside its object, so an enlarged coarse map misplaces the evidence.
    One gradient will not do either: at a strong cue the network is saturated, and it is zero.
    Unless ``is_signed``, evidence against the class shows too, such as a cue that was outweighed.
    """
    channels = batch if batch.ndim > 2 else batch[:, None]  # a vector has none
    pixels = channels.float().numpy(force=True)
    detail = pixels - _blurred(pixels, _BASELINE_BLUR)
    detail[np.abs(detail) <= _ROUNDING * np.abs(pixels)] = 0
    path, slopes = batch.new_tensor(detail).view_as(batch), torch.zeros_like(batch)
    kept: list[torch.Tensor] = []
    for step in range(_STEPS):
        with torch.enable_grad():
            source = (batch - (step + 0.5) / _STEPS * path).detach().requires_grad_()
            run_tapped(
                model, source.clone(), [layer], lambda _, t: kept.append(t.clone()), stop_early=True
            )
            if not (activation := kept.pop()).requires_grad:
                raise ValueError(
                    "The model passes no gradient to its input. Use method='hirescam'."
                )
            slopes += torch.autograd.grad((activation * gradient).sum(), source)[0]
    shares = (slopes.float().numpy(force=True).reshape(detail.shape) * detail).sum(1, keepdims=True)
    heat = _blurred(shares, _MAP_BLUR)[:, 0]
    if not is_checked:
        return _with_peak_of_one(np.abs(heat).reshape(len(heat), -1)).reshape(heat.shape)

    def score(window: np.ndarray) -> np.ndarray:
        hidden = batch - batch.new_tensor(window[:, None] * detail).view_as(batch)
        run_tapped(model, hidden, [layer], lambda _, t: kept.append(t * gradient), stop_early=True)
        return kept.pop().movedim(layer.batch_axis, 0).flatten(1).sum(1).float().numpy(force=True)

    return _with_peaks_checked(heat, score, is_signed=is_signed)


def _with_peaks_checked(
    heat: np.ndarray, score: Callable[[np.ndarray], np.ndarray], *, is_signed: bool
) -> np.ndarray:
    """Blur each of the strongest spots alone, and weigh it by how far the score then moves.

    A few steps through a deep network find the spots that matter, but often misjudge their order.
    """
    places = coordinates(heat.shape[1:]).reshape(-1, heat.ndim - 1)
    flat = heat.reshape(len(heat), -1)
    unchecked, checked = np.ones_like(flat), np.zeros_like(flat)
    whole = score(np.zeros_like(heat))
    for _ in range(_N_CHECKED):
        peaks = places[(np.abs(flat) * unchecked).argmax(axis=1)]
        window = np.exp(-((cdist(peaks, places) / _CHECKED_RADIUS) ** 4))
        lost = whole - score(window.reshape(heat.shape))
        lost = (lost if is_signed else np.abs(lost)) - _ROUNDING * np.abs(whole)
        spot = np.abs(flat) * unchecked * window
        checked += np.sqrt(lost.clip(0) * spot.max(axis=1))[:, None] * _with_peak_of_one(spot)
        unchecked *= 1 - window
    rest = _UNCHECKED_HEIGHT * _with_peak_of_one(flat.clip(0) if is_signed else np.abs(flat))
    return np.maximum(_with_peak_of_one(checked), rest).reshape(heat.shape)


def _with_peak_of_one(rows: np.ndarray) -> np.ndarray:
    return rows / rows.max(axis=1, keepdims=True).clip(1e-30)


def _blurred(batch: np.ndarray, share: float) -> np.ndarray:
    return ndimage.gaussian_filter(batch, [0, 0, *(share * side for side in batch.shape[2:])])
