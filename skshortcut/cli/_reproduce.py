"""Run an experiment from the papers, or one of the library's benchmarks."""

import argparse
import sys
from pathlib import Path

from skshortcut.cli._flags import add_out_flag
from skshortcut.cli._help import CommandParser
from skshortcut.cli._output import Output
from skshortcut.exceptions import JobsFailedError
from skshortcut.experiments._internal import EXPERIMENTS, PRESETS


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``reproduce``."""
    parser.introduce(
        examples=["boland-table1 --preset smoke", "murali-table2 --jobs 4 --out results"],
        usual_flags=["name", "--preset", "--out", "--data-home"],
        positional="NAME",
        notes="Each finished model's results are kept in --out, so the same command resumes a run "
        "that was stopped. The exit code is 1 if some of the experiment's jobs failed.",
    )
    add = parser.group("the experiment")
    add(
        "name",
        nargs="?",
        choices=EXPERIMENTS,
        metavar="NAME",
        help="The experiment to run: %(choices)s.",
    )
    add(
        "--preset",
        choices=PRESETS,
        default="small",
        help="The scale of the run. smoke only checks that it runs, on made-up data. small trains "
        "briefly, on small stand-in datasets. paper needs the papers' datasets and a GPU. "
        "Default: %(default)s.",
    )
    add_out_flag(add, "results")
    add(
        "--data-home",
        type=Path,
        metavar="DIR",
        help="The folder that holds the datasets. Default: $SKSHORTCUT_DATA, or else "
        "~/skshortcut_data.",
    )

    add = parser.group("running in parallel")
    add(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="The number of models to train at once, or -1 for one on each core. Default: "
        "%(default)s.",
    )
    add(
        "--threads",
        type=int,
        default=1,
        metavar="N",
        help="The number of threads for each model. Default: %(default)s.",
    )
    add("--scheduler", metavar="ADDRESS", help="Train on the Dask cluster at this address.")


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
