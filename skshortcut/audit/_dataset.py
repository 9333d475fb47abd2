"""``DatasetAudit``: what a model could cheat with, before there is one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.attributes import MAX_NUMBERS_AS_CATEGORIES
from skshortcut._utils.columns import read_attribute
from skshortcut._utils.files import PathLike, to_jsonable, write_text
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    CONTINUOUS_TARGET_MESSAGE,
    as_labels,
    check_aligned,
    encode_classes,
)
from skshortcut.audit._base import BaseAudit, copy_of_result
from skshortcut.audit._cases import ONLY_TASK, Cases, read_cases, read_findings
from skshortcut.audit._data_pipeline import DatasetResult, DatasetSettings, run_dataset_audit
from skshortcut.audit._settings import check_shared_parameters, read_choices
from skshortcut.audit._sources._near_images import MAX_MISSES_IN_A_ROW
from skshortcut.audit._summary import provenance, records
from skshortcut.exceptions import InputError
from skshortcut.images import open_images
from skshortcut.images._internal import open_bags
from skshortcut.reports._internal import Wording, data_report, narrate_data

# Not the copies, which would name images.
_SUMMARY_TABLES = ("risks", "baselines", "cells", "neighbours", "split")


def _table(name: str) -> Any:
    return copy_of_result(lambda audit: audit._result.tables[name])


class DatasetAudit(BaseAudit):
    """Find what a model could cheat with, when a fix is cheapest: before it is trained.

    Read more in the :doc:`user guide </guide/before-training>`.

    Parameters
    ----------
    alpha : float, default=0.05
        The probability of any false flag. Intervals have level ``1 - alpha`` each.
    require : sequence of str, default=None
        The attributes whose risk must be low for a ``"clear"``; by default all, and the border.
    max_images : int, default=2000
        The most images that are asked what they show. All are counted, and searched for copies.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels, where its shape leaves doubt.
    bags : bool, default=False
        Each sample is a matrix of tiles by features, of any length. Bags are read one at a time,
        and each is audited as the mean of its tiles.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the folds.
    verbose : bool or "auto", default="auto"
        Show progress.

    Attributes
    ----------
    decision_ : {"flagged", "open", "clear"}
        Flagged if a risk is high, the files' properties give the label, or the split leaks. Clear
        if every attribute's risk is low, and the border does not give the label.
    risks_ : DataFrame
        By attribute: ``auc_alone``, with which it predicts the label, and ``auc_visible``, with
        which the images show it within labels; each with ``_low`` and ``_high``. ``score`` joins
        them on a scale of 0..1, and ``risk`` is ``"high"``, ``"low"`` or ``"cannot_tell"``. It is
        high if the attribute ``predicts_label``, and the images show it or cannot be asked. It is
        never low because they do not show it. Where one ``value`` predicts a ``label`` though the
        AUC is low, the row has that value's ``images``, the label's ``share`` among them, and its
        ``share_elsewhere``. Two attributes that predict the label only together get a row too.
    baselines_ : DataFrame
        The ``auc`` of predicting the label from the ``"border"``, the ``"colour"`` and
        ``"properties"`` such as size and format, and whether that ``gives_label`` away.
    cells_ : DataFrame
        By attribute, value and label: ``images``, ``patients``, and how many more are ``needed``.
    neighbours_ : DataFrame
        For embeddings, by attribute: a ``robustness`` of 1 if neighbours share the class and not
        the value, and 0 for the reverse.
    copies_ : DataFrame
        Pairs of ``row`` and ``other``, their ``kind``, and whether they lie ``across_split`` or
        their ``labels_differ``. Each repeat is paired with the first of its set. Blank images are
        left out.
    n_shared_patients_ : int or None
        Those on more than one side of the split, or ``None`` without ``groups`` and ``split``.

    Notes
    -----
    With several findings, the first four tables have the finding as their first level.

    See Also
    --------
    skshortcut.datasets.untying_weights : Unties an attribute from the label.
    skshortcut.datasets.LeaveSitesOut : Holds out whole sites.

    References
    ----------
    The two conditions for a risk follow G-AUDIT (Drenkow et al.), and the robustness PathoROB.

    Examples
    --------
    >>> y = np.arange(1000) % 2
    >>> site, sex = np.where(np.arange(1000) < 900, y, 1 - y), np.arange(1000) // 500
    >>> DatasetAudit().fit(None, y, {"site": site, "sex": sex}).risks_["risk"].to_dict()
    {'site': 'high', 'sex': 'low'}
    """

    _fit: DatasetResult

    decision_ = copy_of_result(lambda audit: audit._result.status.value)
    n_shared_patients_ = copy_of_result(lambda audit: audit._result.n_shared_patients)
    risks_ = _table("risks")
    baselines_ = _table("baselines")
    cells_ = _table("cells")
    neighbours_ = _table("neighbours")
    copies_ = _table("copies")

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        require: Sequence[str] | None = None,
        max_images: int = 2000,
        channel_axis: int | None = None,
        bags: bool = False,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.alpha = alpha
        self.require = require
        self.max_images = max_images
        self.channel_axis = channel_axis
        self.bags = bags
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, attributes: Any = None, groups: Any = None, *, split: Any = None
    ) -> Self:
        """Run the audit.

        Parameters
        ----------
        X : images, embeddings of shape (n_samples, n_features), bags, or None
            With ``None``, the table alone is audited.
        y : array-like of shape (n_samples,) or (n_samples, n_findings)
            The classes or, for each finding, 1, 0 or a blank.
        attributes, groups : default=None
            As for :meth:`ShortcutAudit.fit`.
        split : array-like of shape (n_samples,), default=None
            Each image's part, such as "train" or "test".
        """
        self._forget()
        check_shared_parameters(self.alpha, self.max_images)
        check_aligned(X=X, y=y, attributes=attributes, groups=groups, split=split)
        images = None
        if X is not None:
            images = open_bags(X) if self.bags else open_images(X, self.channel_axis)
            y = images.labels() if y is None else images.matched(y, "y")
            attributes = images.matched(attributes, "attributes")
            groups = images.matched(groups, "groups")
            split = images.matched(split, "split")
        if y is None:
            raise InputError("DatasetAudit requires y to be passed, but the target y is None.", "y")

        n_images = _count_rows(y) if images is None else len(images)
        cases = read_cases(n_images, groups, attributes)
        tasks = _read_tasks(cases, y, n_images)
        settings = DatasetSettings(
            alpha=self.alpha,
            require=read_choices("require", self.require, cases.attributes),
            max_images=self.max_images,
            seed=as_seed(self.random_state),
            parameters=to_jsonable(self.get_params()),
        )
        parts = None if split is None else _read_split(split, n_images)
        self._fit = run_dataset_audit(images, tasks, parts, settings, self.verbose)
        return self

    def summary(
        self,
        *,
        title: str | None = None,
        class_names: Any = None,
        attribute_names: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Return all results as plain data; see :meth:`ShortcutAudit.summary` for the names."""
        result = self._result
        summary = {
            **provenance(),
            "status": result.status,
            "source": result.source,
            "required": result.required,
            "too_rare": result.too_rare,
            "leaks": result.leaks,
            "checks": dict(result.counts),
            "max_misses_in_a_row": MAX_MISSES_IN_A_ROW,
            "settings": dict(result.parameters),
            **{name: records(result.tables[name]) for name in _SUMMARY_TABLES},
        }
        words = self._wording(class_names, attribute_names)
        return narrate_data(to_jsonable(summary), words, title)

    def to_html(self, path: PathLike, **names: Any) -> None:
        """Write the report as one offline file; :meth:`summary` takes the ``names``.

        It lists the copies by their positions.
        """
        summary = self.summary(**names)
        words = self._wording(summary["class_names"], summary["attribute_names"])
        write_text(data_report(summary, words, records(self.copies_)), path)

    def _wording(self, class_names: Any, attribute_names: Mapping[str, str] | None) -> Wording:
        result = self._result
        values = [*result.tables["risks"]["value"].dropna()]
        values += list(result.tables["cells"].index.unique("value"))
        return Wording(
            result.label_names,
            class_names,
            attribute_names,
            pairs=result.pairs,
            presences=result.presences,
            values=values,
            bags=result.source == "bags",
        )

    @property
    def _result(self) -> DatasetResult:
        check_is_fitted(self)
        return self._fit


