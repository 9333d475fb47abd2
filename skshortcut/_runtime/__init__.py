"""One description of a model, one loop that runs it, and one reading of its outputs."""

from skshortcut._runtime._batching import BatchLimits
from skshortcut._runtime._borrowing import (
    CONVOLUTIONS,
    borrowed,
    copy_of,
    exclusive,
    fingerprint,
    first_layer,
    on_device,
    placement,
    restart_evaluation,
    unwrap,
)
from skshortcut._runtime._description import Description, Preprocessing, describe, stated_settings
from skshortcut._runtime._failures import model_failure
from skshortcut._runtime._meaning import Classes, Meaning
from skshortcut._runtime._order import FEWEST_OF_A_CLASS, better_order, wrong_order
from skshortcut._runtime._outputs import Output, class_scores, tensors_in
from skshortcut._runtime._pace import quickest_format
from skshortcut._runtime._published import Published, record_origin
from skshortcut._runtime._runner import MOST_SPREAD, Runner
from skshortcut._runtime._scale import SCALES, scale_of
from skshortcut._runtime._sigmoid import LastSigmoid
from skshortcut._runtime._sklearn import SklearnModel, with_last_step
from skshortcut._runtime._taps import run_tapped
