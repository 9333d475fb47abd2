"""``DatasetAudit``: what a model could cheat with, before there is one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import FEWEST_OF_A_CLASS
from skshortcut._stats import count_units, in_turns, join_copies
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.attributes import MOST_AS_CATEGORIES, read_attribute
from skshortcut._utils.files import plain, write_json, write_text
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    CONTINUOUS,
    as_labels,
    check_aligned,
    check_choice,
    check_number,
    encode_classes,
)
from skshortcut.audit._copies import find_copies
from skshortcut.audit._decision import status_of
from skshortcut.audit._inputs import read_cases
from skshortcut.audit._multilabel import read_findings
from skshortcut.audit._observations import Cases
from skshortcut.audit._risks import Risks
from skshortcut.audit._summary import provenance, records
from skshortcut.audit._survey import Survey, survey, views_of
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.reports._internal import Wording, narrate_data, presences_among, render

_MANY = 0.005  # of the images


class DatasetAudit(BaseEstimator):
    """Find what a model could cheat with, when a fix is cheapest: before it is trained.

    Read more in the :doc:`user guide </before-training>`.

    Parameters
    ----------
    alpha : float, default=0.05
        The chance of a false flag, over all questions. Intervals have level ``1 - alpha`` each.
    require : sequence of str, default=None
        The attributes whose risk must be low for a ``"clear"``; by default all.
    max_images : int, default=2000
        The most images that are asked what they show. All are counted, and searched for copies.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels, where its shape leaves doubt.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the folds.
    verbose : bool or "auto", default="auto"
        Show progress.

    Attributes
    ----------
    decision_ : {"flagged", "open", "clear"}
        Flagged if a risk is high, a baseline gives the label, or the split leaks. Clear if every
        attribute's risk is low.
    risks_ : DataFrame
        By attribute: ``auc_alone``, with which it predicts the label, and ``auc_visible``, with
        which the images show it within labels; each with ``_low`` and ``_high``. ``score`` joins
        them on a scale of 0..1, and ``risk`` is ``"high"``, ``"low"`` or ``"cannot_tell"``. What
        cannot be looked for in the images is taken to be visible.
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
        their ``labels_differ``.
    n_shared_patients_ : int
        Those on more than one side of the split.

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

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        require: Sequence[str] | None = None,
        max_images: int = 2000,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.alpha = alpha
        self.require = require
        self.max_images = max_images
        self.channel_axis = channel_axis
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, attributes: Any = None, groups: Any = None, *, split: Any = None
    ) -> Self:
        """Run the audit.

        Parameters
        ----------
        X : images, embeddings of shape (n_samples, n_features), or None
            With ``None``, the table alone is audited.
        y : array-like of shape (n_samples,) or (n_samples, n_findings)
            The classes or, for each finding, 1, 0 or a blank.
        attributes, groups : default=None
            As for :meth:`ShortcutAudit.fit`.
        split : array-like of shape (n_samples,), default=None
            Each image's part, such as "train" or "test".
        """
        self.__dict__.pop("decision_", None)  # a failed fit must not look fitted
        check_number("alpha", self.alpha, 1e-3, 0.5)
        check_number("max_images", self.max_images, 20, integer=True)
        check_aligned(X=X, y=y, attributes=attributes, groups=groups, split=split)
        images, seed = (
            None if X is None else open_images(X, self.channel_axis),
            as_seed(self.random_state),
        )
        known = {"y": y, "groups": groups, "attributes": attributes, "split": split}
        if images is not None:
            known = {name: images.matched(values, name) for name, values in known.items()}
            known["y"] = images.labels() if y is None else known["y"]
        if known["y"] is None:
            raise InputError("DatasetAudit requires y to be passed, but the target y is None.", "y")
        n_images = len(known["y"] if images is None else images)
        cases = read_cases(n_images, known["groups"], known["attributes"], None)
        tasks = _tasks(cases, known["y"], n_images)
        required = list(map(str, np.ravel([] if self.require is None else self.require)))
        for name in required:
            check_choice("require", name, list(cases.attributes))
        parts = None if split is None else _read_split(known["split"], n_images)
        found = None if images is None else survey(images, self.verbose)

        labels = np.column_stack([task.codes for task in tasks.values()])
        self.copies_ = find_copies(found, labels, parts, seed)
        self.n_shared_patients_ = 0
        if parts is not None and cases.groups is not None:
            self.n_shared_patients_ = int(
                (pd.Series(parts).groupby(cases.groups).nunique() > 1).sum()
            )
        self._risks = self._assess(images, found, tasks, labels, seed)
        for name in ("risks", "baselines", "cells", "neighbours"):
            tables = {finding: getattr(own, name) for finding, own in self._risks.items()}
            setattr(
                self,
                f"{name}_",
                tables[""] if "" in tables else pd.concat(tables, names=["finding"]),
            )
        self._source = (
            "table" if found is None else "embeddings" if found.is_embedding else "images"
        )
        self._counts: dict[str, Any] = {
            "n_images": n_images,
            "n_groups": None if cases.groups is None else len(set(cases.groups)),
            "has_split": parts is not None,
        }
        self.decision_ = self._decide(required or list(cases.attributes))
        return self

    def _assess(
        self,
        images: Images | None,
        found: Survey | None,
        tasks: dict[str, Cases],
        labels: np.ndarray,
        seed: int,
    ) -> dict[str, Risks]:
        """Describe one sample, which has each class or each image's rarest finding in turn."""
        groups = next(iter(tasks.values())).groups
        ids = np.arange(len(labels), dtype=np.uint64) if found is None else found.ids
        units, strata = join_copies(ids, groups), labels[:, 0]
        if "" not in tasks:
            rarity = (labels == 1) / (labels == 1).sum(axis=0).clip(1)
            strata = np.where(rarity.any(axis=1), rarity.argmax(axis=1) + 1, 0)
        sample = np.sort(in_turns(ids, strata, seed)[: self.max_images])
        views = views_of(images, found, sample, self.verbose) if images and found else None
        assessed = {}
        for name, cases in tasks.items():
            rows = np.flatnonzero(cases.codes >= 0)
            sizes = [
                count_units(units, rows[cases.codes[rows] == c]) for c in range(len(cases.classes))
            ]
            if sorted(sizes)[-2] < FEWEST_OF_A_CLASS:
                continue
            is_own = np.isin(sample, rows)
            assessed[name] = Risks(
                cases.take(rows),
                ids[rows],
                None if units is None else units[rows],
                np.searchsorted(rows, sample[is_own]),
                views.take(is_own) if views else None,
                self.alpha,
                self.alpha / 2 / len(tasks),
                seed,
            )
        if not assessed:
            raise InputError(
                f"y needs two classes with {FEWEST_OF_A_CLASS} patients or images each.", "y"
            )
        self._too_rare = [name for name in tasks if name not in assessed]
        return assessed

    def _decide(self, required: list[str]) -> str:
        copies, many = self.copies_, _MANY * self._counts["n_images"]
        leaked = copies[copies["across_split"]]
        # One near-copy may be two patients who happen to look alike.
        self._leaks = bool(
            self.n_shared_patients_ or (leaked["kind"] == "copy").any() or len(leaked) > many
        )
        risks, self._required = self.risks_.reset_index(), required
        is_shown = (risks["risk"] == "high").any() or self.baselines_["gives_label"].any()
        is_open = (
            risks["risk"][risks["attribute"].isin(required)] != "low"
        ).any() or self._too_rare
        return status_of(
            bool(is_shown or self._leaks),
            bool(is_open or copies["labels_differ"].sum() > many),
            required,
        )

    def summary(
        self,
        *,
        title: str | None = None,
        class_names: Any = None,
        attribute_names: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Return all results as plain data; see :meth:`ShortcutAudit.summary` for the names."""
        check_is_fitted(self)
        first = next(iter(self._risks.values()))
        names = (
            first.cases.classes if "" in self._risks else np.array([*self._risks, *self._too_rare])
        )
        words = Wording(
            names, class_names, attribute_names, presences=presences_among(first.attributes)
        )
        tables = {
            n: records(getattr(self, f"{n}_"))
            for n in ("risks", "baselines", "cells", "neighbours")
        }
        copies = self.copies_
        figures = {
            "status": self.decision_,
            "source": self._source,
            "required": self._required,
            "too_rare": self._too_rare,
            "leaks": self._leaks,
            "checks": self._counts
            | {"n_shared_patients": self.n_shared_patients_}
            | {
                "n_copies": (copies["kind"] == "copy").sum(),
                "n_near_copies": (copies["kind"] != "copy").sum(),
            }
            | {f"n_{name}": copies[name].sum() for name in ("across_split", "labels_differ")},
            "settings": self.get_params(),
        }
        return narrate_data(plain(provenance() | figures | tables), words, title)

    def to_json(self, path: PathLike, **names: Any) -> None:
        """Write :meth:`summary`, which takes the ``names``, as JSON with a ``format_version``."""
        write_json(self.summary(**names), path)

    def to_html(self, path: PathLike, **names: Any) -> None:
        """Write the report as one offline file; :meth:`summary` takes the ``names``."""
        write_text(render("data.html", **self.summary(**names)), path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "decision_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags


def _tasks(cases: Cases, y: Any, n_images: int) -> dict[str, Cases]:
    """Return the cases by finding; those of one label have no name."""
    if isinstance(y, Mapping) or (np.ndim(y) == 2 and np.shape(y)[1] > 1):
        findings = read_findings(y, n_images)
        return {name: replace(cases, codes=codes.to_numpy()) for name, codes in findings.items()}
    classes, codes = encode_classes(as_labels(y, n_images))
    if classes.dtype.kind in "iuf" and len(classes) > max(MOST_AS_CATEGORIES, n_images / 4):
        raise InputError(f"The labels are {len(classes)} different numbers. {CONTINUOUS}", "y")
    return {"": replace(cases, classes=classes, codes=codes)}


def _read_split(split: Any, n_images: int) -> np.ndarray:
    parts = read_attribute(split, n_images, "split")
    if parts.n_missing:
        raise InputError(f"split is blank for {parts.n_missing} images.", "split")
    return parts.codes