def _count_rows(y: Any) -> int:
    """Count the labelled rows. The length of a dict is its number of findings."""
    return len(pd.DataFrame(y) if isinstance(y, Mapping) else y)


def _read_tasks(cases: Cases, y: Any, n_images: int) -> dict[str, Cases]:
    """Return the cases with their labels: for each finding, or else for the only task."""
    has_findings = isinstance(y, Mapping) or (np.ndim(y) == 2 and np.shape(y)[1] > 1)
    if has_findings:
        findings = read_findings(y, n_images)
        return {name: replace(cases, codes=codes.to_numpy()) for name, codes in findings.items()}
    classes, codes = encode_classes(as_labels(y, n_images))
    is_mostly_distinct = len(classes) > max(MAX_NUMBERS_AS_CATEGORIES, n_images / 4)
    if classes.dtype.kind in "iuf" and is_mostly_distinct:
        raise InputError(
            f"The labels are {len(classes)} different numbers. {CONTINUOUS_TARGET_MESSAGE}", "y"
        )
    return {ONLY_TASK: replace(cases, classes=classes, codes=codes)}


def _read_split(split: Any, n_images: int) -> pd.Series | None:
    """Return the name of each image's part. A single part is no split."""
    parts = read_attribute(split, n_images, "split")
    if parts.n_missing:
        raise InputError(f"split is blank for {parts.n_missing} images.", "split")
    return pd.Series(parts.text) if len(parts.values) > 1 else None
