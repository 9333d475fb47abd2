from ._demo import run_demo
from ._job import Job, Split
from ._reproduce import reproduce
from ._runner import JobsFailedError, read_result, run_jobs

__all__ = ["Job", "JobsFailedError", "Split", "read_result", "reproduce", "run_demo", "run_jobs"]
