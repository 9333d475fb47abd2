"""A regression of the score's rank, within labels, on an attribute and on rival explanations.

Ranks become normal scores, so skew and outliers do not matter. A patient's images share the weight
of one, and the patient counts as one observation. That bounds the variance of every coefficient
however alike the images of a patient are, and however many one patient has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

_FEWEST_FOR_A_STRATUM = 30  # patients; of many labels, the smaller ones are pooled
_LEAST_FREEDOM = 4
_LEAST_VARIANCE = 0.05  # of the normal scores; below it nearly all of a label's scores are tied
_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Term:
    """Columns of a design, as the few that are not zero in each row.

    Rows that are not ``known`` have a column of their own. With ``is_required``, they are left out
    instead, except in labels where no row is known.
    """

    columns: np.ndarray
    values: np.ndarray
    known: np.ndarray
    is_required: bool = False


def categories(codes: np.ndarray, *, is_required: bool = False) -> Term:
    """Make a column for each code; a negative one is missing."""
    columns = (codes.clip(-1) + 1)[:, None]
    return Term(columns, np.ones(columns.shape), codes >= 0, is_required)


def curve(numbers: np.ndarray, n_pieces: int, *, is_required: bool = False) -> Term:
    """Make a broken line over a number's normal scores, which explains more than bands do."""
    known = np.isfinite(numbers)
    place = np.zeros(len(numbers))
    place[known] = normal_scores(numbers[known], np.ones(known.sum()))
    knots = np.unique(np.quantile(place[known], np.linspace(0, 1, n_pieces + 1)))
    position = np.interp(place, knots, np.arange(len(knots)))
    left = position.astype(np.intp)
    columns = np.c_[left + 1, left + 2] * known[:, None]
    return Term(columns, np.c_[1 - (position - left), position - left], known, is_required)


