"""Faults in a list of files that would pass for a result: repeats, mangled ids and uneven loss."""

import posixpath
import warnings

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.validation import as_groups, listing
from skshortcut.exceptions import DataWarning, UnreadableFilesError


def check_repeats(names: pd.Series, labels: pd.Series) -> None:
    """Refuse one file with two labels, and warn of one that is listed twice."""
    names = names.str.replace("\\", "/").map(posixpath.normpath)
    repeated = names.duplicated(keep=False)
    n_labels = labels[repeated].groupby(names[repeated]).nunique()
    if (n_labels > 1).any():
        raise ValueError(
            f"{listing(n_labels.index[n_labels > 1])} are listed more than once, with different "
            "labels. Keep one row for each image."
        )
    if repeated.any():
        warnings.warn(
            f"{listing(n_labels.index)} are listed more than once.", DataWarning, stacklevel=4
        )


def check_identifiers(cells: pd.Series) -> None:
    """Refuse patients that a spreadsheet has merged, and one that is written in two ways."""
    ids = cells.drop_duplicates()
    if (rounded := ids.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+")).any():
        raise ValueError(
            f"Column {cells.name!r} holds {listing(ids[rounded], 3)}: a spreadsheet has rounded "
            "these identifiers, which merges patients. Export the column again, as text."
        )
    as_groups(ids, len(ids), f"Column {cells.name!r}")


def warn_of_skipped(data: Bunch, unreadable: np.ndarray, site: str | None) -> None:
    """Count the files that were left out, by label and site."""
    cells = pd.DataFrame({"label": data.y} | ({"site": data.frame[site]} if site else {}))
    counts = cells.assign(skipped=unreadable).groupby(list(cells), dropna=False)["skipped"]
    warnings.warn(
        f"Skipped {unreadable.sum()} unreadable files, which are listed in .skipped. Uneven loss "
        f"can tie a site to a label:\n{counts.agg(skipped='sum', of='size').to_string()}",
        DataWarning,
        stacklevel=4,
    )


def check_masks(report: pd.DataFrame, column: str, *, may_skip: bool) -> None:
    """Go on without some masks only on request, since one site may lack them all."""
    is_absent, subject = report["fault"] != "", f"masks of column {column!r}"
    if is_absent.all() or (is_absent.any() and not may_skip):
        advice = "Check root=." if is_absent.all() else "on_error='skip' does without them."
        raise UnreadableFilesError(report, f"They are the {subject}. {advice}")
    if is_absent.any():
        warnings.warn(
            f"{is_absent.sum()} {subject} are blank or unreadable, and count as empty.",
            DataWarning,
            stacklevel=4,
        )
