"""The audit's error rates over the random trials."""

import numpy as np
import pandas as pd

from skshortcut.experiments._experiment import Claim

# A model ignores a cue that moves its score by less than this many standard deviations, within a
# label.
MAX_IGNORED_RESPONSE = 0.35

# A cue is harmful if the AUC falls by this much when it no longer correlates with the label.
MIN_HARMFUL_COST = 0.1

_SIZE_EDGES = [0, 599, 2399, np.inf]
_SIZE_NAMES = ["under 600", "600 to 2,399", "2,400 or more"]
_DECISIONS = ["flagged", "open", "clear", "no_verdict"]

# The aspect of CueTransfer that should reproduce each cue. No aspect covers the ripples.
_ASPECT_OF_CUE = {
    "tint": "colour",
    "gamma": "colour",
    "blur": "texture",
    "noise": "texture",
    "frame": "layout",
    "fixed mark": "layout",
    "moving mark": "patch",
}


def truth_of(trials: pd.DataFrame) -> pd.Series:
    """Classify each trial by the truth about its model. The first condition that applies counts."""
    ignores_cue = trials["response"] < MAX_IGNORED_RESPONSE
    conditions = {
        "harmful cue": trials["auc_cost"] >= MIN_HARMFUL_COST,
        "responds to the cue": ~ignores_cue,
        "ignores the cue, with case mix": trials["case_mix"] > 0,
        "ignores the cue, with wrong labels": trials["label_noise"] > 0,
    }
    names = np.select(list(conditions.values()), list(conditions), "ignores the cue")
    return pd.Series(names, trials.index, name="truth")


def audit_tables(
    scores: pd.DataFrame, trained: pd.DataFrame, comparisons: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Return the tables of rates, by the name of their file."""
    trained = trained.assign(truth=truth_of(trained))
    harmful = trained[trained["truth"] == "harmful cue"]
    right_aspects = harmful["cue"].map(_ASPECT_OF_CUE.get)
    is_right_aspect = harmful["first_aspect"] == right_aspects
    by_cue = _rates(harmful, [harmful["cue"]])
    shares_right = is_right_aspect.astype(float).where(right_aspects.notna())
    by_cue["right_aspect"] = shares_right.groupby(harmful["cue"]).mean().to_numpy()
    size = trained["is_standard_size"].map({True: "600", False: "150 to 1,200"}).rename("images")
    return {
        "simulated": _rates(scores, [truth_of(scores), _size_of(scores)]),
        "trained": _rates(trained, [trained["truth"], size]),
        "architectures": _rates(trained, [trained["truth"], trained["architecture"]]),
        "edits": by_cue,
        "comparisons": _comparison_rates(comparisons),
        "trials": trained.dropna(axis=1, how="all"),
    }


def audit_claims(scores: pd.DataFrame, trained: pd.DataFrame) -> list[Claim]:
    """Test whether the audit's error rates meet their targets."""
    claims = []
    for name, trials in (("Simulated", scores), ("Trained", trained)):
        truth = truth_of(trials)
        ignoring = trials[truth.str.startswith("ignores")]
        without_case_mix = ignoring[ignoring["case_mix"] == 0]
        harmful = trials[truth == "harmful cue"]
        claims += [
            _at_most(
                f"{name}: a model that ignores the cue gets evidence_of_use",
                ignoring["any_evidence_of_use"],
                0.02,
            ),
            _at_most(
                f"{name}: such a model is flagged, where the sites' cases are alike",
                without_case_mix["decision"] == "flagged",
                0.05,
            ),
            _at_most(f"{name}: a harmful cue is clear", harmful["decision"] == "clear", 0),
        ]
    is_counted = (truth_of(trained) == "harmful cue") & trained["is_standard_size"]
    is_flagged = trained["decision"][is_counted] == "flagged"
    claim = "Trained: a harmful cue is flagged, with 600 images: at least 90%"
    claims.append(Claim(claim, _tally(is_flagged), bool(is_flagged.mean() >= 0.9)))
    return claims


def _size_of(trials: pd.DataFrame) -> pd.Series:
    return pd.cut(trials["n_images"], _SIZE_EDGES, labels=_SIZE_NAMES).rename("images")


def _rates(trials: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    """Give, for each group of trials, their number and the share with each outcome."""
    outcomes = pd.DataFrame({name: trials["decision"] == name for name in _DECISIONS})
    outcomes["evidence_of_use"] = trials["any_evidence_of_use"].astype(bool)
    outcomes["site_confirmed"] = trials["verdict"] == "evidence_of_use"
    outcomes["site_associated"] = trials["verdict"] == "associated"
    grouped = outcomes.groupby(keys, observed=True)
    return pd.concat([grouped.size().rename("audits"), grouped.mean()], axis=1).reset_index()


def _comparison_rates(trials: pd.DataFrame) -> pd.DataFrame:
    is_harmful = trials["auc_cost"] >= MIN_HARMFUL_COST
    outcomes = pd.DataFrame(
        {
            "equal_is_better_or_worse": trials["equal"] != "unclear",
            "repair_is_better": (trials["repair"] == "better").astype(float).where(is_harmful),
            "estimate_covers": trials["covers"],
        }
    )
    sizes = _size_of(trials)
    counts = pd.DataFrame({"trials": 1, "harmful": is_harmful}).groupby(sizes, observed=True).sum()
    return counts.join(outcomes.groupby(sizes, observed=True).mean()).reset_index()


def _at_most(claim: str, is_true: pd.Series, target: float) -> Claim:
    held = bool(is_true.astype(bool).mean() <= target)
    return Claim(f"{claim}: at most {target:.0%}", _tally(is_true), held)


def _tally(is_true: pd.Series) -> str:
    return f"{is_true.astype(bool).sum()} of {len(is_true)}"
