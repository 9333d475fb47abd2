"""Run jobs through joblib, keeping each result as soon as it is there."""

import threading
import time
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

import joblib
import numpy as np
import torch

from skshortcut._utils.archives import read_npz
from skshortcut._utils.atomic import PathLike, atomic_path
from skshortcut._utils.cluster import on_cluster, run_tasks
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import check_number
from skshortcut.exceptions import DataWarning, JobsFailedError
from skshortcut.experiments._job import Job, Result
from skshortcut.experiments._trial import Trial

RESULT_VERSION = 1
# Seeds and thread counts belong to the process, and a Dask worker may run jobs in several threads.
_ONE_JOB_AT_A_TIME = threading.Lock()


def run_jobs(
    jobs: Sequence[Job | Trial],
    folder: PathLike,
    *,
    n_jobs: int = 1,
    threads: int = 1,
    scheduler: str | None = None,
    verbose: Verbose = True,
) -> list[Result]:
    """Return each job's result, running only those that the folder does not hold.

    Parameters
    ----------
    jobs : sequence of Job
        The models to train.
    folder : path
        Each result is written here atomically, under the hash of its settings, its data and the
        code.
    n_jobs : int, default=1
        Jobs at a time on this machine; -1 is one for each core.
    threads : int, default=1
        Threads for each job. With the same number, a job gives the same result wherever it runs on
        the same kind of processor.
    scheduler : str, default=None
        The address of a Dask scheduler. Its workers need skshortcut, and the image files of lazy
        datasets at the same paths; results come back to this machine.
    verbose : bool or "auto", default=True
        Show progress.
    """
    check_number("threads", threads, 1, integer=True)
    folder = Path(folder).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    results = {job.key: _stored(folder, job) for job in jobs}
    waiting = {job.key: job for job in jobs if not results[job.key]}
    failures = []
    verbose = verbose if waiting else False
    with on_cluster(scheduler if waiting else None):
        tasks = (joblib.delayed(_attempt)(job, threads) for job in waiting.values())
        finished = run_tasks(tasks, -1 if scheduler else n_jobs, "generator_unordered")
        label = f"Models ({len(results) - len(waiting)} already done)"
        for key, outcome in progress(finished, label=label, verbose=verbose, total=len(waiting)):
            if isinstance(outcome, str):
                failures.append(f"{dict(waiting[key].tags)}:\n{outcome}")
                continue
            results[key] = outcome
            with atomic_path(folder / f"{key}.npz") as scratch:
                np.savez_compressed(scratch, **outcome, version=RESULT_VERSION)
    if failures:
        raise JobsFailedError(
            f"{len(failures)} of {len(results)} jobs failed. The others are kept in {folder}, and "
            "running again repeats only these.\n" + "\n".join(failures)
        )
    return [results[job.key] for job in jobs]


def _attempt(job: Job | Trial, threads: int) -> tuple[str, Result | str]:
    with _ONE_JOB_AT_A_TIME, joblib.parallel_config("sequential"):  # a job stays on its worker
        threads_before, start = torch.get_num_threads(), time.monotonic()
        torch.set_num_threads(threads)
        try:
            return job.key, job.run() | {"seconds": np.array(time.monotonic() - start)}
        except Exception:  # reported by the caller, once the other jobs are safe
            return job.key, traceback.format_exc()
        finally:
            torch.set_num_threads(threads_before)


def read_result(path: PathLike) -> Result:
    """Open a stored job's arrays, whichever release wrote them."""
    result = read_npz(Path(path).expanduser())[1]
    if "version" not in result:
        raise ValueError(f"{path} is not the result of a job.")
    if (version := int(result.pop("version"))) != RESULT_VERSION:
        raise _NewerFormatError(
            f"{path} has format version {version}. Upgrade skshortcut to read it."
        )
    return result


class _NewerFormatError(ValueError):
    """A sound file, which must not be replaced as a damaged one is."""


def _stored(folder: Path, job: Job | Trial) -> Result:
    path = folder / f"{job.key}.npz"
    try:
        return read_result(path) if path.exists() else {}
    except _NewerFormatError:
        raise
    except ValueError:
        warnings.warn(f"{path} is damaged, so its job will run again.", DataWarning, stacklevel=3)
        return {}
