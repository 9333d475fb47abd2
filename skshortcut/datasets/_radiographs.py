"""Loaders for the user's own copy of CheXpert, MIMIC-CXR, ChestX-ray14 and the COVID-19 X-rays.

They ask for one channel by default, because a few of the files are stored in colour.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.validation import check_choice, listing
from skshortcut.datasets._files import keep_values, load_listed_images
from skshortcut.datasets._home import find_dataset_file
from skshortcut.datasets._labels import UNCERTAIN, parse_labels
from skshortcut.datasets._table import read_table

CHEXPERT_URL = "https://stanfordmlgroup.github.io/competitions/chexpert/"
MIMIC_URL = "https://physionet.org/content/mimic-cxr-jpg/"
NIH_URL = "https://nihcc.app.box.com/v/ChestXray-NIHCC"
COVID_URL = "https://github.com/ieee8023/covid-chestxray-dataset"

CHEXPERT_TABLES = {"train": "train.csv", "validation": "valid.csv"}
MIMIC_SPLIT_NAMES = {"train": "train", "validation": "validate", "test": "test"}
NIH_TABLES = ("Data_Entry_2017_v2020.csv*", "Data_Entry_2017.csv*", "sample_labels.csv")
NIH_SPLIT_LISTS = {"train": "train_val_list.txt", "test": "test_list.txt"}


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
    """Load your copy of CheXpert (Irvin et al., 2019).

    Parameters
    ----------
    root : path, default=None
        The folder with ``train.csv``, or its parent. The images may lie in the batch folders of
        Stanford's download. By default, it is ``chexpert`` in the data folder.
    finding : str, default="Pneumothorax"
        The column that gives ``y``.
    split : {"train", "validation"}, default="train"
        The authors' split to load.
    uncertain : "drop", 0 or 1, default=None
        The class of images labelled -1 (uncertain), or ``"drop"`` to leave them out. It is required
        if there are any.
    blank : "drop", 0 or 1, default=None
        The same for images with an empty label, whose report does not mention the finding.
    frontal_only : bool, default=True
        Whether to leave out lateral views.
    drains : path, default=None
        A table with the columns ``Path`` and ``Drain``, such as that of Jiménez-Sánchez et al.
        (2023). It is added as ``frame["drain"]``.
    table : path, default=None
        A table to read in place of the authors' split. It needs ``Path`` and the finding's column.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`, with the patients in ``groups``.
    """
    check_choice("split", split, CHEXPERT_TABLES)
    table_name = CHEXPERT_TABLES[split]
    path = find_dataset_file(root, table_name, default_folder="chexpert", url=CHEXPERT_URL)
    if table is None:
        frame = read_table(path, ["Path", "Frontal/Lateral", finding])
        if frontal_only:
            frame = keep_values(frame, "Frontal/Lateral", "Frontal")
    else:
        frame = read_table(table, ["Path", finding])
        if frontal_only:
            frame = frame[~frame["Path"].str.contains("_lateral.", regex=False)]

    files = _without_chexpert_folder(frame["Path"])
    patients = frame["Path"].str.extract(r"(patient\d+)", expand=False).fillna("")
    frame = frame.assign(file=_paths_in_batch_folders(path.parent, files), patient=patients)
    if drains is not None:
        frame["drain"] = _drain_labels(drains, "Path", files)

    labels = parse_labels(frame[finding], blank=blank, uncertain=uncertain)
    options.setdefault("channels", 1)
    return load_listed_images(frame, labels, path.parent, "file", group="patient", **options)


def _without_chexpert_folder(paths: pd.Series) -> pd.Series:
    """Remove the dataset's folder from the start of its paths, since users may rename it."""
    return paths.str.replace(r"^CheXpert[^/]*/", "", regex=True)


def _paths_in_batch_folders(folder: Path, files: pd.Series) -> pd.Series:
    """Correct the paths of patients who lie in a folder such as ``... batch 2 (train 1)``.

    Stanford's download spreads the patients over such folders, which its table does not mention.
    The result is relative to ``folder``.
    """
    patient_folders = {}
    for batch in [*folder.glob("*batch*"), *folder.parent.glob("*batch*")]:
        for patient in [*batch.glob("patient*"), *batch.glob("*/patient*")]:
            patient_folders[patient.name] = Path(os.path.relpath(patient, folder)).as_posix()
    if not patient_folders:
        return files
    parts = files.str.extract(r"(?P<patient>patient\d+)(?P<rest>/.*)")
    corrected_files = parts["patient"].map(patient_folders) + parts["rest"]
    return corrected_files.fillna(files)


def _drain_labels(path: PathLike, image_column: str, images: pd.Series) -> pd.Series:
    """Look up whether each image shows a chest drain. An image that the table lacks gets ""."""
    table = read_table(path, [image_column, "Drain"])
    # An uncertain drain stays -1, as a value of its own.
    labels = parse_labels(table["Drain"], blank="drop", uncertain=UNCERTAIN).astype(str)
    labelled_images = _without_chexpert_folder(table.loc[labels.index, image_column])
    drains = images.map(dict(zip(labelled_images, labels, strict=True)))
    if drains.isna().all():
        raise ValueError(
            f"{path} lists none of the images that are being loaded, such as {images.iloc[0]}."
        )
    return drains.fillna("")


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
    """Load your copy of MIMIC-CXR-JPG (Johnson et al., 2019).

    Parameters
    ----------
    root : path, default=None
        The folder with ``files`` and the tables. By default, it is ``mimic-cxr-jpg`` in the data
        folder.
    finding : str, default="Pneumonia"
        The column that gives ``y``. Images of a study without any labels are left out.
    split : {"train", "validation", "test"} or None, default="train"
        The authors' split to load, or ``None`` for all images.
    uncertain : "drop", 0 or 1, default=None
        The class of images labelled -1 (uncertain), or ``"drop"`` to leave them out. It is required
        if there are any.
    blank : "drop", 0 or 1, default=None
        The same for images with an empty label, whose report does not mention the finding.
    frontal_only : bool, default=True
        Whether to keep only the PA and AP views.
    labeler : {"chexpert", "negbio"}, default="chexpert"
        The program whose labels to use. The dataset has the output of both.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`, with the patients in ``groups``.
    """
    check_choice("split", split, (*MIMIC_SPLIT_NAMES, None))
    check_choice("labeler", labeler, ("chexpert", "negbio"))
    study_columns = ["subject_id", "study_id"]

    metadata_path = _find_mimic_table(root, "metadata")
    frame = read_table(metadata_path, ["dicom_id", *study_columns, "ViewPosition"])
    if frontal_only:
        frame = frame[frame["ViewPosition"].isin(["PA", "AP"])]
    if split is not None:
        splits = read_table(_find_mimic_table(root, "split"), ["dicom_id", "split"])
        in_split = keep_values(splits, "split", MIMIC_SPLIT_NAMES[split])
        frame = frame[frame["dicom_id"].isin(in_split["dicom_id"])]

    findings = read_table(_find_mimic_table(root, labeler), [*study_columns, finding])
    findings = findings.set_index(study_columns)
    frame = frame.join(findings, on=study_columns, how="inner", validate="many_to_one")

    patients = frame["subject_id"]
    study_folders = "files/p" + patients.str[:2] + "/p" + patients + "/s" + frame["study_id"]
    frame = frame.assign(file=study_folders + "/" + frame["dicom_id"] + ".jpg")

    labels = parse_labels(frame[finding], blank=blank, uncertain=uncertain)
    options.setdefault("channels", 1)
    return load_listed_images(
        frame, labels, metadata_path.parent, "file", group="subject_id", **options
    )


def _find_mimic_table(root: PathLike | None, table: str) -> Path:
    name = f"mimic-cxr-2.0.0-{table}.csv"
    return find_dataset_file(
        root, f"{name}.gz", name, default_folder="mimic-cxr-jpg", url=MIMIC_URL
    )


def load_nih(
    root: PathLike | None = None,
    *,
    finding: str = "Pneumothorax",
    split: str | None = None,
    drains: PathLike | None = None,
    **options: Any,
) -> Bunch:
    """Load your copy of NIH ChestX-ray14 (Wang et al., 2017).

    Parameters
    ----------
    root : path, default=None
        The folder with the table and the images. The table is ``Data_Entry_2017_v2020.csv``, an
        older version, or that of Kaggle's sample. The images lie in ``images``, or in
        ``images_001/images`` and so on. By default, it is ``nih`` in the data folder.
    finding : str, default="Pneumothorax"
        ``y`` is 1 for the images with this finding, and 0 for all others.
    split : {"train", "test"} or None, default=None
        The authors' split to load, or ``None`` for all images.
    drains : path, default=None
        A table with the columns ``Image Index`` and ``Drain``, such as NEATX. It is added as
        ``frame["drain"]``, which is missing, and not 0, for images that the table lacks.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`, with the patients in ``groups``.
    """
    check_choice("split", split, (*NIH_SPLIT_LISTS, None))
    path = find_dataset_file(root, *NIH_TABLES, default_folder="nih", url=NIH_URL)
    folder = path.parent
    frame = read_table(path, ["Image Index", "Finding Labels", "Patient ID"])

    findings_of_image = frame["Finding Labels"].str.split("|")
    all_findings = sorted(findings_of_image.explode().unique())
    if finding not in all_findings:
        raise ValueError(f"finding must be one of {listing(all_findings, 20)}; got {finding!r}.")
    labels = findings_of_image.map(lambda findings: int(finding in findings))

    if split is not None:
        list_name = NIH_SPLIT_LISTS[split]
        list_path = find_dataset_file(folder, list_name, default_folder="nih", url=NIH_URL)
        images_in_split = list_path.read_text("utf-8-sig").split()
        frame = frame[frame["Image Index"].isin(images_in_split)]
        labels = labels.loc[frame.index]

    # Copies of the table differ in a column's name, in zeros before the ids, and in the ages.
    frame = frame.rename(columns={"Patient Gender": "Patient Sex"})
    frame["Patient ID"] = frame["Patient ID"].str.replace(r"^0+(?=\d)", "", regex=True)
    if "Patient Age" in frame:
        frame["Patient Age"] = _ages_in_years(frame["Patient Age"])

    frame["file"] = _nih_image_paths(folder, frame["Image Index"])
    if drains is not None:
        frame["drain"] = _drain_labels(drains, "Image Index", frame["Image Index"])
    options.setdefault("channels", 1)
    return load_listed_images(frame, labels, folder, "file", group="Patient ID", **options)


def _ages_in_years(ages: pd.Series) -> pd.Series:
    """Rewrite ages such as ``60``, ``060Y``, ``013M`` and ``001D`` in years, still as text."""
    parts = ages.str.extract(r"(?P<count>\d+)(?P<unit>[YMD]?)")
    units_per_year = parts["unit"].map({"M": 12, "D": 365.25}).fillna(1)
    years = parts["count"].astype(float) / units_per_year
    return years.map("{:.4g}".format).replace("nan", "")


def _nih_image_paths(folder: Path, names: pd.Series) -> pd.Series:
    """Find each image in ``images`` or in ``images_001/images`` and so on, below ``folder``."""
    files = [*folder.glob("*/images/*.png"), *folder.glob("images/*.png")]
    path_of_name = {file.name: file.relative_to(folder).as_posix() for file in files}
    return names.map(path_of_name).fillna("images/" + names)  # a missing file is reported later


def load_covid(
    root: PathLike | None = None,
    *,
    views: Sequence[str] = ("PA", "AP", "AP Supine"),
    **options: Any,
) -> Bunch:
    """Load the X-rays in your copy of the COVID-19 Image Data Collection (Cohen et al.).

    Images whose finding is unknown are left out.

    Parameters
    ----------
    root : path, default=None
        The folder with ``metadata.csv``. By default, it is ``covid-chestxray-dataset`` in the data
        folder.
    views : sequence of str, default=("PA", "AP", "AP Supine")
        The views to keep.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`, with the patients in ``groups``. ``y`` is
        1 for COVID-19. The images have different licences, which ``frame["license"]`` gives.
    """
    path = find_dataset_file(
        root, "metadata.csv", default_folder="covid-chestxray-dataset", url=COVID_URL
    )
    frame = read_table(path, ["patientid", "finding", "view", "modality", "folder", "filename"])
    is_xray = frame["modality"] == "X-ray"
    has_view = frame["view"].isin(views)
    has_finding = ~frame["finding"].isin(["", "todo", "Unknown"])
    frame = frame[is_xray & has_view & has_finding]
    frame = frame.assign(file=frame["folder"] + "/" + frame["filename"])

    labels = frame["finding"].str.contains("COVID-19").astype(int)
    options.setdefault("channels", 1)
    return load_listed_images(frame, labels, path.parent, "file", group="patientid", **options)
