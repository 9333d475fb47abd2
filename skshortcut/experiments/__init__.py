"""The demo, the papers' experiments, and the runner that they share."""

from skshortcut.experiments._demo import run_demo
from skshortcut.experiments._experiment import PRESETS
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._reproduce import EXPERIMENTS, reproduce
from skshortcut.experiments._runner import JobsFailedError, run_jobs

__all__ = [
    "EXPERIMENTS",
    "PRESETS",
    "Job",
    "JobsFailedError",
    "Split",
    "reproduce",
    "run_demo",
    "run_jobs",
]
