"""The scores ("heads") that a heat map can explain, and their gradients at a layer.

``"output"`` is one of the model's own outputs. ``"contrast"`` and ``"soft_knn"`` are computed from
an image's distances to its nearest training images, in the layer's pooled features.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from skshortcut._runtime import LastSigmoid, Output, class_scores, run_tapped
from skshortcut._utils.validation import check_number, class_codes
from skshortcut.depth import PredictionDepth
from skshortcut.depth._internal import count_votes, majority_vote
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import Layer


class LayerGradient(NamedTuple):
    """A layer's activation for a batch, and the gradient of each image's score with respect to it.

    Both tensors have the shape of the layer's output. ``explained_class`` has a label per image.
    """

    activation: torch.Tensor
    gradient: torch.Tensor
    explained_class: np.ndarray


def read_activation(
    model: nn.Module, batch: torch.Tensor, layer: Layer, *, stop_early: bool
) -> torch.Tensor:
    """Run the model, and return a copy of the layer's tensor, safe from in-place operations.

    With ``stop_early``, the rest of the model is not run.
    """
    activations: list[torch.Tensor] = []

    def record(_: Layer, tensor: torch.Tensor) -> None:
        activations.append(tensor.clone())

    run_tapped(model, batch, [layer], record, stop_early=stop_early)
    return activations[0]


def knn_gradient(
    model: nn.Module,
    batch: torch.Tensor,
    layer: Layer,
    probe: PredictionDepth,
    *,
    head: str,
    target_class: Any,
    sample_ids: np.ndarray,
    groups: np.ndarray | None,
) -> LayerGradient:
    """Differentiate the ``"contrast"`` or the ``"soft_knn"`` score, with the neighbours fixed.

    ``probe`` is fitted on this layer alone, and only finds the neighbours. ``sample_ids`` and
    ``groups`` exclude neighbours that are copies of the image, or from the same patient.
    """
    activation = read_activation(model, batch, layer, stop_early=False).float()
    with torch.enable_grad():
        pooled = layer.features(activation.requires_grad_())
    queries = LayerFeatures(
        {layer.name: pooled.numpy(force=True)}, sample_ids=sample_ids, groups=groups
    )

    reference = probe.reference_[layer.name]
    reference_codes = class_codes(probe.reference_.labels, probe.classes_)
    neighbors = probe.kneighbors(queries)
    if target_class is None:
        neighbor_codes = reference_codes[neighbors]
        votes = count_votes(neighbor_codes, len(probe.classes_))
        explained_codes = majority_vote(neighbor_codes, votes)
    else:
        explained_codes = class_codes([target_class] * len(queries), probe.classes_, "target_class")

    if head == "contrast":
        # The nearest neighbours may all be of one class, and this score needs some on each side.
        neighbors = _neighbors_in_and_out_of_class(probe, queries, reference_codes, explained_codes)
        score_function = _contrast_score
    else:
        score_function = _soft_knn_score

    pooled_gradient = torch.zeros_like(pooled)
    for i, rows in enumerate(neighbors):
        in_class = torch.from_numpy(reference_codes[rows] == explained_codes[i]).to(pooled.device)
        if in_class.all() or not in_class.any():
            continue  # the score is constant, and any gradient would be rounding noise
        with torch.enable_grad():
            query = pooled[i].detach().requires_grad_()
            distances = _distances(query, query.new_tensor(reference[rows]), probe.metric)
            score = score_function(distances, in_class)
            pooled_gradient[i] = torch.autograd.grad(score, query)[0]

    # Carry the gradient back through the pooling, to the activation.
    gradient = torch.autograd.grad(pooled, activation, grad_outputs=pooled_gradient)[0]
    return LayerGradient(activation.detach(), gradient, probe.classes_[explained_codes])


def _neighbors_in_and_out_of_class(
    probe: PredictionDepth,
    queries: LayerFeatures,
    reference_codes: np.ndarray,
    explained_codes: np.ndarray,
) -> np.ndarray:
    """Return each query's k nearest rows of its explained class, and then of the other classes."""
    # Ask for half of the smallest class at most, since the query's patient is excluded.
    half_of_smallest_class = np.bincount(reference_codes).min() // 2
    k = max(1, min(probe.n_neighbors, half_of_smallest_class))

    neighbors = np.empty((len(queries), 2 * k), dtype=np.intp)
    for code in np.unique(explained_codes):
        rows = explained_codes == code
        class_queries = queries[rows]
        in_class = reference_codes == code
        neighbors[rows, :k] = probe.kneighbors(class_queries, n_neighbors=k, among=in_class)
        neighbors[rows, k:] = probe.kneighbors(class_queries, n_neighbors=k, among=~in_class)
    return neighbors


