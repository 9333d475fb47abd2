"""Your own copy of CheXpert, MIMIC-CXR-JPG, ChestX-ray14 and the COVID-19 collection."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.validation import check_choice, listing
from skshortcut.datasets._files import from_frame, keep_values
from skshortcut.datasets._home import locate
from skshortcut.datasets._labels import parse_labels
from skshortcut.datasets._table import read_table

_GREY: dict[str, Any] = {"channels": 1}  # also for the few files that are RGBA
_NIH_LISTS = {"train": "train_val_list.txt", "test": "test_list.txt"}


def _drain_labels(path: PathLike, key: str, images: pd.Series) -> pd.Series:
    """Look up each image's drain; one that the file lacks is unknown, and not free of drains."""
    table = read_table(path, [key, "Drain"])
    labels = parse_labels(table["Drain"], blank="drop", uncertain=-1).astype(str)
    keys = table.loc[labels.index, key].str.replace(r"^CheXpert[^/]*/", "", regex=True)
    found = images.map(dict(zip(keys, labels, strict=True)))
    if found.isna().all():
        raise ValueError(f"None of the images in {path} is among these, such as {images.iloc[0]}.")
    return found.fillna("")


def _in_batches(folder: Path, files: pd.Series) -> pd.Series:
    """Find patients in the folders of Stanford's download, such as ``... batch 2 (train 1)``."""
    batches = [*folder.glob("*batch*"), *folder.parent.glob("*batch*")]
    patients = (
        found for batch in batches for at in ("", "*/") for found in batch.glob(f"{at}patient*")
    )
    places = {found.name: Path(os.path.relpath(found, folder)).as_posix() for found in patients}
    parts = files.str.extract(r"(patient\d+)(/.*)")
    return (parts[0].map(places) + parts[1]).fillna(files) if places else files


def load_chexpert(
    root: PathLike | None = None,
    *,
    finding: str = "Pneumothorax",
    split: str = "train",
    uncertain: Any = None,
    blank: Any = None,
    frontal_only: bool = True,
    drains: PathLike | None = None,
    table: PathLike | None = None,
    **options: Any,
) -> Bunch:
    """Load CheXpert (Irvin et al., 2019), grouped by patient.

    Parameters
    ----------
    root : path, default=None
        The folder with ``train.csv``, or its parent; the images may lie in Stanford's batch
        folders. By default ``chexpert`` in the data folder.
    finding : str, default="Pneumothorax"
        The column that gives ``y``.
    split : {"train", "validation"}, default="train"
        The authors' split.
    uncertain, blank : "drop", 0 or 1, default=None
        What -1 (uncertain) and an empty cell (not mentioned) mean. You must choose.
    frontal_only : bool, default=True
        Leave out lateral views.
    drains : path, default=None
        A table of ``Path`` and ``Drain``, as by Jiménez-Sánchez et al. (2023), for ``frame.drain``.
    table : path, default=None
        Another split's table, with ``Path`` and the finding, in place of the authors'.
    **options
        As for :func:`load_image_table`.
    """
    check_choice("split", split, ("train", "validation"))
    source = "https://stanfordmlgroup.github.io/competitions/chexpert/"
    path = locate(root, "chexpert", source, "train.csv" if split == "train" else "valid.csv")
    if table is None:
        frame = read_table(path, ["Path", "Frontal/Lateral", finding])
        frame = keep_values(frame, "Frontal/Lateral", "Frontal") if frontal_only else frame
    else:
        frame = read_table(table, ["Path", finding])
        frame = (
            frame[~frame["Path"].str.contains("_lateral.", regex=False)] if frontal_only else frame
        )
    # Paths start with the dataset's folder, which may since have been renamed.
    frame = frame.assign(
        file=frame["Path"].str.replace(r"^CheXpert[^/]*/", "", regex=True),
        patient=frame["Path"].str.extract(r"(patient\d+)", expand=False).fillna(""),
    )
    if drains is not None:
        frame["drain"] = _drain_labels(drains, "Path", frame["file"])
    frame["file"] = _in_batches(path.parent, frame["file"])
    labels = parse_labels(frame[finding], blank=blank, uncertain=uncertain)
    return from_frame(frame, labels, path.parent, "file", group="patient", **_GREY | options)


