"""Simulated scores of sound and unsound models, in the situations that hospital data are in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skshortcut.audit import ShortcutAudit
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Result
from skshortcut.experiments._trial import Trial

SIZES = (40, 150, 600, 2400)
DRAWS = 500
_MANY_CLASSES = 20
# The rules were chosen on draws from stream 0.
REPORTING_STREAM = 1


@dataclass
class Study:
    """One draw. Each image's score is its label's, plus noise of deviation 1, plus ``push``."""

    rng: np.random.Generator
    y: np.ndarray
    cue: Any = None
    push: Any = 0.0
    others: dict[str, Any] = field(default_factory=dict)
    covariates: dict[str, Any] | None = None
    groups: np.ndarray | None = None
    noise: Any = None
    n_classes: int = 2

    def chance(self, of_negatives: float, of_positives: float) -> np.ndarray:
        """Draw a two-valued attribute that is tied to the label."""
        return self.rng.random(len(self.y)) < np.where(self.y == 1, of_positives, of_negatives)

    def normal(self) -> np.ndarray:
        """Draw a standard normal for each image."""
        return self.rng.normal(size=len(self.y))


def _site(study: Study, weight: float) -> None:
    study.cue = study.chance(0.25, 0.75)
    study.push = weight * study.cue


def _drain(study: Study, weight: float) -> None:
    study.cue = study.chance(0.03, 0.8)
    study.push = weight * study.cue


def _forty_sites(study: Study, weight: float) -> None:
    site = study.rng.integers(40, size=len(study.y))
    study.cue, study.push = np.char.add("site ", site.astype(str)), weight * (site % 2)


def _rare_site(study: Study, weight: float) -> None:
    study.cue = study.rng.choice(8, len(study.y), p=[0.03, 0.07, *[0.15] * 6])
    study.push = weight * (study.cue == 0)


def _both_ends_of_age(study: Study, weight: float) -> None:
    standard = study.normal() + 0.5 * (study.y - 0.5)
    study.cue, study.push = (55 + 15 * standard).round(), weight * np.abs(standard)


def _one_label_only(study: Study, weight: float) -> None:
    study.cue = study.chance(0.5, 1.0)
    study.push = weight * study.cue


def _unequal_patients(study: Study, weight: float) -> None:
    n = len(study.y)
    sizes = np.r_[n // 5, study.rng.zipf(2.2, n).clip(1, n // 20)]
    patient = study.groups = np.repeat(np.arange(len(sizes)), sizes)[:n]
    study.cue, study.y = study.chance(0.25, 0.75)[patient], study.y[patient]
    study.noise = 0.9 * study.normal()[patient] + 0.44 * study.normal()
    study.push = weight * study.cue


def _graver_positives(study: Study, weight: float) -> None:
    gravity = study.normal()
    study.cue = np.where(study.y == 1, gravity + study.normal() / 2, study.normal()) > 0
    study.noise = 0.8 * gravity + 0.6 * study.normal()


def _graver_in_both(study: Study, weight: float) -> None:
    gravity = study.normal()
    study.cue = gravity + study.normal() > 0
    study.noise = 0.8 * gravity + 0.6 * study.normal()
    study.covariates, study.push = {"gravity": np.exp(gravity)}, weight * study.cue


def _graver_and_unmeasured(study: Study, weight: float) -> None:
    _graver_in_both(study, weight)
    study.covariates = None


def _bystander(study: Study, weight: float) -> None:
    site = study.chance(0.25, 0.75)
    study.cue = np.where(study.rng.random(len(site)) < 0.7, site, ~site)
    study.others, study.push = {"site": site}, 2 * site + weight * study.cue


def _bystander_and_blanks(study: Study, weight: float) -> None:
    _bystander(study, weight)
    is_blank = study.rng.random(len(study.y)) < 0.3
    study.others = {"site": np.where(is_blank, np.nan, study.others["site"])}


def _many_classes(study: Study, weight: float) -> None:
    study.n_classes = _MANY_CLASSES
    shares = np.r_[study.y.mean() / 10, np.full(_MANY_CLASSES - 1, 0.05)]
    study.y = study.rng.choice(_MANY_CLASSES, len(study.y), p=shares / shares.sum())
    study.cue = study.chance(0.3, 0.8)
    study.push = weight * study.cue


def _one_graver_class(study: Study, weight: float) -> None:
    _many_classes(study, weight)
    study.push = 2.0 * study.cue * (study.y == 1)


# For each situation, how it is drawn, and the weights that its models give to the cue.
SITUATIONS: dict[str, tuple[Callable[[Study, float], None], tuple[float, ...]]] = {
    "two sites": (_site, (0, 0.55, 1)),
    "drain on 80% and 3%": (_drain, (0, 1.5)),
    "40 sites": (_forty_sites, (0, 1)),
    "one rare site": (_rare_site, (0, 1.5)),
    "both ends of age": (_both_ends_of_age, (0, 1)),
    "one label only": (_one_label_only, (0, 1)),
    "unequal patients": (_unequal_patients, (0, 1)),
    "graver positives": (_graver_positives, (0,)),
    "graver in both, with a covariate": (_graver_in_both, (0, 1)),
    "beside a used site": (_bystander, (0, 1)),
    "beside a used site with blanks": (_bystander_and_blanks, (0, 1)),
    "20 classes": (_many_classes, (0, 1)),
    "20 classes, one graver": (_one_graver_class, (0,)),
    "graver in both, unmeasured": (_graver_and_unmeasured, (0,)),
}
UNDECIDABLE = "graver in both, unmeasured"
FORMS = [(size, "normal") for size in SIZES] + [
    (600, "skewed"),
    (600, "tied"),
    (2400, "3% positive"),
]


def draw(
    situation: str, weight: float, size: int, form: str, rng: np.random.Generator
) -> dict[str, Any]:
    """Return the arguments of one audit."""
    study = Study(rng, (rng.random(size) < (0.03 if form == "3% positive" else 0.5)).astype(int))
    SITUATIONS[situation][0](study, weight)
    noise = study.normal() if study.noise is None else study.noise
    scores = 2 * (study.y - 0.5) + noise + study.push
    if study.n_classes > 2:
        scores = 3 * np.eye(study.n_classes)[study.y] + rng.normal(size=(size, study.n_classes))
        scores[:, 1] += study.push
    if form == "skewed":
        scores = np.exp(scores / 2) - 1
    if form == "tied":
        scores = scores.round().clip(-2, 2 if study.n_classes == 2 else 4)
    return {
        "scores": scores,
        "y": study.y,
        "attributes": {"cue": study.cue} | study.others,
        "groups": study.groups,
        "covariates": study.covariates,
        "classes": range(study.n_classes),
        "scale": "logit",
    }


def simulate(tags: Mapping[str, Any], stream: int = REPORTING_STREAM) -> Result:
    """Return the cue's verdict in each draw."""
    situation, weight, size, form = settings = [
        tags[key] for key in ("situation", "weight", "images", "scores")
    ]
    rng = np.random.default_rng([stream, *repr(settings).encode()])
    verdicts: list[str] = []
    while len(verdicts) < tags["draws"]:
        case = draw(situation, weight, size, form, rng)
        if np.ptp(case["y"]):
            found = ShortcutAudit.from_predictions(**case)._result.verdicts
            verdicts.append(next((f.verdict for f in found if f.cue == "cue"), "no verdict"))
    return {"verdict": np.array(verdicts)}


def simulated_trials(scale: Scale) -> list[Trial]:
    """Return a trial for each row of the table."""
    draws = 2 if scale.preset == "smoke" else DRAWS
    return [
        Trial(
            {"part": "simulated", "situation": name, "weight": weight}
            | {"images": size, "scores": form, "draws": draws},
            simulate,
        )
        for name, (_, weights) in SITUATIONS.items()
        for weight in weights
        for size, form in scale.grid(FORMS)
    ]
