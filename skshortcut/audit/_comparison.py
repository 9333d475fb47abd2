"""``compare_audits``: two models on the same images."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.utils.validation import check_is_fitted

from skshortcut._stats import MIN_UNITS, Estimate, PairedCells, change, interval, paired_cells
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut._utils.files import plain, write_json, write_text
from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._harm import harm_estimates, observed_auc
from skshortcut.audit._observations import Observations
from skshortcut.audit._ranking import compare_rankings, strata_of
from skshortcut.audit._summary import provenance, records
from skshortcut.reports._internal import Wording, describe_change, presences_among, render

_CHANGE = ["before", "after", "difference", "difference_low", "difference_high"]


class AuditComparison:
    """What changed between two audits; see :func:`compare_audits`.

    Each table has ``before``, ``after``, and their ``difference`` with ``difference_low`` and
    ``difference_high``. The intervals are paired, and count patients.

    Read more in the :doc:`user guide </repair>`.

    Attributes
    ----------
    ranking_ : DataFrame
        What ``outcome_`` rests on: the AUC of all images and within each value, with the attributes
        ``balanced_`` so that they say nothing of the label. ``change`` is ``"rose"``, ``"fell"`` or
        ``"unclear"``, corrected for the number of rows.
    overall_ : DataFrame
        The ``auc``, the ``accuracy`` and the ``balanced_accuracy``.
    operating_points_ : DataFrame
        For two classes, ``before`` and ``after``: the ``sensitivity`` and ``specificity`` at each
        model's threshold, the ``specificity at equal sensitivity`` (the first model's), and the
        positives ``observed over expected``.
    fewest_patients_ : int
        In the smallest group of label and balanced values, on which a gain may rest.
    harm_ : DataFrame
        By attribute, and by each AUC of an audit's ``harm_``.
    groups_ : DataFrame
        The share correct, by attribute, value and label, with its ``change``.
    worst_ : DataFrame
        By attribute: each model's lowest share correct, among groups of ten patients or more.
    verdicts_ : DataFrame
        Each cue's verdict ``before`` and ``after``.
    outcome_ : {"better", "worse", "mixed", "unclear"}
        Whether an AUC of ``ranking_`` clearly rose or fell. No shift of the scores or of a
        threshold changes it, and a model that is not shown to beat chance is never better.
    warnings_ : list of str
        Signs that the comparison is not fair.

    See Also
    --------
    skshortcut.compare_audits : Makes one.
    """

    def __init__(self, before: ShortcutAudit, after: ShortcutAudit) -> None:
        first, second = before._result, after._result
        self._seen, self._alpha, self._seed = (
            _on_shared_images(first.observations, second.observations),
            before.alpha,
            first.rules.seed,
        )
        self._sources, self._classes = (first.subject, second.subject), before.classes_
        self._decisions = before.decision_, after.decision_
        self._thresholds = before.threshold, after.threshold
        is_shared = np.isin(first.observations.rows, self._seen[0].rows)
        shared = {
            name: v.take(np.flatnonzero(is_shared))
            for name, v in first.attributes.items()
            if name in second.attributes
        }
        self._presences = presences_among(shared)
        harm = {
            (name, measure): row
            for name, v in shared.items()
            for measure, row in self._harm(v).items()
        }
        self.harm_ = _table(harm, ["attribute", "measure"])
        groups, worst = dict[Any, Any](), {}
        for name, values in shared.items():
            if (values.codes != MISSING).any():
                own, worst[name] = self._by_group(values)
                groups |= {(name, *key): row for key, row in own.items()}
        self.groups_ = _table(groups, ["attribute", "value", "label"], ["images", "error"])
        reach = -special.ndtri(self._alpha / 2 / max(len(groups), 1)) * self.groups_.pop("error")
        moves = self.groups_["difference"]
        self.groups_["change"] = np.select(
            [moves > reach, moves < -reach], ["rose", "fell"], "unclear"
        )
        self.worst_ = _table(worst, ["attribute"])
        verdicts = {"before": before.findings_["verdict"], "after": after.findings_["verdict"]}
        self.verdicts_ = pd.concat(verdicts, axis=1, sort=False).rename_axis("cue")
        strata, self.balanced_ = strata_of(shared, self._seen[0].cases.codes)
        self.ranking_, self.outcome_ = compare_rankings(self._seen, shared, strata, self._alpha)
        self.fewest_patients_ = _fewest_patients(self._seen[0], strata)
        self.operating_points_ = pd.DataFrame(
            {"before": _operating(*[self._seen[0]] * 2), "after": _operating(*self._seen[::-1])}
        ).rename_axis("measure")
        self.warnings_ = [text for audit in (before, after) for text in audit.checks_.warnings]
        self.warnings_ = list(dict.fromkeys(self.warnings_))

    def _paired(self, before: Estimate, after: Estimate, rows: np.ndarray) -> dict[str, float]:
        ends = interval(after - before, self._seen[0].units_of(rows), self._alpha)
        return dict(zip(_CHANGE, (before.value, after.value, *ends), strict=True))

    def _cells(self, cell: np.ndarray, rows: np.ndarray) -> PairedCells:
        before, after = (seen.is_correct[rows] for seen in self._seen)
        found = paired_cells(before, after, cell, self._seen[0].units_of(rows), self._seed)
        if None in (seen.cut for seen in self._seen):  # without a threshold, no answer is right
            return replace(found, before=np.nan * found.before, after=np.nan * found.after)
        return found

    @cached_property
    def overall_(self) -> pd.DataFrame:
        codes = self._seen[0].cases.codes
        rows = np.arange(len(codes))
        before, after = (observed_auc(seen, rows) for seen in self._seen)
        found = {"auc": self._paired(before, after, rows)}
        for name, cell in (("accuracy", 0 * codes), ("balanced_accuracy", pd.factorize(codes)[0])):
            paired = self._cells(cell, rows)
            found[name] = change(paired.before.mean(axis=1), paired.after.mean(axis=1), self._alpha)
        return _table(found, ["measure"])

    def _harm(self, values: Attribute) -> dict[str, dict[str, float]]:
        (rows, before), (_, after) = (harm_estimates(s, values, self._seed) for s in self._seen)
        return {name: self._paired(before[name], after[name], rows) for name in before}

    def _by_group(self, values: Attribute) -> tuple[dict[Any, Any], dict[str, float]]:
        cases, rows = self._seen[0].cases, np.flatnonzero(values.codes != MISSING)
        keys, cell = np.unique(
            values.codes[rows] * len(cases.classes) + cases.codes[rows], return_inverse=True
        )
        paired, groups = self._cells(cell, rows), {}
        for i, (key, size) in enumerate(zip(keys, np.bincount(cell), strict=True)):
            value, label = divmod(key, len(cases.classes))
            row = change(paired.before[:, i], paired.after[:, i], self._alpha)
            groups[values.values[value], cases.classes[label].item()] = row | {
                "images": size,
                "error": np.std(paired.after[1:, i] - paired.before[1:, i]),
            }
        return groups, change(*paired.worst(MIN_UNITS), self._alpha)

    def summary(
        self, *, title: str | None = None, class_names: Any = None, attribute_names: Any = None
    ) -> dict[str, Any]:
        """Return all results as plain data; see :meth:`ShortcutAudit.summary` for the names."""
        cases = self._seen[0].cases
        words = Wording(self._classes, class_names, attribute_names, presences=self._presences)
        settings: dict[str, Any] = {"alpha": self._alpha}
        for side, source, threshold in zip(_CHANGE, self._sources, self._thresholds, strict=False):
            settings |= {
                side: source.name,
                f"{side}_weights_xxh3": source.weights,
                f"{side}_threshold": threshold,
            }
        tables = {
            name: records(getattr(self, f"{name}_"))
            for name in (
                "ranking",
                "overall",
                "harm",
                "groups",
                "worst",
                "verdicts",
                "operating_points",
            )
        }
        summary = plain(
            provenance()
            | tables
            | {
                "title": title or "Two models on the same images",
                "outcome": self.outcome_,
                "n_images": len(cases.codes),
                "fewest_patients": self.fewest_patients_,
                "balanced": self.balanced_,
                "positive": None
                if self._seen[0].task.classes.positive is None
                else cases.classes[1],
                "sources": [source.kind for source in self._sources],
                "decisions": self._decisions,
                "class_names": words.by_label,
                "attribute_names": words.attributes,
                "warnings": self.warnings_,
                "settings": settings,
            }
        )
        return summary | describe_change(summary, words)

    def to_json(self, path: PathLike, **names: Any) -> None:
        """Write :meth:`summary`, which takes the ``names``, as JSON with a ``format_version``."""
        write_json(self.summary(**names), path)

    def to_html(self, path: PathLike, **names: Any) -> None:
        """Write the comparison as one offline file; :meth:`summary` takes the ``names``."""
        write_text(render("comparison.html", **self.summary(**names)), path)

    def __repr__(self) -> str:
        return f"<AuditComparison: {self.summary()['headline']}>"


def compare_audits(before: ShortcutAudit, after: ShortcutAudit) -> AuditComparison:
    """Say whether a model got better, and what that cost.

    Read more in the :doc:`user guide </repair>`.

    Parameters
    ----------
    before, after : ShortcutAudit
        Fitted on the same images in the same order, with the same labels, patients and attributes.
        Images that either audit left out, as used in training, are left out of the comparison.

    Returns
    -------
    AuditComparison

    See Also
    --------
    ShortcutRepair : Makes the second model.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(600) % 2
    >>> site = np.where(rng.random(600) < 0.8, y, 1 - y)
    >>> sound = 2 * y - 1 + rng.normal(size=600)
    >>> before, after = (
    ...     ShortcutAudit.from_predictions(scores, y, {"site": site})
    ...     for scores in (sound + 3 * site - 1.5, sound)
    ... )
    >>> compare_audits(before, after).outcome_
    'better'
    """
    for audit in (before, after):
        if not isinstance(audit, ShortcutAudit):
            raise TypeError(
                f"compare_audits takes two fitted ShortcutAudit; got {type(audit).__name__}."
            )
        check_is_fitted(audit)
    return AuditComparison(before, after)


def _fewest_patients(seen: Observations, strata: np.ndarray) -> int:
    units = np.arange(len(strata)) if seen.units is None else seen.units
    counts = pd.Series(units).groupby([strata, seen.cases.codes]).nunique()
    is_matched = counts.groupby(level=0).transform("size") > 1
    return int(counts[is_matched].min()) if is_matched.any() else 0


def _operating(seen: Observations, first: Observations) -> pd.Series:
    """Give a model's rates at its threshold, and where it is as sensitive as the ``first``."""
    found, is_ill = dict[str, Any](), seen.cases.codes == 1
    if seen.task.classes.positive is None:
        return pd.Series(found, dtype=float)
    if None not in (seen.cut, first.cut):
        n_found = first.is_correct[is_ill].sum()
        cut = np.r_[np.inf, np.sort(seen.score[is_ill])[::-1]][n_found]
        found["sensitivity"], found["specificity"] = (
            seen.is_correct[s].mean() for s in (is_ill, ~is_ill)
        )
        found["specificity at equal sensitivity"] = np.mean(seen.score[~is_ill] < cut)
    if seen.meaning.scale != "score":
        found["observed over expected"] = is_ill.sum() / special.expit(seen.score).sum()
    return pd.Series(found, dtype=float)


