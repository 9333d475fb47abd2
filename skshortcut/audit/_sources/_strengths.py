"""The strengths of a finished audit's leads, in its own images or in others."""

from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.progress import progress
from skshortcut.audit._pipeline import AuditResult
from skshortcut.audit._sources._model import ModelSource
from skshortcut.audit._sources._reading import read_images

# The layers' summaries take tens of kilobytes for an image, so only this many are held at once.
IMAGES_AT_ONCE = 2000


def lead_strengths(result: AuditResult, source: ModelSource, X: Any = None) -> pd.DataFrame:
    """Return each lead's strength in each image of ``X``, as ``ShortcutFinder.transform`` does.

    By default the images are the audit's, and those that it searched are not read again.
    """
    reader = source._reader
    images = source._images if X is None else reader.description.open(X)
    layers = result.evidence.examination.layers
    if layers is None or not layers.leads.leads:
        return pd.DataFrame(index=range(len(images)))

    leads = layers.leads.leads
    strengths = np.zeros((len(images), len(leads)))
    new_rows = np.arange(len(images))
    if X is None:
        searched_rows = result.evidence.observations.rows[layers.rows]
        strengths[searched_rows] = layers.leads.strengths
        new_rows = np.setdiff1d(new_rows, searched_rows)

    starts = range(0, len(new_rows), IMAGES_AT_ONCE)
    for start in progress(starts, label="Measuring leads", verbose=reader.verbose):
        rows = new_rows[start : start + IMAGES_AT_ONCE]
        summaries = read_images(reader, images.take(rows), summarise=True).summaries
        for column, lead in enumerate(leads.values()):
            strengths[rows, column] = lead.strength(summaries[lead.layer])
    return pd.DataFrame(strengths, columns=list(leads))
