from ._flips import FEWEST_VOTERS, Trace, marked_class, trace_flips
from ._measurements import probe_error, put_to
from ._votes import count_votes, winners

__all__ = [
    "FEWEST_VOTERS",
    "Trace",
    "count_votes",
    "marked_class",
    "probe_error",
    "put_to",
    "trace_flips",
    "winners",
]
