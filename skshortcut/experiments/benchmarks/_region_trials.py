"""What the regions show with no attributes: on random scenes, and on real images."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch
from torch import nn

from skshortcut._utils.seeds import private_randomness
from skshortcut.audit import ShortcutAudit
from skshortcut.datasets import select
from skshortcut.discovery import RegionSegmenter
from skshortcut.discovery._internal import DEFAULT_ENCODER
from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._standins import load
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._audit_trials import Row
from skshortcut.experiments.benchmarks._scenario_models import (
    ImagePool,
    draw_images,
    fit_network,
    fit_pretrained_head,
    load_task,
    log_odds_of_illness,
    model_outputs,
    split_pool,
)
from skshortcut.experiments.benchmarks._scenarios import draw_cohort
from skshortcut.experiments.benchmarks._scenes import (
    SceneScenario,
    draw_scene_scenario,
    draw_scenes,
)
from skshortcut.images import open_images

FIRST_REPORTED_SEED = 2_000_000  # lower seeds are for development
N_SCENARIOS = 22
# A model uses its cue if removing it closes this share of the gap in score between the classes.
MIN_SHARE_OF_A_USED_CUE = 0.2
# The images on which a mark's region is checked.
N_MARKED_IMAGES = 12
N_REAL_TRAINING_IMAGES = 1000


def region_trials(
    scale: Scale, runs: list[Run], first_seed: int = FIRST_REPORTED_SEED
) -> list[Trial]:
    """Return a trial for each real case, and one for each random scenario."""
    trials = []
    if not scale.is_smoke:  # the real cases download a network
        for case, (train, test) in real_cases(scale).items():
            inputs = {"train": train, "test": test}
            trials.append(Trial({"part": "real", "case": case}, audit_real_case, inputs))
    for seed in scale.grid(range(first_seed, first_seed + N_SCENARIOS)):
        data = load_task(scale, draw_scene_scenario(seed).scenario.task)
        tags = {"part": "random", "seed": seed, "may_download": not scale.is_smoke}
        trials.append(Trial(tags, audit_scenario, {"data": data}))
    return trials


def audit_scenario(tags: Mapping[str, Any], data: Split) -> Result:
    """Audit two models on the same images. Only one was trained with a cue that predicts y."""
    setting = draw_scene_scenario(tags["seed"])
    encoder: Any = DEFAULT_ENCODER
    if not tags["may_download"]:
        setting = replace(setting, scenario=replace(setting.scenario, architecture="plain"))
        with private_randomness(0):
            encoder = nn.Conv2d(3, 8, 3)
    scenario = setting.scenario
    training_pool, pool = split_pool(scenario, data)

    cohort, garments = draw_images(scenario, pool, scenario.n_images, _generator(setting, 7))
    sample = ImagePool(garments, cohort.is_ill, np.zeros(len(garments)))
    # Both draws use the same stream, so that they differ only by the cue.
    images = draw_scenes(setting, sample, cohort.has_cue, _generator(setting, 8))
    without_cue = draw_scenes(
        setting, sample, np.zeros_like(cohort.has_cue), _generator(setting, 8)
    )
    segmenter = RegionSegmenter(encoder, channel_axis=1, verbose=False).fit(images, cohort.labels)

    mark_region = None
    if scenario.cue != "background":
        marked = np.flatnonzero(cohort.has_cue)[:N_MARKED_IMAGES]
        mark_region = _region_of_mark(segmenter, images[marked], without_cue[marked])

    rows = []
    for correlation in (0.5, scenario.correlation):
        model = _train(setting, training_pool, correlation)
        audit = _audit(model, segmenter, images, cohort.labels)
        rows.append(
            {
                "scene": setting.scene,
                "cue": scenario.cue,
                "architecture": scenario.architecture,
                "correlation_in_training": correlation,
                "true_share": _true_share(model, images, without_cue, cohort.is_ill),
                "mark_is_first": _first_region(audit) == mark_region,
                **_outcome(audit),
            }
        )
    return columns_of(rows)


def _generator(setting: SceneScenario, stream: int) -> np.random.Generator:
    return np.random.default_rng([setting.scenario.seed, stream])


def _train(setting: SceneScenario, pool: ImagePool, correlation: float) -> nn.Module:
    rng = _generator(setting, 9)
    in_training = replace(setting.scenario, correlation=correlation, case_mix=0.0)
    cohort = draw_cohort(in_training, pool.is_ill, pool.severity, rng)
    images = draw_scenes(setting, pool, cohort.has_cue, rng)
    return fit_network(setting.scenario, images, pool.is_ill.astype(int))


def _true_share(
    model: nn.Module, images: np.ndarray, without_cue: np.ndarray, is_ill: np.ndarray
) -> float:
    """Return the part of the gap between the classes that goes when no image has the cue."""

    def gap(scenes: np.ndarray) -> float:
        scores = log_odds_of_illness(model, scenes)
        return scores[is_ill].mean() - scores[~is_ill].mean()

    return 1 - gap(without_cue) / gap(images)


def _region_of_mark(
    segmenter: RegionSegmenter, marked: np.ndarray, unmarked: np.ndarray
) -> int | None:
    """Return the region that holds most of the marks' pixels, if any does."""
    is_mark = (marked != unmarked).any(axis=1)
    counts = np.bincount(segmenter.transform(marked)[is_mark])
    return int(counts.argmax()) if counts.max() > counts.sum() / 2 else None


