"""The cues and the training of Boland et al. (2024)."""

from collections.abc import Mapping
from typing import NamedTuple

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job
from skshortcut.experiments._pretrained import WEIGHTS
from skshortcut.experiments.boland._data import background_splits, clean_splits, planted_splits
from skshortcut.injectors import BaseInjector, CurveInjector, SquareInjector

CONSTANT_SQUARE = "square (constant)"
RANDOM_SQUARE = "square (random)"
COMPLEX_OBJECT = "complex object"
# From the simplest cue to the most complex.
PLANTED_CUES = {
    CONSTANT_SQUARE: SquareInjector("constant"),
    RANDOM_SQUARE: SquareInjector("random"),
    COMPLEX_OBJECT: CurveInjector(),
}

# The fewest epochs in which the small preset learns the faintest cue.
_SHORTEST_EPOCHS = {"waterbirds": 2, "isic": 6, "chexpert": 12}
# These architectures need twice as many.
_SLOW_LEARNERS = ("vgg16", "inception_v3")
# The most training images that the small preset's probes take their neighbours from.
_SMALL_MAX_REFERENCE = 1000


class ShortRun(NamedTuple):
    """How the small preset trains a model."""

    epochs: int
    batch_size: int = 32
    image_size: int = 64


def _shortest_run(dataset: str, model: str) -> ShortRun:
    epochs = _SHORTEST_EPOCHS[dataset]
    if model in _SLOW_LEARNERS:
        epochs *= 2
    return ShortRun(epochs)


def clean_and_shortcut_jobs(
    scale: Scale,
    dataset: str,
    model: str,
    optimizer: str,
    lr: float,
    seed: int = 0,
    *,
    momentum: float = 0.9,
    injectors: Mapping[str, BaseInjector] = PLANTED_CUES,
    short_run: ShortRun | None = None,
) -> list[Job]:
    """Return the job of a clean model, and then one for each cue, all with the same settings.

    Each test set is named after its cue. A shortcut model is tested on its own cue, and the clean
    model, whose tag ``cue`` is ``"none"``, on every cue. Waterbirds also has the cue
    ``"background"``.
    """
    if short_run is None:
        short_run = _shortest_run(dataset, model)
    image_size = scale.size(short_run.image_size, 224)

    splits_by_cue = {"none": clean_splits(scale, dataset, image_size)}
    if dataset == "waterbirds":
        splits_by_cue["background"] = background_splits(scale, image_size)
    for cue, injector in injectors.items():
        splits_by_cue[cue] = planted_splits(scale, dataset, image_size, injector)
    test_sets = {cue: splits["test"] for cue, splits in splits_by_cue.items() if cue != "none"}

    settings = {
        "optimizer": optimizer,
        "lr": lr,
        "momentum": momentum if optimizer == "sgd" else 0.0,  # AdamW ignores it
        "random_state": seed,
        "augment": "rotation",
        "balance": dataset != "waterbirds",
    }
    training = scale.training(
        model,
        small={**settings, "max_epochs": short_run.epochs, "batch_size": short_run.batch_size},
        paper={**settings, "max_epochs": 100, "early_stopping": True},
    )
    # VGG16 has no stem that shrinks its input, so the small preset does that for it.
    input_size = 32 if model == "vgg16" and scale.is_small else None
    is_in_figures = model == "resnet34" and optimizer == "sgd" and lr == 0.01 and seed == 0
    tags = {"dataset": dataset, "model": model, "optimizer": optimizer, "lr": lr, "seed": seed}

    jobs = []
    for cue, splits in splits_by_cue.items():
        is_clean = cue == "none"
        job = Job(
            tags={**tags, "cue": cue},
            train=splits["train"],
            validation=splits.get("validation"),
            tests=test_sets if is_clean else {cue: test_sets[cue]},
            training=training,
            size=input_size,
            paper="boland",
            maps=is_in_figures and not is_clean,
            pretrained=scale.is_small and model in WEIGHTS,
            probe={"max_reference": _SMALL_MAX_REFERENCE} if scale.is_small else {},
        )
        jobs.append(job)
    return jobs
