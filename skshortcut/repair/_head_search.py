"""Finding the head of a torch model.

The last linear layers are given made-up results, to see how the model's logits follow them. A head
is accepted only if it then predicts the model's outputs for real images.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import special
from torch import nn
from torch.nn import functional as F

from skshortcut._runtime import Meaning
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.repair._head import HeadLayer, TorchHead, as_float64
from skshortcut.repair._products import Product, watching_products

# The products that may be the head, counted from the end: the last; the one before an auxiliary
# output; or two that are averaged.
CANDIDATE_POSITIONS = ((-1,), (-2,), (-2, -1))

# Enough made-up results to tell one output among a thousand. They are small, so that no
# probability rounds to 1.
N_DRAWS = 24
DRAW_SPREAD = 0.1

# The results at which the curve of a single output is measured, and the range of margins within
# which a float32 probability still has its digits.
CURVE_KNOTS = np.linspace(-8, 8, 33)
MAX_PRECISE_MARGIN = 10

# A head must predict the probabilities of this many images, to within this much.
N_VERIFIED_IMAGES = 16
PROBABILITY_TOLERANCE = 0.02

# Two rows of weights that are this similar differ only in their length, and by rounding.
MIN_COSINE_SIMILARITY = 0.9999

# From the result that some layers are made to give, to the margin of each class.
Response = Callable[[np.ndarray], np.ndarray]


def find_torch_head(reader: ModelReader, images: Images, meaning: Meaning) -> TorchHead | None:
    """Return the model's head, or ``None`` if no linear layer gives its logits."""
    products: list[Product] = []
    with watching_products(reader.module, products.extend):
        reader.read(images.take([0]))
    sample = images.take(slice(N_VERIFIED_IMAGES))

    for positions in CANDIDATE_POSITIONS:
        if -positions[0] > len(products):
            break
        head = _fit_head(reader, images, meaning, products, positions)
        if head is not None and _predicts_outputs(head, reader, sample, meaning):
            return head
    return None


def _fit_head(
    reader: ModelReader,
    images: Images,
    meaning: Meaning,
    products: list[Product],
    positions: tuple[int, ...],
) -> TorchHead | None:
    """Describe the products at some positions as a head, if they can be one."""
    layers = []
    for position in positions:
        layer = _layer_of(reader.module, products[position], position)
        if layer is None:
            return None
        layers.append(layer)
    width = len(products[positions[0]].weight)
    have_one_width = all(len(products[position].weight) == width for position in positions)
    have_own_weights = len({layer.weight_name for layer in layers}) == len(layers)
    if not (have_one_width and have_own_weights and reader.n_outputs in (1, width)):
        return None

    example = images.first()
    draws = np.random.default_rng(0).normal(0, DRAW_SPREAD, (N_DRAWS, width))
    with reader.passing() as score:

        def respond(result: np.ndarray) -> np.ndarray:
            replacements = {len(products) + at: torch.tensor(result) for at in positions}
            with watching_products(reader.module, replacements=replacements):
                return meaning.margins(score(example))[0]

        fit = _fit_single_output if reader.n_outputs == 1 else _fit_output_per_class
        return fit(layers, respond, draws)


def _fit_output_per_class(
    layers: list[HeadLayer], respond: Response, draws: np.ndarray
) -> TorchHead | None:
    """Fit one gain, such as a temperature's, and a constant for each class."""
    # Adding one number to all of an image's logits changes nothing, so that is taken out.
    logits = special.log_expit([respond(draw) for draw in draws])
    logits -= logits.mean(axis=1, keepdims=True)
    results = draws - draws.mean(axis=1, keepdims=True)

    deviations = results - results.mean(axis=0)
    gain = (deviations * logits).sum() / (deviations**2).sum()
    if not np.ptp(logits, axis=0).any():
        return None
    constants = (logits - gain * results).mean(axis=0)
    return TorchHead(layers, list(range(draws.shape[1])), gain / len(layers), constants)


def _fit_single_output(
    layers: list[HeadLayer], respond: Response, draws: np.ndarray
) -> TorchHead | None:
    """Find the one output that gives the score, which may be one finding's, and its curve."""
    margins = np.array([respond(draw)[1] for draw in draws])
    if not np.ptp(margins):
        return None
    # These are the correlations up to a common factor.
    correlations = (margins - margins.mean()) @ draws / draws.std(axis=0)
    output = int(np.abs(correlations).argmax())

    results = np.sign(correlations[output]) * CURVE_KNOTS
    margins = np.array([respond(np.full(draws.shape[1], result))[1] for result in results])
    is_precise = np.abs(margins) <= MAX_PRECISE_MARGIN
    results = results[is_precise]
    margins = margins[is_precise]
    if len(margins) < 2 or np.diff(margins).min() < 0:
        return None
    gain, constant = np.polyfit(results, margins, deg=1)
    curve = (gain * results + constant, margins)
    return TorchHead(layers, [output], gain / len(layers), np.array([constant]), curve)


def _predicts_outputs(
    head: TorchHead, reader: ModelReader, images: Images, meaning: Meaning
) -> bool:
    outputs, features = head.read(reader, images)
    logits = head.linear_of(reader.module).logits(features)
    margins = Meaning("logit").margins(logits)
    if head.curve is not None:
        knots, knot_margins = head.curve
        bend = np.interp(margins[:, 1], knots, knot_margins - knots)
        margins += np.outer(bend, [-1, 1])
    # Probabilities near 0 and 1 have lost their digits, so they are not compared as logits.
    errors = special.expit(margins) - special.expit(meaning.margins(outputs))
    return bool(np.abs(errors).max() <= PROBABILITY_TOLERANCE)


def _layer_of(model: nn.Module, product: Product, position: int) -> HeadLayer | None:
    """Find the parameters behind a product."""
    parameters = dict(model.named_parameters())
    bias_name = next((name for name, bias in parameters.items() if bias is product.bias), None)
    if product.bias is not None and bias_name is None:
        return None

    used = product.weight.detach()
    matrices = {}
    for name, parameter in parameters.items():
        matrices[name, False] = torch.atleast_2d(parameter).flatten(1)
        if parameter.ndim == 2:
            matrices[name, True] = parameter.T
    matrices = {key: matrix for key, matrix in matrices.items() if matrix.shape == used.shape}

    for (name, is_transposed), matrix in matrices.items():
        if matrix.data_ptr() == used.data_ptr() and torch.equal(matrix, used):
            return HeadLayer(position, name, bias_name, is_transposed, row_lengths=None)

    # The product has a copy of the weights, whose rows a cosine head has scaled.
    for (name, is_transposed), matrix in matrices.items():
        if (F.cosine_similarity(matrix, used) > MIN_COSINE_SIMILARITY).all():
            lengths = as_float64(used.norm(dim=1))
            # Stored rows of length 1 equal their scaled copy, but new ones would be scaled.
            is_scaled = not torch.equal(matrix, used) or np.allclose(lengths, 1)
            row_lengths = lengths if is_scaled else None
            return HeadLayer(position, name, bias_name, is_transposed, row_lengths)
    return None
