"""Audits of three real confounds, for which no ground truth is known."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.utils import Bunch

from skshortcut.audit import ShortcutAudit
from skshortcut.datasets import select
from skshortcut.experiments._experiment import Scale, where
from skshortcut.experiments._job import Job, Result, Split
from skshortcut.experiments._standins import load
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._models import linear_head_job
from skshortcut.interventions._internal import ASPECTS


class _Confound(NamedTuple):
    """The images to train a head on, and those to audit it on. Their ``cue`` is the attribute."""

    train: Split
    audited: Split


def _split(data: Bunch, attribute: str, rows: Any = slice(None)) -> Split:
    part = select(data, np.arange(len(data.y))[rows])
    return Split(part.X, part.y, part.frame[attribute].to_numpy(str), part.groups)


@lru_cache(maxsize=1)
def _confounds(scale: Scale) -> dict[str, _Confound]:
    # The X-rays' own test split has too few negatives from outside NIH, so the patients are halved.
    chests = load(scale, "covid_vs_nih", "train")
    is_audited = np.unique(chests.groups, return_inverse=True)[1] % 2 == 1
    every_third = slice(None, None, 3)
    return {
        "HAM10000's source": _Confound(
            _split(load(scale, "ham10000_melanoma", "train"), "source"),
            _split(load(scale, "ham10000_melanoma", "test"), "source"),
        ),
        "COVID-19 X-rays' source": _Confound(
            _split(chests, "source", ~is_audited), _split(chests, "source", is_audited)
        ),
        "Waterbirds' place": _Confound(
            _split(load(scale, "waterbirds", "train"), "place", every_third),
            _split(load(scale, "waterbirds", "val"), "place"),
        ),
    }


def real_jobs(scale: Scale) -> list[Job]:
    """Return a linear head on a pretrained network, for each dataset."""
    confounds = _confounds(scale)
    return [linear_head_job(scale, name, confound.train) for name, confound in confounds.items()]


def real_trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    """Audit each model for its dataset's confound."""
    trials = []
    for name, confound in _confounds(scale).items():
        inputs: dict[str, Any] = {"run": where(runs, dataset=name)[0], "data": confound.audited}
        trials.append(Trial({"part": "real", "dataset": name}, audit_confound, inputs))
    return trials


def audit_confound(tags: Mapping[str, Any], run: Run, data: Split) -> Result:
    """Return one row: the decision, the attribute's finding, and each aspect's share of its gap."""
    model, preprocess = run.model()

    def score(batch: np.ndarray) -> torch.Tensor:
        return model(torch.as_tensor(batch))

    audit = ShortcutAudit(score, preprocess=preprocess, verbose=False)
    audit.fit(data.X, data.y, {"attribute": data.cue}, data.groups)
    # Either table is empty if the model does not perform, or if nothing was edited.
    finding = audit.findings_.reindex(["attribute"]).iloc[0]
    shares = audit.explained_.droplevel("attribute").reindex([*ASPECTS, "all"])
    row = {
        "images": len(data.X),
        "auc": audit.performance_.auc,
        "decision": audit.decision_,
        "verdict": str(finding["verdict"]),
        "effect": float(finding["effect"]),
        "headline": audit.summary()["first_page"]["headline"],
        **shares["share"].to_dict(),
        **shares.loc["all", ["share_low", "share_high"]].to_dict(),
    }
    return columns_of([row])