def _table(rows: dict[Any, Any], names: list[str], more: list[str] | None = None) -> pd.DataFrame:
    table = pd.DataFrame(
        [
            dict(zip(names, key if len(names) > 1 else [key], strict=True)) | row
            for key, row in rows.items()
        ],
        columns=[*names, *_CHANGE, *(more or [])],
    )
    return table.set_index(names)


def _on_shared_images(
    first: Observations, second: Observations
) -> tuple[Observations, Observations]:
    """Keep the images that both audits have, and refuse audits of different sets."""
    if len(first.task.cases.codes) == len(second.task.cases.codes):
        rows = np.intersect1d(first.rows, second.rows)
        first, second = first.take(rows), second.take(rows)
    one, other = first.cases, second.cases
    shared = one.attributes.keys() & other.attributes.keys()
    has_ids = first.ids is not None and second.ids is not None
    alike = {
        "number of images": len(first.task.cases.codes) == len(second.task.cases.codes)
        and len(one.codes) > 0,
        "images, or their order": not has_ids
        or np.array_equal(np.asarray(first.ids), np.asarray(second.ids)),
        "labels, or the positive class": np.array_equal(one.classes, other.classes)
        and np.array_equal(one.codes, other.codes),
        "patients": np.array_equal(np.asarray(one.groups), np.asarray(other.groups)),
    } | {
        f"values of {name!r}": np.array_equal(
            one.attributes[name].codes, other.attributes[name].codes
        )
        for name in sorted(shared)
    }
    if differing := [what for what, is_alike in alike.items() if not is_alike]:
        raise ValueError(
            f"The audits differ in the {differing[0]}. Audit both models on the same images, in "
            "one order."
        )
    return first, second
