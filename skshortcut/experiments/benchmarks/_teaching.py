"""Real artefacts of ISIC images: taught from examples, and found in a model that learned them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from skshortcut.audit import ShortcutAudit
from skshortcut.discovery import CueDetector
from skshortcut.experiments._experiment import Claim, Scale
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._models import encoder_for, scorer
from skshortcut.experiments.benchmarks._traps import lesions

# The method was chosen on ink, and on the gel's border and bubbles.
TARGETS = {"ruler": 0.85, "hair": 0.75, "dark_corner": 0.95, "patches": 0.95}
_RANDOM, _N_EXAMPLES, _ROUNDS = "random examples", 10, 5


def teaching_trial(scale: Scale, run: Run) -> Trial:
    """Teach every artefact on the same images, which are then encoded once."""
    splits = [lesions(scale, artefact) for artefact in TARGETS]
    taught, other = (
        Split(own[0].X, own[0].y, np.column_stack([np.asarray(split.cue) for split in own]))
        for own in zip(*splits, strict=True)
    )
    tags = {"part": "teaching", "draws": 1 if scale.preset == "smoke" else 10}
    return Trial(tags, teach_artefacts, {"run": run, "taught": taught, "other": other})


def teach_artefacts(tags: Mapping[str, Any], run: Run, taught: Split, other: Split) -> Result:
    """Answer five rounds of ten questions. Then audit a model for columns that mean nothing."""
    rng, X, rows = np.random.default_rng(0), taught.X, []
    detector = CueDetector(encoder_for(run), verbose=False)

    def examples(among: np.ndarray) -> np.ndarray:
        return np.where(np.isin(np.arange(len(X)), rng.permutation(among)[:_N_EXAMPLES]), 1, -1)

    unseen = detector.fit(X, examples(np.arange(len(X))))._features_of(other.X)[0]
    for column, artefact in enumerate(TARGETS):
        truth, judged = (np.asarray(split.cue)[:, column] for split in (taught, other))
        for _ in range(tags["draws"]):
            answers = examples(np.flatnonzero(truth))
            at_first = roc_auc_score(judged, detector.fit(X, answers)._score(unseen))
            for _ in range(_ROUNDS):
                asked = detector.query(X, _N_EXAMPLES)
                answers[asked] = truth[asked]
                detector.fit(X, answers)
            row = {"case": artefact, "auc": roc_auc_score(judged, detector._score(unseen))}
            row |= {"auc_of_examples": at_first, "own_auc": detector.auc_}
            rows.append(row | {"has_skill": float(detector.has_skill_)})
    scores = scorer(run)(X)
    for _ in range(20 * tags["draws"]):
        is_accused = detector.fit(X, examples(np.arange(len(X)))).has_skill_
        if is_accused:
            audit = ShortcutAudit.from_predictions(scores, taught.y, {"cue": detector.predict(X)})
            is_accused = (audit.findings_["verdict"] == "evidence_of_use").any()
        row = {"case": _RANDOM, "has_skill": float(detector.has_skill_)}
        rows.append(row | {"accused": float(is_accused)})
    return columns_of(rows)


def teaching_table(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    """Return each artefact's means over the draws, and whether they meet their targets."""
    grouped = rows.groupby("case", sort=False)
    table = grouped[["auc_of_examples", "auc", "own_auc", "has_skill", "accused"]].mean()
    claims = [
        Claim(f"Taught {name} has an AUC of {least} or more", f"{found:.3f}", bool(found >= least))
        for (name, least), found in zip(TARGETS.items(), table["auc"], strict=False)
    ]
    accused = table.loc[[_RANDOM], "accused"]
    claims.append(Claim.at_most("Random examples lead to evidence_of_use", accused, 0.05))
    return table.assign(least_auc=grouped["auc"].min(), runs=grouped.size()).reset_index(), claims
