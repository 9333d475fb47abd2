from ._comparison import compare_sides
from ._comparison_checks import reason_to_refuse, sides_look_swapped
from ._flips import MIN_REFERENCE_PER_CLASS, Trace, marked_class, trace_flips
from ._measurements import ModelMeasurements, measure_model
from ._votes import count_votes, majority_vote

__all__ = [
    "MIN_REFERENCE_PER_CLASS",
    "ModelMeasurements",
    "Trace",
    "compare_sides",
    "count_votes",
    "majority_vote",
    "marked_class",
    "measure_model",
    "reason_to_refuse",
    "sides_look_swapped",
    "trace_flips",
]
