"""How often the range for a new site covers it, and how often many small sites are cleared."""

import pandas as pd

from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._site_trials import (
    DESIGNS,
    FOUR_WORSE,
    SOUND,
    measure_clearing,
    measure_coverage,
)

FIRST_SEED = 2_000_000  # the method was developed on seeds below 1,000,000
SEEDS_IN_A_TRIAL = 50
N_COVERAGE_STUDIES = 600
# The designs that have a target are drawn more often than the others.
N_DRAWS = {SOUND: 200, FOUR_WORSE: 200}
N_OTHER_DRAWS = 100


def _jobs(scale: Scale) -> list[Job]:
    """Return no jobs, since no model is trained."""
    return []


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    n_seeds = 1 if scale.is_smoke else SEEDS_IN_A_TRIAL

    def seed_ranges(total: int) -> list[dict[str, int]]:
        starts = scale.grid(range(FIRST_SEED, FIRST_SEED + total, n_seeds))
        return [{"first_seed": start, "n_seeds": n_seeds} for start in starts]

    trials = [Trial(seeds, measure_coverage) for seeds in seed_ranges(N_COVERAGE_STUDIES)]
    for design in DESIGNS:
        for seeds in seed_ranges(N_DRAWS.get(design, N_OTHER_DRAWS)):
            trials.append(Trial({"design": design, **seeds}, measure_clearing))
    return trials


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    coverage = _coverage_table(rows[rows["design"].isna()])
    clearing = _clearing_table(rows[rows["design"].notna()])

    by_number = coverage[coverage["by"] == "sites"][["auc", "sensitivity", "specificity"]].stack()
    cleared = clearing.set_index("design")["clear"]
    claims = [
        Claim.at_least("The range covers new sites, for any number of sites", by_number, 0.85),
        Claim.at_most("The range covers new sites, for any number of sites", by_number, 0.95),
        Claim.at_least("A sound model on 40 sites of 120 images is clear", cleared[[SOUND]], 0.8),
        Claim.at_most("It is clear with four sites worse", cleared[[FOUR_WORSE]], 0.05),
    ]
    return Report(coverage, claims, more_tables={"clearing": clearing})


def _coverage_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each measure's mean coverage, with the studies divided in three ways."""
    divisions = {
        "sites": pd.cut(rows["n_sites"], [0, 15, 39, 100], labels=["8-15", "16-39", "40-100"]),
        "spread": pd.cut(rows["spread"], [0, 0.15, 0.3, 0.6], labels=["small", "medium", "large"]),
        "shape": rows["shape"],
    }
    tables = {}
    for name, division in divisions.items():
        grouped = rows.groupby([division, "measure"], observed=True)["coverage"]
        tables[name] = grouped.mean().unstack().assign(studies=grouped.size().unstack()["auc"])
    return pd.concat(tables, names=["by", "group"]).rename_axis(columns=None).reset_index()


def _clearing_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each design's number of draws, and the share with each decision."""
    outcomes = pd.DataFrame(
        {name: rows["decision"] == name for name in ("clear", "open", "flagged")}
    )
    grouped = outcomes.groupby(rows["design"], sort=False)
    return grouped.mean().assign(draws=grouped.size()).reset_index()


EXPERIMENTS = {"sites": Benchmark(_jobs, _trials, _report)}
