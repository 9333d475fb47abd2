"""Which of a model's products give its logits, and how."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import special
from torch import nn
from torch.nn import functional as F

from skshortcut._runtime import Meaning, SklearnModel
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.repair._head import (
    Head,
    Linear,
    Part,
    SklearnHead,
    as_numbers,
    read_embeddings,
    read_head_inputs,
)
from skshortcut.repair._products import Product, watching

_MOST_HEADS, _N_TRIED, _TOLERANCE = 3, 16, 0.02
_KNOTS = np.linspace(-8, 8, 33)


def find_head(reader: ModelReader, images: Images, meaning: Meaning) -> Head | None:
    """Return the head, if it gives the logits of several images and not only of the one tried."""
    if isinstance(reader.module, SklearnModel):
        if not reader.description.has_layers:
            return None
        _, embeddings = read_embeddings(reader, reader.module, images.take(slice(_N_TRIED)))
        if not reader.module.is_last_step_replaceable(embeddings):
            return None
        n_rows = 1 if reader.n_outputs == 2 else reader.n_outputs
        return SklearnHead([], list(range(n_rows)), np.empty(0), np.zeros(n_rows))
    if (head := _probe_head(reader, images, meaning)) is None:
        return None
    outputs, features = read_head_inputs(reader, images.take(slice(_N_TRIED)), head)
    weight, bias = head.read(reader.module)
    own, given = features @ weight.T + bias, _logits(outputs, meaning)
    if head.curve is not None:
        own = np.interp(own, *head.curve)
    own = special.log_softmax(own, axis=1) if own.shape[1] > 1 else own
    # Probabilities near 0 and 1 have lost their digits, so they are compared as probabilities.
    return head if np.allclose(special.expit(own), special.expit(given), atol=_TOLERANCE) else None


def _probe_head(reader: ModelReader, images: Images, meaning: Meaning) -> Head | None:
    """Give the last few products results at random, and see how the logits follow them."""
    seen: dict[int, Product] = {}
    example = images.first()
    with reader.passing() as score:
        with watching(reader.module, lambda product: seen.update({product.number: product})):
            score(example)
        last, rng = list(seen.values())[-_MOST_HEADS:], np.random.default_rng(0)
        last = [product for product in last if len(product.weight) == len(last[-1].weight)]
        if not last:
            return None
        # They are drawn small, so that no probability rounds to 1.
        drawn = rng.normal(0, 0.1, (_N_TRIED, len(last), len(last[0].weight)))

        def logits_with(results: np.ndarray) -> np.ndarray:
            by_number = dict(zip((p.number for p in last), map(torch.tensor, results), strict=True))

            def given(product: Product) -> torch.Tensor | None:
                own = by_number.get(product.number)
                return None if own is None else own.repeat(len(product.inputs), 1)

            with watching(reader.module, given):
                return _logits(score(example), meaning)[0]

        logits = np.array(list(map(logits_with, drawn)))
        rows = list(range(logits.shape[1]))
        if len(rows) == 1:  # it may be one finding among several
            rows = [_likeliest_row(logits_with, drawn[0])]
        elif len(rows) != drawn.shape[2]:
            return None
        fitted, curve = _affine(drawn[:, :, rows], logits), None
        if len(rows) == 1 and (fitted is None or not fitted[0][:-1].any()):
            curve = _curve(logits_with, drawn[0], rows[0])
        if curve is not None:
            fitted = np.eye(len(last))[-1:].T, np.zeros(1)
    if fitted is None:
        return None
    used = np.flatnonzero(fitted[0].all(axis=1))
    parts = [_part(reader.module, last[i]) for i in used]
    names = {part.weight for part in parts if part}
    if not parts or len(names) < len(parts):
        return None
    return Head(list(filter(None, parts)), rows, fitted[0][used], fitted[1], curve)


def _logits(outputs: np.ndarray, meaning: Meaning) -> np.ndarray:
    margins = meaning.margins(outputs)
    if outputs.shape[1] == 1:
        return margins[:, 1:]
    return -np.logaddexp(0, -margins)  # the log of each class's probability


def _likeliest_row(logits_with: Callable[[np.ndarray], np.ndarray], results: np.ndarray) -> int:
    """Halve the candidates until the one output that moves the logit is left."""
    rows, before = np.arange(results.shape[1]), logits_with(results)
    while len(rows) > 1:
        first, second = np.array_split(rows, 2)
        moved = logits_with(results + np.isin(np.arange(results.shape[1]), first)) != before
        rows = first if moved.any() else second
    return int(rows[0])


def _affine(results: np.ndarray, logits: np.ndarray) -> Linear | None:
    """Return each part's gain for each output, and the constants, if those explain the logits."""
    n_tried, n_parts, n_outputs = results.shape
    columns, is_centred = results, n_outputs > 1
    if is_centred:  # only differences count, so each output is taken against the one before
        columns = np.concatenate([results, np.roll(results, 1, axis=2)], axis=1)
        logits = logits - np.roll(logits, 1, axis=1)
    gains, constants = np.empty((n_parts, n_outputs)), np.empty(n_outputs)
    for k in range(n_outputs):
        design = np.c_[columns[:, :, k], np.ones(n_tried)]
        found = np.linalg.lstsq(design, logits[:, k], rcond=None)[0]
        if not np.std(design @ found - logits[:, k]) < _TOLERANCE * np.std(logits[:, k]):
            return None
        gains[:, k], constants[k] = found[:n_parts], found[-1]
    gains *= np.abs(gains) > _TOLERANCE * np.abs(gains).max()
    return gains, constants.cumsum() - constants.cumsum().mean() if is_centred else constants


