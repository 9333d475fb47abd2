"""Audits of the models whose shortcuts are known."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from sklearn.base import clone

from skshortcut.audit import ShortcutAudit
from skshortcut.experiments._experiment import Run, Scale
from skshortcut.experiments._job import Job, Result, Split
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.images import open_images
from skshortcut.models import SmallResNet, load_weights

WITHOUT_SHORTCUT = ("visible but unused mark", "3% prevalence", "repeated patients")
_TIE = 0.9  # the share of each class that is at its usual site


@dataclass(frozen=True, eq=False)
class AuditJob(Job):
    """Audits stored weights on ``train``, whose ``cue`` is the site; it trains nothing."""

    weights: Mapping[str, np.ndarray] = field(default_factory=dict, kw_only=True)

    def run(self) -> Result:
        """Return the findings, by column."""
        data = self.train
        model = SmallResNet(in_channels=len(open_images(data.X).first().pixels[0]))
        load_weights(model, {name: torch.tensor(value) for name, value in self.weights.items()})
        audit = ShortcutAudit(model, injectors={"cue": CUES[self.training["cue"]]}, verbose=False)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an audit without a verdict is counted as such
            found = audit.fit(data.X, data.y, {"site": data.cue}, data.groups).findings_
        return {
            "cue": found.index.to_numpy(dtype=str),
            "verdict": found["verdict"].to_numpy(dtype=str),
            "effect": found["effect"].to_numpy(dtype=float),
            "p_value": found["p_value"].to_numpy(dtype=float),
        }


@lru_cache(maxsize=64)
def _audit_images(scale: Scale, dataset: str, scenario: str, seed: int) -> Split:
    """Draw held-out images. A scenario that is a cue's name puts that cue on one site's images."""
    spare, rng = images_of(scale, dataset)["spare"], np.random.default_rng(seed)
    counts = {"3% prevalence": (485, 15), "repeated patients": (50, 50)}.get(scenario, (200, 200))
    pools = [rng.permutation(np.flatnonzero(spare.y == y))[:n] for y, n in enumerate(counts)]
    rows = np.concatenate(pools)
    X, y = spare.X[rows], np.asarray(spare.y)[rows]
    tie = 0.6 if scenario == "repeated patients" else _TIE  # or too few are at the other site
    site = np.where(rng.random(len(y)) < tie, y, 1 - y)
    if scenario == "repeated patients":  # each image again, moved by a pixel each way
        moves = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]
        X = np.concatenate([np.roll(X, move, axis=(1, 2)) for move in moves])
        return Split(X, *(np.tile(values, len(moves)) for values in (y, site, rows)))
    if scenario in CUES:
        X = clone(CUES[scenario]).fit(X, y).inject(X, cue=site == 1).images
    return Split(X, y, site)


def audit_job(scale: Scale, run: Run, scenario: str) -> Job:
    """Audit a trained model on images that have its own cue, or in a scenario without one."""
    tags = run.job.tags
    cue = "text" if tags["cue"] == "none" else tags["cue"]
    shown = scenario if scenario in WITHOUT_SHORTCUT[1:] else cue
    prefix = "weights/"
    return AuditJob(
        {**tags, "scenario": scenario},
        _audit_images(scale, tags["dataset"], shown, tags["seed"]),
        {},
        {"model": run.job.key, "cue": cue},
        weights={k.removeprefix(prefix): v for k, v in run.result.items() if k.startswith(prefix)},
    )