def load_mimic_cxr(
    root: PathLike | None = None,
    *,
    finding: str = "Pneumonia",
    split: str | None = "train",
    uncertain: Any = None,
    blank: Any = None,
    frontal_only: bool = True,
    labeler: str = "chexpert",
    **options: Any,
) -> Bunch:
    """Load MIMIC-CXR-JPG (Johnson et al., 2019), grouped by patient.

    Parameters
    ----------
    root : path, default=None
        Holds ``files`` and the tables. By default ``mimic-cxr-jpg`` in the data folder.
    finding : str, default="Pneumonia"
        The column that gives ``y``. Images of a study without any labels are left out.
    split : {"train", "validation", "test"} or None, default="train"
        The authors' split, or all.
    uncertain, blank : "drop", 0 or 1, default=None
        What -1 (uncertain) and an empty cell (not mentioned) mean. You must choose.
    frontal_only : bool, default=True
        Keep PA and AP views only.
    labeler : {"chexpert", "negbio"}, default="chexpert"
        Whose reading of the reports to use.
    **options
        As for :func:`load_image_table`.
    """
    check_choice("split", split, ("train", "validation", "test", None))
    check_choice("labeler", labeler, ("chexpert", "negbio"))

    def find(part: str) -> Any:
        name, source = f"mimic-cxr-2.0.0-{part}.csv", "https://physionet.org/content/mimic-cxr-jpg/"
        return locate(root, "mimic-cxr-jpg", source, f"{name}.gz", name)

    study = ["subject_id", "study_id"]
    frame = read_table(find("metadata"), ["dicom_id", *study, "ViewPosition"])
    frame = frame[frame["ViewPosition"].isin(["PA", "AP"])] if frontal_only else frame
    if split is not None:
        splits = read_table(find("split"), ["dicom_id", "split"])
        splits = keep_values(splits, "split", "validate" if split == "validation" else split)
        frame = frame[frame["dicom_id"].isin(splits["dicom_id"])]
    findings = read_table(find(labeler), [*study, finding]).set_index(study)
    frame = frame.join(findings, on=study, how="inner", validate="many_to_one")
    subject = frame["subject_id"]
    folders = "files/p" + subject.str[:2] + "/p" + subject + "/s" + frame["study_id"]
    frame = frame.assign(file=folders + "/" + frame["dicom_id"] + ".jpg")
    labels = parse_labels(frame[finding], blank=blank, uncertain=uncertain)
    folder = find("metadata").parent
    return from_frame(frame, labels, folder, "file", group="subject_id", **_GREY | options)


def load_nih(
    root: PathLike | None = None,
    *,
    finding: str = "Pneumothorax",
    split: str | None = None,
    drains: PathLike | None = None,
    **options: Any,
) -> Bunch:
    """Load NIH ChestX-ray14 (Wang et al., 2017), grouped by patient.

    Parameters
    ----------
    root : path, default=None
        Holds ``Data_Entry_2017_v2020.csv`` (or an older table, or Kaggle's sample), and ``images``
        or ``images_001/images`` and so on. By default ``nih`` in the data folder.
    finding : str, default="Pneumothorax"
        ``y`` is 1 for images with this finding.
    split : {"train", "test"} or None, default=None
        By the authors' lists, or all.
    drains : path, default=None
        A table of ``Image Index`` and ``Drain``, such as NEATX, for ``frame.drain``. That is
        missing, not 0, for images that the table lacks.
    **options
        As for :func:`load_image_table`.
    """
    check_choice("split", split, (*_NIH_LISTS, None))
    source = "https://nihcc.app.box.com/v/ChestXray-NIHCC"
    tables = ("Data_Entry_2017_v2020.csv*", "Data_Entry_2017.csv*", "sample_labels.csv")
    path = locate(root, "nih", source, *tables)
    frame = read_table(path, ["Image Index", "Finding Labels", "Patient ID"])
    frame = frame.rename(columns={"Patient Gender": "Patient Sex"})
    findings = frame["Finding Labels"].str.split("|").map(set)
    if finding not in (known := set().union(*findings)):
        raise ValueError(f"finding must be one of {listing(sorted(known), 20)}; got {finding!r}.")
    if split is not None:
        listed = (
            locate(path.parent, "nih", source, _NIH_LISTS[split]).read_text("utf-8-sig").split()
        )
        frame = frame[frame["Image Index"].isin(listed)]
    names = frame["Image Index"]
    on_disk = {
        file.name: file.relative_to(path.parent).as_posix()
        for pattern in ("*/images/*.png", "images/*.png")
        for file in path.parent.glob(pattern)
    }
    # Some copies pad the ids with zeros and write ages as 060Y, or in months or days.
    frame = frame.assign(file=names.map(on_disk).fillna("images/" + names))
    frame["Patient ID"] = frame["Patient ID"].str.replace(r"^0+(?=\d)", "", regex=True)
    if "Patient Age" in frame:
        age = frame["Patient Age"].str.extract(r"(\d+)([YMD]?)")
        years = age[0].astype(float) / age[1].map({"M": 12, "D": 365.25}).fillna(1)
        frame["Patient Age"] = years.map("{:.4g}".format).replace("nan", "")
    if drains is not None:
        frame["drain"] = _drain_labels(drains, "Image Index", names)
    labels = findings[frame.index].map(lambda found: int(finding in found))
    return from_frame(frame, labels, path.parent, "file", group="Patient ID", **_GREY | options)


def load_covid(
    root: PathLike | None = None,
    *,
    views: Sequence[str] = ("PA", "AP", "AP Supine"),
    **options: Any,
) -> Bunch:
    """Load the X-rays of the COVID-19 Image Data Collection (Cohen et al.): 1 is COVID-19.

    Images whose finding is still to be filled in are left out. Each has its own ``frame.license``.

    Parameters
    ----------
    root : path, default=None
        Holds ``metadata.csv``. By default ``covid-chestxray-dataset`` in the data folder.
    views : sequence of str, default=("PA", "AP", "AP Supine")
        The views to keep.
    **options
        As for :func:`load_image_table`.
    """
    source = "https://github.com/ieee8023/covid-chestxray-dataset"
    path = locate(root, "covid-chestxray-dataset", source, "metadata.csv")
    frame = read_table(path, ["patientid", "finding", "view", "modality", "folder", "filename"])
    frame = frame[(frame["modality"] == "X-ray") & frame["view"].isin(views)]
    frame = frame[~frame["finding"].isin(["", "todo", "Unknown"])]
    frame = frame.assign(file=frame["folder"] + "/" + frame["filename"])
    labels = frame["finding"].str.contains("COVID-19").astype(int)
    return from_frame(frame, labels, path.parent, "file", group="patientid", **_GREY | options)
