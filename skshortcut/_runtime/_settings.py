"""What an estimator says of its model, which can be read without torch."""

from typing import Any

from skshortcut._runtime._scale import SCALES
from skshortcut._utils.validation import check_choice, without_tensors

MOST_SPREAD = 2  # of a model's inputs: times that of training, or its inverse
SETTINGS = ("preprocess", "channel_axis", "output", "scale", "classes", "pos_label")


def stated_settings(estimator: Any) -> dict[str, Any]:
    """Return those of an estimator's parameters that describe its model."""
    settings = {name: without_tensors(getattr(estimator, name, None)) for name in SETTINGS}
    check_choice("scale", settings["scale"], (None, *SCALES))
    return settings
