"""``compare_audits``: two models on the same images."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.files import PathLike, to_jsonable, write_json, write_text
from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._base import copy_of_result
from skshortcut.audit._changes import (
    TwoModels,
    group_changes,
    harm_changes,
    operating_points,
    overall_changes,
)
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._pipeline import AuditResult
from skshortcut.audit._ranking import balancing_strata, compare_rankings
from skshortcut.audit._result import WRONG_LABELS, CueKind, Verdict
from skshortcut.audit._summary import describe_threshold, provenance, records
from skshortcut.reports._internal import (
    Wording,
    attributed,
    comparison_report,
    describe_change,
    presences_among,
)


def _table(name: str) -> Any:
    return copy_of_result(lambda comparison: comparison._tables[name])


def _figure(name: str) -> Any:
    return copy_of_result(lambda comparison: comparison._figures[name])


class AuditComparison:
    """What changed between two audits; see :func:`compare_audits`.

    Each table has ``before``, ``after``, and their ``difference`` with ``difference_low`` and
    ``difference_high``. The intervals are paired, and count patients.

    Read more in the :doc:`user guide </guide/repair>`.

    Attributes
    ----------
    ranking_ : DataFrame
        What ``outcome_`` rests on: the AUC of all images and within each value, with the attributes
        ``balanced_`` so that they say nothing of the label. ``change`` is ``"rose"``, ``"fell"`` or
        ``"unclear"``, corrected for the number of rows.
    overall_ : DataFrame
        The ``auc``, the ``accuracy``, the ``balanced_accuracy`` and, for two classes, the
        ``sensitivity`` and the ``specificity``, or each one's recall if neither is positive.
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
        threshold changes it, and a model that is not shown to beat chance is never better. Nor is
        one whose gain the audits' ``label_noise`` could explain.
    warnings_ : list of str
        Signs that the comparison is not fair.

    See Also
    --------
    skshortcut.compare_audits : Makes one.
    """

    ranking_ = _table("ranking")
    overall_ = _table("overall")
    operating_points_ = _table("operating_points")
    harm_ = _table("harm")
    groups_ = _table("groups")
    worst_ = _table("worst")
    verdicts_ = _table("verdicts")
    outcome_ = _figure("outcome")
    balanced_ = _figure("balanced")
    fewest_patients_ = _figure("fewest_patients")
    warnings_ = _figure("warnings")

    def __init__(self, before: ShortcutAudit, after: ShortcutAudit) -> None:
        first = before._result
        second = after._result
        settings = first.evidence.settings
        observations = _on_shared_images(first.evidence.observations, second.evidence.observations)
        models = TwoModels(*observations, settings.alpha, settings.seed)
        cases = models.before.cases

        shared_rows = first.evidence.observations.locate(models.before.rows)[1]
        attributes = {
            name: attribute.take(shared_rows)
            for name, attribute in first.evidence.attributes.items()
            if name in second.evidence.attributes
        }
        groups = {name: for_tables(attribute) for name, attribute in attributes.items()}
        strata, balanced = balancing_strata(groups, cases.codes)
        may_be_blind = (_may_be_blind(before, balanced), _may_be_blind(after, balanced))
        ranking = compare_rankings(*observations, groups, strata, settings.alpha, may_be_blind)
        by_group, worst = group_changes(models, groups)
        verdicts = {"before": before.findings_["verdict"], "after": after.findings_["verdict"]}
        cautions = {
            "the first model": first.description.checks.warnings,
            "the second model": second.description.checks.warnings,
        }
        kinds = pd.concat([before.findings_["kind"], after.findings_["kind"]])

        self._wording = partial(
            Wording,
            before.classes_,
            pairs={name: pair.names for name, pair in first.evidence.pairs.items()},
            presences=presences_among(groups),
            values=[value for attribute in groups.values() for value in attribute.values],
            bags=before._fit.parameters["bags"],
            has_patients=cases.patient_names is not None,
        )
        self._tables = {
            "ranking": ranking.table,
            "overall": overall_changes(models),
            "harm": harm_changes(models, attributes),
            "groups": by_group,
            "worst": worst,
            "verdicts": pd.concat(verdicts, axis=1, sort=False).rename_axis("cue"),
            "operating_points": operating_points(models),
        }
        self._figures: dict[str, Any] = {
            "outcome": ranking.outcome,
            "may_be_wrong_labels": ranking.may_be_wrong_labels,
            "beats_chance": ranking.beats_chance,
            "swapped": None,  # set by ``compare_on_swapped_images``
            "n_images": models.before.n_images,
            "fewest_patients": _fewest_patients(models.before, strata),
            "balanced": balanced,
            "positive": cases.classes[1] if models.before.has_positive_class else None,
            "sources": [first.subject.kind, second.subject.kind],
            "decisions": [first.status, second.status],
            "thresholds": [describe_threshold(model) for model in observations],
            "properties": kinds.index[kinds == CueKind.PROPERTY].unique().tolist(),
            "warnings": attributed(cautions),
            "settings": {
                "alpha": settings.alpha,
                **_settings_of("before", first),
                **_settings_of("after", second),
            },
        }

    def summary(
        self, *, title: str | None = None, class_names: Any = None, attribute_names: Any = None
    ) -> dict[str, Any]:
        """Return all results as plain data; see :meth:`ShortcutAudit.summary` for the names."""
        words = self._wording(class_names, attribute_names)
        summary = {
            **provenance(),
            **{name: records(table) for name, table in self._tables.items()},
            **self._figures,
            "title": title or "Two models on the same images",
            "class_names": words.by_label,
            "attribute_names": words.attributes,
        }
        summary = to_jsonable(summary)
        return summary | describe_change(summary, words)

    def to_json(self, path: PathLike, **names: Any) -> None:
        """Write :meth:`summary`, which takes the ``names``, as JSON with a ``format_version``."""
        write_json(self.summary(**names), path)

    def to_html(self, path: PathLike, **names: Any) -> None:
        """Write the comparison as one offline file; :meth:`summary` takes the ``names``."""
        summary = self.summary(**names)
        words = self._wording(summary["class_names"], summary["attribute_names"])
        write_text(comparison_report(summary, words), path)

    def __repr__(self) -> str:
        return f"<AuditComparison: {self.summary()['headline']}>"


def compare_audits(before: ShortcutAudit, after: ShortcutAudit) -> AuditComparison:
    """Say whether a model got better, and what that cost.

    Read more in the :doc:`user guide </guide/repair>`.

    Parameters
    ----------
    before, after : ShortcutAudit
        Fitted on the same images in the same order, with the same labels, patients and attributes.
        Images that either audit left out, as used in training, are left out of the comparison.
        Each model's rates are taken at the ``threshold`` of its own audit.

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


