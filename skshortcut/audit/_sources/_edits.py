"""Planting the injectors' cues, on no more images than it takes to settle each outcome."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from skshortcut.audit import _budget
from skshortcut.audit._edit_effects import measure_edit
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import EditedScores
from skshortcut.audit._settings import Settings, named_injectors
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.interventions._internal import Edit, plant, score_edited

# The sample doubles from this size. An effect on 5% of the images is then missed once in 700 times.
INITIAL_SAMPLE_SIZE = 128


def plan_edits(images: Images, labels: np.ndarray, injectors: Any) -> dict[str, Edit]:
    """Return the edits to try, by the name of their cue."""
    edits = {}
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
    observations: Mapping[str, Observations],
    settings: Settings,
    n_edits: int,
) -> dict[str, EditedScores]:
    """Edit images in this ``order`` until every task's outcome is settled; return them by task."""
    rows = order[: settings.max_images]
    steps = list(doubling_steps(INITIAL_SAMPLE_SIZE, len(rows)))
    # The outcome is tested after every step, so the steps share the edit's level.
    level = settings.budget.level(_budget.REGION_AND_CUE_EDITS, n_edits * len(steps))

    outputs_by_step = []
    records: dict[str, EditedScores] = {}
    for step in steps:
        outputs_by_step.append(score_edited(reader, edit, images, rows[step]))
        outputs = np.concatenate(outputs_by_step, axis=1)
        outcomes = []
        for name, task in observations.items():
            is_audited, task_rows = task.locate(rows[: step.stop])
            margins = task.margins_of(outputs[:, is_audited])
            records[name] = EditedScores(edit.design, task_rows, margins, level)
            # Editing stops only where intervals as strict as the test settle the outcome.
            outcome = measure_edit(task, records[name], alpha=level, min_shift=settings.min_shift)
            outcomes.append(outcome)
        if all(outcome.is_settled for outcome in outcomes):
            break
    return records
