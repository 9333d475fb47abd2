"""Faults in a list of files that would pass for a result: repeats, mangled ids, uneven scales."""

import posixpath
import warnings

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.validation import listing
from skshortcut.exceptions import DataWarning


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
    """Refuse patients that a spreadsheet has merged, and warn of one that may be written twice."""
    ids = cells.drop_duplicates()
    if (rounded := ids.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+")).any():
        raise ValueError(
            f"Column {cells.name!r} holds {listing(ids[rounded], 3)}: a spreadsheet has rounded "
            "these identifiers, which merges patients. Export the column again, as text."
        )
    plain = ids.str.casefold().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    if (alike := plain.duplicated(keep=False)).any():
        warnings.warn(
            f"Column {cells.name!r} holds {listing(ids[plain[alike].sort_values().index])}, which "
            "count as different patients. Write each patient in one way.",
            DataWarning,
            stacklevel=4,
        )


def warn_of_ranges(report: pd.DataFrame, bit_depth: int | None) -> None:
    """Warn of files that seem not to run from 0 to 1, given ``ImageFiles.inspect``'s report."""
    is_volume = report["path"].astype(str).str.lower().str.endswith((".nii", ".nii.gz"))
    is_narrow = report[["peak", "span"]].apply(lambda v: v.between(1e-9, 1 / 16)).any(axis=1)
    doubts = {
        "use only a sixteenth of their range. If they hold 12 bits in a 16-bit file, pass "
        "bit_depth=12; for DICOM, pass window=.": is_narrow & (bit_depth is None),
        "hold floats above 1, which are not scaled as other files are. Save them from 0 to 1, or "
        "scale them all in preprocess.": (report["peak"] > 1.001) & ~is_volume,
    }
    for text, found in doubts.items():
        if found.any():
            first = report["path"][found].iloc[0]
            warnings.warn(
                f"{found.sum()} of {len(report)} images, such as {first}, {text}",
                DataWarning,
                stacklevel=4,
            )


def warn_of_turns(report: pd.DataFrame) -> None:
    """Warn of files that were turned, since the model may have learned them as they are stored."""
    if (turned := report["turned"]).any():
        warnings.warn(
            f"{turned.sum()} of {len(report)} files, such as {report['path'][turned].iloc[0]}, "
            "were turned as their EXIF or NIfTI orientation says. If the model was trained on the "
            "stored pixels, pass orient=False; if not, orient=True silences this.",
            DataWarning,
            stacklevel=4,
        )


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
