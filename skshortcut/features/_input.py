"""Checks for the estimators that take features as their input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skshortcut._utils.validation import listing
from skshortcut.features._container import LayerFeatures
from skshortcut.images import Images
from skshortcut.neighbors._internal import row_blocks

FLOAT32_MAX = float(np.finfo(np.float32).max)

# Values are checked in blocks this many times smaller than usual, so that a block is still in the
# processor's cache when it is read for the second time.
BLOCK_DIVISOR = 16


def as_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> LayerFeatures:
    """Return finite features. A plain 2-D array becomes one layer, named ``"features"``.

    With ``reset``, the estimator's ``n_features_in_`` is set, as by ``validate_data``.
    """
    if isinstance(X, Images) or getattr(X, "ndim", 2) > 2:
        raise ValueError(
            f"{type(estimator).__name__} takes features, and this looks like images. Put a "
            "LayerFeatureExtractor before it."
        )
    if not isinstance(X, LayerFeatures):
        X = LayerFeatures({"features": validate_data(estimator, X, reset=reset)})
    elif reset:
        validate_data(estimator, X, skip_check_array=True)

    if not len(X):
        raise ValueError("The features have 0 samples, while a minimum of 1 is required.")
    for name, values in X.items():
        _check_fits_float32(name, values)
    return X


def _check_fits_float32(name: str, values: np.ndarray) -> None:
    # A block has a fixed number of values, so overstating the width gives it fewer rows.
    for rows in row_blocks(len(values), BLOCK_DIVISOR * values.shape[1]):
        block = values[rows]
        if float(block.min()) >= -FLOAT32_MAX and float(block.max()) <= FLOAT32_MAX:
            continue  # a NaN fails both comparisons
        is_valid_row = (np.abs(block.astype(np.float64)) <= FLOAT32_MAX).all(axis=1)
        raise ValueError(
            f"Layer {name!r} contains NaN, infinity or values too large for float32, first "
            f"in row {rows.start + is_valid_row.argmin()}. Drop those samples, or leave it out."
        )


def check_same_layers(expected: Mapping[str, Any], got: Mapping[str, Any], what: str) -> None:
    """Refuse two mappings from layer to width that differ in names, order or widths."""
    if list(expected.items()) == list(got.items()):
        return
    raise ValueError(
        f"The layers of {what} differ: {_describe_difference(expected, got)}. Extract both with "
        "the same architecture, layers, pool and image size."
    )


def _describe_difference(expected: Mapping[str, Any], got: Mapping[str, Any]) -> str:
    unshared = [name for name in expected if name not in got]
    unshared += [name for name in got if name not in expected]
    if unshared:
        return f"only one side has {listing(unshared)}"
    for name, width in expected.items():
        if got[name] != width:
            return f"{name!r} has {width} and {got[name]} features"
    return "their order is not the same"
