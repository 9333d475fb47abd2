"""Simulated scores for which the right decision, comparison and estimate are known."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skshortcut.audit import MultiLabelAudit, ShortcutAudit, compare_audits
from skshortcut.exceptions import InputError
from skshortcut.experiments._experiment import Claim, Scale
from skshortcut.experiments._job import Result
from skshortcut.experiments._trial import Trial
from skshortcut.experiments.benchmarks._simulated import DRAWS, REPORTING_STREAM, Study

SIZES = (150, 600, 2400, 5000)
_MOST_WRONG, _LEAST_RIGHT, _LEAST_COVERED = 0.05, 0.9, 0.93
Case = dict[str, Any]


def _labels(study: Study, prevalence: float) -> np.ndarray:
    study.y = (study.rng.random(len(study.y)) < prevalence).astype(int)
    return study.y


def _case(study: Study, site: Any, push: Any = 0.0, noise: Any = 1.0, **more: Any) -> Case:
    scores = 2 * study.y - 1 + push + noise * study.normal()
    return {"scores": scores, "y": study.y, "attributes": {"site": site}, "scale": "logit"} | more


def _three_attributes(study: Study, prevalence: float) -> Case:
    n, rng = len(_labels(study, prevalence)), study.rng
    attributes = {
        "site": rng.integers(4, size=n),
        "sex": rng.integers(2, size=n),
        "age": rng.normal(60, 12, n).round(),
    }
    return _case(study, None, attributes=attributes)


def _patients(study: Study) -> Case:
    patient = np.arange(len(study.y)) // 4
    study.y, site = study.y[patient], study.chance(0.5, 0.5)[patient]
    return _case(study, site, 0.9 * study.normal()[patient], 0.44, groups=patient)


def _five_ill(study: Study) -> Case:
    study.y = (np.arange(len(study.y)) < 5).astype(int)
    site = study.chance(0.5, 0.5)
    return _case(study, site, -2.0 * site * study.y + study.y)


def _false_alarms(study: Study) -> Case:
    y, site = _labels(study, 0.05), study.chance(0.5, 0.5)
    return _case(study, site, np.where(site & study.chance(0.06, 0.06), 7 - 2 * y, 2 * y - 3))


def _answers(study: Study, push: float) -> Case:
    site = study.chance(0.5, 0.5)
    case = _case(study, site, 2 * study.y - 1 + push * (site - 0.5))
    return case | {"scores": (case["scores"] > 0) * 1, "scale": None}


def _interaction(study: Study, push: float) -> Case:
    site, scanner = study.chance(0.5, 0.5), study.chance(0.5, 0.5)
    return _case(
        study, None, push * ((site ^ scanner) - 0.5), attributes={"site": site, "scanner": scanner}
    )


def _twins(study: Study) -> Case:
    site = study.chance(0.5, 0.5)
    return _case(
        study,
        None,
        2 * site - 1,
        attributes={"site": site, "scanner": site ^ (np.arange(len(site)) == 0)},
    )


def _source(study: Study) -> Case:
    source = study.chance(0.02, 0.99)
    return _case(study, source, 4 * source - 2 - 0.75 * (2 * study.y - 1))


def _one_finding_missed(study: Study) -> Case:
    case = _case(study, study.chance(0.5, 0.5))
    return case | {
        "scores": np.c_[case["scores"], case["scores"] - 9],
        "y": np.c_[study.y, study.y],
    }


def _all_in_training(study: Study) -> Case:
    patients = np.arange(len(study.y))
    return _case(study, study.chance(0.5, 0.5), groups=patients, groups_train=patients)


def _coarse_severity(study: Study) -> Case:
    site = study.chance(0.35, 0.65)
    severity = study.normal() + site
    return _case(
        study, site, severity - 0.5, 0.7, covariates={"severe": severity > np.median(severity)}
    )


def _severe_positives(study: Study) -> Case:
    site = study.chance(0.5, 0.5)
    case = _case(study, site, study.y * (1 + site) - 1.8)
    return case | {"scores": (case["scores"] > 0) * 1, "scale": None}


# By name: the truth, and how it is drawn. An "uneven" model is sound, but its groups' cases differ.
AUDITS: dict[str, tuple[str, Callable[[Study], Case]]] = {
    "three attributes": ("sound", lambda s: _three_attributes(s, 0.5)),
    "three attributes, 30% ill": ("sound", lambda s: _three_attributes(s, 0.3)),
    "three attributes, 10% ill": ("sound", lambda s: _three_attributes(s, 0.1)),
    "a site tied to the label": ("sound", lambda s: _case(s, s.chance(0.1, 0.9))),
    "a source that all but gives the label": ("sound", lambda s: _case(s, s.chance(0.02, 0.99))),
    "40 sites": (
        "sound",
        lambda s: _case(s, pd.Categorical(s.rng.integers(40, size=len(s.y)))),
    ),
    "four images a patient": ("sound", _patients),
    "answers of 0 and 1": ("sound", lambda s: _answers(s, 0)),
    "severity in two grades": ("uneven", _coarse_severity),
    "severe positives, as answers": ("uneven", _severe_positives),
    "a weak cue": (
        "unsound",
        lambda s: _case(s, (site := s.chance(0.5, 0.5)), 0.55 * (site - 0.5)),
    ),
    "a cue, as answers": ("unsound", lambda s: _answers(s, 1)),
    "five ill patients": ("unsound", _five_ill),
    "a noisy site": (
        "unsound",
        lambda s: _case(s, (site := s.chance(0.5, 0.5)), noise=1 + 3 * site),
    ),
    "a site where it is a coin": (
        "unsound",
        lambda s: _case(s, (site := s.chance(0.2, 0.2)), site * (1 - 2 * s.y)),
    ),
    "false alarms at one site": ("unsound", _false_alarms),
    "a finding that is always missed": ("unsound", _one_finding_missed),
    "all patients in training": ("unsound", _all_in_training),
    "an interaction": ("unsound", lambda s: _interaction(s, 2)),
    "a weak interaction": ("unsound", lambda s: _interaction(s, 0.55)),
    "twin attributes, one row apart": ("unsound", _twins),
    "a used source": ("unsound", _source),
}
# By name: whether the second model is better, and both models' scores from the label's, the
# site's and two noises' contributions.
COMPARISONS: dict[str, tuple[bool, Callable[..., tuple[Any, Any]]]] = {
    "the same scores plus 1": (
        False,
        lambda y, site, e, f: (y + 1.5 * site + e, y + 1.5 * site + e + 1),
    ),
    "two equal models": (
        False,
        lambda y, site, e, f: (y + 1.5 * site + e, y + 1.5 * site + (e + f) / 2**0.5),
    ),
    "noise in place of a model": (False, lambda y, site, e, f: (0.15 * y + 6 * site + e, f)),
    "one site up and one down": (
        False,
        lambda y, site, e, f: (
            y * np.where(site > 0, 0.33, 1.45) + e,
            y * np.where(site > 0, 1.16, 0.65) + f,
        ),
    ),
    "a repair": (True, lambda y, site, e, f: (y + 3 * site + e, y + 0.8 * e + 0.6 * f)),
}


def _decide(study: Study, name: str) -> dict[str, Any]:
    case = AUDITS[name][1](study)
    kind: Any = ShortcutAudit if np.ndim(case["y"]) == 1 else MultiLabelAudit
    try:
        audit = kind.from_predictions(case.pop("scores"), case.pop("y"), **case)
    except InputError:
        return {"outcome": "refused", "accused": False}
    verdicts = [found.verdict for result in audit._results.values() for found in result.verdicts]
    return {"outcome": audit.decision_, "accused": "evidence_of_use" in verdicts}


def _compare(study: Study, name: str) -> dict[str, Any]:
    y, site = _labels(study, 0.3), study.chance(0.2, 0.8)
    attributes = {"site": site, "sex": study.chance(0.5, 0.5)}
    sides = COMPARISONS[name][1](2 * y - 1, site - 0.5, study.normal(), study.normal())
    found = compare_audits(
        *(ShortcutAudit.from_predictions(s, y, attributes, scale="logit") for s in sides)
    )
    changes = pd.concat([found.ranking_["change"], found.groups_["change"]])
    return {"outcome": found.outcome_, "states_a_loss": (changes == "fell").any()}


def _estimate(study: Study, name: str) -> dict[str, Any]:
    """Move to a place with a rare disease, mostly at the site that had few healthy patients."""
    site, mix, prevalence = study.chance(0.05, 0.95), np.array([0.2, 0.8]), 0.1
    audit = ShortcutAudit.from_predictions(**_case(study, site * 1, 1.5 * (site - 0.5)))
    try:
        found = audit.estimate({"site": dict(enumerate(mix))}, prevalence)
    except ValueError:  # an empty cell
        return {"outcome": "refused"}
    push = np.array([-0.75, 0.75])
    sensitivity, specificity = mix @ special.ndtr(1 + push), mix @ special.ndtr(1 - push)
    hits, rejections = prevalence * sensitivity, (1 - prevalence) * specificity
    truths = {
        "auc": mix @ special.ndtr((2 + np.subtract.outer(push, push)) / np.sqrt(2)) @ mix,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": hits / (hits + 1 - prevalence - rejections),
        "npv": rejections / (rejections + prevalence - hits),
    }
    return {"outcome": "estimated"} | {
        f"covers_{n}": found[f"{n}_low"] <= v <= found[f"{n}_high"] for n, v in truths.items()
    }


_PARTS = {"decision": _decide, "comparison": _compare, "estimate": _estimate}


def simulate_outcomes(tags: Mapping[str, Any], stream: int = REPORTING_STREAM) -> Result:
    """Return what came of each draw."""
    rng = np.random.default_rng([stream, *repr([tags["situation"], tags["images"]]).encode()])
    studies = (Study(rng, rng.integers(2, size=tags["images"])) for _ in range(tags["draws"]))
    table = pd.DataFrame([_PARTS[tags["part"]](study, tags["situation"]) for study in studies])
    return {
        name: column.to_numpy(str if name == "outcome" else float) for name, column in table.items()
    }


def outcome_trials(scale: Scale) -> list[Trial]:
    """Return a trial for each row of the three tables."""
    is_smoke = scale.preset == "smoke"
    rows = [
        ("decision", name, size) for name in AUDITS for size in (SIZES[1:2] if is_smoke else SIZES)
    ]
    rows += [("comparison", name, size) for name in COMPARISONS for size in scale.grid(SIZES[:3])]
    rows += [("estimate", "small cells", size) for size in scale.grid([200, 100, 600, 2400])]
    return [
        Trial(
            {"part": part, "situation": name, "images": size, "draws": 2 if is_smoke else DRAWS},
            simulate_outcomes,
        )
        for part, name, size in rows
    ]


def _rates(rows: pd.DataFrame, outcomes: list[str], more: list[str]) -> pd.DataFrame:
    shares = pd.get_dummies(rows["outcome"]).reindex(columns=outcomes, fill_value=False)
    keys = [rows["situation"], rows["images"].astype(int)]
    return shares.join(rows[more]).groupby(keys, sort=False).mean().reset_index()


def outcome_tables(
    parts: Mapping[str, pd.DataFrame],
) -> tuple[dict[str, pd.DataFrame], list[Claim]]:
    """Return each row's rates, and whether they meet their targets."""
    decisions = _rates(
        parts["decision"], ["flagged", "open", "clear", "no_verdict", "refused"], ["accused"]
    )
    decisions.insert(1, "truth", decisions["situation"].map(lambda name: AUDITS[name][0]))
    changes = _rates(
        parts["comparison"], ["better", "worse", "mixed", "unclear"], ["states_a_loss"]
    )
    covered = [name for name in parts["estimate"] if name.startswith("covers_")]
    estimates = _rates(parts["estimate"], ["refused"], covered)
    by_truth = {
        truth: decisions[decisions["truth"] == truth] for truth in ("sound", "uneven", "unsound")
    }
    is_gain = changes["situation"].map(lambda name: COMPARISONS[name][0])
    plain = decisions[
        decisions["situation"].isin(list(AUDITS)[:2])
        & (decisions["images"] == decisions["images"].max())
    ]
    at_most = {
        "A harmed group or a used cue is clear": by_truth["unsound"]["clear"],
        "A sound, even model is flagged": by_truth["sound"]["flagged"],
        "A sound model whose groups' cases differ is accused": by_truth["uneven"]["accused"],
        "A model without a real gain is better": changes["better"][~is_gain],
        "A loss is stated of two equal models": changes["states_a_loss"][
            changes["situation"] == "two equal models"
        ],
    }
    at_least = {
        "A sound model with three attributes, 30% or 50% ill, is clear at the largest size": (
            plain["clear"],
            _LEAST_RIGHT,
        ),
        "A real repair is better, from 600 images": (
            changes["better"][is_gain & (changes["images"] >= 600)],
            _LEAST_RIGHT,
        ),
        "An estimate's interval covers the truth": (estimates[covered].stack(), _LEAST_COVERED),
    }
    claims = [Claim.at_most(text, rates, _MOST_WRONG) for text, rates in at_most.items()]
    claims += [Claim.at_least(text, *target) for text, target in at_least.items()]
    return {"decisions": decisions, "comparisons": changes, "estimates": estimates}, claims
