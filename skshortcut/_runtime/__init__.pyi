from ._bags import with_one_more_tile
from ._batching import BatchLimits
from ._borrowing import (
    CONVOLUTIONS,
    borrowed,
    copy_of,
    exclusive,
    fingerprint,
    first_layer,
    on_device,
    placement,
    restart_evaluation,
)
from ._classes import MIN_CLASS_SIZE, Classes, better_order, wrong_order
from ._description import Description, Preprocessing, describe
from ._failures import model_failure
from ._meaning import Meaning
from ._outputs import Output, class_scores, tensors_in
from ._pace import quickest_format
from ._probing import LastSigmoid
from ._published import Published, record_origin
from ._runner import Runner
from ._scale import scale_of
from ._settings import MAX_SPREAD_RATIO, SCALES, ModelSettings, stated_settings
from ._sklearn import SklearnModel, named_steps
from ._taps import ANY_LENGTH, run_tapped
from ._wrappers import unwrap

__all__ = [
    "ANY_LENGTH",
    "CONVOLUTIONS",
    "MAX_SPREAD_RATIO",
    "MIN_CLASS_SIZE",
    "SCALES",
    "BatchLimits",
    "Classes",
    "Description",
    "LastSigmoid",
    "Meaning",
    "ModelSettings",
    "Output",
    "Preprocessing",
    "Published",
    "Runner",
    "SklearnModel",
    "better_order",
    "borrowed",
    "class_scores",
    "copy_of",
    "describe",
    "exclusive",
    "fingerprint",
    "first_layer",
    "model_failure",
    "named_steps",
    "on_device",
    "placement",
    "quickest_format",
    "record_origin",
    "restart_evaluation",
    "run_tapped",
    "scale_of",
    "stated_settings",
    "tensors_in",
    "unwrap",
    "with_one_more_tile",
    "wrong_order",
]
