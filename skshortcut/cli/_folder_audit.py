"""The audit of a folder's own data, which goes on the page of the model's audit."""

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
    copies : DataFrame
        The pairs of copies, for ``copies.csv``.
    X_train : images or None
        What the model's audit is to take for training images, and so leave out.
    """

    sentences: list[str]
    copies: pd.DataFrame
    X_train: Any


def audit_folder(
    arguments: argparse.Namespace, data: Bunch, train: Bunch | None, names: dict[str, Any]
) -> FolderAudit:
    """Audit the data. The audited images come first, so a pair's rows are those of images.csv."""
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
        # The training images are not read again: of all of them, only these can match. The last
        # one is there because an audit takes no empty set.
        rows = _copied_from_training(audit.copies_, len(data.y), len(images))
        X_train = images.take([*rows, len(images) - 1])
    return FolderAudit(sentences, copies_by_line(arguments, cells, audit.copies_), X_train)


def _copied_from_training(copies: pd.DataFrame, n_audited: int, n_images: int) -> np.ndarray:
    """Return the audited rows that are linked to a training image by a chain of copies."""
    links = (np.ones(len(copies)), (copies["row"].to_numpy(int), copies["other"].to_numpy(int)))
    _, sets = connected_components(coo_array(links, shape=(n_images, n_images)), directed=False)
    return np.flatnonzero(np.isin(sets[:n_audited], sets[n_audited:]))
