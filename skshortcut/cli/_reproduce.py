"""Run one of the papers' experiments. A run that was stopped resumes."""

import argparse
import sys
from pathlib import Path

from skshortcut.cli._output import Output
from skshortcut.exceptions import JobsFailedError
from skshortcut.experiments._internal import EXPERIMENTS, PRESETS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of ``reproduce``."""
    add = parser.add_argument
    add("name", nargs="?", choices=EXPERIMENTS, metavar="NAME", help=", ".join(EXPERIMENTS))
    add("--preset", choices=PRESETS, default="small", help="default: %(default)s")
    add("--out", type=Path, default="results", metavar="DIR", help="default: %(default)s")
    add(
        "--data-home",
        type=Path,
        metavar="DIR",
        help="default: $SKSHORTCUT_DATA, or ~/skshortcut_data",
    )
    add("--jobs", type=int, default=1, help="models at a time; -1 is one for each core")
    add("--threads", type=int, default=1, help="for each model; default: %(default)s")
    add("--scheduler", metavar="ADDRESS", help="run the models on this Dask cluster")


def run(arguments: argparse.Namespace) -> int:
    """Run the experiment and print its claims. The exit code is 1 if some of its jobs failed."""
    from skshortcut.experiments import reproduce

    if arguments.name is None:
        raise ValueError(f"Name an experiment: {', '.join(EXPERIMENTS)}.")
    folder = arguments.out / arguments.name
    output = Output(arguments, folder=folder)
    try:
        result = reproduce(
            arguments.name,
            arguments.preset,
            arguments.out,
            data_home=arguments.data_home,
            n_jobs=arguments.jobs,
            threads=arguments.threads,
            scheduler=arguments.scheduler,
        )
    except JobsFailedError as error:
        print(f"skshortcut: {error}", file=sys.stderr)
        return 1
    with output.writing():
        pass  # This adds the config to the files that the experiment wrote.

    print(result.table.to_string(index=False, float_format="{:.3g}".format, na_rep=""))
    print()
    for claim, measured, held in result.claims.to_numpy():
        outcome = "held" if held else "FAILED"
        print(f"{outcome:6}  {claim}: {measured}")
    if arguments.preset == "smoke":
        print("This was a smoke run on made-up data: its numbers and verdicts mean nothing.")
    print(f"Tables and figures: {folder}")
    return 0