def compare_on_swapped_images(
    before: ShortcutAudit, after: ShortcutAudit, real: AuditComparison, region: str
) -> AuditComparison:
    """Compare two audits of images whose ``region`` was swapped, and say so on the page.

    ``real`` compares the same models on those images as they were, and gives the rates in use.
    """
    comparison = compare_audits(before, after)
    comparison._figures["swapped"] = {"region": region, "overall": records(real.overall_)}
    return comparison


def _may_be_blind(audit: ShortcutAudit, attributes: list[str]) -> bool:
    """Say whether the score follows some attributes, and none beyond what wrong labels explain."""
    findings = audit.findings_.reindex(attributes)
    if (findings["verdict"] == Verdict.EVIDENCE_OF_USE).any():
        return False
    explanations = findings.loc[findings["verdict"] == Verdict.ASSOCIATED, "explained_by"]
    return len(explanations) > 0 and bool(explanations.eq(WRONG_LABELS).all())


def _settings_of(side: str, result: AuditResult) -> dict[str, Any]:
    return {
        side: result.subject.name,
        f"{side}_weights_xxh3": result.subject.weights,
        f"{side}_threshold": result.evidence.observations.task.threshold,
    }


def _fewest_patients(observations: Observations, strata: np.ndarray) -> int:
    """Count the patients of the smallest cell, among the strata that have more than one label."""
    patients = np.arange(len(strata)) if observations.patients is None else observations.patients
    counts = pd.Series(patients).groupby([strata, observations.cases.codes]).nunique()
    counts = counts[counts.groupby(level=0).transform("size") > 1]
    return int(counts.min()) if len(counts) else 0


def _on_shared_images(
    first: Observations, second: Observations
) -> tuple[Observations, Observations]:
    """Keep the images that both audits have, and refuse audits of different sets."""
    shared = np.intersect1d(first.rows, second.rows)
    if len(first.task.cases.codes) != len(second.task.cases.codes) or not len(shared):
        raise _differ_in("number of images")
    first = first.take(first.locate(shared)[1])
    second = second.take(second.locate(shared)[1])

    if first.ids is not None and second.ids is not None and (first.ids != second.ids).any():
        raise _differ_in("images, or their order")
    same_classes = np.array_equal(first.cases.classes, second.cases.classes)
    if not same_classes or not np.array_equal(first.cases.codes, second.cases.codes):
        raise _differ_in("labels, or the positive class")
    if not np.array_equal(
        np.asarray(first.cases.patient_names), np.asarray(second.cases.patient_names)
    ):
        raise _differ_in("patients")
    for name, attribute in first.cases.attributes.items():
        other = second.cases.attributes.get(name, attribute)
        if not np.array_equal(attribute.codes, other.codes):
            raise _differ_in(f"values of {name!r}")
    return first, second


def _differ_in(what: str) -> ValueError:
    return ValueError(
        f"The audits differ in the {what}. Audit both models on the same images, in one order."
    )
