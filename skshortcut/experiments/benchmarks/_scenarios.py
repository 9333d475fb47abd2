"""Random scenarios: a study's patients, sites and labels, and a cue that a model may read.

One seed gives one scenario. Rules are developed on one range of seeds and reported on another, so
that a reported rate is not a rate on the cases that shaped the rules.

Each later step draws from ``default_rng([seed, stream])``, with a stream number of its own, so that
its draws do not depend on those of the other steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

FIRST_REPORTED_SEED = 1_000_000  # lower seeds are for development

ARCHITECTURES = ("residual", "plain", "max pooling", "pretrained head")
TASKS = ("T-shirt or shirt", "pullover or coat", "airplane or automobile")
CUES = ("tint", "gamma", "blur", "noise", "ripples", "frame", "fixed mark", "moving mark")
# How the cue appeared in training, and the probability of each.
EXPOSURES = {"correlated": 0.7, "uncorrelated": 0.15, "absent": 0.15}


@dataclass(frozen=True)
class Scenario:
    """Everything that is drawn about one study.

    Attributes
    ----------
    architecture, task : str
        The network, and the two classes that it tells apart.
    cue : str
        The kind of cue. About half of the sites, called the *marked* sites, put it on their images.
    cue_size : float
        From 0 for the faintest or smallest cue of its kind to 1 for the strongest.
    cue_frequency : float
        The share of the marked sites' images that have the cue.
    correlation : float
        The share of ill patients at marked sites, and of healthy patients at the others.
    exposure : str
        Whether, in training, the cue was correlated with the label, uncorrelated, or absent.
    prevalence : float
        The share of patients who are truly ill.
    case_mix : float
        The log odds of being at a marked site that one standard deviation of severity adds.
    label_noise : float
        The share of patients whose recorded label is wrong.
    separation, reliance : float
        For simulated scores: how far the disease and the cue move the score, in standard deviations
        within a label.
    """

    seed: int
    architecture: str
    task: str
    cue: str
    cue_size: float
    cue_frequency: float
    correlation: float
    exposure: str
    prevalence: float
    case_mix: float
    label_noise: float
    n_sites: int
    n_images: int
    images_per_patient: int
    separation: float
    reliance: float


@dataclass(frozen=True)
class Cohort:
    """Arrays with an entry for each image. An audit is given only the last three."""

    is_ill: np.ndarray
    is_marked_site: np.ndarray
    has_cue: np.ndarray
    labels: np.ndarray
    sites: np.ndarray
    patients: np.ndarray


def draw_scenario(seed: int) -> Scenario:
    """Draw every setting independently of the others."""
    rng = np.random.default_rng(seed)

    def half_the_time(usual: float, low: float, high: float) -> float:
        return float(rng.choice([usual, rng.uniform(low, high)]))

    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    exposure = str(rng.choice(list(EXPOSURES), p=list(EXPOSURES.values())))
    reliance = rng.uniform(0, 4)
    return Scenario(
        seed=seed,
        architecture=str(rng.choice(ARCHITECTURES)),
        task=str(rng.choice(TASKS)),
        cue=str(rng.choice(CUES)),
        cue_size=rng.uniform(),
        cue_frequency=half_the_time(1.0, 0.25, 1.0),
        correlation=rng.triangular(0.5, 0.95, 0.98),
        exposure=exposure,
        prevalence=log_uniform(0.08, 0.5),
        case_mix=half_the_time(0.0, 0.0, 1.5),
        label_noise=half_the_time(0.0, 0.0, 0.05),
        n_sites=int(half_the_time(2, 2, 41)),
        n_images=int(log_uniform(150, 6000)),
        images_per_patient=int(half_the_time(1, 1, 5)),
        separation=rng.uniform(1, 3),
        reliance=reliance if exposure == "correlated" else 0.0,
    )


def draw_cohort(
    scenario: Scenario, is_ill: np.ndarray, severity: np.ndarray, rng: np.random.Generator
) -> Cohort:
    """Send patients to sites, record their labels, and choose the images that have the cue.

    ``is_ill`` and ``severity`` have one entry for each patient, who has one image here.
    """
    n_patients = len(is_ill)
    log_odds = np.where(is_ill, 1, -1) * special.logit(scenario.correlation)
    log_odds += scenario.case_mix * severity
    is_marked_site = rng.random(n_patients) < special.expit(log_odds)

    # Sites have unequal sizes, and their numbers say nothing of whether they are marked.
    sites = np.zeros(n_patients, dtype=int)
    unmarked_numbers, marked_numbers = np.array_split(rng.permutation(scenario.n_sites), 2)
    for numbers, rows in ((unmarked_numbers, ~is_marked_site), (marked_numbers, is_marked_site)):
        shares = rng.dirichlet(np.full(len(numbers), 2))
        sites[rows] = rng.choice(numbers, size=rows.sum(), p=shares)

    is_mislabelled = rng.random(n_patients) < scenario.label_noise
    return Cohort(
        is_ill=is_ill,
        is_marked_site=is_marked_site,
        has_cue=is_marked_site & (rng.random(n_patients) < scenario.cue_frequency),
        labels=(is_ill ^ is_mislabelled).astype(int),
        sites=sites,
        patients=np.arange(n_patients),
    )


def simulate_scores(
    scenario: Scenario, n_images: int, rng: np.random.Generator
) -> tuple[Cohort, np.ndarray]:
    """Draw a cohort, and the logits that its images would get if none had the cue.

    Half of the variance within a label is the patient's severity, and half is the image's noise.
    """
    n_patients = n_images // scenario.images_per_patient
    is_ill = rng.random(n_patients) < scenario.prevalence
    severity = rng.normal(size=n_patients)
    by_patient = draw_cohort(scenario, is_ill, severity, rng)

    patients = np.repeat(np.arange(n_patients), scenario.images_per_patient)
    cohort = Cohort(**{name: values[patients] for name, values in vars(by_patient).items()})
    variation = (severity[patients] + rng.normal(size=len(patients))) / np.sqrt(2)
    return cohort, scenario.separation * (cohort.is_ill - 0.5) + variation


def add_reliance(scenario: Scenario, logits: np.ndarray, has_cue: np.ndarray | bool) -> np.ndarray:
    """Return the logits of the simulated model that reads the cue.

    They are centred, so that the threshold of zero still suits the model.
    """
    return logits + scenario.reliance * (np.asarray(has_cue) - scenario.cue_frequency / 2)
