from ._flips import MIN_REFERENCE_PER_CLASS, Trace, marked_class, trace_flips
from ._measurements import apply_probes, probe_error
from ._votes import count_votes, majority_vote

__all__ = [
    "MIN_REFERENCE_PER_CLASS",
    "Trace",
    "apply_probes",
    "count_votes",
    "majority_vote",
    "marked_class",
    "probe_error",
    "trace_flips",
]
