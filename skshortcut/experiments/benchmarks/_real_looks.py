"""What the audit's edits make of three real confounds, whose truth nobody knows."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from skshortcut.audit import ShortcutAudit
from skshortcut.datasets import select
from skshortcut.experiments._experiment import Scale, where
from skshortcut.experiments._job import Job, Result, Split
from skshortcut.experiments._standins import load
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._models import linear_head_job
from skshortcut.interventions._internal import ASPECTS


def _split(data: Any, attribute: str, rows: Any = slice(None)) -> Split:
    part = select(data, np.arange(len(data.y))[rows])
    return Split(part.X, part.y, part.frame[attribute].to_numpy(str), part.groups)


@lru_cache(maxsize=1)
def _confounds(scale: Scale) -> dict[str, tuple[Split, Split]]:
    """Return the images to train on and to audit."""
    lesions = [load(scale, "ham10000_melanoma", name) for name in ("train", "test")]
    birds = [load(scale, "waterbirds", name) for name in ("train", "val")]
    # The file's own test split has too few negatives from outside NIH.
    chests = load(scale, "covid_vs_nih", "train")
    is_audited = np.unique(chests.groups, return_inverse=True)[1] % 2 == 1
    return {
        "HAM10000's source": (_split(lesions[0], "source"), _split(lesions[1], "source")),
        "COVID-19 X-rays' source": (
            _split(chests, "source", ~is_audited),
            _split(chests, "source", is_audited),
        ),
        "Waterbirds' place": (_split(birds[0], "place", np.s_[::3]), _split(birds[1], "place")),
    }


def real_jobs(scale: Scale) -> list[Job]:
    """Return a linear head on a pretrained network, for each dataset."""
    return [linear_head_job(scale, name, train) for name, (train, _) in _confounds(scale).items()]


def explain_confound(tags: Mapping[str, Any], run: Run, data: Split) -> Result:
    """Audit a model's scores and edits."""
    model, preprocess = run.model()
    audit = ShortcutAudit(
        lambda batch: model(torch.as_tensor(batch)), preprocess=preprocess, verbose=False
    )
    audit.fit(data.X, data.y, {"attribute": data.cue}, data.groups)
    found = audit.findings_.reindex(["attribute"]).iloc[0]
    shares = audit.explained_.droplevel(0).reindex([*ASPECTS, "all"])
    row = {"images": len(data.X), "auc": audit.performance_.auc, "effect": float(found["effect"])}
    row |= {name: str(found[name]) for name in ("verdict", "evidence", "note")}
    row |= shares["share"].to_dict() | shares.loc["all", ["share_low", "share_high"]].to_dict()
    return {name: np.array([value]) for name, value in row.items()}


def real_trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    """Audit each model for its dataset's confound."""
    return [
        Trial(
            {"part": "real", "dataset": name},
            explain_confound,
            {"run": where(runs, dataset=name)[0], "data": audited},
        )
        for name, (_, audited) in _confounds(scale).items()
    ]
