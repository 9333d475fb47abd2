"""The demo, the papers' experiments, and the runner that they share."""

from skshortcut.exceptions import JobsFailedError
from skshortcut.experiments._demo import run_demo
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._reproduce import reproduce
from skshortcut.experiments._runner import read_result, run_jobs

__all__ = ["Job", "JobsFailedError", "Split", "read_result", "reproduce", "run_demo", "run_jobs"]
