"""How much each repair helps the worst group, beside DFR and a twin without the cue."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut.datasets import sample_classes
from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale, where
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import load, resized
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._known_truth import DATASETS, images_of
from skshortcut.experiments.benchmarks._looks import look_job, tied_to, with_look
from skshortcut.experiments.benchmarks._models import linear_head_job
from skshortcut.experiments.benchmarks._repair_trials import POINTED, repair_head, repair_network
from skshortcut.experiments.benchmarks._traps import ARTEFACTS, lesions, trap_rows

_DATASET, _CUES, _NETWORKS = "cifar10", ("moving mark", "tint", "noise"), ("plain", "residual")
_TIES, _SEEDS, _N_GIVEN = (0.95, 0.99, 1.0), range(3), 1000
_SOUND, _ENCODER = "sound", "encoder"
_KEYS = ["case", "network", "tie"]


def _planted(scale: Scale) -> Iterator[tuple[int, str, str, float]]:
    """Yield a seed, a network, a cue and its tie."""
    cases = list(product(scale.grid(_CUES), _TIES[:: 1 + (scale.preset == "smoke")]))
    for seed in scale.grid(_SEEDS):
        for network, case in product(scale.grid(_NETWORKS), cases):
            yield seed, network, *case
        yield seed, _NETWORKS[0], _SOUND, 0.95


def _model(scale: Scale, seed: int, network: str, cue: str, tie: float) -> Job:
    look, tie = ("none", 0.5) if cue == _SOUND else (cue, tie)
    return look_job(scale, _DATASET, network, look, tie, seed)


def _jobs(scale: Scale) -> list[Job]:
    some = lesions(scale, ARTEFACTS[0])[1]  # only this job's frozen layers are used
    twins = product(scale.grid(_SEEDS), scale.grid(_NETWORKS), [_SOUND], [0.5])
    cases = [*(case for case in _planted(scale) if _SOUND not in case), *twins]
    return [*(_model(scale, *case) for case in cases), linear_head_job(scale, _ENCODER, some)]


def _planted_images(scale: Scale, seed: int, cue: str, tie: float) -> dict[str, Split]:
    """Return images to repair with, which keep the tie, and the whole test set, untied."""
    look, rng = _CUES[0] if cue == _SOUND else cue, np.random.default_rng(100 + seed)
    images, classes = images_of(scale, _DATASET), DATASETS[_DATASET][0]
    n_spare = len(images["spare"].X) - len(images["test"].X)
    given = images["spare"].take(rng.permutation(n_spare)[:_N_GIVEN])
    whole = sample_classes(load(scale, _DATASET, "test"), classes=classes)
    test = Split(whole.X, (whole.y == classes[1]).astype(int))
    tie = 0.6 if scale.preset == "smoke" and tie < 1 else tie  # or few images leave cells empty
    return {
        "given": with_look(given, look, tied_to(given.y, tie, rng)),
        "judged": with_look(test, look, tied_to(test.y, 0.5, rng)),
    }


@lru_cache(maxsize=5)
def _real(scale: Scale, name: str, split: str, attribute: str) -> Split:
    data = load(scale, name, split)
    data = resized(data, scale.size(128, 224)) if name == "waterbirds" else data
    return Split(data.X, data.y, data.frame[attribute].to_numpy(str), data.groups)


def _real_images(scale: Scale, seed: int) -> Iterator[tuple[str, Split, Split, Split]]:
    """Yield a name, and the images to train on, to repair with and to judge on."""
    rng = np.random.default_rng(seed)
    for artefact in ARTEFACTS:
        pool, test = lesions(scale, artefact)
        rows = trap_rows(pool, seed)
        rows = rows[np.lexsort((np.asarray(pool.cue)[rows], np.asarray(pool.y)[rows]))]
        yield artefact, pool.take(rows[::2]), pool.take(rows[1::2]), test
    pool, test = (_real(scale, "ham10000_melanoma", name, "source") for name in ("train", "test"))
    lesion = pd.factorize(np.asarray(pool.groups))[0]
    is_given = rng.permutation(lesion.max() + 1)[lesion] % 2 == 1
    yield "ham10000_melanoma", pool.take(~is_given), pool.take(is_given), test
    train, given, test = (_real(scale, "waterbirds", n, "place") for n in ("train", "val", "test"))
    yield "waterbirds", train.take(rng.permutation(len(train.X))[::2]), given, test


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    by_key, trials = {run.job.key: run for run in runs}, []
    for seed, network, cue, tie in _planted(scale):
        models: dict[str, Any] = {
            name: by_key[_model(scale, seed, network, own, tie).key]
            for name, own in (("run", cue), ("twin", _SOUND))
        }
        tags = {"case": cue, "network": network, "tie": tie, "seed": seed}
        trials.append(Trial(tags, repair_network, models | _planted_images(scale, seed, cue, tie)))
    (encoder,) = where(runs, dataset=_ENCODER)
    for seed in scale.grid(_SEEDS):
        for name, train, given, judged in _real_images(scale, seed):
            tags = {"case": name, "network": "frozen", "seed": seed, "taught": name in ARTEFACTS}
            inputs: dict[str, Any] = {"train": train, "given": given, "judged": judged}
            trials.append(Trial(tags, repair_head, {"run": encoder} | inputs))
    return trials


def _claims(rows: pd.DataFrame) -> list[Claim]:
    by_seed = rows.set_index([*_KEYS, "seed", "method"])
    worst, mean = (by_seed[name].unstack() for name in ("worst_group", "mean_of_groups"))

    def above(claim: str, gaps: pd.Series, least: float) -> Claim:
        means = gaps.dropna().groupby(_KEYS, dropna=False).mean()
        span = f"from {means.min():+.3f} to {means.max():+.3f}"
        shown = f"{(means >= least).sum()} of {len(means)}; {span}"
        return Claim(claim, shown, bool((means >= least).all()))

    is_real = worst.index.get_level_values("network") == "frozen"
    is_sound = worst.index.get_level_values("case") == _SOUND
    planted, over_dfr = worst[~is_real & ~is_sound], (worst["auto"] - worst["DFR"])[is_real]
    gaps = over_dfr.groupby("case").agg(["mean", "sem", "size"])
    is_below = gaps["mean"] + stats.t.ppf(0.975, gaps["size"] - 1) * gaps["sem"] < 0
    ratios = rows.groupby(_KEYS, dropna=False)["probability_ratio"].mean().dropna()
    return [
        above(
            "Planted: auto is within 5 points of the twin", planted["auto"] - planted["twin"], -0.05
        ),
        above(
            "At a tie of 100%: so is edit, pointed at the cue",
            planted[POINTED] - planted["twin"],
            -0.05,
        ),
        Claim(
            "Real: auto is never clearly below DFR",
            ", ".join(f"{case} {gap:+.3f}" for case, gap in gaps["mean"].items()),
            not is_below.any(),
        ),
        above("A real local cue: auto is 10 points above DFR", over_dfr.loc[list(ARTEFACTS)], 0.1),
        above(
            "A sound model loses at most 2 points",
            (mean["auto"] - mean["unchanged"])[is_sound],
            -0.02,
        ),
        Claim(
            "The mean probability stays within a quarter of the original's",
            f"{ratios.min():.2f} to {ratios.max():.2f} times",
            bool(ratios.between(0.75, 1.25).all()),
        ),
    ]


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    rows = rows.drop(columns="taught")
    grouped = rows.groupby([*_KEYS, "method"], sort=False, dropna=False)
    table = grouped[["worst_group", "mean_of_groups", "auc_balanced"]].mean()
    table = table.assign(least=grouped["worst_group"].min(), most=grouped["worst_group"].max())
    return Report(table.reset_index(), _claims(rows), more_tables={"runs": rows})


EXPERIMENTS = {"repair": Benchmark(_jobs, _trials, _report)}