def _curve(
    logits_with: Callable[[np.ndarray], np.ndarray], results: np.ndarray, row: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return how a logit rises with the last part's output, if that is not a straight line."""
    results = results.copy()

    def logit_at(knot: float) -> float:
        results[-1, row] = knot
        return logits_with(results)[0]

    # Each knot costs a forward pass, and a few show that the usual head is straight.
    if np.allclose(np.diff([*map(logit_at, _KNOTS[::8])], 2), 0, atol=1e-3):
        return None
    found = np.array([*map(logit_at, _KNOTS)])
    steps, sizes = np.diff(found), np.abs(found[1:])
    is_bent = np.ptp(steps[sizes <= max(8, sizes.min())]) > 10 * _TOLERANCE * steps.max()
    return (_KNOTS, found) if is_bent and steps.min() >= 0 else None


def _part(model: nn.Module, product: Product) -> Part | None:
    """Find the parameters behind a product. Those of a cosine head differ in length only."""
    named, used = dict(model.named_parameters()), product.weight.detach()
    bias = next((name for name, values in named.items() if values is product.bias), None)
    if product.bias is not None and bias is None:
        return None
    matrices = [(name, False, torch.atleast_2d(own).flatten(1)) for name, own in named.items()]
    matrices += [(name, True, own.T) for name, own in named.items() if own.ndim == 2]
    matrices = [entry for entry in matrices if entry[2].shape == used.shape]
    # Two heads may have equal weights, so the very tensor comes first.
    matrices.sort(key=lambda entry: entry[2].data_ptr() != used.data_ptr())
    for name, is_transposed, own in matrices:
        if torch.equal(own, used) and own.data_ptr() == used.data_ptr():
            return Part(product.number, name, bias, is_transposed, None)
        if (F.cosine_similarity(own, used) > 0.9999).all():
            is_copy = torch.equal(own, used) and not torch.allclose(
                own.norm(dim=1), own.new_ones(1)
            )
            lengths = None if is_copy else as_numbers(used.norm(dim=1))
            return Part(product.number, name, bias, is_transposed, lengths)
    return None
