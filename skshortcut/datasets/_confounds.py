"""Sampling real images so that their source or context is correlated with the label, or is not."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import Bunch
from torch.utils.data import ConcatDataset

from skshortcut._utils.files import PathLike
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_number, listing
from skshortcut.datasets._bunch import sample_strata, select, split_by_group
from skshortcut.datasets._labels import check_classes
from skshortcut.datasets._photographs import load_nico, load_waterbirds
from skshortcut.datasets._radiographs import load_chexpert, load_covid, load_mimic_cxr, load_nih
from skshortcut.images import open_images
from skshortcut.images._internal import share_scale_checks

# Absorbs the rounding error in shares such as 1 - 0.9, which would otherwise cost an image.
ROUNDING_TOLERANCE = 1e-9


class Stratum(NamedTuple):
    """The images of one class from one source."""

    label: Any
    source: Any


def combine_sources(sources: Mapping[str, Bunch]) -> Bunch:
    """Concatenate datasets without reading their images, and record each image's source.

    Parameters
    ----------
    sources : dict of Bunch
        The datasets, by the name of their source.

    Returns
    -------
    Bunch
        One dataset, with the names in ``frame["source"]``. Patients are renamed
        ``source/patient``, since two hospitals may use the same numbers.
    """
    classes = set()
    groups = []
    frames = []
    for name, dataset in sources.items():
        classes.update(np.unique(dataset.y).tolist())
        patients = range(len(dataset.y)) if dataset.groups is None else dataset.groups
        groups.extend([f"{name}/{patient}" for patient in patients])
        frames.append(dataset.frame.assign(source=name))
    check_classes(classes, "y")

    images = share_scale_checks([open_images(dataset.X) for dataset in sources.values()])
    return Bunch(
        X=open_images(ConcatDataset(images), channel_axis=1),
        y=np.concatenate([dataset.y for dataset in sources.values()]),
        groups=np.array(groups),
        frame=pd.concat(frames, ignore_index=True),
    )


def make_source_confound(
    data: Bunch,
    pairing: Mapping[Any, Any],
    *,
    column: str = "source",
    strength: float = 0.9,
    test_strength: float | None = None,
    test_fraction: float = 0.25,
    per_class: int | None = None,
    random_state: RandomStateLike = 0,
) -> Bunch:
    """Correlate two classes with two sources for training, and reverse that for testing.

    Parameters
    ----------
    data : Bunch
        A dataset, as any loader or :func:`combine_sources` returns it.
    pairing : dict
        Maps each of the two classes to the source that it usually has in training.
    column : str, default="source"
        The column of ``data.frame`` that holds the sources.
    strength : float, default=0.9
        The share of each class's training images that come from its usual source. At 0.5, the
        source says nothing about the class.
    test_strength : float, default=None
        The same share for the test set. By default, it is ``1 - strength``.
    test_fraction : float, default=0.25
        The share of the images that is held out, by patient, before the two sets are drawn.
    per_class : int, default=None
        The largest number of images of a class in each set. By default, there are as many as the
        shares allow.
    random_state : int, RandomState or None, default=0
        Seeds the split and the draws.

    Returns
    -------
    Bunch
        The datasets ``train`` and ``test``. In each, the two classes have the same size. No patient
        is in both.

    Examples
    --------
    >>> frame = pd.DataFrame({"source": ["a", "b"] * 200})
    >>> data = Bunch(X=np.zeros((400, 8, 8)), y=np.arange(400) // 200, groups=None, frame=frame)
    >>> train = make_source_confound(data, {0: "a", 1: "b"}, per_class=50).train
    >>> pd.crosstab(train.y, train.frame["source"]).to_numpy().tolist()
    [[45, 5], [5, 45]]
    """
    check_number("strength", strength, 0, 1)
    if test_strength is None:
        test_strength = 1 - strength
    check_number("test_strength", test_strength, 0, 1)
    if per_class is not None:
        check_number("per_class", per_class, 1, integer=True)
    if len(pairing) != 2 or len(set(pairing.values())) != 2:
        raise ValueError(f"pairing must give two classes two different sources; got {pairing}.")
    if column not in data.frame:
        raise ValueError(f"column must be one of {listing(data.frame, 30)}; got {column!r}.")
    seed = as_seed(random_state)

    first_class, second_class = pairing
    strata = [
        Stratum(first_class, pairing[first_class]),
        Stratum(second_class, pairing[second_class]),
        Stratum(first_class, pairing[second_class]),
        Stratum(second_class, pairing[first_class]),
    ]
    rows = _rows_of_strata(data, column, strata)
    sizes = [len(stratum_rows) for stratum_rows in rows]
    if sum(sizes) == 0:
        raise ValueError(f"No image has one of the classes and sources in pairing={pairing}.")

    # Split first, so that sampling cannot put a patient on both sides.
    eligible = select(data, np.concatenate(rows))
    stratum_codes = np.repeat(range(len(strata)), sizes)
    train, test = split_by_group(eligible, test_fraction, strata=stratum_codes, random_state=seed)
    return Bunch(
        train=_sample_confounded(train, "training", column, strata, strength, per_class, seed),
        test=_sample_confounded(test, "test", column, strata, test_strength, per_class, seed),
    )


def _rows_of_strata(data: Bunch, column: str, strata: list[Stratum]) -> list[np.ndarray]:
    sources = data.frame[column]
    return [np.flatnonzero((data.y == label) & (sources == source)) for label, source in strata]


def _sample_confounded(
    data: Bunch,
    split_name: str,
    column: str,
    strata: list[Stratum],
    strength: float,
    per_class: int | None,
    seed: int,
) -> Bunch:
    """Draw two classes of equal size, in each of which a share ``strength`` has the usual source.

    ``strata`` lists both classes with their usual sources, and then both with the other source.
    """
    rows = _rows_of_strata(data, column, strata)
    shares = [strength, strength, 1 - strength, 1 - strength]

    max_class_size = per_class or np.inf
    for stratum, stratum_rows, share in zip(strata, rows, shares, strict=True):
        if share <= ROUNDING_TOLERANCE:
            continue
        if len(stratum_rows) == 0:
            raise ValueError(
                f"The {split_name} set needs images of class {stratum.label!r} from "
                f"{stratum.source!r}, and there are none. Where class and source coincide, pass "
                "strength=1 and test_strength=1."
            )
        max_class_size = min(max_class_size, len(stratum_rows) / share)

    class_size = int(max_class_size + ROUNDING_TOLERANCE)
    n_usual = round(strength * class_size)
    n_unusual = class_size - n_usual
    return sample_strata(data, rows, [n_usual, n_usual, n_unusual, n_unusual], seed)


def make_balanced_waterbirds(
    root: PathLike | None = None,
    *,
    split: str = "train",
    random_state: RandomStateLike = 0,
    **options: Any,
) -> Bunch:
    """Draw a sample of Waterbirds with the same number of each bird on each background.

    The rarest combination sets the size, which is 4 x 56 images for the training split.

    Parameters
    ----------
    root : path, default=None
        The dataset's folder, as for :func:`load_waterbirds`.
    split : {"train", "validation", "test"}, default="train"
        The authors' split to draw from.
    random_state : int, RandomState or None, default=0
        Seeds the draw.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_waterbirds`.
    """
    data = load_waterbirds(root, split=split, **options)
    strata = [Stratum(bird, place) for bird, place in itertools.product((0, 1), (0, 1))]
    rows = _rows_of_strata(data, "place", strata)
    count = min(len(stratum_rows) for stratum_rows in rows)
    return sample_strata(data, rows, [count] * len(strata), as_seed(random_state))


def make_chex_mimic(
    chexpert_root: PathLike | None = None,
    mimic_root: PathLike | None = None,
    *,
    size: int = 512,
    **confound: Any,
) -> Bunch:
    """Build Chex-MIMIC: pneumonia mostly from CheXpert, and no finding mostly from MIMIC-CXR.

    Parameters
    ----------
    chexpert_root, mimic_root : path, default=None
        The datasets' folders, as for :func:`load_chexpert` and :func:`load_mimic_cxr`.
    size : int, default=512
        The images are resized to a square with this side, in pixels.
    **confound
        Keyword arguments for :func:`make_source_confound`, such as ``strength``.

    Returns
    -------
    Bunch
        The datasets ``train`` and ``test``, as from :func:`make_source_confound`.
    """
    options: dict[str, Any] = {"uncertain": "drop", "blank": 0, "size": size, "check": "exists"}
    chexpert = load_chexpert(chexpert_root, finding="Pneumonia", **options)
    mimic = load_mimic_cxr(mimic_root, finding="Pneumonia", **options)
    data = combine_sources({"chexpert": chexpert, "mimic": mimic})

    # The two tables may spell this column differently.
    no_finding_columns = data.frame.filter(items=["No Finding", "No_Finding"])
    is_healthy = (no_finding_columns == 1).any(axis=1).to_numpy()
    has_pneumonia = data.y == 1
    data = select(data, has_pneumonia | is_healthy)
    return make_source_confound(data, {1: "chexpert", 0: "mimic"}, **confound)


def make_nih_covid(
    nih_root: PathLike | None = None,
    covid_root: PathLike | None = None,
    *,
    size: int = 512,
    **confound: Any,
) -> Bunch:
    """Build ChestX-ray14/GitHub-COVID: positives from the COVID-19 collection, negatives from NIH.

    NIH has no COVID-19, so the source determines the class, in the test set too.

    Parameters
    ----------
    nih_root, covid_root : path, default=None
        The datasets' folders, as for :func:`load_nih` and :func:`load_covid`.
    size : int, default=512
        The images are resized to a square with this side, in pixels.
    **confound
        Keyword arguments for :func:`make_source_confound`, such as ``per_class``.

    Returns
    -------
    Bunch
        The datasets ``train`` and ``test``, as from :func:`make_source_confound`.
    """
    nih = load_nih(nih_root, size=size, check="exists")
    nih.y = np.zeros_like(nih.y)
    covid = load_covid(covid_root, size=size, check="exists")
    data = combine_sources({"nih": nih, "covid": covid})

    confound.setdefault("strength", 1)
    confound.setdefault("test_strength", 1)
    return make_source_confound(data, {1: "covid", 0: "nih"}, **confound)


def make_nico_contexts(
    root: PathLike | None = None,
    *,
    classes: Sequence[str] = ("cow", "bird"),
    contexts: Sequence[str] = ("grass", "water"),
    size: int = 224,
    **confound: Any,
) -> Bunch:
    """Build a NICO++ task in which each of two classes is correlated with one context.

    Parameters
    ----------
    root : path, default=None
        The dataset's folder, as for :func:`load_nico`.
    classes : pair of str, default=("cow", "bird")
        The two classes.
    contexts : pair of str, default=("grass", "water")
        The context that each class usually has in training, in the same order.
    size : int, default=224
        The images are resized to a square with this side, in pixels.
    **confound
        Keyword arguments for :func:`make_source_confound`, such as ``strength``.

    Returns
    -------
    Bunch
        The datasets ``train`` and ``test``, as from :func:`make_source_confound`.
    """
    data = load_nico(root, classes=classes, contexts=contexts, size=size)
    pairing = dict(zip(classes, contexts, strict=True))
    return make_source_confound(data, pairing, column="context", **confound)