def _audit(
    model: nn.Module, segmenter: RegionSegmenter, images: Any, labels: Any, groups: Any = None
) -> ShortcutAudit:
    """Audit a model as a function, which gives a module's verdicts without reading its layers."""
    audit = ShortcutAudit(
        lambda batch: model_outputs(model, batch),
        encoder=segmenter,
        scale="logit",
        channel_axis=1,
        verbose=False,
    )
    return audit.fit(images, labels, groups=groups)


def _first_region(audit: ShortcutAudit) -> int:
    """Return the numbered region of the highest share, or -1 if no share was measured."""
    shares = audit.regions_["share"].drop("background", errors="ignore").dropna()
    return int(shares.idxmax()) if len(shares) else -1


def _outcome(audit: ShortcutAudit) -> Row:
    # Both tables are empty if the model is not shown to beat chance.
    used = audit.findings_.query("verdict == 'evidence_of_use'").index
    background = audit.regions_.reindex(["background"]).iloc[0]
    return {
        "auc": audit.performance_.auc,
        "decision": audit.decision_,
        "flagged_by": "; ".join(used),
        **{f"background_{name}": value for name, value in background.items()},
    }


def real_cases(scale: Scale) -> dict[str, tuple[Split, Split]]:
    """Return, for each case, the images to fit a head on and those to audit it on."""
    rng = np.random.default_rng(0)

    def split(data: Bunch, is_kept: Any = None, max_images: int = N_REAL_TRAINING_IMAGES) -> Split:
        rows = np.arange(len(data.y)) if is_kept is None else np.flatnonzero(is_kept)
        part = select(data, rng.permutation(rows)[:max_images])
        return Split(part.X, part.y, groups=part.groups)

    def has_usual_place(data: Bunch) -> np.ndarray:
        return data.frame["place"].to_numpy() == data.y

    birds = {name: load(scale, "waterbirds", name) for name in ("train", "val", "test")}
    birds_in_usual_places = split(birds["test"], has_usual_place(birds["test"]), max_images=600)
    # The validation set has each class equally often in each place.
    cases = {
        "Waterbirds, places correlated with the label": (
            split(birds["train"]),
            birds_in_usual_places,
        ),
        "Waterbirds, balanced places": (split(birds["val"]), birds_in_usual_places),
    }
    for name in ("covid_vs_nih", "ham10000_melanoma", "busi"):
        cases[name] = (split(load(scale, name, "train")), split(load(scale, name, "test")))
    return cases


def audit_real_case(tags: Mapping[str, Any], train: Split, test: Split) -> Result:
    """Fit a head on a frozen ResNet-18, and audit it."""
    audit = fit_and_audit(train, test)
    headline = audit.summary()["first_page"]["headline"]
    return columns_of([{**_outcome(audit), "headline": headline}])


def fit_and_audit(train: Split, test: Split) -> ShortcutAudit:
    """Fit a head and audit it. Images are shrunk to 128 pixels if they are larger."""
    training_images = np.asarray(open_images(train.X).first(len(train.X)).pixels)
    size = min(128, training_images.shape[-1])
    model = fit_pretrained_head(training_images, np.asarray(train.y), size)
    images = open_images(test.X)
    segmenter = RegionSegmenter(verbose=False).fit(images, test.y)
    return _audit(model, segmenter, images, test.y, test.groups)


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    random = rows[rows["part"] == "random"].dropna(axis=1, how="all")
    real = rows[rows["part"] == "real"].dropna(axis=1, how="all")
    # The regions' shares are not measured for a model that is not shown to beat chance.
    performing = random[random["decision"] != "no_verdict"]
    is_sound = performing["correlation_in_training"] == 0.5
    is_used = performing["true_share"] >= MIN_SHARE_OF_A_USED_CUE
    is_background = performing["cue"] == "background"
    truths = {
        "sound": is_sound,
        "uses the background": is_used & is_background,
        "uses a mark": is_used & ~is_background,
    }
    truth = np.select(list(truths.values()), list(truths), "uses its cue a little")
    outcomes = pd.DataFrame(
        {
            "truth": truth,
            "scene": performing["scene"],
            "flagged": performing["decision"] == "flagged",
            "has_background": performing["background_area"] > 0,
            "mark_is_first": performing["mark_is_first"].astype(bool),
        }
    )
    grouped = outcomes.groupby(["truth", "scene"])
    table = pd.concat([grouped.size().rename("models"), grouped.sum()], axis=1).reset_index()

    def claim(text: str, of_truth: str, column: str, low: float, high: float) -> Claim:
        is_true = outcomes.loc[outcomes["truth"] == of_truth, column]
        return Claim(
            text, f"{is_true.sum()} of {len(is_true)}", bool(low <= is_true.mean() <= high)
        )

    claims = [
        claim("A sound model is flagged: at most 5%", "sound", "flagged", 0, 0.05),
        claim(
            "A used background is flagged: at least 90%", "uses the background", "flagged", 0.9, 1
        ),
        claim(
            "A used mark is in the region of highest share: at least 80%",
            "uses a mark",
            "mark_is_first",
            0.8,
            1,
        ),
    ]
    return Report(table, claims, more_tables={"trials": random, "real": real})


EXPERIMENTS = {"regions": Benchmark(lambda scale: [], region_trials, _report)}
