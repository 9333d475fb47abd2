"""How well ``CueDetector`` learns real artefacts of ISIC images from a few answers."""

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

# The method was chosen on other artefacts: ink, and the gel's border and bubbles.
TARGET_AUCS = {"ruler": 0.85, "hair": 0.75, "dark_corner": 0.95, "patches": 0.95}

# The simulated user gives some examples of an artefact, and then answers rounds of questions.
_N_EXAMPLES = 10
_N_ROUNDS = 5
_QUESTIONS_PER_ROUND = 10

# The control: examples with nothing in common, which should never lead to a finding.
_RANDOM_CASE = "random examples"
_RANDOM_DRAWS_PER_DRAW = 20
_POSITIVE_VERDICTS = ["associated", "evidence_of_use"]


def teaching_trial(scale: Scale, run: Run) -> Trial:
    """Return one trial for all the artefacts, so that the images are encoded only once."""
    pools = []
    tests = []
    for artefact in TARGET_AUCS:
        pool, test = lesions(scale, artefact)
        pools.append(pool)
        tests.append(test)
    tags = {"part": "teaching", "draws": 1 if scale.is_smoke else 10}
    inputs: dict[str, Any] = {"run": run, "pool": _stack_cues(pools), "test": _stack_cues(tests)}
    return Trial(tags, teach_artefacts, inputs)


def _stack_cues(splits: list[Split]) -> Split:
    """Merge splits of the same images into one whose ``cue`` has a column for each."""
    cues = np.column_stack([np.asarray(split.cue) for split in splits])
    return Split(splits[0].X, splits[0].y, cues)


def teach_artefacts(tags: Mapping[str, Any], run: Run, pool: Split, test: Split) -> Result:
    """Teach each artefact on ``pool`` and score it on ``test``. Then teach random examples."""
    rng = np.random.default_rng(0)
    n_images = len(pool.X)
    all_rows = np.arange(n_images)
    detector = CueDetector(encoder_for(run), verbose=False)
    detector.fit(pool.X, _draw_examples(all_rows, n_images, rng))
    # decision_function would encode the test images again after every fit.
    test_features, _ = detector._features_of(test.X)

    rows = []
    for column, artefact in enumerate(TARGET_AUCS):
        pool_truth = np.asarray(pool.cue)[:, column]
        test_truth = np.asarray(test.cue)[:, column]
        for _ in range(tags["draws"]):
            answers = _draw_examples(np.flatnonzero(pool_truth), n_images, rng)
            detector.fit(pool.X, answers)
            auc_of_examples = roc_auc_score(test_truth, detector._score(test_features))
            for _ in range(_N_ROUNDS):
                asked = detector.query(pool.X, _QUESTIONS_PER_ROUND)
                answers[asked] = pool_truth[asked]
                detector.fit(pool.X, answers)
            rows.append(
                {
                    "case": artefact,
                    "auc": roc_auc_score(test_truth, detector._score(test_features)),
                    "auc_of_examples": auc_of_examples,
                    "own_auc": detector.auc_,
                    "has_skill": float(detector.has_skill_),
                }
            )

    model_scores = scorer(run)(pool.X)
    for _ in range(_RANDOM_DRAWS_PER_DRAW * tags["draws"]):
        detector.fit(pool.X, _draw_examples(all_rows, n_images, rng))
        rows.append(
            {
                "case": _RANDOM_CASE,
                "has_skill": float(detector.has_skill_),
                "accused": float(_is_accused(model_scores, detector, pool)),
            }
        )
    return columns_of(rows)


def _draw_examples(candidates: np.ndarray, n_images: int, rng: np.random.Generator) -> np.ndarray:
    """Return answers for ``CueDetector.fit``: 1 for a few of the candidate rows, -1 elsewhere."""
    answers = np.full(n_images, -1)
    answers[rng.permutation(candidates)[:_N_EXAMPLES]] = 1
    return answers


def _is_accused(model_scores: np.ndarray, detector: CueDetector, data: Split) -> bool:
    """Return whether an audit of the model's scores links them to the detector's cue."""
    if not detector.has_skill_:
        return False  # it refuses to predict, so there is nothing to audit
    cue = detector.predict(data.X)
    audit = ShortcutAudit.from_predictions(model_scores, data.y, {"cue": cue})
    return bool(audit.findings_["verdict"].isin(_POSITIVE_VERDICTS).any())


def teaching_table(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    """Return each artefact's means over the draws, and whether they meet their targets."""
    by_case = rows.groupby("case", sort=False)
    table = by_case[["auc_of_examples", "auc", "own_auc", "has_skill", "accused"]].mean()
    table["least_auc"] = by_case["auc"].min()
    table["runs"] = by_case.size()

    claims = []
    for artefact, target in TARGET_AUCS.items():
        auc = table.loc[artefact, "auc"]
        text = f"Taught {artefact} has an AUC of {target} or more"
        claims.append(Claim(text, f"{auc:.3f}", bool(auc >= target)))
    claims.append(
        Claim.at_most(
            "Random examples lead to associated or evidence_of_use",
            table.loc[[_RANDOM_CASE], "accused"],
            0.05,
        )
    )
    return table.reset_index(), claims
