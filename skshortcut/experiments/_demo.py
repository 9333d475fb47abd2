"""The whole job in one call: plant a cue, check the data, audit the model, and repair it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.progress import Verbose
from skshortcut._utils.validation import encode_classes
from skshortcut.audit import DatasetAudit, ShortcutAudit, compare_audits
from skshortcut.datasets import load_marked_digits, load_npz, sample_classes, select, split_by_group
from skshortcut.depth import ShortcutLocalizer
from skshortcut.discovery import ShortcutFinder
from skshortcut.discovery._internal import FEWEST_IMAGES
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import Preprocess, open_images
from skshortcut.injectors import SquareInjector
from skshortcut.repair import ShortcutRepair
from skshortcut.training import TorchClassifier

# Each part's split, and how often its square agrees with the label. The audit gets a hospital's
# usual mix, since where the square says nothing this model is at chance, and gets no verdict.
_PARTS = [("train", 1.0), ("validation", 0.7), ("test", 0.5), ("test", 0.8)]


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
    train, held, test, audited = _splits(data, classes, random_state)
    is_large = max(open_images(test.X).first().pixels[0].shape[1:]) > 64
    options: dict[str, Any] = {"random_state": random_state, "verbose": verbose and "auto"}
    template = TorchClassifier(
        lr=3e-3,
        schedule="cosine",
        max_epochs=epochs,
        batch_size=32,
        preprocess=Preprocess(size=64) if is_large else None,
        random_state=random_state,
        verbose=verbose,
    )
    models, extractors = {}, {}
    for name, X in {"clean": train.X_plain, "shortcut": train.X}.items():
        models[name] = clone(template).fit(X, train.y)
        extractors[name] = LayerFeatureExtractor(models[name], verbose=options["verbose"]).fit(
            X, train.y
        )
    is_tied = test.frame["square"] == (test.y == np.unique(test.y)[1])
    found = Bunch(
        data_audit=DatasetAudit(**options).fit(train.X, train.y, train.frame[["square"]]),
        localizer=ShortcutLocalizer().fit(*(e.transform(test.X) for e in extractors.values())),
        accuracy={name: model.score(test.X, test.y) for name, model in models.items()},
        tied_accuracy=models["shortcut"].score(test.X[is_tied], test.y[is_tied]),
        X_eval=test.X,
        extractors=extractors,
    )
    if len(held.y) >= FEWEST_IMAGES:
        found.update(_name_and_repair(models["shortcut"], held, audited, options))
    return found


def _name_and_repair(
    model: Any, held: Bunch, test: Bunch, options: dict[str, Any]
) -> dict[str, Any]:
    """The finder and the repair are not told of the square. Only their judge is."""
    finder = ShortcutFinder(model, **options).fit(held.X, held.y, held.groups)
    lead = finder.predict(held.X)["cue 1"]
    repair = ShortcutRepair(model, "fine_tune", validate=False, lr=3e-3, **options)
    repair.fit(held.X, held.y, lead, held.groups)
    square = test.frame["square"].map({True: "present", False: "absent"})
    before, after = (
        ShortcutAudit(side, **options).fit(test.X, test.y, square) for side in (model, repair)
    )
    return {
        "finder": finder,
        "gallery": finder.gallery(held.X, held.y, cues=["cue 1"]),
        "lead_agreement": np.mean(lead == held.frame["square"]),
        "repair": repair,
        "audit": before,
        "comparison": compare_audits(before, after),
    }


def _splits(data: PathLike | None, classes: Sequence[Any] | None, seed: int) -> list[Bunch]:
    """Return images to train on, to repair with, to test on and to audit."""
    if data is None:
        if classes is not None:
            raise ValueError("classes picks from a data file; pass data as well.")
        return [load_marked_digits(name, tie=tie, random_state=seed) for name, tie in _PARTS]
    train, test = (
        sample_classes(load_npz(data, split, classes=classes), most, random_state=seed)
        for split, most in (("train", 800), ("test", 500))
    )
    if len(found := encode_classes(train.y)[0]) != 2:
        raise ValueError(f"The demo takes two classes, and {data} has {len(found)}. Pick classes.")
    parts = [*split_by_group(train, 1 / 4, random_state=seed), test, select(test, slice(None))]
    rng = np.random.default_rng(seed)
    square = SquareInjector(random_state=seed).fit(train.X, train.y)
    for part, (_, tie) in zip(parts, _PARTS, strict=True):
        has_square = (rng.random(len(part.y)) < tie) == (part.y == found[1])
        part.update(X_plain=part.X, X=square.inject(part.X, cue=has_square).images)
        part.frame["square"] = has_square
    return parts
