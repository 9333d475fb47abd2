"""The demo: plant a cue, check the data, train a model on it, audit the model, and repair it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.progress import Verbose
from skshortcut._utils.validation import encode_classes
from skshortcut.audit import DatasetAudit, ShortcutAudit, compare_audits
from skshortcut.datasets import load_marked_digits, load_npz, sample_classes, select, split_by_group
from skshortcut.depth import ShortcutLocalizer
from skshortcut.discovery import ShortcutFinder
from skshortcut.discovery._internal import MIN_IMAGES
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import Preprocess, open_images
from skshortcut.injectors import SquareInjector
from skshortcut.repair import ShortcutRepair
from skshortcut.training import TorchClassifier

# The share of each part's images in which the square agrees with the label.
_AGREEMENT = {
    "train": 1.0,
    "repair": 0.7,
    "test": 0.5,
    # Not 0.5, where the shortcut model is at chance and the audit would give no verdict. A repair
    # keeps the sensitivity on images like its own, so the two shares are the same.
    "audit": 0.7,
}
_LEARNING_RATE = 3e-3

# Limits that keep the demo short on a user's data.
_MAX_TRAIN_PER_CLASS = 800
_MAX_TEST_PER_CLASS = 500
_MAX_IMAGE_SIZE = 64


def run_demo(
    data: PathLike | None = None,
    classes: Sequence[Any] | None = None,
    *,
    epochs: int = 8,
    random_state: int = 0,
    verbose: Verbose = True,
) -> Bunch:
    """Train a small ResNet with and without a square, compare the two, and repair the second.

    Parameters
    ----------
    data : path, default=None
        A file for :func:`~skshortcut.datasets.load_npz`. By default
        :func:`~skshortcut.datasets.load_marked_digits`, which needs no download.
        Up to 800 images of a class train and 500 test, at 64 pixels or fewer.
    classes : pair, default=None
        The two classes of ``data``; needed if it has more.
    epochs : int, default=8
        For each model.
    random_state : int, default=0
        Seeds the choice of images, the squares and the training.
    verbose : bool or "auto", default=True
        Show progress.

    Returns
    -------
    Bunch
        The training images' ``data_audit``; the fitted ``localizer``; each model's ``accuracy`` on
        test images where the square ignores the label; ``X_eval``, those images, with the
        ``extractors`` that read them; and ``tied_accuracy``, the shortcut model's where the square
        follows the label. Given 40 images to hold out, also the ``finder`` with its ``gallery``,
        the ``repair``, the ``audit`` and the ``comparison``.
    """
    if data is not None:
        parts = _plant_squares(data, classes, random_state)
    elif classes is not None:
        raise ValueError("classes picks from a data file; pass data as well.")
    else:
        parts = _marked_digits(random_state)
    train = parts["train"]
    test = parts["test"]

    _, height, width = open_images(test.X).first().pixels[0].shape
    is_large = max(height, width) > _MAX_IMAGE_SIZE
    classifier = TorchClassifier(
        lr=_LEARNING_RATE,
        schedule="cosine",
        max_epochs=epochs,
        batch_size=32,
        preprocess=Preprocess(size=_MAX_IMAGE_SIZE) if is_large else None,
        random_state=random_state,
        verbose=verbose,
    )
    # Training always shows its progress. The other steps do so only if they turn out slow.
    step_verbose: Verbose = "auto" if verbose else False

    models = {}
    extractors = {}
    for name, X in [("clean", train.X_plain), ("shortcut", train.X)]:
        models[name] = clone(classifier).fit(X, train.y)
        extractors[name] = LayerFeatureExtractor(models[name], verbose=step_verbose).fit(X, train.y)

    data_audit = DatasetAudit(random_state=random_state, verbose=step_verbose)
    data_audit.fit(train.X, train.y, train.frame[["square"]])
    localizer = ShortcutLocalizer().fit(
        extractors["clean"].transform(test.X), extractors["shortcut"].transform(test.X)
    )
    is_positive = test.y == np.unique(test.y)[1]
    square_agrees = test.frame["square"] == is_positive
    result = Bunch(
        data_audit=data_audit,
        localizer=localizer,
        accuracy={name: model.score(test.X, test.y) for name, model in models.items()},
        tied_accuracy=models["shortcut"].score(test.X[square_agrees], test.y[square_agrees]),
        X_eval=test.X,
        extractors=extractors,
    )
    if len(parts["repair"].y) >= MIN_IMAGES:
        result.update(
            _find_and_repair(
                models["shortcut"], parts["repair"], parts["audit"], random_state, step_verbose
            )
        )
    return result


def _find_and_repair(
    model: TorchClassifier, held_out: Bunch, audited: Bunch, random_state: int, verbose: Verbose
) -> dict[str, Any]:
    """Find the model's cue, repair the model, and audit it before and after.

    Only the audits are told which images have the square.
    """
    options: dict[str, Any] = {"random_state": random_state, "verbose": verbose}
    finder = ShortcutFinder(model, **options).fit(held_out.X, held_out.y, held_out.groups)
    predicted_cue = finder.predict(held_out.X)["cue 1"]

    repair = ShortcutRepair(model, "fine_tune", validate=False, lr=_LEARNING_RATE, **options)
    repair.fit(held_out.X, held_out.y, predicted_cue, held_out.groups)

    square = audited.frame["square"].map({True: "present", False: "absent"})
    audit_before = ShortcutAudit(model, **options).fit(audited.X, audited.y, square)
    audit_after = ShortcutAudit(repair, **options).fit(audited.X, audited.y, square)
    return {
        "finder": finder,
        "gallery": finder.gallery(held_out.X, held_out.y, cues=["cue 1"]),
        "lead_agreement": np.mean(predicted_cue == held_out.frame["square"]),
        "repair": repair,
        "audit": audit_before,
        "comparison": compare_audits(audit_before, audit_after),
    }


def _marked_digits(seed: int) -> dict[str, Bunch]:
    """Return the demo's four parts, from the digits that come with scikit-learn."""
    splits = {"train": "train", "repair": "validation", "test": "test", "audit": "test"}
    return {
        part: load_marked_digits(split, tie=_AGREEMENT[part], random_state=seed)
        for part, split in splits.items()
    }


def _plant_squares(path: PathLike, classes: Sequence[Any] | None, seed: int) -> dict[str, Bunch]:
    """Return the demo's four parts from a user's file, laid out as ``load_marked_digits`` does."""
    train = load_npz(path, "train", classes=classes)
    train = sample_classes(train, _MAX_TRAIN_PER_CLASS, random_state=seed)
    test = load_npz(path, "test", classes=classes)
    test = sample_classes(test, _MAX_TEST_PER_CLASS, random_state=seed)
    labels, _ = encode_classes(train.y)
    if len(labels) != 2:
        raise ValueError(f"The demo takes two classes, and {path} has {len(labels)}. Pick classes.")

    train_part, repair_part = split_by_group(train, 1 / 4, random_state=seed)
    copy_of_test = select(test, slice(None))
    parts = {"train": train_part, "repair": repair_part, "test": test, "audit": copy_of_test}

    rng = np.random.default_rng(seed)
    injector = SquareInjector(random_state=seed).fit(train.X, train.y)
    for name, part in parts.items():
        agrees = rng.random(len(part.y)) < _AGREEMENT[name]
        is_positive = part.y == labels[1]
        has_square = np.where(agrees, is_positive, ~is_positive)
        part.X_plain = part.X
        part.X = injector.inject(part.X_plain, cue=has_square).images
        part.frame["square"] = has_square
    return parts
