"""``MultiLabelAudit``: an audit of each of a model's findings, from one pass."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.files import write_csv, write_json, write_text
from skshortcut._utils.validation import as_groups, listing
from skshortcut.audit import _checks, _inputs, _page
from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._base import BaseAudit
from skshortcut.audit._grid import summarise_findings
from skshortcut.audit._images import identifiers_of
from skshortcut.audit._observations import Cases, Observations
from skshortcut.audit._observing import Recording, Task
from skshortcut.audit._summary import Source
from skshortcut.exceptions import ResultWarning
from skshortcut.features._reader import ModelReader

_UNKNOWN = -1


class MultiLabelAudit(BaseAudit):
    """Audit a model that gives one independent score for each of several findings.

    The model sees each image once. The findings share ``alpha``, so it is the chance of any false
    verdict in the whole grid. Depth and heat maps are left out.

    Read more in the :doc:`user guide </reports>`.

    Parameters
    ----------
    model : torch.nn.Module, function or path
        It gives a logit or a probability for each finding.
    classes : sequence of str, default=None
        The findings in the order of the model's outputs, if ``Y`` has them in another order or has
        only some. By default the columns of ``Y`` are the outputs.
    threshold : float or dict, default=None
        One for all findings, or one for each by name.
    preprocess, layers, output, injectors, alpha, min_effect, min_shift, max_images
        As for :class:`ShortcutAudit`.
    channel_axis, batch_size, device, random_state, verbose
        As for :class:`ShortcutAudit`.

    Attributes
    ----------
    findings_ : DataFrame
        As a ``ShortcutAudit``'s, by finding and cue.
    harm_ : DataFrame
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

    def fit(
        self,
        X: Any,
        Y: Any,
        attributes: Any = None,
        groups: Any = None,
        *,
        covariates: Any = None,
        masks: Any = None,
        X_train: Any = None,
        groups_train: Any = None,
    ) -> Self:
        """Run the audits.

        Parameters
        ----------
        X : images
            Held-out images.
        Y : DataFrame or array-like of shape (n_samples, n_findings)
            1 where a finding is present, 0 where it is absent, and missing where that is unknown.
        attributes, groups, covariates, masks, X_train, groups_train
            As for :meth:`ShortcutAudit.fit`.
        """
        seed, reader = self._begin(), ModelReader(self)
        images = reader.open(X)
        labels = _read_findings(images.matched(Y, "Y"), len(images))
        attributes = images.matched(attributes, "attributes")
        covariates = images.matched(covariates, "covariates")
        shared = _shared_cases(
            len(images), images.groups(groups), attributes, covariates, groups_train
        )
        # Images are sampled and edited by their rarest finding, so that each finding has some.
        rarity = (labels == 1) / (labels == 1).sum().clip(lower=1)
        strata = np.where(rarity.any(axis=1), rarity.to_numpy().argmax(axis=1) + 1, 0)
        edits = _inputs.plan_edits(images, (strata > 0).astype(int), masks, self.injectors)
        reader.start(images)
        tasks = self._tasks(labels, shared, reader.n_outputs)

        training_ids = _checks.ids_in_any_colour(reader, X_train)
        recording = Recording(
            reader, images, strata, max_images=self.max_images, seed=seed, with_depth=False
        )
        seen = {name: recording.observations(task) for name, task in tasks.items()}
        performing = [
            (tasks[n], s)
            for n, s in seen.items()
            if _checks.check_performance(s, self.alpha).performs
        ]
        recording.edit(edits if performing else {}, performing, self.min_shift)
        doubts = _checks.doubts_about_input(
            recording.observations(Task(shared, np.arange(len(images)), slice(1), None)),
            recording.input_spread(),
        )
        doubts += _checks.doubts_about_order(Y, attributes, covariates, groups)
        identifiers = identifiers_of(images, shared)
        audits = {}
        for name, task in tasks.items():
            if any(own is task for own, _ in performing):
                seen[name].inside = recording.inside(task, seen[name])
            checks = _checks.check_data(seen[name], doubts, training_ids, groups_train)
            audits[name] = self._audit_of(
                task, Source.of(reader), seen[name], checks, seed, identifiers, len(tasks)
            )
        self._gather(labels, audits, doubts)
        return self

    @classmethod
    def from_predictions(
        cls,
        scores: Any,
        Y: Any,
        attributes: Any = None,
        groups: Any = None,
        *,
        covariates: Any = None,
        groups_train: Any = None,
        **params: Any,
    ) -> Self:
        """Return a fitted audit of saved scores, of shape ``(n_samples, n_findings)``."""
        audit = cls(None, **params)
        seed, outputs = audit._begin(), _inputs.read_scores(scores)
        labels, patients = _read_findings(Y, len(outputs)), as_groups(groups, len(outputs))
        shared = _shared_cases(len(outputs), patients, attributes, covariates, groups_train)
        named = [str(name) for name in getattr(scores, "columns", ())]
        if audit.classes is None and sorted(named) == sorted(labels):
            outputs = outputs[:, [named.index(name) for name in labels]]
        tasks = audit._tasks(labels, shared, outputs.shape[1])
        doubts, audits = _checks.doubts_about_order(scores, Y, attributes, covariates, groups), {}
        for name, task in tasks.items():
            margins = _inputs.margins_of(outputs[task.rows, task.columns])
            seen = Observations(task.cases, margins, task.threshold)
            checks = _checks.check_data(seen, doubts, None, groups_train)
            identifiers = identifiers_of(None, shared)
            audits[name] = audit._audit_of(
                task, Source.of(None), seen, checks, seed, identifiers, len(tasks)
            )
        audit._gather(labels, audits, doubts)
        return audit

    def _tasks(self, labels: pd.DataFrame, shared: Cases, n_outputs: int) -> dict[str, Task]:
        order = list(labels) if self.classes is None else [str(name) for name in self.classes]
        if len(order) != n_outputs:
            raise ValueError(
                f"The model has {n_outputs} outputs, and {len(order)} findings are named. Pass "
                "classes= with the finding of every output, in order."
            )
        by_name = isinstance(self.threshold, Mapping | pd.Series)
        thresholds = (
            {str(k): v for k, v in self.threshold.items()}
            if by_name
            else dict.fromkeys(labels, self.threshold)
        )
        if unknown := [name for name in (*labels, *thresholds) if name not in order]:
            raise ValueError(
                f"The model's findings are {listing(order, 20)}, without {listing(unknown)}."
            )
        tasks = {}
        for name, column in labels.items():
            _inputs.check_threshold(thresholds.get(name), shared)
            if len(rows := np.flatnonzero(column != _UNKNOWN)):
                cases = replace(shared, codes=column.to_numpy()).take(rows)
                output = slice(order.index(name), order.index(name) + 1)
                tasks[name] = Task(cases, rows, output, thresholds.get(name))
        if not tasks:
            raise ValueError("Every label in Y is missing.")
        return tasks

    def _audit_of(
        self,
        task: Task,
        source: Source,
        seen: Observations,
        checks: Any,
        seed: int,
        identifiers: dict[str, np.ndarray],
        n_tasks: int,
    ) -> ShortcutAudit:
        own = {"classes": None, "threshold": task.threshold}
        audit = ShortcutAudit(**self.get_params(deep=False) | own)
        kept = {name: values[task.rows] for name, values in identifiers.items()}
        audit._conclude(source, seen, checks, seed, kept, n_tasks)
        audit.images_.index = pd.Index(task.rows, name="row")
        return audit

    def _gather(
        self, labels: pd.DataFrame, audits: dict[str, ShortcutAudit], doubts: list[str]
    ) -> None:
        self.audits_ = audits
        unlabelled = {"performs": False, "message": "No image has a label for it."}
        rows = [
            {"images": (column != _UNKNOWN).sum(), "positives": (column == 1).sum()}
            | dict(audits[name].performance_ if name in audits else unlabelled)
            for name, column in labels.items()
        ]
        self.performance_ = pd.DataFrame(rows, pd.Index(list(labels), name="finding"))
        self.harm_ = pd.concat({name: a.harm_ for name, a in audits.items()}, names=["finding"])
        judged = {name: a.findings_ for name, a in audits.items() if len(a.findings_)}
        self.findings_ = pd.concat(
            judged or {n: a.findings_ for n, a in audits.items()}, names=["finding"]
        )
        if len(failing := self.performance_.query("not performs")):
            message = (
                f"The audit gives no verdict for {listing(failing.index, 14)}; see performance_."
            )
            warnings.warn(message, ResultWarning, stacklevel=3)
        overlaps = [
            t for a in audits.values() for t in a.checks_.warnings if "used in training" in t
        ]
        if doubts or overlaps:
            message = f"The audit may mislead. {' '.join(doubts + overlaps[:1])}"
            warnings.warn(message, ResultWarning, stacklevel=3)

    def summary(
        self, *, title: str | None = None, class_names: Any = None, attribute_names: Any = None
    ) -> dict[str, Any]:
        """Return all results as plain data. ``class_names`` is a dict of words for the findings."""
        check_is_fitted(self)
        return summarise_findings(self, title, class_names or {}, attribute_names)

    def to_json(self, path: PathLike, **names: Any) -> None:
        """Write :meth:`summary`, which takes the ``names``, as JSON with a ``format_version``."""
        write_json(self.summary(**names), path)

    def to_html(self, path: PathLike, **names: Any) -> None:
        """Write one offline report, with a grid; :meth:`summary` takes the ``names``."""
        write_text(_page.render("findings.html", **self.summary(**names)), path)

    def to_csv(self, path: PathLike, *, identifiers: bool = False) -> None:
        """Write a row for each finding and image; ``identifiers`` adds groups and files."""
        check_is_fitted(self)
        tables = {name: audit._table(identifiers) for name, audit in self.audits_.items()}
        write_csv(pd.concat(tables, names=["finding"]).reset_index("finding"), path)

    def _notebook(self) -> str:
        return _page.render("findings_notebook.html", **self.summary())


def _shared_cases(
    n_images: int, groups: np.ndarray | None, attributes: Any, covariates: Any, groups_train: Any
) -> Cases:
    _inputs.check_training_groups(groups, groups_train)
    return _inputs.read_cases(
        np.zeros(n_images, dtype=int), np.arange(2), groups, attributes, covariates
    )


def _read_findings(Y: Any, n_images: int) -> pd.DataFrame:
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
    return table.astype("Float64").fillna(_UNKNOWN).astype(np.intp)
