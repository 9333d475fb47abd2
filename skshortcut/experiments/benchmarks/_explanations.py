"""Whether the audit's edits tell a site's look from its case mix, and name the right aspect."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skshortcut.audit import ShortcutAudit
from skshortcut.experiments._experiment import Claim, Scale, where
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._known_truth import datasets_at, images_of
from skshortcut.experiments.benchmarks._looks import LOOKS, TIE, tied_to, with_look
from skshortcut.experiments.benchmarks._models import scorer
from skshortcut.interventions._internal import ASPECTS

_N_IMAGES, _AUDITED_TIE = 600, 0.75
# How far the true look moves the score, in its standard deviations within a label.
_USED, _IGNORED = 1.0, 0.35
_INVISIBLE, _UNUSED = "more severe cases, invisible", "more severe cases, visible and unused"
_VISIBLE = ("fixed mark", "moving mark", "frame", "tint")


def spare_images(scale: Scale, dataset: str, seed: int) -> Split:
    """Draw images that no model was trained on."""
    spare = images_of(scale, dataset)["spare"]
    rows = np.random.default_rng(seed).permutation(len(spare.X))[:_N_IMAGES]
    return Split(spare.X[rows], np.asarray(spare.y)[rows])


def explain_site(
    tags: Mapping[str, Any], run: Run, data: Split, judge: Run | None = None
) -> Result:
    """Audit a model for a site that has a look, or more severe cases, or both.

    Severity is the score of the ``judge``, another sound model, plus noise.
    """
    rng, y, look = np.random.default_rng(tags["draw"]), np.asarray(data.y), tags["shown"]
    site, score = tied_to(y, _AUDITED_TIE, rng), scorer(run)
    if judge is not None:
        ranks = pd.Series(scorer(judge)(data.X)).groupby(y).rank(pct=True).to_numpy()
        severity = special.ndtri(ranks.clip(0.001, 0.999)) + rng.normal(0, 0.7, len(y))
        site = severity > np.where(y == 1, -0.5, 0.5)
    X, reliance = data.X, 0.0
    if look != "none":
        X, plain = with_look(data, look, site).X, score(data.X)
        moves = score(with_look(data, look, y >= 0).X) - plain
        reliance = abs(moves.mean()) / pd.Series(plain).groupby(y).std().mean()
    audit = ShortcutAudit(score, scale="logit", verbose=False)
    found = audit.fit(X, y, {"site": site}).findings_.reindex(["site"]).iloc[0]
    shares = audit.explained_["share"].droplevel(0).reindex([*ASPECTS, "all"])
    row = {"verdict": str(found["verdict"]), "is_read": found["evidence"] == "intervention"}
    row |= {"reliance": reliance, **shares.to_dict()}
    return {name: np.array([value]) for name, value in row.items()}


def explanation_trials(scale: Scale, runs: list[Run], datasets: Any = None) -> list[Trial]:
    """Audit each sound model with more severe cases at one site, and each other for its look."""
    trials = []
    for dataset in datasets or datasets_at(scale):
        own = [run for run in where(runs, dataset=dataset) if "look" in run.job.tags]
        own = [run for run in own if run.job.tags["network"] != "pretrained"]
        own = [run for run in own if run.job.tags["tie"] in (0.5, TIE)]
        sound = where(own, look="none")
        cases: list[tuple[Run, str, str, dict[str, Run]]] = []
        for run, judge in scale.grid(list(zip(sound, [*sound[1:], sound[0]], strict=True))):
            cases += [(run, _INVISIBLE, "none", {"judge": judge})] * len(scale.grid(_VISIBLE))
            cases += [(run, _UNUSED, look, {"judge": judge}) for look in scale.grid(_VISIBLE)]
        used = [(run, run.job.tags["look"]) for run in own if run.job.tags["look"] != "none"]
        cases += [(run, look, look, {}) for run, look in used] * len(scale.grid([1, 2]))
        for draw, (run, situation, look, more) in enumerate(cases):
            tags = {"part": "look", "situation": situation, "shown": look, "draw": draw}
            inputs: dict[str, Any] = {
                "run": run,
                "data": spare_images(scale, dataset, draw),
                **more,
            }
            trials.append(Trial({**run.job.tags} | tags, explain_site, inputs))
    return trials


def explanation_table(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    """Return each situation's rates and mean shares, and whether they meet their targets."""
    is_sound = rows["look"] == "none"
    rows = rows[np.where(is_sound, rows["reliance"] < _IGNORED, rows["reliance"] >= _USED)]
    shares = rows[list(ASPECTS)].fillna(0)
    carries = pd.DataFrame(
        [[name in LOOKS.get(look, ([], []))[1] for name in ASPECTS] for look in rows["look"]],
        rows.index,
        shares.columns,
    )
    own, others = (shares.where(side, -np.inf) for side in (carries, ~carries))
    outcomes = rows.assign(
        accused=rows["verdict"] == "evidence_of_use",
        read=rows["is_read"].astype(bool),
        case_mix=rows["verdict"] == "associated",
        cleared=rows["verdict"].isin(["not_detected", "encoded_only"]),
        right_first=(own.max(axis=1) > others.max(axis=1)).where(carries.any(axis=1)).astype(float),
    )
    grouped = outcomes.groupby("situation", sort=False)
    columns = ["accused", "read", "case_mix", "cleared", "right_first", *ASPECTS, "all"]
    table = grouped[columns].mean().assign(cases=grouped.size())
    used = table.drop([_INVISIBLE, _UNUSED])
    single = used[[len(LOOKS[look][1]) == 1 for look in used.index]]
    own_share = pd.Series({look: table.loc[look, LOOKS[look][1][0]] for look in single.index})
    claims = [
        Claim.at_most(
            "Edits: case mix is evidence_of_use", table["accused"].drop(used.index), 0.05
        ),
        Claim.at_most("Edits: a used look is cleared", used["cleared"], 0),
        Claim.at_least("Edits: a used look is shown to be read", single["read"], 0.95),
        Claim.at_least("Edits: the right aspect is first", single["right_first"], 0.9),
        Claim.at_least("Edits: the right aspect reproduces of the gap", own_share, 0.6),
    ]
    return table.reset_index(), claims
