"""``MultiLabelAudit``: an audit of each of a model's findings, from one pass."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import Classes
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.files import plain, write_text
from skshortcut._utils.names import match_columns
from skshortcut._utils.validation import listing
from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._base import BaseAudit
from skshortcut.audit._decision import of_several
from skshortcut.audit._observations import Cases, Task
from skshortcut.audit._result import Result
from skshortcut.audit._scores import SavedScores
from skshortcut.audit._summary import provenance, records, shown_settings
from skshortcut.exceptions import Code, InputError, Problem, ResultWarning
from skshortcut.reports._internal import Wording, describe_problem, narrate_findings, render

if TYPE_CHECKING:
    from skshortcut.audit._recording import Recording

_UNKNOWN = -1


class MultiLabelAudit(BaseAudit):
    """Audit a model that gives one independent score for each of several findings.

    The model sees each image once. The findings share ``alpha``, so it is the chance of any false
    verdict in the whole grid. Depth and heat maps are left out.

    Read more in the :doc:`user guide </reports>`.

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
    max_gap, require, fail_on, channel_axis, batch_size, device, random_state, verbose
        As for :class:`ShortcutAudit`.

    Attributes
    ----------
    decision_ : {"flagged", "open", "clear", "no_verdict"}
        Flagged if any finding is, clear if all are, and no verdict if none has one.
    findings_ : DataFrame
        As a ``ShortcutAudit``'s, by finding and cue.
    harm_, explained_ : DataFrame
        The same, by finding and attribute.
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
    {('effusion', 'portable'): 'evidence_of_use', ('mass', 'portable'): 'not_detected'}
    """

    _has_classes, _notebook = False, "findings_notebook.html"

    def fit(  # type: ignore[override]
        self, X: Any, Y: Any, attributes: Any = None, groups: Any = None, **known: Any
    ) -> Self:
        """Run the audits; see :meth:`ShortcutAudit.fit`. ``Y`` has a column for each finding."""
        return super().fit(X, Y, attributes, groups, **known)

    @classmethod
    def from_predictions(  # type: ignore[override]
        cls, scores: Any, Y: Any, attributes: Any = None, groups: Any = None, **more: Any
    ) -> Self:
        """Audit saved scores; see :meth:`ShortcutAudit.from_predictions`."""
        return super().from_predictions(scores, Y, attributes, groups, **more)

    @property
    def decision_(self) -> str:
        check_is_fitted(self)
        return of_several(
            self.audits_[name].decision_ if name in self.audits_ else "no_verdict"
            for name in self._labels
        )

    def _tasks(self, source: Recording | SavedScores, y: Any, cases: Cases) -> dict[str, Task]:
        if self.pos_label not in (None, 1):
            raise InputError(
                "pos_label is for classes. A finding is present where it is 1.", "pos_label"
            )
        self._labels = labels = read_findings(source.matched(y, "Y"), source.n_images)
        by_name = isinstance(self.threshold, Mapping | pd.Series)
        thresholds = (
            {str(k): v for k, v in self.threshold.items()}
            if by_name
            else dict.fromkeys(labels, self.threshold)
        )
        outputs = [] if self.classes is None else list(map(str, self.classes))
        if unknown := [name for name in thresholds if name not in (*labels, *outputs)]:
            raise InputError(
                f"threshold names {listing(unknown)}, which is no finding.", "threshold"
            )
        return {
            name: Task(
                replace(cases, codes=labels[name].to_numpy()),
                Classes(np.arange(2), 1),
                slice(at, at + 1),
                thresholds.get(name),
            )
            for name, at in zip(labels, self._columns(source, list(labels)), strict=True)
            if (labels[name] != _UNKNOWN).any()
        }

    def _columns(self, source: Recording | SavedScores, findings: list[str]) -> list[int]:
        """Find each finding's output: by its name, by ``classes``, or else by position."""
        are_named = findings != list(map(str, range(len(findings))))
        names = source.names if self.classes is None or self.model is None else None
        if are_named and names and (columns := match_columns(names, findings)):
            return columns
        order = findings if self.classes is None else list(self.classes)
        if len(order) != source.n_outputs:
            raise InputError(
                f"The model has {source.n_outputs} outputs, and {len(order)} findings are named. "
                "Pass classes= with the finding of every output, in order.",
                "classes",
            )
        if order is findings or (not are_named and len(order) == len(findings)):
            return list(range(len(order)))
        if (columns := match_columns(order, findings)) is None:
            raise InputError(
                f"classes names {listing(order, 20)}, and not {listing(findings)}.", "classes"
            )
        return columns

    def _keep(self, results: dict[str, Result], identifiers: pd.DataFrame) -> None:
        super()._keep(results, identifiers)
        self.audits_ = {}
        for name, result in results.items():
            own = {"classes": None, "threshold": result.observations.task.threshold}
            self.audits_[name] = ShortcutAudit(**self.get_params(deep=False) | own)
            self.audits_[name]._keep({"": result}, identifiers)
        message = describe_problem(Problem(Code.NO_LABELS), Wording(np.arange(2)))
        if missing := [name for name in self._labels if name not in results]:
            warnings.warn(
                f"The audit gives no verdict for {listing(missing)}. {message}",
                ResultWarning,
                stacklevel=5,
            )
        unlabelled = {"performs": False, "message": message, "code": Code.NO_LABELS}
        rows = []
        for name in self._labels:
            codes = results[name].observations.cases.codes if name in results else np.empty(0, int)
            counts = {"images": len(codes), "positives": codes.sum()}
            rows.append(counts | dict(results[name].performance if name in results else unlabelled))
        self.performance_ = pd.DataFrame(rows, pd.Index(list(self._labels), name="finding"))
        self.harm_ = pd.concat({name: r.harm for name, r in results.items()}, names=["finding"])
        self.explained_ = pd.concat({n: r.explained for n, r in results.items()}, names=["finding"])
        tables = {name: result.findings for name, result in results.items()}
        self.findings_ = pd.concat(
            {n: t for n, t in tables.items() if len(t)} or tables, names=["finding"]
        )

    def summary(
        self, *, title: str | None = None, class_names: Any = None, attribute_names: Any = None
    ) -> dict[str, Any]:
        """Return all results as plain data. ``class_names`` is a dict of words for the findings."""
        check_is_fitted(self)
        shown = Wording(self.performance_.index.to_numpy(str), class_names).by_label
        audits = {
            name: own.summary(
                class_names=[f"non-{shown[name]}", shown[name]], attribute_names=attribute_names
            )
            for name, own in self.audits_.items()
        }
        settings = shown_settings(next(iter(self._results.values())), self.get_params(deep=False))
        figures = {
            "status": self.decision_,
            "finding_names": shown,
            "performance": records(self.performance_),
            "settings": settings,
        }
        return narrate_findings(plain(provenance() | figures) | {"audits": audits}, title)

    def to_html(self, path: PathLike, **names: Any) -> None:
        """Write one offline report, with a grid; :meth:`summary` takes the ``names``."""
        write_text(render("findings.html", **self.summary(**names)), path)


def read_findings(Y: Any, n_images: int) -> pd.DataFrame:
    """Return 1, 0 and ``_UNKNOWN``, with a column for each finding."""
    table = pd.DataFrame(Y if isinstance(Y, pd.DataFrame | Mapping) else np.asarray(Y))
    table = table.reset_index(drop=True).rename(columns=str)
    if len(table) != n_images or table.empty or table.columns.has_duplicates:
        raise ValueError(
            f"Y needs a row for each of the {n_images} images, and one column for each finding; it "
            f"has {len(table)} rows, and the columns {listing(table.columns)}."
        )
    for name, column in table.items():
        if odd := [value for value in column.dropna().unique() if value not in (0, 1)]:
            raise ValueError(
                f"Y's column {name!r} holds {listing(odd)}. Use 1 for present and 0 for absent, "
                "and leave what is unknown or uncertain missing."
            )
    if table.isna().all(axis=None):
        raise ValueError("Every label in Y is missing.")
    return table.astype("Float64").fillna(_UNKNOWN).astype(np.intp)
