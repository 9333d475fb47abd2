"""The steps of a model's audit: record, check, decide and describe."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from skshortcut._utils.attributes import Attribute
from skshortcut._utils.threads import serial_blas
from skshortcut.audit._associations import Association, find_associations
from skshortcut.audit._checks import CHECKS
from skshortcut.audit._checks._problems import refuse_wrong_class_order
from skshortcut.audit._decision import Status, decide
from skshortcut.audit._description import Description, describe
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import Grouping, Pair, make_pairs
from skshortcut.audit._observations import Observations, Task, observe
from skshortcut.audit._performance import Performance, measure_performance
from skshortcut.audit._records import Examination, Subject
from skshortcut.audit._result import CheckResult, merge_results
from skshortcut.audit._settings import Settings
from skshortcut.audit._sources import Source


@dataclass(frozen=True)
class AuditResult:
    """One task's finished audit. Estimators hand out copies of its parts, and never the parts."""

    subject: Subject
    status: Status
    performance: Performance
    evidence: Evidence
    checked: CheckResult
    description: Description


def run_audit(
    source: Source, tasks: Mapping[str, Task], groups_train: Any, settings: Settings
) -> dict[str, AuditResult]:
    """Audit every task. The model sees each image, and each edit of it, once for all of them."""
    recording = source.record(list(tasks.values()), settings)
    observations = observe(recording, tasks, groups_train)

    # The scores decide whether the model is worth examining, and which attributes to edit.
    performances = {}
    from_scores = {}
    for name, task_observations in observations.items():
        if not recording.is_class_order_stated:
            refuse_wrong_class_order(task_observations)
        performances[name] = measure_performance(task_observations, settings.alpha)
        from_scores[name] = _evidence_from_scores(task_observations, performances[name], settings)
    performing = {name: from_scores[name] for name in from_scores if performances[name].performs}
    examinations = source.examine(performing) if performing else {}

    results = {}
    for name, performance in performances.items():
        evidence = replace(from_scores[name], examination=examinations.get(name, Examination()))
        checked = merge_results(check(evidence) for check in CHECKS)
        status = Status.NO_VERDICT
        if performance.performs:
            status = decide(checked, evidence.attributes, settings.require, settings.fail_on)
        description = describe(evidence, checked, status)
        results[name] = AuditResult(
            source.subject, status, performance, evidence, checked, description
        )
    return results


def _evidence_from_scores(
    observations: Observations, performance: Performance, settings: Settings
) -> Evidence:
    """Group the images by each attribute, and test whether the score differs between the groups."""
    cases = observations.cases
    candidates = {
        name: attribute.groupings(cases.codes, observations.patients)
        for name, attribute in cases.attributes.items()
    }
    attributes = {name: groupings[0] for name, groupings in candidates.items()}
    pairs = make_pairs(attributes)

    associations: dict[str, Association] = {}
    if performance.performs:
        with serial_blas:  # threads only slow these small regressions down
            associations = find_associations(observations, candidates, pairs, settings)
        # Where the score follows a quantity's exact values, those are the groups to report.
        attributes = {name: associations[name].attribute for name in attributes}

    groupings = _all_groupings(attributes, candidates, pairs)
    return Evidence(observations, settings, attributes, pairs, groupings, associations)


def _all_groupings(
    attributes: Mapping[str, Attribute],
    candidates: Mapping[str, list[Attribute]],
    pairs: Mapping[str, Pair],
) -> tuple[Grouping, ...]:
    groupings = [
        Grouping(name, candidate, concerns=(name,), is_main=candidate is attributes[name])
        for name in attributes
        for candidate in candidates[name]
    ]
    groupings += [
        Grouping(name, pair.combined, concerns=pair.names, is_main=False)
        for name, pair in pairs.items()
    ]
    return tuple(groupings)
