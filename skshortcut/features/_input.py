"""What the estimators that consume features accept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skshortcut._utils.validation import listing
from skshortcut.features._container import LayerFeatures
from skshortcut.images import Images
from skshortcut.neighbors._internal import row_blocks

_LARGEST = float(np.finfo(np.float32).max)


def as_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> LayerFeatures:
    """Return finite features; a plain 2-D array is one layer, named ``"features"``."""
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
        for part in row_blocks(len(values), 16 * values.shape[1]):  # small enough to stay cached
            if not -_LARGEST <= float(values[part].min()) <= float(values[part].max()) <= _LARGEST:
                bad = ~(np.abs(values[part].astype(np.float64)) <= _LARGEST).all(axis=1)
                raise ValueError(
                    f"Layer {name!r} contains NaN, infinity or values too large for float32, first "
                    f"in row {part.start + bad.argmax()}. Drop those samples, or leave it out."
                )
    return X


def check_same_layers(expected: Mapping[str, Any], got: Mapping[str, Any], what: str) -> None:
    """Refuse layers that differ in name, order or width."""
    if list(expected.items()) == list(got.items()):
        return
    if unshared := [name for name in {**expected, **got} if (name in expected) != (name in got)]:
        detail = f"only one side has {listing(unshared)}"
    elif resized := [name for name in expected if expected[name] != got[name]]:
        detail = f"{resized[0]!r} has {expected[resized[0]]} and {got[resized[0]]} features"
    else:
        detail = "their order is not the same"
    raise ValueError(
        f"The layers of {what} differ: {detail}. Extract both with the same architecture, layers, "
        "pool and image size."
    )
