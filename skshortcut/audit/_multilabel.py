"""``MultiLabelAudit``: an audit of each of a model's findings, from one pass."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skshortcut._runtime import Classes
from skshortcut._utils.files import PathLike, to_jsonable, write_text
from skshortcut._utils.names import match_columns
from skshortcut._utils.validation import listing
from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._base import ModelAudit, ModelFit, no_labels_message
from skshortcut.audit._cases import ONLY_TASK, Cases, read_findings
from skshortcut.audit._decision import Status, combine_statuses
from skshortcut.audit._observations import Task
from skshortcut.audit._sources import Source
from skshortcut.audit._summary import provenance, records, wording_of_summary
from skshortcut.exceptions import Code, InputError
from skshortcut.reports._internal import Wording, findings_report, narrate_findings


class MultiLabelAudit(ModelAudit):
    """Audit a model that gives one independent score for each of several findings.

    The model sees each image once. The findings share ``alpha``, so it is the probability of any
    false flag in the whole grid. Depth and heat maps are left out.

    Read more in the :doc:`manual </reference/audit>`.

    Parameters
    ----------
    model : torch.nn.Module, function or path
        It has an output for each finding.
    classes : sequence of str, default=None
        The findings in the order of the model's outputs, if ``Y`` has them in another order or has
        only some. By default named outputs are matched by name, and others by position.
    threshold : float or dict, default=None
        One for all findings, or one for each by name.
    preprocess, layers, output, scale, injectors, alpha, min_effect, min_shift, max_images
        As for :class:`ShortcutAudit`.
    max_gap, label_noise, require, fail_on, channel_axis, bags, batch_size, device
        As for :class:`ShortcutAudit`.
    encoder, random_state, verbose
        As for :class:`ShortcutAudit`.

    Attributes
    ----------
    decision_ : {"flagged", "open", "clear", "no_verdict"}
        Flagged if any finding is, clear if all are, and no verdict if none has one.
    findings_ : DataFrame
        As a ``ShortcutAudit``'s, by finding and cue.
    harm_, explained_, new_site_ : DataFrame
        The same, by finding and attribute.
    regions_ : DataFrame
        The same, by finding and region.
    performance_ : DataFrame
        By finding: its labelled ``images`` and ``positives``, the ``auc`` with ``low`` and
        ``high``, whether the model ``performs``, and a ``message`` if not.
    audits_ : dict of ShortcutAudit
        By finding, on the images that have a label for it. The index of its ``images_`` is the
        position among all images. A finding without a single label has none.

    See Also
    --------
    ShortcutAudit : Audits one finding, or classes that exclude each other.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> Y = pd.DataFrame(rng.random((900, 2)) < 0.4, columns=["effusion", "mass"])
    >>> portable = rng.random(900) < 0.5
    >>> scores = 2 * Y - 1 + rng.normal(size=(900, 2)) + np.outer(portable, [1, 0])
    >>> audit = MultiLabelAudit.from_predictions(scores, Y, {"portable": portable})
    >>> audit.findings_["verdict"].to_dict()
    {('effusion', 'portable'): 'associated', ('mass', 'portable'): 'not_detected'}
    """

    _has_classes = False
    _notebook_template = "findings_notebook.html"

    def fit(  # type: ignore[override]
        self, X: Any, Y: Any, attributes: Any = None, groups: Any = None, **options: Any
    ) -> Self:
        """Run the audits; see :meth:`ShortcutAudit.fit`. ``Y`` has a column for each finding."""
        return super().fit(X, Y, attributes, groups, **options)

    @classmethod
    def from_predictions(  # type: ignore[override]
        cls, scores: Any, Y: Any, attributes: Any = None, groups: Any = None, **options: Any
    ) -> Self:
        """Audit saved scores; see :meth:`ShortcutAudit.from_predictions`."""
        return super().from_predictions(scores, Y, attributes, groups, **options)

    @property
    def decision_(self) -> str:
        statuses = [result.status for result in self._results.values()]
        if len(statuses) < len(self._fit.task_names):  # some finding has no label at all
            statuses.append(Status.NO_VERDICT)
        return combine_statuses(statuses).value

    @property
    def findings_(self) -> pd.DataFrame:
        tables = {name: result.description.findings for name, result in self._results.items()}
        with_verdicts = {name: table for name, table in tables.items() if len(table)}
        return pd.concat(with_verdicts or tables, names=["finding"]).copy()

    @property
    def harm_(self) -> pd.DataFrame:
        return self._by_finding("harm")

    @property
    def regions_(self) -> pd.DataFrame:
        return self._by_finding("regions")

    @property
    def explained_(self) -> pd.DataFrame:
        return self._by_finding("explained")

    @property
    def new_site_(self) -> pd.DataFrame:
        return self._by_finding("new_site")

    @property
    def performance_(self) -> pd.DataFrame:
        rows = {}
        for name, result in self._results.items():
            labels = result.evidence.observations.cases.codes
            counts = {"images": len(labels), "positives": labels.sum()}
            rows[name] = counts | asdict(result.performance)
        unlabelled = {
            "images": 0,
            "positives": 0,
            "performs": False,
            "message": no_labels_message(),
            "code": Code.NO_LABELS,
        }
        index = pd.Index(self._fit.task_names, name="finding")
        return pd.DataFrame([rows.get(name, unlabelled) for name in index], index)

    @property
    def audits_(self) -> dict[str, ShortcutAudit]:
        audits = {}
        for name, result in self._results.items():
            changes = {"classes": None, "threshold": result.evidence.observations.task.threshold}
            audits[name] = ShortcutAudit(**self.get_params(deep=False) | changes)
            audits[name]._fit = ModelFit(
                results={ONLY_TASK: result},
                task_names=(ONLY_TASK,),
                parameters={**self._fit.parameters, **to_jsonable(changes)},
                identifiers=self._fit.identifiers,
            )
        return audits

    def summary(
        self, *, title: str | None = None, class_names: Any = None, attribute_names: Any = None
    ) -> dict[str, Any]:
        """Return all results as plain data. ``class_names`` is a dict of words for the findings."""
        performance = self.performance_
        bags = self._fit.parameters["bags"]
        words = Wording(performance.index.to_numpy(str), class_names, bags=bags)
        audits = {}
        for name, audit in self.audits_.items():
            labels = [f"non-{words.label(name)}", words.label(name)]
            audits[name] = audit.summary(class_names=labels, attribute_names=attribute_names)
        figures = {
            "status": self.decision_,
            "performance": records(performance),
            "settings": dict(self._fit.parameters),
        }
        summary = to_jsonable(provenance() | figures) | {"audits": audits}
        return narrate_findings(summary, words, title)

    def to_html(self, path: PathLike, *, thumbnails: bool = False, **names: Any) -> None:
        """Write one offline report, with a grid; :meth:`summary` takes the ``names``.

        It shows images only with ``thumbnails=True``.
        """
        # The findings share one set of regions, which is recorded if any of them has a verdict.
        pictures: dict[str | int, Any] = {}
        for result in self._results.values():
            pictures.update(result.evidence.examination.regions.pictures)
        summary = self.summary(**names)
        words = {
            name: wording_of_summary(result, summary["audits"][name])
            for name, result in self._results.items()
        }
        write_text(findings_report(summary, words, pictures, thumbnails=thumbnails), path)

    def _by_finding(self, table_name: str) -> pd.DataFrame:
        tables = {name: result.checked.tables[table_name] for name, result in self._results.items()}
        return pd.concat(tables, names=["finding"]).copy()

    def _read_tasks(self, source: Source, y: Any, cases: Cases) -> dict[str, Task]:
        if self.pos_label not in (None, 1):
            raise InputError(
                "pos_label is for classes. A finding is present where it is 1.", "pos_label"
            )
        labels = read_findings(source.matched(y, "Y"), source.n_images)
        findings = list(labels.columns)
        thresholds = self._read_thresholds(findings)
        absent_or_present = Classes(np.arange(2), positive=1)
        return {
            name: Task(
                cases=replace(cases, codes=labels[name].to_numpy()),
                classes=absent_or_present,
                columns=slice(output, output + 1),
                threshold=thresholds.get(name),
            )
            for name, output in zip(findings, self._match_outputs(source, findings), strict=True)
        }

    def _read_thresholds(self, findings: list[str]) -> dict[str, Any]:
        if not isinstance(self.threshold, Mapping | pd.Series):
            return dict.fromkeys(findings, self.threshold)
        thresholds = {str(name): value for name, value in self.threshold.items()}
        output_names = [] if self.classes is None else [str(name) for name in self.classes]
        unknown = [name for name in thresholds if name not in findings + output_names]
        if unknown:
            raise InputError(
                f"threshold names {listing(unknown)}, which is no finding.", "threshold"
            )
        return thresholds

    def _match_outputs(self, source: Source, findings: list[str]) -> list[int]:
        """Find each finding's output: by the outputs' names, by ``classes``, or by position."""
        are_named = findings != [str(position) for position in range(len(findings))]
        # ``classes`` overrides a model's names, but not the headings of saved scores.
        has_saved_scores = self.model is None
        trusts_output_names = self.classes is None or has_saved_scores
        if are_named and trusts_output_names and source.output_names:
            columns = match_columns(source.output_names, findings)
            if columns:
                return columns

        order = findings if self.classes is None else list(self.classes)
        if len(order) != source.n_outputs:
            raise InputError(
                f"The model has {source.n_outputs} outputs, and {len(order)} findings are named. "
                "Pass classes= with the finding of every output, in order.",
                "classes",
            )
        if self.classes is None or (not are_named and len(order) == len(findings)):
            return list(range(len(order)))
        columns = match_columns(order, findings)
        if columns is None:
            raise InputError(
                f"classes names {listing(order, 20)}, and not {listing(findings)}.", "classes"
            )
        return columns
