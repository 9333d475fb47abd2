"""Masks regions and plants cues, on as few images as settle the outcome."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from skshortcut.audit import _budget
from skshortcut.audit._edit_effects import measure_edit
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import EditedScores
from skshortcut.audit._settings import Settings, named_injectors
from skshortcut.audit._sources._properties import has_borders
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images, open_images
from skshortcut.interventions._internal import (
    Edit,
    choose_donors,
    mask_border,
    mask_corners,
    mask_outside,
    plant,
    score_edited,
)

# The sample doubles from here. A cue in a twentieth of the images is all but sure to be among them.
INITIAL_SAMPLE_SIZE = 128


def plan_edits(images: Images, labels: np.ndarray, masks: Any, injectors: Any) -> dict[str, Edit]:
    """Return the edits to try, by the name of their cue."""
    first_image = images.first().pixels[0]
    edits = {}
    if has_borders(first_image):
        edits["border (masked)"] = mask_border()
        edits["corners (masked)"] = mask_corners()
    if masks is not None:
        are_volumes = first_image.ndim == 4 and np.ndim(masks) == 4
        if are_volumes:
            masks = np.asarray(masks)[:, None]  # or the depth would be taken for channels
        masks = open_images(masks)
        if len(masks) != len(images):
            raise ValueError(f"There are {len(masks)} masks for {len(images)} images.")
        edits["outside the anatomy (masked)"] = mask_outside(masks)
    for name, injector in named_injectors(injectors).items():
        fitted = clone(injector).set_params(channel_axis=1).fit(images, labels)
        edits[f"{name} (planted)"] = plant(fitted)
    return edits


def doubling_steps(initial_size: int, total: int) -> Iterator[slice]:
    """Yield the images to add at each step, so that the sample doubles until it has them all."""
    stop = 0
    while stop < total:
        start = stop
        stop = max(initial_size, 2 * stop)
        yield slice(start, stop)


def record_edit(
    reader: ModelReader,
    images: Images,
    edit: Edit,
    order: np.ndarray,
    strata: np.ndarray,
    observations: Mapping[str, Observations],
    settings: Settings,
    n_edits: int,
) -> dict[str, EditedScores]:
    """Edit images in this ``order`` until every task's outcome is settled; return them by task."""
    is_usable = np.ones(len(images), dtype=bool) if edit.usable is None else edit.usable
    rows = order[is_usable[order]][: settings.max_images]
    donors = choose_donors(rows, strata)
    steps = list(doubling_steps(INITIAL_SAMPLE_SIZE, len(rows)))
    # The outcome is tested after every step, so the steps share the edit's level.
    level = settings.budget.level(_budget.REGION_AND_CUE_EDITS, n_edits * len(steps))

    outputs_by_step = []
    records: dict[str, EditedScores] = {}
    for step in steps:
        outputs_by_step.append(score_edited(reader, edit, images, rows[step], donors[step]))
        outputs = np.concatenate(outputs_by_step, axis=1)
        outcomes = []
        for name, task in observations.items():
            is_audited, task_rows = task.locate(rows[: step.stop])
            margins = task.margins_of(outputs[:, is_audited])
            n_unusable = int((~is_usable).sum())
            records[name] = EditedScores(edit.design, task_rows, margins, level, n_unusable)
            # Editing stops only where intervals as strict as the test settle the outcome.
            outcome = measure_edit(task, records[name], alpha=level, min_shift=settings.min_shift)
            outcomes.append(outcome)
        if all(outcome.is_settled for outcome in outcomes):
            break
    return records
