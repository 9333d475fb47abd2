"""Which of a dataset's samples are copies or near-copies of each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from skshortcut._utils.progress import Verbose
from skshortcut.audit._sources._near_embeddings import near_embeddings, repeat_by_chance
from skshortcut.audit._sources._near_images import near_images
from skshortcut.audit._sources._survey import Survey
from skshortcut.images import Images

# An image that was filed twice by mistake belongs to two patients. An embedding that more than this
# many share is taken for a blank, such as empty glass or a placeholder.
MAX_PATIENTS_OF_A_COPY = 3


@dataclass(frozen=True)
class Copies:
    """For each row, the first row of which it is a copy, which may be itself.

    A blank sample is not counted as a copy of anything.

    Attributes
    ----------
    first_equal : ndarray of int, of shape (n_samples,)
        The first row with the same values.
    first_alike : ndarray of int, of shape (n_samples,)
        The first row that is linked to it by a chain of copies and near-copies.
    sets : ndarray of int, of shape (n_samples,)
        The number of its set of linked rows. It does not depend on the order of the rows.
    n_blank : int
        The number of blank samples.
    """

    first_equal: np.ndarray
    first_alike: np.ndarray
    sets: np.ndarray
    n_blank: int


def find_copies(
    images: Images, survey: Survey, groups: np.ndarray | None, seed: int, verbose: Verbose
) -> Copies | None:
    """Find the copies, or return ``None`` for features so coarse that rows are equal by chance."""
    is_blank = survey.is_blank
    if survey.kind != "images":
        if repeat_by_chance(survey.signatures):
            return None
        if groups is not None:
            n_patients = pd.Series(groups).groupby(survey.ids).transform("nunique").to_numpy()
            is_blank = is_blank | (n_patients > MAX_PATIENTS_OF_A_COPY)

    n_samples = len(survey.ids)
    _, first_rows, position = np.unique(survey.ids, return_index=True, return_inverse=True)
    first_equal = np.where(is_blank, np.arange(n_samples), first_rows[position])

    distinct = first_rows[~is_blank[first_rows]]  # in the order of their ids
    if len(distinct) < 2:
        near_pairs = []
    elif survey.kind == "images":
        near_pairs = near_images(images, survey.signatures, distinct, seed, verbose)
    else:
        near_pairs = near_embeddings(survey.signatures, distinct, seed)

    first_alike = _first_linked(near_pairs, n_samples)[first_equal]
    lowest_ids = pd.Series(survey.ids).groupby(first_alike).transform("min")
    sets = lowest_ids.groupby([lowest_ids, first_alike]).ngroup().to_numpy()
    return Copies(first_equal, first_alike, sets, int(is_blank.sum()))


def _first_linked(pairs: list[tuple[int, int]], n_samples: int) -> np.ndarray:
    """Return, for each row, the first one that a chain of pairs links it to."""
    rows, others = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(pairs)), (rows, others)), shape=(n_samples, n_samples))
    _, component = sparse.csgraph.connected_components(graph, directed=False)
    _, first_rows = np.unique(component, return_index=True)
    return first_rows[component]
