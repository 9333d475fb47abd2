"""The audit of a folder's images, whose findings are shown in the report on the model."""

import argparse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils import Bunch

from skshortcut.cli._audit_data import copies_by_line
from skshortcut.cli._folder import PART_COLUMN
from skshortcut.cli._model import bags_option
from skshortcut.datasets._internal import join_files


class FolderAudit(NamedTuple):
    """What was found in the audited images and the training images together.

    Attributes
    ----------
    sentences : list of str
        The findings, for the report.
    copies : DataFrame
        The pairs of copies, for ``copies.csv``.
    X_train : images or None
        The images to give the model's audit as ``X_train``, so that it leaves their copies out.
    """

    sentences: list[str]
    copies: pd.DataFrame
    X_train: Any


def audit_folder(
    arguments: argparse.Namespace, data: Bunch, train: Bunch | None, names: dict[str, Any]
) -> FolderAudit:
    """Audit the held-out images in ``data`` together with the training images, if there are any.

    The held-out images come first, so a pair's rows are those of images.csv. ``names`` is from
    ``report_names``.
    """
    from skshortcut.audit import DatasetAudit  # which imports torch

    parts = [data] if train is None else [data, train]
    images = join_files([part.X for part in parts])
    cells = pd.concat([part.text for part in parts])
    labels = [part.y for part in parts]
    y = pd.concat(labels, ignore_index=True) if arguments.labels else np.concatenate(labels)
    groups = None if data.groups is None else np.concatenate([part.groups for part in parts])
    split = None if train is None else cells[PART_COLUMN].to_numpy()

    audit = DatasetAudit(**bags_option(arguments)).fit(images, y, groups=groups, split=split)
    sentences = audit.summary(class_names=names["class_names"])["found"]
    X_train = None
    if train is not None:
        # To avoid reading all training images again, pass the audited images that have a copy among
        # them. One training image is added, because an audit refuses an empty X_train.
        rows = _copied_from_training(audit.copies_, len(data.y), len(images))
        one_training_row = len(images) - 1
        X_train = images.take([*rows, one_training_row])
    return FolderAudit(sentences, copies_by_line(arguments, cells, audit.copies_), X_train)


def _copied_from_training(copies: pd.DataFrame, n_audited: int, n_images: int) -> np.ndarray:
    """Return the audited rows that are linked to a training image by a chain of copies."""
    links = (np.ones(len(copies)), (copies["row"].to_numpy(int), copies["other"].to_numpy(int)))
    graph = coo_array(links, shape=(n_images, n_images))
    _, components = connected_components(graph, directed=False)
    return np.flatnonzero(np.isin(components[:n_audited], components[n_audited:]))
