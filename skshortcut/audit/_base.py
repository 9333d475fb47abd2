"""What the audits share as estimators: their parameters, ``fit``, and their fitted attributes."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.files import PathLike, write_csv, write_json
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike
from skshortcut._utils.validation import check_aligned
from skshortcut.audit._cases import ONLY_TASK, Cases, read_cases
from skshortcut.audit._observations import Task
from skshortcut.audit._pipeline import AuditResult, run_audit
from skshortcut.audit._settings import read_settings
from skshortcut.audit._sources import Source
from skshortcut.audit._sources._saved_scores import SavedScores
from skshortcut.audit._summary import plain_parameters
from skshortcut.exceptions import Code, InputError, Problem, ResultWarning
from skshortcut.reports._internal import Wording, attributed, describe_problem, render

if TYPE_CHECKING:
    from skshortcut._runtime import Output, Preprocessing
    from skshortcut._utils.devices import DeviceLike
    from skshortcut.features._internal import LayerSpec
    from skshortcut.injectors import BaseInjector

# These problems are in nearly every audit. The report states them, and they raise no warning.
_QUIET_PROBLEMS = (Code.COPIES, Code.CONFLICTING_COPIES, Code.NO_GROUPS, Code.OVERLAP_UNCHECKED)


def copy_of_result(get_part: Callable[[Any], Any]) -> Any:
    """Make a fitted attribute that hands out a copy, so that editing it changes no result."""
    return property(lambda audit: copy.deepcopy(get_part(audit)))


class BaseAudit(BaseEstimator):
    """An audit of a model or of a dataset. All that ``fit`` finds is in one object, ``_fit``."""

    def summary(
        self, *, title: str | None = None, class_names: Any = None, attribute_names: Any = None
    ) -> dict[str, Any]:
        """Return all results as plain data, with no identifier of an image or a patient."""
        raise NotImplementedError

    def to_json(self, path: PathLike, **names: Any) -> None:
        """Write :meth:`summary`, which takes the ``names``, as JSON with a ``format_version``."""
        write_json(self.summary(**names), path)

    def _forget(self) -> None:
        """Drop any earlier result, so that an audit whose ``fit`` fails does not look fitted."""
        self.__dict__.pop("_fit", None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags


@dataclass(frozen=True)
class ModelFit:
    """The result of each task that has labels, and the parameters as they were at ``fit``.

    ``task_names`` also has the tasks without a result. ``identifiers`` has each image's patient and
    file, where they are known.
    """

    results: Mapping[str, AuditResult]
    task_names: tuple[str, ...]
    parameters: Mapping[str, Any]
    identifiers: pd.DataFrame


class ModelAudit(BaseAudit, SharingEstimator):
    """The parameters of a model's audit; see :class:`ShortcutAudit`."""

    _shared_parameters = ("model", "encoder")
    _has_classes: bool  # True for classes that exclude each other, False for independent findings
    _notebook_template: str
    _fit: ModelFit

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
        encoder: Any = None,
        injectors: Mapping[str, BaseInjector] | Sequence[BaseInjector] | None = None,
        threshold: Any = None,
        alpha: float = 0.05,
        min_effect: float = 0.1,
        min_shift: float = 0.5,
        max_gap: float = 0.1,
        label_noise: float = 0.05,
        require: Sequence[str] | None = None,
        fail_on: Sequence[str] | None = None,
        max_images: int = 2000,
        channel_axis: int | None = None,
        bags: bool = False,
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
        self.encoder = encoder
        self.injectors = injectors
        self.threshold = threshold
        self.alpha = alpha
        self.min_effect = min_effect
        self.min_shift = min_shift
        self.max_gap = max_gap
        self.label_noise = label_noise
        self.require = require
        self.fail_on = fail_on
        self.max_images = max_images
        self.channel_axis = channel_axis
        self.bags = bags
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
            Held-out images or, with ``bags=True``, slides.
        y : array-like, default=None
            Their classes; by default those inside a ``Dataset``. Of several findings, a column for
            each, with 1 where it is present, 0 where it is absent, and missing where unknown.
        attributes : DataFrame, dict or Series, default=None
            Site, scanner, sex, drain and the like, matched by position. Numbers and dates with many
            values are cut into bands and, if they repeat, also taken as categories. Images without
            a value are left out, and counted.
        groups : array-like of shape (n_samples,), default=None
            Patients. Without them, images count as independent.
        covariates : DataFrame, dict or Series, default=None
            Legitimate causes of the score, such as stage or lesion size. They can explain an
            association. They do not excuse a harm.
        masks : images, default=None
            For each image, non-zero where the anatomy is. What lies outside is then swapped, and
            nothing inside can flag the model.
        X_train, groups_train : default=None
            The model's training images and patients, so that any that are also here are left out.
        """
        from skshortcut.audit._sources._model import ModelSource  # which imports torch

        self._forget()
        source = ModelSource(self, X, masks, X_train)
        fit_source(self, source, y, attributes, groups, covariates, groups_train)
        _warn_of_problems(self._fit)
        return self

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
        source = SavedScores(audit, scores)
        fit_source(audit, source, y, attributes, groups, covariates, groups_train)
        _warn_of_problems(audit._fit)
        return audit

    def to_csv(self, path: PathLike, *, identifiers: bool = False) -> None:
        """Write a row for each image and any finding; ``identifiers`` adds groups and files."""
        tables = {}
        for name, result in self._results.items():
            table = result.description.images
            if identifiers:
                distinct_names = {column: f"{column} (identifier)" for column in table}
                table = table.join(self._fit.identifiers.rename(columns=distinct_names))
            tables[name] = table
        combined = pd.concat(tables, names=["finding", "row"])
        write_csv(combined.reset_index("finding", drop=self._has_classes), path)

    @property
    def _results(self) -> Mapping[str, AuditResult]:
        check_is_fitted(self)
        return self._fit.results

    def _read_tasks(self, source: Source, y: Any, cases: Cases) -> dict[str, Task]:
        """Return, by name, the questions that the model answers."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        if not self.__sklearn_is_fitted__():
            return estimator_html_repr(self)
        return render(self._notebook_template, summary=self.summary())

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def fit_source(
    audit: ModelAudit,
    source: Source,
    y: Any,
    attributes: Any,
    groups: Any,
    covariates: Any,
    groups_train: Any,
    not_disease: Collection[str] = (),
) -> None:
    """Check the input, run the audit on a model or on saved scores, and keep the result.

    ``not_disease`` names the attributes that a person has confirmed are not the disease. They can
    flag the model even if they are named as leads are.
    """
    check_aligned(X=source.given, y=y, groups=groups, attributes=attributes, covariates=covariates)
    cases = read_cases(
        source.n_images,
        source.matched(groups, "groups"),
        source.matched(attributes, "attributes"),
        source.matched(covariates, "covariates"),
        not_disease,
    )
    if groups_train is not None and groups is None:
        raise InputError(
            "groups_train is compared with groups=; pass both.", "groups_train", "groups"
        )
    all_tasks = audit._read_tasks(source, y, cases)
    tasks = {name: task for name, task in all_tasks.items() if task.cases.has_labels}
    settings = read_settings(audit, cases.attributes, len(tasks))
    for task in tasks.values():
        task.classes.check_threshold(task.threshold)

    results = run_audit(source, tasks, groups_train, settings)
    identifiers = {"group": cases.patient_names, "file": source.files}
    audit._fit = ModelFit(
        results=results,
        task_names=tuple(all_tasks),
        parameters=plain_parameters(audit.get_params(deep=False), source.subject),
        identifiers=pd.DataFrame({k: v for k, v in identifiers.items() if v is not None}),
    )


