"""Real images, drawn so that their source or context follows the label, or does not."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch
from torch.utils.data import ConcatDataset

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_number, listing
from skshortcut.datasets._bunch import draw, select, split_by_group
from skshortcut.datasets._labels import check_classes
from skshortcut.datasets._photographs import load_nico, load_waterbirds
from skshortcut.datasets._radiographs import load_chexpert, load_covid, load_mimic_cxr, load_nih
from skshortcut.images import open_images
from skshortcut.images._internal import checked_together


def combine_sources(sources: Mapping[str, Bunch]) -> Bunch:
    """Join datasets, lazily, and name each row's in ``frame.source``.

    Patients are renamed ``source/patient``, since two hospitals may use the same numbers.
    """
    parts = list(sources.values())
    check_classes({label for part in parts for label in np.unique(part.y).tolist()}, "y")
    groups = [
        f"{name}/{group}"
        for name, part in sources.items()
        for group in (range(len(part.y)) if part.groups is None else part.groups)
    ]
    images = checked_together([open_images(part.X) for part in parts])
    frames = [part.frame.assign(source=name) for name, part in sources.items()]
    return Bunch(
        X=open_images(ConcatDataset(images), channel_axis=1),
        y=np.concatenate([part.y for part in parts]),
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
    """Tie each of two classes to a source for training, and flip the tie for testing.

    Parameters
    ----------
    data : Bunch
        From any loader, or from :func:`combine_sources`.
    pairing : dict
        For each of the two classes, its usual source in training.
    column : str, default="source"
        The column of ``data.frame`` that holds the sources.
    strength : float, default=0.9
        The share of each class's training images that come from its usual source; 0.5 is no tie.
    test_strength : float, default=None
        The same share in the test set; by default ``1 - strength``.
    test_fraction : float, default=0.25
        The share of patients set aside before drawing.
    per_class : int, default=None
        The most images of a class in each split; by default as many as the shares allow.
    random_state : int, RandomState or None, default=0
        Seeds the split and the draws.

    Returns
    -------
    Bunch
        ``train`` and ``test``, each like a loader's Bunch and with equal classes. No patient is in
        both.

    Examples
    --------
    >>> frame = pd.DataFrame({"source": ["a", "b"] * 200})
    >>> data = Bunch(X=np.zeros((400, 8, 8)), y=np.arange(400) // 200, groups=None, frame=frame)
    >>> train = make_source_confound(data, {0: "a", 1: "b"}, per_class=50).train
    >>> pd.crosstab(train.y, train.frame["source"]).to_numpy().tolist()
    [[45, 5], [5, 45]]
    """
    test_strength = 1 - strength if test_strength is None else test_strength
    check_number("strength", strength, 0, 1)
    check_number("test_strength", test_strength, 0, 1)
    if len(pairing) != 2 or len(set(pairing.values())) != 2:
        raise ValueError(f"pairing must give two classes two different sources; got {pairing}.")
    if column not in data.frame:
        raise ValueError(f"column must be one of {listing(data.frame, 30)}; got {column!r}.")
    usual, seed = list(pairing.values()), as_seed(random_state)
    cells = [*pairing.items(), *zip(pairing, usual[::-1], strict=True)]

    def pools_in(part: Bunch) -> list[np.ndarray]:
        return [np.flatnonzero((part.y == y) & (part.frame[column] == at)) for y, at in cells]

    def tie(part: Bunch, share: float, name: str) -> Bunch:
        pools, shares = pools_in(part), [share, share, 1 - share, 1 - share]
        limits = [
            len(pool) / s if s > 1e-9 else np.inf for pool, s in zip(pools, shares, strict=True)
        ]
        if not min(limits):
            label, source = cells[int(np.argmin(limits))]
            raise ValueError(
                f"The {name} set needs images of class {label!r} from {source!r}, and there are "
                "none. Where class and source coincide, pass strength=1 and test_strength=1."
            )
        size = int(min(*limits, per_class or np.inf) + 1e-9)
        tied = round(share * size)
        return draw(part, pools, [tied, tied, size - tied, size - tied], seed)

    pools = pools_in(data)
    if not any(map(len, pools)):
        raise ValueError(f"No image has one of the classes and sources in pairing={pairing}.")
    strata = np.repeat(range(4), [len(pool) for pool in pools])
    kept = select(data, np.concatenate(pools))
    train, test = split_by_group(kept, test_fraction, strata=strata, random_state=seed)
    return Bunch(train=tie(train, strength, "training"), test=tie(test, test_strength, "test"))


def make_balanced_waterbirds(
    root: PathLike | None = None,
    *,
    split: str = "train",
    random_state: RandomStateLike = 0,
    **options: Any,
) -> Bunch:
    """Draw Waterbirds with equally many of each bird on each background.

    The rarest pairing sets the size: 4 x 56 images of the training split.

    Parameters
    ----------
    root, split, **options
        As for :func:`load_waterbirds`.
    random_state : int, RandomState or None, default=0
        Seeds the draw.
    """
    data = load_waterbirds(root, split=split, **options)
    pools = [
        np.flatnonzero((data.y == y) & (data.frame["place"] == p)) for y, p in np.ndindex(2, 2)
    ]
    return draw(data, pools, [min(map(len, pools))] * 4, as_seed(random_state))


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
        See :func:`load_chexpert` and :func:`load_mimic_cxr`.
    size : int, default=512
        The images' side.
    **confound
        For :func:`make_source_confound`, whose result is returned.
    """
    options: dict[str, Any] = {"uncertain": "drop", "blank": 0, "size": size, "check": "exists"}
    both = combine_sources(
        {
            "chexpert": load_chexpert(chexpert_root, finding="Pneumonia", **options),
            "mimic": load_mimic_cxr(mimic_root, finding="Pneumonia", **options),
        }
    )
    healthy = both.frame.filter(regex=r"^No[ _]Finding$").eq(1).any(axis=1).to_numpy()
    kept = select(both, (both.y == 1) | healthy)
    return make_source_confound(kept, {1: "chexpert", 0: "mimic"}, **confound)


def make_nih_covid(
    nih_root: PathLike | None = None,
    covid_root: PathLike | None = None,
    *,
    size: int = 512,
    **confound: Any,
) -> Bunch:
    """Build ChestX-ray14/GitHub-COVID: positives from the collection, and negatives from NIH.

    NIH has no COVID-19, so the tie is perfect and cannot be flipped; the test set keeps it.

    Parameters
    ----------
    nih_root, covid_root : path, default=None
        See :func:`load_nih` and :func:`load_covid`.
    size : int, default=512
        The images' side.
    **confound
        For :func:`make_source_confound`, whose result is returned.
    """
    nih = load_nih(nih_root, size=size, check="exists")
    nih.y = np.zeros_like(nih.y)
    both = combine_sources({"nih": nih, "covid": load_covid(covid_root, size=size, check="exists")})
    confound = {"strength": 1, "test_strength": 1} | confound
    return make_source_confound(both, {1: "covid", 0: "nih"}, **confound)


def make_nico_contexts(
    root: PathLike | None = None,
    *,
    classes: Sequence[str] = ("cow", "bird"),
    contexts: Sequence[str] = ("grass", "water"),
    size: int = 224,
    **confound: Any,
) -> Bunch:
    """Build a NICO++ task in which each of two classes is mostly seen in its own context.

    Parameters
    ----------
    root : path, default=None
        See :func:`load_nico`.
    classes, contexts : pairs of str, default=("cow", "bird") and ("grass", "water")
        The first class goes with the first context.
    size : int, default=224
        The images' side.
    **confound
        For :func:`make_source_confound`, whose result is returned.
    """
    data = load_nico(root, classes=classes, contexts=contexts, size=size)
    pairing = dict(zip(classes, contexts, strict=True))
    return make_source_confound(data, pairing, column="context", **confound)
