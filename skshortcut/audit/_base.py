"""The parameters that every audit has, and the one way from a source to its results."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import Meaning
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.files import write_csv, write_json
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    check_aligned,
    check_choice,
    check_number,
)
from skshortcut.audit._checks import check_performance, find_overlap, problems_of_outputs
from skshortcut.audit._effects import Rules
from skshortcut.audit._inputs import read_cases
from skshortcut.audit._observations import Cases, Observations, Task
from skshortcut.audit._result import Result
from skshortcut.audit._scores import SavedScores
from skshortcut.audit._verdicts import VERDICTS
from skshortcut.exceptions import Code, InputError, Problem, ResultWarning
from skshortcut.reports._internal import Wording, describe_problem, render

if TYPE_CHECKING:
    from skshortcut._runtime import Output, Preprocessing
    from skshortcut._utils.devices import DeviceLike
    from skshortcut.audit._recording import Recording
    from skshortcut.features._internal import LayerSpec
    from skshortcut.injectors import BaseInjector


class BaseAudit(SharingEstimator):
    """The parameters that every audit has; see :class:`ShortcutAudit`."""

    _has_classes: bool  # that exclude each other; else it has independent findings
    _notebook: str  # a template

    def __init__(
        self,
        model: Any,
        *,
        preprocess: Preprocessing = None,
        layers: LayerSpec = "auto",
        output: Output = None,
        classes: Sequence[Any] | None = None,
        pos_label: Any = None,
        scale: str | None = None,
        injectors: Mapping[str, BaseInjector] | Sequence[BaseInjector] | None = None,
        threshold: Any = None,
        alpha: float = 0.05,
        min_effect: float = 0.1,
        min_shift: float = 0.5,
        max_gap: float = 0.1,
        require: Sequence[str] | None = None,
        fail_on: Sequence[str] | None = None,
        max_images: int = 2000,
        channel_axis: int | None = None,
        batch_size: int = 64,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.preprocess = preprocess
        self.layers = layers
        self.output = output
        self.classes = classes
        self.pos_label = pos_label
        self.scale = scale
        self.injectors = injectors
        self.threshold = threshold
        self.alpha = alpha
        self.min_effect = min_effect
        self.min_shift = min_shift
        self.max_gap = max_gap
        self.require = require
        self.fail_on = fail_on
        self.max_images = max_images
        self.channel_axis = channel_axis
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        attributes: Any = None,
        groups: Any = None,
        *,
        covariates: Any = None,
        masks: Any = None,
        X_train: Any = None,
        groups_train: Any = None,
    ) -> Self:
        """Run the audit.

        Parameters
        ----------
        X : images
            Held-out images.
        y : array-like, default=None
            Their classes; by default those inside a ``Dataset``. Of several findings, a column for
            each, with 1 where it is present, 0 where it is absent, and missing where unknown.
        attributes : DataFrame, dict or Series, default=None
            Site, scanner, sex, drain and the like, matched by position. Numbers and dates with many
            values are cut into bands. Images without a value are left out, and counted.
        groups : array-like of shape (n_samples,), default=None
            Patients. Without them, images count as independent.
        covariates : DataFrame, dict or Series, default=None
            Legitimate causes of the score, such as stage or lesion size, which are allowed for.
        masks : images, default=None
            For each image, non-zero where the anatomy is.
        X_train, groups_train : default=None
            The model's training images and patients, so that any that are also here are left out.
        """
        from skshortcut.audit._recording import Recording

        self.__dict__.pop("_results", None)  # a failed fit must not look fitted
        return self._run(
            Recording(self, X, masks, X_train), y, attributes, groups, covariates, groups_train
        )

    @classmethod
    def from_predictions(
        cls,
        scores: Any,
        y: Any,
        attributes: Any = None,
        groups: Any = None,
        *,
        covariates: Any = None,
        groups_train: Any = None,
        **params: Any,
    ) -> Self:
        """Return a fitted audit of saved scores, with no model and no images.

        Parameters
        ----------
        scores : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Probabilities, logits, or scores in units of their own. Named columns are matched to
            the classes or findings by name.
        y, attributes, groups, covariates, groups_train
            As for :meth:`fit`.
        **params
            Parameters of the class, such as ``threshold`` and ``pos_label``.
        """
        audit = cls(None, **params)
        return audit._run(
            SavedScores(audit, scores), y, attributes, groups, covariates, groups_train
        )

    def _rules(self, cases: Cases, n_tasks: int) -> Rules:
        check_number("alpha", self.alpha, 1e-3, 0.5)
        check_number("min_effect", self.min_effect, 0, 0.5)
        check_number("min_shift", self.min_shift, 0)
        check_number("max_images", self.max_images, 20, integer=True)
        check_number("max_gap", self.max_gap, 0, 1)
        require, fail_on = (
            tuple(map(str, np.ravel([] if own is None else own)))
            for own in (self.require, self.fail_on)
        )
        for name in require:
            check_choice("require", name, list(cases.attributes))
        for verdict in fail_on:
            check_choice("fail_on", verdict, VERDICTS)
        sizes = self.alpha, self.min_effect, self.min_shift, self.max_gap
        return Rules(
            *sizes,
            require,
            ("evidence_of_use", *fail_on),
            n_tasks,
            as_seed(self.random_state),
            self.verbose,
        )

    def _run(
        self,
        source: Recording | SavedScores,
        y: Any,
        attributes: Any,
        groups: Any,
        covariates: Any,
        groups_train: Any,
    ) -> Self:
        known = {"groups": groups, "attributes": attributes, "covariates": covariates}
        check_aligned(X=source.given, y=y, **known)
        cases = read_cases(source.n_images, *(source.matched(v, name) for name, v in known.items()))
        if groups_train is not None and groups is None:
            raise InputError(
                "groups_train is compared with groups=; pass both.", "groups_train", "groups"
            )
        tasks = self._tasks(source, y, cases)
        rules = self._rules(cases, len(tasks))
        for task in tasks.values():
            task.classes.check_threshold(task.threshold)
        source.score(list(tasks.values()), rules.seed)

        results = {
            name: Result(source.subject, seen, check_performance(seen, self.alpha), rules)
            for name, seen in self._observe(source, tasks, cases, groups_train).items()
        }
        if performing := [result for result in results.values() if result.performance.performs]:
            source.examine(performing)
        identifiers = {"group": cases.groups, "file": source.files}
        self._keep(results, pd.DataFrame({k: v for k, v in identifiers.items() if v is not None}))
        self._warn()
        return self

    def _observe(
        self,
        source: Recording | SavedScores,
        tasks: dict[str, Task],
        cases: Cases,
        groups_train: Any,
    ) -> dict[str, Observations]:
        """Leave out what was in training, and decide once what the outputs mean."""
        is_used, overlap = find_overlap(
            source.ids, cases.groups, source.training_ids, groups_train, self.model
        )
        audited = np.hstack([source.outputs[:, task.columns] for task in tasks.values()])
        scale, found = source.scale_of(audited, are_exclusive=self._has_classes), {}
        for name, task in tasks.items():
            is_labelled = task.cases.codes >= 0
            if not len(rows := np.flatnonzero(is_labelled & np.logical_not(is_used))):
                continue
            meaning = Meaning.of(source.outputs[:, task.columns], scale)
            cut = meaning.cut(task.threshold, task.classes, is_stated=self.scale is not None)
            ids, properties = source.ids, source.properties.iloc[rows].reset_index(drop=True)
            ids, problems = None if ids is None else ids[rows], list(source.problems)
            if n_used := int(is_labelled.sum()) - len(rows):
                problems.insert(0, Problem(Code.TRAINING_OVERLAP, {"n_images": n_used}))
            seen = Observations(
                task, rows, source.outputs[rows], meaning, cut, ids, properties, problems, overlap
            )
            problems += problems_of_outputs(seen, is_order_stated=self.classes is not None)
            found[name] = seen
        return found

    def _tasks(self, source: Recording | SavedScores, y: Any, cases: Cases) -> dict[str, Task]:
        raise NotImplementedError

    def _keep(self, results: dict[str, Result], identifiers: pd.DataFrame) -> None:
        for result in results.values():
            result.verdicts  # noqa: B018  (the long work belongs to fit)
        self._results, self._identifiers = results, identifiers

    def _warn(self) -> None:
        said: dict[str, None] = {}
        for name, result in self._results.items():
            subject, words = (
                f" for {name!r}" * bool(name),
                Wording(result.observations.cases.classes),
            )
            if not result.performance.performs:
                said[f"The audit gives no verdict{subject}. {result.performance.message}"] = None
            said |= dict.fromkeys(describe_problem(p, words) for p in result.observations.problems)
        if said:
            warnings.warn(" ".join(said), ResultWarning, stacklevel=4)

    def summary(
        self, *, title: str | None = None, class_names: Any = None, attribute_names: Any = None
    ) -> dict[str, Any]:
        """Return all results as plain data, with no identifier of an image or a patient."""
        raise NotImplementedError

    def to_json(self, path: PathLike, **names: Any) -> None:
        """Write :meth:`summary`, which takes the ``names``, as JSON with a ``format_version``."""
        write_json(self.summary(**names), path)

    def to_csv(self, path: PathLike, *, identifiers: bool = False) -> None:
        """Write a row for each image and any finding; ``identifiers`` adds groups and files."""
        check_is_fitted(self)
        extra = self._identifiers if identifiers else pd.DataFrame()
        tables = {
            name: r.images.join(extra.rename(columns={c: f"{c} (identifier)" for c in r.images}))
            for name, r in self._results.items()
        }
        table = pd.concat(tables, names=["finding", "row"]).reset_index(
            "finding", drop=self._has_classes
        )
        write_csv(table, path)

    def _repr_html_(self) -> str:
        is_fitted = self.__sklearn_is_fitted__()
        return render(self._notebook, **self.summary()) if is_fitted else estimator_html_repr(self)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_results")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags
