"""How much each repair helps the worst group, beside DFR and a twin trained without the cue.

Small networks learn a planted cue. Logistic regressions on a frozen network learn a real one.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale, where
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import load, resized
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._known_truth import images_of, load_two_classes
from skshortcut.experiments.benchmarks._looks import correlated_mask, look_job, with_look
from skshortcut.experiments.benchmarks._models import linear_head_job
from skshortcut.experiments.benchmarks._repair_trials import (
    EDIT_WITH_KNOWN_CUE,
    repair_head,
    repair_network,
)
from skshortcut.experiments.benchmarks._traps import ARTEFACTS, lesions, trap_rows

_DATASET = "cifar10"
_CUES = ("moving mark", "tint", "noise")
_NETWORKS = ("plain", "residual")
_SEEDS = range(3)
_N_HELD_OUT = 1000

# The case of a model that trained with no cue, and so needs no repair.
_SOUND = "sound"
# The columns that identify a case in the tables.
_CASE_COLUMNS = ["case", "network", "tie"]


class _PlantedCase(NamedTuple):
    """A small network, its cue, and the share of images in which the cue agrees with the label."""

    network: str
    cue: str
    tie: float
    seed: int


def _planted_cases(scale: Scale) -> Iterator[_PlantedCase]:
    ties = (0.95, 1.0) if scale.is_smoke else (0.95, 0.99, 1.0)
    for seed in scale.grid(_SEEDS):
        for network, cue, tie in product(scale.grid(_NETWORKS), scale.grid(_CUES), ties):
            yield _PlantedCase(network, cue, tie, seed)
        yield _PlantedCase("plain", _SOUND, 0.95, seed)


def _jobs(scale: Scale) -> list[Job]:
    jobs = [
        look_job(scale, _DATASET, case.network, case.cue, case.tie, case.seed)
        for case in _planted_cases(scale)
        if case.cue != _SOUND
    ]
    for seed, network in product(scale.grid(_SEEDS), scale.grid(_NETWORKS)):
        jobs.append(look_job(scale, _DATASET, network, "none", tie=0.5, seed=seed))
    # Only this job's frozen layers are used, so it does not matter what its head learns from.
    _, any_images = lesions(scale, ARTEFACTS[0])
    jobs.append(linear_head_job(scale, "encoder", any_images))
    return jobs


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    trials = [_planted_trial(scale, runs, case) for case in _planted_cases(scale)]
    (encoder,) = where(runs, dataset="encoder")
    for seed in scale.grid(_SEEDS):
        for name, splits in _real_splits(scale, seed).items():
            tags = {"case": name, "network": "frozen", "seed": seed, "taught": name in ARTEFACTS}
            trials.append(Trial(tags, repair_head, {"run": encoder, **splits}))
    return trials


def _planted_trial(scale: Scale, runs: list[Run], case: _PlantedCase) -> Trial:
    """Repair with images that are as confounded as the training set, and test on balanced ones."""
    same_network = where(runs, network=case.network, seed=case.seed)
    (twin,) = where(same_network, look="none")
    if case.cue == _SOUND:
        run = twin
        look = _CUES[0]
    else:
        (run,) = where(same_network, look=case.cue, tie=case.tie)
        look = case.cue

    tie = case.tie
    if scale.is_smoke and tie < 1:
        tie = 0.6  # with so few images, a stronger tie would leave a group empty

    rng = np.random.default_rng(100 + case.seed)
    unused = images_of(scale, _DATASET)["unused"]
    held_out = unused.take(rng.permutation(len(unused.X))[:_N_HELD_OUT])
    test = load_two_classes(scale, _DATASET, "test")
    inputs: dict[str, Any] = {
        "run": run,
        "twin": twin,
        "held_out": with_look(held_out, look, correlated_mask(held_out.y, tie, rng)),
        "test": with_look(test, look, correlated_mask(test.y, 0.5, rng)),
    }
    tags = {"case": case.cue, "network": case.network, "tie": case.tie, "seed": case.seed}
    return Trial(tags, repair_network, inputs)


def _real_splits(scale: Scale, seed: int) -> dict[str, dict[str, Split]]:
    """Return, for each real cue, the images to train on, to repair with and to test on."""
    rng = np.random.default_rng(seed)
    splits = {artefact: _trap_splits(scale, artefact, seed) for artefact in ARTEFACTS}
    splits["ham10000_melanoma"] = _ham10000_splits(scale, rng)
    splits["waterbirds"] = _waterbirds_splits(scale, rng)
    return splits


def _trap_splits(scale: Scale, artefact: str, seed: int) -> dict[str, Split]:
    pool, test = lesions(scale, artefact)
    rows = trap_rows(pool, seed)
    # Sort by label and then by cue, so that taking every other row halves each group.
    labels = np.asarray(pool.y)[rows]
    cues = np.asarray(pool.cue)[rows]
    rows = rows[np.lexsort((cues, labels))]
    return {"train": pool.take(rows[::2]), "held_out": pool.take(rows[1::2]), "test": test}


def _ham10000_splits(scale: Scale, rng: np.random.Generator) -> dict[str, Split]:
    pool = _load_with_cue(scale, "ham10000_melanoma", "train", "source")
    test = _load_with_cue(scale, "ham10000_melanoma", "test", "source")
    # Hold out half of the lesions, each with all of its images.
    lesion_codes, lesion_ids = pd.factorize(np.asarray(pool.groups))
    lesion_is_held_out = rng.permutation(len(lesion_ids)) % 2 == 1
    is_held_out = lesion_is_held_out[lesion_codes]
    return {"train": pool.take(~is_held_out), "held_out": pool.take(is_held_out), "test": test}


def _waterbirds_splits(scale: Scale, rng: np.random.Generator) -> dict[str, Split]:
    train = _load_with_cue(scale, "waterbirds", "train", "place")
    half_of_rows = rng.permutation(len(train.X))[::2]
    return {
        "train": train.take(half_of_rows),
        "held_out": _load_with_cue(scale, "waterbirds", "val", "place"),
        "test": _load_with_cue(scale, "waterbirds", "test", "place"),
    }


@lru_cache(maxsize=5)
def _load_with_cue(scale: Scale, name: str, split: str, cue_column: str) -> Split:
    data = load(scale, name, split)
    if name == "waterbirds":
        data = resized(data, scale.size(128, 224))
    return Split(data.X, data.y, data.frame[cue_column].to_numpy(str), data.groups)


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    rows = rows.drop(columns="taught")
    # A real cue has no tie, and dropna=False keeps its rows.
    grouped = rows.groupby([*_CASE_COLUMNS, "method"], sort=False, dropna=False)
    table = grouped[["worst_group", "mean_of_groups", "auc_balanced"]].mean()
    table["least"] = grouped["worst_group"].min()
    table["most"] = grouped["worst_group"].max()
    return Report(table.reset_index(), _claims(rows), more_tables={"runs": rows})


def _claims(rows: pd.DataFrame) -> list[Claim]:
    is_real = rows["network"] == "frozen"
    is_sound = rows["case"] == _SOUND
    planted = _by_method(rows[~is_real & ~is_sound], "worst_group")
    real = _by_method(rows[is_real], "worst_group")
    sound = _by_method(rows[is_sound], "mean_of_groups")
    gains_over_dfr = real["auto"] - real["DFR"]
    return [
        _mean_gain_claim(
            "Planted: auto is within 5 points of the twin",
            planted["auto"] - planted["twin"],
            min_gain=-0.05,
        ),
        _mean_gain_claim(
            "At a tie of 100%: so is edit, pointed at the cue",
            planted[EDIT_WITH_KNOWN_CUE] - planted["twin"],
            min_gain=-0.05,
        ),
        _never_below_dfr_claim(gains_over_dfr),
        _mean_gain_claim(
            "A real local cue: auto is 10 points above DFR",
            gains_over_dfr.loc[list(ARTEFACTS)],
            min_gain=0.1,
        ),
        _mean_gain_claim(
            "A sound model loses at most 2 points",
            sound["auto"] - sound["unchanged"],
            min_gain=-0.02,
        ),
        _probability_claim(rows),
    ]


def _by_method(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return a measure with a row for each case and seed, and a column for each method."""
    return rows.pivot(index=[*_CASE_COLUMNS, "seed"], columns="method", values=measure)


