"""Running any model: device, precision, taps, and outputs to logits, each decided once."""

from skshortcut._runtime._borrowing import (
    CONVOLUTIONS,
    borrowed,
    fingerprint,
    inherited,
    is_classifier,
    on_device,
    placement,
    unwrap,
)
from skshortcut._runtime._failures import model_failure, warn_if_random
from skshortcut._runtime._logits import (
    are_probabilities,
    as_margins,
    check_outputs,
    lie_in_unit_range,
)
from skshortcut._runtime._opaque import OpaqueModel, as_opaque
from skshortcut._runtime._outputs import Output, class_scores, tensors_in
from skshortcut._runtime._taps import run_tapped