def _warn_of_problems(fit: ModelFit) -> None:
    """Raise one warning, of the tasks that got no verdict and of what was noticed."""
    sentences = []
    for name in fit.task_names:
        no_verdict = f"The audit gives no verdict{'' if name == ONLY_TASK else f' for {name!r}'}."
        if name not in fit.results:
            sentences.append(f"{no_verdict} {no_labels_message()}")
        elif not fit.results[name].performance.performs:
            sentences.append(f"{no_verdict} {fit.results[name].performance.message}")

    noticed = {repr(name): _loud_warnings(result) for name, result in fit.results.items()}
    sentences += attributed(noticed)
    if sentences:
        warnings.warn(" ".join(sentences), ResultWarning, stacklevel=3)


def _loud_warnings(result: AuditResult) -> list[str]:
    checks = result.description.checks
    sentences = []
    for problem, sentence in zip(checks.problems, checks.warnings, strict=True):
        if problem.code not in _QUIET_PROBLEMS:
            sentences.append(sentence)
        if problem.code is Code.UNNAMED_LEADS:
            sentences.append("A Series goes by its own name, so rename the Series.")
    return sentences


def no_labels_message() -> str:
    """Say why a finding was not audited."""
    return describe_problem(Problem(Code.NO_LABELS), Wording(np.arange(2)))