def _mean_gain_claim(claim: str, gains: pd.Series, min_gain: float) -> Claim:
    """Test that every case's mean gain over the seeds is ``min_gain`` or more."""
    means = gains.dropna().groupby(_CASE_COLUMNS, dropna=False).mean()
    is_enough = means >= min_gain
    measured = f"{is_enough.sum()} of {len(means)}; from {means.min():+.3f} to {means.max():+.3f}"
    return Claim(claim, measured, bool(is_enough.all()))


def _never_below_dfr_claim(gains: pd.Series) -> Claim:
    """Test that no case's 95% t interval of the gain over DFR lies wholly below zero."""
    by_case = gains.groupby("case")
    means = by_case.mean()
    upper_limits = means + stats.t.ppf(0.975, df=by_case.size() - 1) * by_case.sem()
    measured = ", ".join(f"{case} {mean:+.3f}" for case, mean in means.items())
    return Claim("Real: auto is never clearly below DFR", measured, not (upper_limits < 0).any())


def _probability_claim(rows: pd.DataFrame) -> Claim:
    ratios = rows.groupby(_CASE_COLUMNS, dropna=False)["probability_ratio"].mean().dropna()
    return Claim(
        "The mean probability stays within a quarter of the original's",
        f"{ratios.min():.2f} to {ratios.max():.2f} times",
        bool(ratios.between(0.75, 1.25).all()),
    )


EXPERIMENTS = {"repair": Benchmark(_jobs, _trials, _report)}
