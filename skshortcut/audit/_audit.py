"""``ShortcutAudit``: what one model's score moves with."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import check_outputs
from skshortcut._utils.atomic import PathLike
from skshortcut._utils.files import write_csv, write_json, write_text
from skshortcut._utils.validation import (
    as_groups,
    as_labels,
    check_number,
    known_classes,
    require_labels,
)
from skshortcut.audit import _checks, _inputs, _page
from skshortcut.audit._associations import as_tested, n_bands
from skshortcut.audit._base import BaseAudit
from skshortcut.audit._effects import Effects, Rules, measure_effects
from skshortcut.audit._estimate import estimate
from skshortcut.audit._groups import group_table, operating_points
from skshortcut.audit._harm import harm_table
from skshortcut.audit._images import identifiers_of, images_table
from skshortcut.audit._leads import leads_table
from skshortcut.audit._notes import Notes
from skshortcut.audit._observations import Observations
from skshortcut.audit._observing import Recording, Task
from skshortcut.audit._review import review_list
from skshortcut.audit._summary import Record, Source, summarise
from skshortcut.audit._verdicts import findings_table, judge
from skshortcut.audit._wording import Wording
from skshortcut.exceptions import ResultWarning
from skshortcut.features._reader import ModelReader
from skshortcut.images._opening import check_feature_count


class ShortcutAudit(BaseAudit):
    """Audit one model, with no clean twin, on labelled images that it was not trained on.

    It checks that the model performs. Then it asks whether the score follows, among images of one
    label, each attribute that you name and seven properties that it measures itself; and whether it
    moves when the border, the corners or all outside your masks are masked, or when your injectors'
    cues are planted. It can find a shortcut, and can never show that there is none.

    Read more in the :doc:`user guide </audit>`.

    Parameters
    ----------
    model : torch.nn.Module, function or path
        A module or a wrapper around one; a function from a float array of shape ``(N, C, H, W)`` to
        scores; or an ONNX file. It gives a logit for each class, or one for two classes. Outputs
        that stay within 0..1 (and, if several, add up to 1) are read as probabilities. It is left
        as it was found.
    preprocess, layers, channel_axis, batch_size, device
        As for :class:`~skshortcut.LayerFeatureExtractor`.
    output : str, int or callable, default=None
        Picks the scores from a dict or a tuple, or one finding's column from a tensor.
    classes : sequence, default=None
        The labels, in the order of the model's outputs; with one output, the second is positive.
        By default a classifier's ``classes_``, and else those of ``y``, sorted.
    injectors : dict or sequence of injectors, default=None
        Cues to plant, by name.
    threshold : float, default=None
        For two classes, the probability from which the model is taken to say "positive". By default
        the likeliest class is predicted. No verdict depends on it.
    alpha : float, default=0.05
        The chance of any false verdict of movement, over all cues. Intervals have level
        ``1 - alpha`` each.
    min_effect : float, default=0.1
        An association counts if the score tells an attribute's values apart with an AUC this far
        from 0.5. A measured property needs twice as much.
    min_shift : float, default=0.5
        An edit counts if it moves the score by this many standard deviations more than its control.
    max_images : int, default=2000
        The most images for edits, decoding, leads and depth. All are scored.
    random_state : int, RandomState or None, default=0
        Seeds that sample, and the folds.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    findings_ : DataFrame
        By cue: the ``verdict``, the kind of ``evidence``, the ``effect`` with its interval and
        corrected ``p_value``, the ``detectable_effect`` (which would be found 80% of the time; also
        named ``sensitivity``), ``tie_to_label``, the ``best_layer`` for decoding,
        ``images_left_out``, and a ``note``. Empty, with a warning, if the model does not perform.
    harm_ : DataFrame
        By attribute, on the ``images`` that have a value: the ``auc`` as observed, of the attribute
        alone, within its values, and balanced; each with ``_low`` and ``_high``. The last two leave
        out ``images_unmatched``, whose value has one label only.
    performance_ : Bunch
        ``auc`` with ``low`` and ``high``; whether the model ``performs``; a ``message`` if not.
    checks_ : Bunch
        Counts of images, groups, copies and overlap with training, and ``warnings`` about them
        and about signs of wrong preprocessing.
    group_performance_ : DataFrame
        For each attribute, value and label: counts, the share correct, the value's AUC, and whether
        it is that attribute's ``worst`` group.
    operating_points_ : DataFrame
        For two classes, by attribute and value: ``sensitivity``, ``specificity``, ``ppv`` and
        ``npv`` at the threshold, with intervals. The first row is for all images.
    leads_ : DataFrame
        What else the score follows, as :class:`~skshortcut.ShortcutFinder`'s ``cues_``, with the
        attribute that each lead ``matches``.
    encoding_ : DataFrame
        The AUROC of decoding each cue, by layer.
    images_ : DataFrame
        For each image: label, prediction, score, depth, attributes and measured properties.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the model's outputs.

    See Also
    --------
    MultiLabelAudit : One audit for each of a model's findings.
    ShortcutFinder : Looks for cues that nobody named.
    ShortcutRepair : Corrects a model that uses a cue.
    compare_audits : Compares two models on the same images.

    References
    ----------
    Glocker, Jones, Bernhardt and Winzeck. Algorithmic encoding of protected characteristics in
    chest X-ray disease detection models. eBioMedicine, 2023.

    Examples
    --------
    >>> import torch
    >>> rng = np.random.default_rng(0)
    >>> y, site = np.arange(200) % 2, np.arange(200) // 100
    >>> X = np.c_[y + rng.normal(size=200) / 2, site]
    >>> model = torch.nn.Linear(2, 1)
    >>> model.weight.data, model.bias.data = torch.ones(1, 2), -torch.ones(1)
    >>> ShortcutAudit(model).fit(X, y, {"site": site}).findings_["verdict"].to_dict()
    {'site': 'evidence_of_use'}
    """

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
        y : array-like of shape (n_samples,), default=None
            Their classes. By default those inside a ``Dataset``.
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
            The model's training images and patients, to look for overlap.
        """
        seed, reader = self._begin(), ModelReader(self)
        images = reader.open(X)
        check_feature_count(self, images, reset=True)
        labels = require_labels(None, images.labels(y), len(images), self)
        cases = _inputs.read_cases(
            labels,
            known_classes(labels, self.classes, self.model),
            images.groups(groups),
            images.matched(attributes, "attributes"),
            images.matched(covariates, "covariates"),
        )
        _inputs.check_threshold(self.threshold, cases)
        _inputs.check_training_groups(cases.groups, groups_train)
        edits = _inputs.plan_edits(images, labels, masks, self.injectors)
        reader.start(images)
        check_outputs(reader.n_outputs, cases.classes, is_picked=self.output is not None)

        training_ids = _checks.ids_in_any_colour(reader, X_train)
        recording = Recording(
            reader, images, cases.codes, max_images=self.max_images, seed=seed, with_depth=True
        )
        task = Task(cases, np.arange(len(images)), slice(None), self.threshold)
        seen = recording.observations(task)
        if _checks.check_performance(seen, self.alpha).performs:
            seen.inside = recording.inside(task, seen)
            recording.edit(edits, [(task, seen)], self.min_shift)
        doubts = [
            *_checks.doubts_about_input(seen, recording.input_spread()),
            *_checks.doubts_about_outputs(seen, recording.outputs),
            *_checks.doubts_about_order(y, attributes, covariates, groups),
        ]
        checks = _checks.check_data(seen, doubts, training_ids, groups_train)
        if overlap := _checks.doubt_about_repair(self.model, seen):
            checks.warnings.insert(0, overlap)
            doubts.append(overlap)
        self._conclude(Source.of(reader), seen, checks, seed, identifiers_of(images, cases))
        self._warn(doubts)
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
        scores : array-like of shape (n_samples,) or (n_samples, n_classes)
            Logits or probabilities. One column is for the second of two classes.
        y, attributes, groups, covariates, groups_train
            As for :meth:`fit`.
        **params
            Parameters of the class, such as ``threshold`` and ``classes``.
        """
        audit = cls(None, **params)
        seed, outputs = audit._begin(), _inputs.read_scores(scores)
        labels, patients = as_labels(y, len(outputs)), as_groups(groups, len(outputs))
        cases = _inputs.read_cases(
            labels, known_classes(labels, audit.classes), patients, attributes, covariates
        )
        _inputs.check_threshold(audit.threshold, cases)
        _inputs.check_training_groups(patients, groups_train)
        check_outputs(outputs.shape[1], cases.classes)
        seen = Observations(cases, _inputs.margins_of(outputs), audit.threshold)
        doubts = _checks.doubts_about_outputs(seen, outputs)
        doubts += _checks.doubts_about_order(scores, y, attributes, covariates, groups)
        checks = _checks.check_data(seen, doubts, None, groups_train)
        audit._conclude(Source.of(None), seen, checks, seed, identifiers_of(None, cases))
        audit._warn(doubts)
        return audit

    def _conclude(
        self,
        source: Source,
        seen: Observations,
        checks: Bunch,
        seed: int,
        identifiers: dict[str, np.ndarray],
        n_tasks: int = 1,
    ) -> None:
        """Go from observations to effects, verdicts and tables."""
        self.classes_, self.checks_, self._identifiers = seen.cases.classes, checks, identifiers
        self.performance_ = _checks.check_performance(seen, self.alpha)
        effects, rules = Effects(), Rules(self.alpha, self.min_effect, self.min_shift, n_tasks)
        if self.performance_.performs:
            effects = measure_effects(seen, rules, seed, self.verbose)
        if seen.inside is not None:
            seen.inside.summaries = None  # large, and nothing needs them again
        findings, bands = judge(effects), n_bands(seen)
        grouped = {name: as_tested(v, bands) for name, v in seen.cases.attributes.items()}
        grouped |= {name: found.values for name, found in effects.attributes.items()}
        self._record = Record(source, seen, findings, grouped, seed)
        self.harm_ = harm_table(seen, grouped, self.alpha, seed)
        self.group_performance_ = group_table(seen, grouped, self.alpha)
        self.operating_points_ = operating_points(seen, grouped, self.alpha)
        self.leads_, self.encoding_ = leads_table(seen, grouped), effects.encoding
        self.images_ = images_table(seen, grouped)
        notes = list(map(Notes(seen, Wording(self.classes_)).of, findings))
        self.findings_ = findings_table(findings, effects, notes, len(seen.score), self.alpha)

    def _warn(self, doubts: list[str]) -> None:
        if self.checks_.n_images_in_training or self.checks_.n_groups_in_training:
            doubts = [
                *doubts,
                "Some of these images or patients were used in training; see checks_.",
            ]
        if not self.performance_.performs:
            message = f"The audit gives no verdict. {self.performance_.message}"
            warnings.warn(message, ResultWarning, stacklevel=3)
        elif doubts:
            warnings.warn(f"The audit may mislead. {' '.join(doubts)}", ResultWarning, stacklevel=3)

    def review_list(self, n: int = 20) -> pd.DataFrame:
        """Rank the images that a person should check again.

        First come copies with conflicting labels; then errors in the direction in which a flagged
        attribute pushes the score; then right answers that may rest on that push; then other
        errors.

        Returns
        -------
        DataFrame of at most ``n`` rows
            Indexed by ``row`` of the audited images: ``label``, ``predicted``, ``score``,
            ``reason``.
        """
        check_is_fitted(self)
        check_number("n", n, 0, integer=True)
        followed = {
            finding.cue: self._record.grouped[finding.cue]
            for finding in self._record.findings
            if finding.kind == "attribute" and finding.verdict in ("evidence_of_use", "associated")
        }
        found = review_list(self._record.seen, followed, n)
        return found.set_axis(self.images_.index[found.index])

    def estimate(self, mix: Any = None, prevalence: Any = None) -> pd.Series:
        """Estimate the performance under another mix of the audited images.

        Each cell of value and label is taken to score as it did here. One that would have a share,
        and has no image, is an error.

        Parameters
        ----------
        mix : dict, default=None
            Shares of one attribute's values, as ``{"site": {"A": 0.3, "B": 0.7}}``, or of its
            cells, as ``{"site": {("A", 0): 0.2, ...}}``. Values that are not named get none.
        prevalence : float or dict, default=None
            The share of the positive class, or of each class; with ``mix``, within every value. By
            default each value keeps its own.

        Returns
        -------
        Series
            ``auc``, ``accuracy`` and, for two classes, ``sensitivity``, ``specificity``, ``ppv``
            and ``npv``; each with ``_low`` and ``_high``.
        """
        check_is_fitted(self)
        return estimate(self._record.seen, self._record.grouped, mix, prevalence, self.alpha)

    def summary(
        self,
        *,
        title: str | None = None,
        class_names: Any = None,
        attribute_names: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Return all results as plain data, with no identifier of an image or a patient.

        Parameters
        ----------
        title : str, default=None
            The report's heading.
        class_names : dict or sequence, default=None
            Words for the classes, by label or in the order of ``classes_``.
        attribute_names : dict, default=None
            Words for the attributes, by column.
        """
        check_is_fitted(self)
        words = Wording(self.classes_, class_names, attribute_names)
        return summarise(self, self._record, words, title)

    def to_json(self, path: PathLike, **names: Any) -> None:
        """Write :meth:`summary`, which takes the ``names``, as JSON with a ``format_version``."""
        write_json(self.summary(**names), path)

    def to_html(self, path: PathLike, *, thumbnails: bool = False, **names: Any) -> None:
        """Write the report as one offline file. It shows images only with ``thumbnails=True``.

        ``names`` are the ``title``, ``class_names`` and ``attribute_names`` of :meth:`summary`.
        """
        write_text(_page.report(self.summary(**names), self._record, thumbnails=thumbnails), path)

    def to_csv(self, path: PathLike, *, identifiers: bool = False) -> None:
        """Write ``images_`` for a spreadsheet; with ``identifiers=True``, also groups and files."""
        check_is_fitted(self)
        write_csv(self._table(identifiers), path)

    def _table(self, identifiers: bool) -> pd.DataFrame:
        extra = pd.DataFrame(self._identifiers if identifiers else {}, self.images_.index)
        return self.images_.join(
            extra.rename(columns={n: f"{n} (identifier)" for n in self.images_})
        )

    def _notebook(self) -> str:
        return _page.render("notebook.html", **self.summary())
