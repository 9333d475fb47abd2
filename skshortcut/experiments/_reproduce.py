"""Run one of the papers' experiments, and write what it found."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.outputs import OutputFolder
from skshortcut._utils.progress import Verbose
from skshortcut._utils.validation import check_choice
from skshortcut.datasets import get_data_home
from skshortcut.experiments import benchmarks, boland, murali
from skshortcut.experiments._experiment import Benchmark, Experiment, Scale
from skshortcut.experiments._names import EXPERIMENTS, PRESETS
from skshortcut.experiments._runner import run_jobs
from skshortcut.experiments._standins import write_made_up_data
from skshortcut.experiments._trial import Run

_EXPERIMENTS: dict[str, Experiment | Benchmark] = {
    **boland.EXPERIMENTS,
    **murali.EXPERIMENTS,
    **benchmarks.EXPERIMENTS,
}


def reproduce(
    name: str,
    preset: str = "small",
    out: PathLike | None = None,
    *,
    data_home: PathLike | None = None,
    n_jobs: int = 1,
    threads: int = 1,
    scheduler: str | None = None,
    verbose: Verbose = True,
) -> Bunch:
    """Run an experiment of Boland et al. (2024) or Murali et al. (2023).

    Parameters
    ----------
    name : str
        One of ``EXPERIMENTS``. ``"calibration"`` is not the papers': it measures the error rates of
        this library's verdicts.
    preset : {"smoke", "small", "paper"}, default="small"
        ``"smoke"`` takes seconds, on made-up data, and its numbers mean nothing. ``"small"`` trains
        the real architectures briefly, at low resolution and on stand-in data. ``"paper"`` needs
        the papers' datasets and a GPU.
    out : path, default=None
        Finished models' results are kept in ``out/jobs``, so a run that was stopped resumes, and
        experiments share models. Tables and figures go to ``out/name``. By default nothing is kept.
    data_home : path, default=None
        See :func:`~skshortcut.datasets.get_data_home`.
    n_jobs, threads, scheduler, verbose
        See :func:`run_jobs`.

    Returns
    -------
    Bunch
        The DataFrames ``table`` (ours beside the paper's), ``claims`` (each with what was measured
        and whether it held) and ``models`` (what was trained), and a dict of ``figures``.
    """
    check_choice("name", name, EXPERIMENTS)
    check_choice("preset", preset, PRESETS)
    experiment = _EXPERIMENTS[name]
    output = None if out is None else OutputFolder(Path(out) / name, "reproduce")
    if output is not None:
        output.check(["table.csv", "claims.csv", "models.csv"])
    with tempfile.TemporaryDirectory(prefix="skshortcut-") as scratch:
        if preset == "smoke":
            data_home = scratch
            write_made_up_data(Path(scratch))
        finish = partial(
            run_jobs,
            folder=Path(out or scratch) / "jobs",
            n_jobs=n_jobs,
            threads=threads,
            scheduler=scheduler,
            verbose=verbose,
        )
        scale = Scale(preset, get_data_home(data_home))
        jobs = experiment.jobs(scale)
        runs = list(map(Run, jobs, finish(jobs)))
        if isinstance(experiment, Benchmark):
            trials = experiment.trials(scale, runs)
            rows = [
                pd.DataFrame(result).drop(columns="seconds").assign(**trial.tags)
                for trial, result in zip(trials, finish(trials), strict=True)
            ]
            report = experiment.report(runs, pd.concat(rows, ignore_index=True))
        else:
            report = experiment.report(runs)
    models = pd.DataFrame(
        {
            **job.tags,
            "preset": preset,
            "n_train": len(job.train.X),
            "epochs": len(result["train_loss"]),
            "last_train_loss": result["train_loss"][-1],
            **{key: float(value) for key, value in result.items() if key.endswith("/auc")},
            "seconds": round(float(result["seconds"])),
        }
        for job, result in runs
    )
    tables = {"table": report.table, "claims": pd.DataFrame(report.claims), "models": models}
    tables |= report.more_tables
    if output is not None:
        with output.replacing() as folder:
            for stem, table in tables.items():
                table.to_csv(folder / f"{stem}.csv", index=False, float_format="%.4g")
            for stem, figure in report.figures.items():
                figure.savefig(folder / f"figure-{stem}.png", dpi=80)
    return Bunch(**tables, figures=report.figures)
