"""Run an experiment by its name, and write its tables and figures."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.outputs import OutputFolder
from skshortcut._utils.progress import Verbose
from skshortcut._utils.validation import check_choice
from skshortcut.datasets import get_data_home
from skshortcut.experiments import benchmarks, boland, murali
from skshortcut.experiments._experiment import Benchmark, Experiment, Report, Scale
from skshortcut.experiments._job import Result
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
    """Run an experiment of Boland et al. (2024) or Murali et al. (2023), or a benchmark.

    Parameters
    ----------
    name : str
        The experiment. The papers' have names such as ``"boland-table1"`` and ``"murali-table2"``.
        The others, such as ``"calibration"``, ``"localizer"`` and ``"repair"``, measure how often
        this library's answers are right. ``skshortcut reproduce --help`` lists them all.
    preset : {"smoke", "small", "paper"}, default="small"
        The scale of the run. ``"smoke"`` only checks that it runs, on made-up data, and its numbers
        mean nothing. ``"small"`` trains the real architectures briefly, at low resolution and on
        stand-in data. ``"paper"`` needs the papers' datasets and a GPU.
    out : path, default=None
        The folder for the results. Tables and figures go to ``out/name``. Each finished model's
        results are kept in ``out/jobs``, so a run that was stopped resumes, and experiments share
        models. By default, nothing is kept.
    data_home : path, default=None
        The data folder. See :func:`~skshortcut.datasets.get_data_home` for the default.
    n_jobs, threads, scheduler, verbose
        See :func:`run_jobs`.

    Returns
    -------
    Bunch
        ``table`` has the measured numbers beside the paper's. ``claims`` has each claim, what was
        measured, and whether the claim held. ``models`` lists what was trained. These are
        DataFrames, and ``figures`` is a dict of matplotlib figures.
    """
    check_choice("name", name, EXPERIMENTS)
    check_choice("preset", preset, PRESETS)
    output = None
    if out is not None:
        output = OutputFolder(Path(out) / name, "reproduce")
        output.check(["table.csv", "claims.csv", "models.csv"])

    with tempfile.TemporaryDirectory(prefix="skshortcut-") as temporary_folder:
        if preset == "smoke":
            write_made_up_data(Path(temporary_folder))
            data_home = temporary_folder
        run_all = partial(
            run_jobs,
            folder=Path(out or temporary_folder) / "jobs",
            n_jobs=n_jobs,
            threads=threads,
            scheduler=scheduler,
            verbose=verbose,
        )
        scale = Scale(preset, get_data_home(data_home))
        runs, report = _run_experiment(_EXPERIMENTS[name], scale, run_all)

    tables = {
        "table": report.table,
        "claims": pd.DataFrame(report.claims),
        "models": _describe_models(runs, preset),
        **report.more_tables,
    }
    if output is not None:
        with output.replacing() as folder:
            for table_name, table in tables.items():
                table.to_csv(folder / f"{table_name}.csv", index=False, float_format=_rounded)
            for figure_name, figure in report.figures.items():
                figure.savefig(folder / f"figure-{figure_name}.png", dpi=80)
    return Bunch(**tables, figures=report.figures)


def _rounded(number: float) -> str:
    """Keep four figures, or all of a whole number, such as a seed in a column with blanks."""
    return f"{number:.0f}" if float(number).is_integer() else f"{number:.4g}"


def _run_experiment(
    experiment: Experiment | Benchmark, scale: Scale, run_all: Callable[..., list[Result]]
) -> tuple[list[Run], Report]:
    """Train the models, run a benchmark's trials on them, and make the report."""
    jobs = experiment.jobs(scale)
    runs = [Run(job, result) for job, result in zip(jobs, run_all(jobs), strict=True)]
    if isinstance(experiment, Experiment):
        return runs, experiment.report(runs)

    trials = experiment.trials(scale, runs)
    trial_tables = []
    for trial, result in zip(trials, run_all(trials), strict=True):
        table = pd.DataFrame(result).drop(columns="seconds")
        trial_tables.append(table.assign(**trial.tags))
    rows = pd.concat(trial_tables, ignore_index=True)
    return runs, experiment.report(runs, rows)


def _describe_models(runs: list[Run], preset: str) -> pd.DataFrame:
    """Return a row for each model, with the length of its training and its AUCs."""
    rows = []
    for job, result in runs:
        aucs = {key: float(value) for key, value in result.items() if key.endswith("/auc")}
        rows.append(
            {
                **job.tags,
                "preset": preset,
                "n_train": len(job.train.X),
                "epochs": len(result["train_loss"]),
                "last_train_loss": result["train_loss"][-1],
                **aucs,
                "seconds": round(float(result["seconds"])),
            }
        )
    return pd.DataFrame(rows)
