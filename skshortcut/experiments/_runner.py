"""Run jobs through joblib, and store each result as soon as it is ready."""

import threading
import time
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import torch

from skshortcut._utils.archives import read_npz
from skshortcut._utils.cluster import on_cluster, run_tasks
from skshortcut._utils.files import PathLike, atomic_path
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import check_number
from skshortcut.exceptions import DataWarning, JobsFailedError
from skshortcut.experiments._job import Job, Result
from skshortcut.experiments._trial import Trial

RESULT_VERSION = 1

# Seeds and thread counts belong to the process, and a Dask worker may run jobs in several threads.
_ONE_JOB_AT_A_TIME = threading.Lock()


class _NewerFormatError(ValueError):
    """A later release wrote the file. Unlike a damaged file, it must not be overwritten."""


class _Outcome(NamedTuple):
    """What a worker sends back: the job's result or, if it failed, the traceback."""

    key: str
    result: Result
    error: str | None = None


def run_jobs(
    jobs: Sequence[Job | Trial],
    folder: PathLike,
    *,
    n_jobs: int = 1,
    threads: int = 1,
    scheduler: str | None = None,
    verbose: Verbose = True,
) -> list[Result]:
    """Return each job's result, and run only the jobs whose results the folder lacks.

    If some jobs fail, the others still run and are stored. :class:`JobsFailedError` is then raised.

    Parameters
    ----------
    jobs : sequence of Job
        The models to train.
    folder : path
        The folder of results. Each is written atomically, and named by a hash of its job's
        settings, its data and the code.
    n_jobs : int, default=1
        The number of jobs to run at once on this machine, or -1 for one on each core.
    threads : int, default=1
        The number of threads for each job. With the same number of threads and the same kind of
        CPU, a job gives the same result wherever it runs.
    scheduler : str, default=None
        The address of a Dask scheduler. Its workers need skshortcut, and any image files at the
        same paths. The results are sent back to this machine.
    verbose : bool or "auto", default=True
        Whether to show progress.

    Returns
    -------
    list of dict
        The named arrays of each job, in the order of ``jobs``.
    """
    check_number("threads", threads, 1, integer=True)
    folder = Path(folder).expanduser()
    folder.mkdir(parents=True, exist_ok=True)

    distinct_jobs = {job.key: job for job in jobs}
    results = _read_stored_results(folder, list(distinct_jobs))
    pending = [job for key, job in distinct_jobs.items() if key not in results]
    if not pending:
        return [results[job.key] for job in jobs]

    label = f"Models ({len(results)} already done)"
    failures = []
    with on_cluster(scheduler):
        tasks = (joblib.delayed(_run_job)(job, threads) for job in pending)
        outcomes = run_tasks(tasks, -1 if scheduler else n_jobs, "generator_unordered")
        for outcome in progress(outcomes, label=label, verbose=verbose, total=len(pending)):
            if outcome.error is None:
                results[outcome.key] = outcome.result
                _write_result(folder / f"{outcome.key}.npz", outcome.result)
            else:
                tags = dict(distinct_jobs[outcome.key].tags)
                failures.append(f"{tags}:\n{outcome.error}")

    if failures:
        raise JobsFailedError(
            f"{len(failures)} of {len(distinct_jobs)} jobs failed. The others are kept in "
            f"{folder}, and running again repeats only the failed ones.\n" + "\n".join(failures)
        )
    return [results[job.key] for job in jobs]


def _run_job(job: Job | Trial, threads: int) -> _Outcome:
    """Run one job on this worker, and time it."""
    # The sequential backend keeps a job's own parallel loops from being sent to the cluster.
    with _ONE_JOB_AT_A_TIME, joblib.parallel_config("sequential"):
        previous_threads = torch.get_num_threads()
        torch.set_num_threads(threads)
        start = time.monotonic()
        try:
            result = job.run()
        except Exception:  # the caller reports it, once the other jobs' results are stored
            return _Outcome(job.key, {}, traceback.format_exc())
        finally:
            torch.set_num_threads(previous_threads)
        seconds = time.monotonic() - start
    return _Outcome(job.key, {**result, "seconds": np.array(seconds)})


def read_result(path: PathLike) -> Result:
    """Read the stored result of a job.

    Parameters
    ----------
    path : path
        An ``.npz`` file that :func:`run_jobs` wrote, in this release or an earlier one.

    Returns
    -------
    dict of ndarray
        The arrays by name. A test set's measures have names such as ``"test/auc"``.
    """
    _, result = read_npz(Path(path).expanduser())
    if "version" not in result:
        raise ValueError(f"{path} is not the result of a job.")
    version = int(result.pop("version"))
    if version != RESULT_VERSION:
        raise _NewerFormatError(
            f"{path} has format version {version}. Upgrade skshortcut to read it."
        )
    return result


def _write_result(path: Path, result: Result) -> None:
    arrays: dict[str, Any] = {**result, "version": RESULT_VERSION}
    with atomic_path(path) as temporary_path:
        np.savez_compressed(temporary_path, **arrays)


def _read_stored_results(folder: Path, keys: list[str]) -> dict[str, Result]:
    """Return the results that the folder holds for these keys, leaving out damaged files."""
    results = {}
    for key in keys:
        path = folder / f"{key}.npz"
        if not path.exists():
            continue
        try:
            results[key] = read_result(path)
        except _NewerFormatError:
            raise
        except ValueError:
            message = f"{path} is damaged, so its job will run again."
            warnings.warn(message, DataWarning, stacklevel=3)
    return results