def _distances(query: torch.Tensor, neighbors: torch.Tensor, metric: str) -> torch.Tensor:
    """Return the distances from a query of shape (width,) to neighbours of shape (k, width)."""
    if metric == "cosine":
        return 1 - torch.cosine_similarity(query[None], neighbors)
    order = 1 if metric in ("manhattan", "l1") else 2
    return torch.linalg.vector_norm(query - neighbors, ord=order, dim=1)


def _contrast_score(distances: torch.Tensor, in_class: torch.Tensor) -> torch.Tensor:
    """Return the mean distance to the other classes' neighbours, minus that to the class's."""
    return distances[~in_class].mean() - distances[in_class].mean()


def _soft_knn_score(distances: torch.Tensor, in_class: torch.Tensor) -> torch.Tensor:
    """Return the class's share of a distance-weighted vote (Murali et al., 2023, appendix A.2)."""
    median_distance = distances.detach().quantile(0.5).clamp(min=1e-30)
    weights = torch.softmax(-distances / median_distance, dim=0)
    return weights[in_class].sum()


def output_gradient(
    model: nn.Module,
    batch: torch.Tensor,
    layer: Layer,
    *,
    classes: np.ndarray | None,
    target_class: Any,
    output: Output,
) -> LayerGradient:
    """Differentiate one of the model's own outputs, leaving the weights' gradients alone.

    ``classes`` are the labels in the order of the outputs, and ``output`` picks the scores from
    what the model returns.
    """
    activations: list[torch.Tensor] = []

    def start_autograd(_: Layer, tensor: torch.Tensor) -> torch.Tensor:
        # Only the part of the model after this layer needs a graph.
        torch.set_grad_enabled(True)
        activation = tensor.clone().requires_grad_()
        activations.append(activation)
        return activation.clone()  # for an in-place ReLU to overwrite

    with torch.no_grad():  # leaving this block also undoes ``set_grad_enabled``
        with LastSigmoid() as sigmoid:  # records the logits, if the model ends in a sigmoid
            result = run_tapped(model, batch, [layer], start_autograd)
        scores = class_scores(result, output, len(batch))
        logits = sigmoid.logits_of(scores)
        if logits is not None:
            scores = logits  # the map is the same, but a saturated sigmoid has no gradient
        explained_scores, explained_class = _select_scores(scores, classes, target_class)
        total_score = explained_scores.sum()

    activation = activations[0]
    gradient = None
    if total_score.requires_grad:
        gradient = torch.autograd.grad(total_score, activation, allow_unused=True)[0]
    if gradient is None:
        raise ValueError(
            f"The model's output has no gradient at layer {layer.name!r}: it does not depend on "
            "that layer, or the model detaches it. Choose another layer, or a k-NN head."
        )
    if not gradient.isfinite().all():
        raise ValueError(
            f"The output's gradient at layer {layer.name!r} is NaN or infinite. That can happen if "
            "the weights of another output are NaN. Use a k-NN head."
        )
    return LayerGradient(activation.detach(), gradient, explained_class)


def _select_scores(
    scores: torch.Tensor, classes: np.ndarray | None, target_class: Any
) -> tuple[torch.Tensor, np.ndarray]:
    """From scores of shape (n_images, n_outputs), return each image's to explain, and its class."""
    n_images, n_outputs = scores.shape
    if n_outputs == 1 and classes is not None and len(classes) == 2:
        # A single output is evidence for the second class, against the first. Its threshold is not
        # known (0 for a logit, 0.5 for a probability), so by default explain the second class.
        scores = torch.cat([-scores, scores], dim=1)
        if target_class is None:
            target_class = classes[1]
    elif classes is None or n_outputs != len(classes):
        # The outputs have no labels, so they are named by their positions.
        classes = np.arange(n_outputs)
        if target_class is None and n_outputs > 1:
            raise ValueError(
                f"The model has {n_outputs} outputs, and they are not the classes of y. They may "
                "be independent findings, so the largest is not a prediction. Pass target_class "
                "with the position of the output to explain."
            )
        target_class = target_class or 0  # by default, the only output
        check_number("target_class, as a position,", target_class, 0, n_outputs - 1, integer=True)

    if target_class is None:
        codes = scores.argmax(dim=1).cpu().numpy()
    else:
        codes = class_codes([target_class] * n_images, classes, "target_class")
    return scores[np.arange(n_images), codes], classes[codes]
