"""From a repair's parameters and the arguments of ``fit`` to a ``RepairProblem``."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from skshortcut._runtime import Classes, Meaning, SklearnModel, on_device, placement, unwrap
from skshortcut._stats import join_copies
from skshortcut._utils.devices import resolve_device
from skshortcut._utils.seeds import as_seed
from skshortcut._utils.validation import class_codes, listing, require_labels
from skshortcut.exceptions import DataWarning, InputError, ResultWarning
from skshortcut.features._internal import ModelReader, find_layer
from skshortcut.images import Images
from skshortcut.images._internal import check_feature_count
from skshortcut.repair._cells import Cells, codes_with_blank
from skshortcut.repair._cues import Cues
from skshortcut.repair._doubts import check_repairable
from skshortcut.repair._head import Head, TorchHead
from skshortcut.repair._head_search import find_torch_head
from skshortcut.repair._operating_point import OperatingPoint
from skshortcut.repair._problem import RepairProblem, ScoredImages, read_with_features
from skshortcut.repair._sklearn_head import SklearnHead, find_sklearn_head, own_cut, own_predictions
from skshortcut.repair._training import TrainingSettings

if TYPE_CHECKING:
    from skshortcut.repair._repair import ShortcutRepair

# About this many images show whether the outputs are logits or probabilities.
N_IMAGES_FOR_SCALE = 64


def read_problem(
    repair: ShortcutRepair, X: Any, y: Any, attribute: Any, groups: Any, cue: Any
) -> tuple[RepairProblem, np.ndarray | None]:
    """Check the inputs, and score the images. Also return the patients as the user named them."""
    seed = as_seed(repair.random_state)
    home_device, dtype = placement(unwrap(repair.model))
    reader, images = ModelReader.of(repair, X, repair.model)
    check_feature_count(repair, images, reset=True)
    y = require_labels(None, images.labels(y), len(images), repair)
    groups = images.groups(groups)
    reader.plan(images, repair.layers)
    reader.start(images)

    classes = reader.description.read_classes(y, reader.n_outputs)
    classes.check_threshold(repair._threshold_in_use)
    prior = _read_prior(repair.prevalence, classes)
    labels = class_codes(y, classes.labels)
    absent = np.delete(classes.labels, np.unique(labels))
    if len(absent):
        raise ValueError(f"y has no image of {listing(absent)}, which a repair would unlearn.")
    cues = Cues.read(images, attribute, cue, labels, groups)
    ids, _ = images.survey(repair.verbose)
    cells = Cells(classes.labels, labels, cues.joint, join_copies(ids, groups))
    _check_cells(cells, cues)

    # The hooks that read the head must be on the very module that runs, and not on its original.
    module: Any = on_device(reader.module, resolve_device(repair.device, home_device, dtype))
    reader.description = replace(reader.description, module=module)
    reader.weights = None  # forget the hash of the module that it replaces
    head = _find_head(reader, images)
    outputs, features = read_with_features(reader, head, images)
    meaning = reader.meaning_of(outputs)
    reader.description = replace(reader.description, scale=meaning.scale)
    margins = meaning.margins(outputs)
    check_repairable(meaning, classes, margins, cells)
    values = {name: codes_with_blank(column) for name, column in cues.attributes.items()}
    logits = special.log_expit(margins)
    real = ScoredImages(images, np.arange(len(images)), values, logits, features)

    thresholds = np.zeros(len(classes.labels))
    predicted = logits.argmax(axis=1)
    # A scikit-learn model may carry its own threshold, which only a stated one overrides.
    if isinstance(head, SklearnHead) and hasattr(module.steps[-1], "predict"):
        predicted = class_codes(own_predictions(module.steps[-1], features), classes.labels)
        head = replace(head, cut=own_cut(module.steps[-1], margins, predicted))
        thresholds[1] = head.cut
    if repair._threshold_in_use is not None:
        thresholds = _stated_thresholds(repair, meaning, classes)
        predicted = (logits - thresholds).argmax(axis=1)

    problem = RepairProblem(
        reader=reader,
        meaning=meaning,
        head=head,
        real=real,
        ids=ids,
        cells=cells,
        cues=cues,
        operating_point=OperatingPoint(thresholds, classes.positive, prior, labels, predicted),
        training=_training_settings(repair, reader, head, seed),
        label_noise=repair.label_noise,
        seed=seed,
    )
    return problem, groups


def _read_prior(prevalence: Any, classes: Classes) -> np.ndarray | None:
    """Read ``prevalence`` as a share for each class, in the order of the outputs."""
    if prevalence is None:
        return None
    n_classes = len(classes.labels)
    shares = np.ravel(np.asarray(prevalence, dtype=float))
    if shares.tolist() == [0.5]:  # equally common classes, whichever is positive
        return np.full(n_classes, 1 / n_classes)
    if len(shares) == 1 and classes.positive is not None:
        shares = np.where(np.arange(n_classes) == classes.positive, shares, 1 - shares)
    if len(shares) != n_classes or not shares.min() > 0 or abs(shares.sum() - 1) > 0.01:
        raise InputError(
            "prevalence must be the share of the positive class, which pos_label= names, or a "
            f"share for each of {listing(classes.labels)}; got {prevalence!r}.",
            "prevalence",
            "pos_label",
        )
    return shares


def _check_cells(cells: Cells, cues: Cues) -> None:
    """Say what is missing. No lead stands in for an attribute, since it may be the disease."""
    cells.check_values()
    if cues.is_pointed_at:
        return
    if not cues.attributes:
        warnings.warn(
            "No attribute was given, so images are weighted by the model's errors. That can be "
            "judged by class only, which does not show that a cue is gone. To remove one of "
            "ShortcutFinder's leads, look at its gallery, and pass its column.",
            ResultWarning,
            stacklevel=4,
        )
        return
    shortage = cells.describe_shortage()
    if shortage:
        warnings.warn(shortage, DataWarning, stacklevel=4)


def _find_head(reader: ModelReader, images: Images) -> Head | None:
    if isinstance(reader.module, SklearnModel):
        return find_sklearn_head(reader, images)
    step = 1 + len(images) // N_IMAGES_FOR_SCALE
    some_outputs = reader.read(images.take(slice(None, None, step)))
    return find_torch_head(reader, images, reader.meaning_of(some_outputs))


def _stated_thresholds(repair: ShortcutRepair, meaning: Meaning, classes: Classes) -> np.ndarray:
    """Turn ``threshold`` into the logit that the positive class must exceed the other's by."""
    thresholds = np.zeros(2)
    is_scale_stated = repair.scale is not None
    thresholds[classes.positive] = meaning.cut(
        repair._threshold_in_use, classes, is_stated=is_scale_stated
    )
    return thresholds


def _training_settings(
    repair: ShortcutRepair, reader: ModelReader, head: Head | None, seed: int
) -> TrainingSettings:
    trained_names = None
    if repair.layer is not None:
        trained_names = [_module_path(reader, repair.layer)]
        if isinstance(head, TorchHead):
            trained_names += head.parameter_names
    return TrainingSettings(
        description=reader.description,
        trained_names=trained_names,
        lr=repair.lr,
        max_epochs=repair.max_epochs,
        batch_size=repair.batch_size,
        augment=repair.augment,
        device=repair.device,
        seed=seed,
        verbose=repair.verbose,
    )


def _module_path(reader: ModelReader, layer: str | int) -> str:
    """Find any module by its name, or one of the layers that are read by its name or position."""
    if isinstance(layer, str) and layer in dict(reader.module.named_modules()):
        return layer
    path_by_name = {layer.name: layer.path for layer in reader.layers}
    return path_by_name[find_layer(list(path_by_name), layer)]