def normal_scores(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give each value a standard normal's mean over the quantiles that it covers, by column."""
    table = values.reshape(len(values), -1)
    order = np.argsort(table, axis=0)
    ordered, ends = np.take_along_axis(table, order, 0), np.ones((1, table.shape[1]), dtype=bool)
    edges = np.vstack(
        [~ends, (weights / weights.sum())[order].cumsum(axis=0)[:-1].clip(0, 1), ends]
    )
    density = np.exp(-(special.ndtri(edges) ** 2) / 2) / np.sqrt(2 * np.pi)
    # Tied values share the quantiles from the first of them to the last.
    is_step, place = ordered[1:] != ordered[:-1], np.arange(len(table))[:, None]
    first = np.maximum.accumulate(np.where(np.vstack([ends, is_step]), place, 0))
    last = np.where(np.vstack([is_step, ends]), place + 1, len(table))
    last = np.minimum.accumulate(last[::-1])[::-1]
    fall, mass = (
        np.take_along_axis(v, first, 0) - np.take_along_axis(v, last, 0) for v in (density, edges)
    )
    scores = np.empty(table.shape)
    np.put_along_axis(scores, order, fall / -mass, 0)
    return scores.reshape(values.shape)


@dataclass(frozen=True)
class Fit:
    """What some labels show of an attribute's values, in units of the score's residual spread.

    The values' shifts ``b`` solve ``information @ b = moments``, with a column for each score.
    ``spread`` is that unit, and ``resolution`` the share of the variance that ties leave.
    """

    information: np.ndarray
    moments: np.ndarray
    freedom: float
    sizes: np.ndarray  # patients, by value
    labels: tuple[int, ...]
    units: np.ndarray
    n_images: int
    spread: np.ndarray
    resolution: np.ndarray

    def of_score(self, column: int) -> "Fit":
        """Keep one score."""
        return replace(
            self,
            moments=self.moments[:, [column]],
            spread=self.spread[[column]],
            resolution=self.resolution[[column]],
        )


def pool(fits: Sequence[Fit]) -> Fit:
    """Estimate one shift that several labels share."""
    units = pd.unique(np.concatenate([fit.units for fit in fits]))
    repeats = sum(len(fit.units) for fit in fits) / len(units)  # a patient may be in several
    shares = np.array([fit.information.trace() for fit in fits])
    return Fit(
        np.sum([fit.information for fit in fits], axis=0) / repeats,
        np.sum([fit.moments for fit in fits], axis=0) / repeats,
        shares.sum() ** 2 / (shares**2 / [fit.freedom for fit in fits]).sum(),
        np.sum([fit.sizes for fit in fits], axis=0) / repeats,
        tuple(label for fit in fits for label in fit.labels),
        units,
        sum(fit.n_images for fit in fits),
        np.average([fit.spread for fit in fits], axis=0, weights=shares),
        np.average([fit.resolution for fit in fits], axis=0, weights=shares),
    )


def pseudo_inverse(matrix: np.ndarray, scale: float) -> tuple[np.ndarray, int]:
    """Invert a symmetric matrix where it is more than rounding error, and give its rank."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _TOLERANCE * scale
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T, int(kept.sum())


def _whitened(gram: np.ndarray, products: np.ndarray, scale: float) -> np.ndarray:
    """Return ``w``, of ``gram``'s rank, with ``w.T @ w == products.T @ pinv(gram) @ products``.

    A pivoted Cholesky factor costs a twentieth of the eigenvectors.
    """
    if gram.diagonal().max() <= _TOLERANCE * scale:  # LAPACK accepts any first pivot above zero
        return products[:0]
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, tol=_TOLERANCE * scale, lower=True)
    return linalg.solve_triangular(
        factor[:rank, :rank], products[pivots[:rank] - 1], lower=True, check_finite=False
    )


def _weights(units: np.ndarray) -> np.ndarray:
    unit = pd.factorize(units)[0]
    return 1 / np.bincount(unit)[unit]


class WithinLabels:
    """Scores, ranked within each label and ready for regressions.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_scores)
    labels : ndarray of int
    units : ndarray of int or None
        The patients.
    """

    def __init__(self, scores: np.ndarray, labels: np.ndarray, units: np.ndarray | None) -> None:
        self.labels = labels
        self.units = np.arange(len(labels)) if units is None else units
        self.ranks, self.lost = (
            np.zeros(scores.shape),
            np.zeros((labels.max() + 1, scores.shape[1])),
        )
        self.strata: list[np.ndarray] = []
        self.tied: list[np.ndarray] = []  # the rows of each label whose scores hardly vary
        small: list[np.ndarray] = []
        for label, rows in pd.Series(labels).groupby(labels).indices.items():
            weights = _weights(self.units[rows])
            self.ranks[rows] = normal_scores(scores[rows], weights)
            # Ties hide variance. Counting it makes a test no bolder than one with ties broken.
            self.lost[label] = 1 - weights @ self.ranks[rows] ** 2 / weights.sum()
            if self.lost[label].min() < 1 - _LEAST_VARIANCE:
                is_large = weights.sum() >= _FEWEST_FOR_A_STRATUM or len(self.lost) == 2
                (self.strata if is_large else small).append(rows)
            else:
                self.tied.append(rows)
        self.strata += [np.concatenate(small)] if small else []

    def fit(self, codes: np.ndarray, n_values: int, rivals: Sequence[Term] = ()) -> list[Fit]:
        """Fit each label that has two values of an attribute; small labels are fitted as one."""
        fits = []
        for rows in self.strata:
            rows = rows[codes[rows] >= 0]
            for rival in rivals:
                if rival.is_required and rival.known[rows].any():
                    rows = rows[rival.known[rows]]
            if len(rows) and (fit := self._fit_rows(rows, codes, n_values, rivals)):
                fits.append(fit)
        return fits

    def _fit_rows(
        self, rows: np.ndarray, codes: np.ndarray, n_values: int, rivals: Sequence[Term]
    ) -> Fit | None:
        label, present = pd.factorize(self.labels[rows], sort=True)
        ones = np.ones((len(rows), 1))
        columns, values = [codes[rows, None], n_values + label[:, None]], [ones, ones]
        width = n_values + len(present)
        for rival in rivals:
            columns.append(width + rival.columns[rows])
            values.append(rival.values[rows])
            width = columns[-1].max() + 1
        weights = _weights(self.units[rows])
        entries = np.hstack(values) * np.sqrt(weights)[:, None]
        starts = np.arange(len(rows) + 1) * entries.shape[1]
        design = sparse.csr_array(
            (entries.ravel(), np.hstack(columns).ravel(), starts), shape=(len(rows), width)
        )
        ranks = self.ranks[rows] * np.sqrt(weights)[:, None]
        gram, sums = (design.T @ design).toarray(), design.T @ ranks

        own, others, n_units = slice(n_values), slice(n_values, None), weights.sum()
        adjusted = _whitened(gram[others, others], np.c_[gram[others, own], sums[others]], n_units)
        of_values, of_scores = adjusted[:, own], adjusted[:, others]
        information = gram[own, own] - of_values.T @ of_values
        moments = sums[own] - of_values.T @ of_scores
        tested = _whitened(information, moments, n_units)
        freedom = n_units - len(adjusted) - len(tested)
        if not len(tested) or freedom < _LEAST_FREEDOM:
            return None
        explained = (of_scores**2).sum(axis=0) + (tested**2).sum(axis=0)
        hidden = np.bincount(label, weights) @ self.lost[present]
        spread = np.sqrt(((ranks**2).sum(axis=0) - explained + hidden).clip(1e-12) / freedom)
        return Fit(
            information,
            moments / spread,
            freedom,
            gram.diagonal()[own],
            tuple(present.tolist()),
            pd.unique(self.units[rows]),
            len(rows),
            spread,
            (1 - hidden / n_units).clip(_LEAST_VARIANCE),
        )
