"""Differentiable scores on top of a layer. Each gives its activations, gradients and classes."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from skshortcut._runtime import LastSigmoid, Output, class_scores, run_tapped
from skshortcut._utils.validation import check_number, class_codes
from skshortcut.depth import PredictionDepth
from skshortcut.depth._internal import count_votes, winners
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import Layer


class Sensitivity(NamedTuple):
    """A layer's tensor, the gradient of each image's score there, and the class that was scored."""

    activation: torch.Tensor
    gradient: torch.Tensor
    explained: np.ndarray


def through_neighbors(
    model: nn.Module,
    batch: torch.Tensor,
    layer: Layer,
    probe: PredictionDepth,
    identity: dict[str, Any],
    *,
    contrast: bool,
    target_class: Any,
) -> Sensitivity:
    """Differentiate a k-NN score, with the neighbours found first and then held fixed."""
    kept: list[torch.Tensor] = []
    run_tapped(model, batch, [layer], lambda _, tensor: kept.append(tensor.float().clone()))
    with torch.enable_grad():
        rows = layer.features(kept[0].requires_grad_())
    feats = LayerFeatures({layer.name: rows.numpy(force=True)}, **identity)
    reference = probe.reference_[layer.name]
    codes = class_codes(probe.reference_.labels, probe.classes_)
    nearest = probe.kneighbors(feats)
    if target_class is None:
        explained = winners(codes[nearest], count_votes(codes[nearest], len(probe.classes_)))
    else:
        explained = class_codes([target_class] * len(feats), probe.classes_, "target_class")
    if contrast:
        k = max(1, min(probe.n_neighbors, np.bincount(codes).min() // 2))
        nearest = np.empty((len(feats), 2 * k), dtype=np.intp)
        for code in np.unique(explained):
            sides = (codes == code, codes != code)
            found = [
                probe.kneighbors(feats[explained == code], n_neighbors=k, among=s) for s in sides
            ]
            nearest[explained == code] = np.hstack(found)

    slopes = torch.zeros_like(rows)
    for i, found_rows in enumerate(nearest):
        is_own = torch.from_numpy(codes[found_rows] == explained[i]).to(rows.device)
        if is_own.all() or not is_own.any():
            continue  # the score is constant, and any gradient would be rounding noise
        with torch.enable_grad():
            query = rows[i].detach().requires_grad_()
            lengths = _distances(query, query.new_tensor(reference[found_rows]), probe.metric)
            if contrast:
                score = lengths[~is_own].mean() - lengths[is_own].mean()
            else:
                scale = lengths.detach().quantile(0.5).clamp(min=1e-30)
                score = (-lengths / scale).softmax(0)[is_own].sum()
            slopes[i] = torch.autograd.grad(score, query)[0]
    gradient = torch.autograd.grad(rows, kept[0], slopes)[0]
    return Sensitivity(kept[0].detach(), gradient, probe.classes_[explained])


def _distances(query: torch.Tensor, neighbors: torch.Tensor, metric: str) -> torch.Tensor:
    if metric == "cosine":
        return 1 - torch.cosine_similarity(query[None], neighbors)
    return torch.linalg.vector_norm(query - neighbors, 1 if metric in ("manhattan", "l1") else 2, 1)


def through_output(
    model: nn.Module,
    batch: torch.Tensor,
    layer: Layer,
    *,
    classes: np.ndarray | None,
    target_class: Any,
    output: Output,
) -> Sensitivity:
    """Differentiate one of the model's own outputs, leaving the weights' gradients alone."""
    kept: list[torch.Tensor] = []

    def start_recording(_: Layer, tensor: torch.Tensor) -> torch.Tensor:
        torch.set_grad_enabled(True)
        kept.append(tensor.clone().requires_grad_())
        return kept[0].clone()  # for an in-place ReLU to overwrite

    with torch.no_grad():  # which also undoes the hook's switch
        with LastSigmoid() as sigmoid:
            result = run_tapped(model, batch, [layer], start_recording)
        scores = class_scores(result, output, len(batch))
        if (logits := sigmoid.logits_of(scores)) is not None:
            scores = logits  # the same map, which a confident answer does not round away
        chosen, explained = _explained_scores(scores, classes, target_class)
        total = chosen.sum()
    gradient = None
    if total.requires_grad:
        gradient = torch.autograd.grad(total, kept[0], allow_unused=True)[0]
    if gradient is None:
        raise ValueError(
            f"The model's output has no gradient at layer {layer.name!r}: it does not depend on "
            "that layer, or the model detaches it. Choose another layer, or a k-NN head."
        )
    if not gradient.isfinite().all():
        raise ValueError(
            f"The output's gradient at layer {layer.name!r} is NaN or infinite, as when another "
            "output's weights are. Use a k-NN head."
        )
    return Sensitivity(kept[0].detach(), gradient, explained)


def _explained_scores(
    scores: torch.Tensor, classes: np.ndarray | None, target_class: Any
) -> tuple[torch.Tensor, np.ndarray]:
    n_images, n_outputs = scores.shape
    if n_outputs == 1 and classes is not None and len(classes) == 2:
        # Whether this is a logit or a probability is unknown, so no class is "predicted".
        scores = torch.cat([-scores, scores], dim=1)
        target_class = classes[1] if target_class is None else target_class
    elif classes is None or n_outputs != len(classes):
        if target_class is None and n_outputs > 1:
            raise ValueError(
                f"The model has {n_outputs} outputs, and they are not the classes of y. They may "
                "be independent findings, so the largest is not a prediction. Pass target_class "
                "with the position of the output to explain."
            )
        classes, target_class = np.arange(n_outputs), target_class or 0
        check_number("target_class, as a position,", target_class, 0, n_outputs - 1, integer=True)
    if target_class is None:
        codes = scores.argmax(dim=1).cpu().numpy()
    else:
        codes = class_codes([target_class] * n_images, classes, "target_class")
    return scores[np.arange(n_images), codes], classes[codes]
