"""``ShortcutAudit``: what one model's score moves with."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike, write_text
from skshortcut._utils.validation import check_number, class_codes
from skshortcut.audit._base import ModelAudit, copy_of_result
from skshortcut.audit._cases import ONLY_TASK, Cases
from skshortcut.audit._estimate import estimate_elsewhere
from skshortcut.audit._observations import Task
from skshortcut.audit._pipeline import AuditResult
from skshortcut.audit._review import review_list
from skshortcut.audit._sources import Source
from skshortcut.audit._summary import exhibits, summarise, wording_of_summary
from skshortcut.reports._internal import report


def _table(name: str) -> Any:
    """Make a fitted attribute of one of the checks' tables."""
    return copy_of_result(lambda audit: audit._result.checked.tables[name])


class ShortcutAudit(ModelAudit):
    """Audit one model, with no clean twin, on labelled images that it was not trained on.

    It checks that the model performs. Then it asks whether the score differs, among images of one
    label, by each attribute that you name and by seven properties that it measures itself. Only an
    edit can show that a cue is used: swapping the looks of an attribute's values; swapping regions
    between images, such as the background; or planting your injectors' cues. It can find a
    shortcut, and can never show that there is none.

    Read more in the :doc:`user guide </guide/sites>`.

    Parameters
    ----------
    model : torch.nn.Module, function or path
        A module or a wrapper around one; a fitted scikit-learn classifier or Pipeline; a function
        from a float array of shape ``(N, C, H, W)`` to scores; or an ONNX file. It has an output
        for each class, or one for two classes. It is left as it was found.
    preprocess, layers, output, classes, pos_label, scale, channel_axis, bags, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`.
    encoder : str, torch.nn.Module or RegionSegmenter, default=None
        A second network, such as ``"facebook/dinov2-small"``, or a fitted
        :class:`~skshortcut.RegionSegmenter`. It divides the images into regions, and each one's
        share of the decision is measured. This needs no attributes.
    injectors : dict or sequence of injectors, default=None
        Cues to plant, by name.
    threshold : float, default=None
        The probability, or the score in its own units, from which the model is taken to say
        "positive". By default a scikit-learn model decides as its ``predict`` does, and any other
        predicts the likeliest class. No cue's verdict depends on it.
    alpha : float, default=0.05
        The probability of a false flag, over all cues and questions; and, apart from that, of a
        false ``"associated"``. Each interval has coverage ``1 - alpha``.
    min_effect : float, default=0.1
        An association counts if the score tells an attribute's values apart with an AUC this far
        from 0.5. A measured property needs twice as much. A region counts if it carries this share
        of the decision.
    min_shift : float, default=0.5
        A planted cue, or an attribute's edit, counts if it moves the score by this many standard
        deviations more than its control.
    max_gap : float, default=0.1
        A group is served worse if its AUC, sensitivity or specificity is this far below the other
        groups'. The AUC rests on an attribute if balancing that costs half as much.
    label_noise : float, default=0.05
        The share of wrong labels to allow for. A harm that they could cause leaves the decision
        open. Pass 0 if the labels are confirmed.
    require : sequence of str, default=None
        The attributes that must be ruled out for a ``"clear"``; by default all.
    fail_on : sequence of str, default=None
        Verdicts that flag the model, besides ``"evidence_of_use"``. Each adds its own false
        positives to those that ``alpha`` bounds.
    max_images : int, default=2000
        The most images for edits, decoding and leads. Depth is measured on about 250 of them for
        each class. All images are scored.
    random_state : int, RandomState or None, default=0
        Seeds that sample, and the folds.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    decision_ : {"flagged", "open", "clear", "no_verdict"}
        Flagged if an edit shows that a cue is used, or if, beyond what wrong labels could cause,
        the AUC rests on an attribute or a group is served worse. Clear if intervals rule out an
        association and both harms for every attribute, in every label. Eight sites or more can be
        cleared together, if they differ little and none stands out.
    findings_ : DataFrame
        By cue: the ``verdict``, the kind of ``evidence``, the ``effect`` with its interval and
        corrected ``p_value``, the ``detectable_effect`` (which would be found 80% of the time),
        ``tie_to_label``, the ``best_layer`` for decoding, ``images_left_out``, and a ``note``.
        ``explained_by`` names the attribute or the covariate that accounts for an association, or
        is ``"wrong labels"``, or is missing. Empty, with a warning, if the model does not perform.
    regions_ : DataFrame
        With an ``encoder``, by region number and then ``"background"``: the mean ``area``, and the
        ``share`` of the difference in score between the classes that moves with the region, with
        ``share_low`` and ``share_high``. Shares need not add up to one. Empty without an encoder.
    explained_ : DataFrame
        By attribute and aspect of :class:`~skshortcut.CueTransfer`, with ``"all"`` for them
        together: the ``share`` of the gap in score between values that the edit reproduces, with
        ``share_low`` and ``share_high``. It has the attributes that the score follows, if there are
        enough images to edit. An aspect in which the images do not differ has a share of 0.
        With ``masks``, or a background that an ``encoder`` finds, there is a row ``"background"``.
    harm_ : DataFrame
        By attribute, on the ``images`` that have a value: the ``auc`` as observed, of the attribute
        alone, within its values, and balanced; each with ``_low`` and ``_high``. The last two leave
        out ``images_unmatched``, whose value has one label only.
    performance_ : Bunch
        ``auc`` with ``low`` and ``high``; whether the model ``performs``; a ``message`` if not.
    checks_ : Bunch
        Counts of images, groups, copies and overlap with training. ``problems`` has what was
        noticed, each with its code, and ``warnings`` the same in sentences.
    group_performance_ : DataFrame
        For each attribute, value and label: counts, the share correct, the value's AUC, and whether
        it is that attribute's ``worst`` group.
    operating_points_ : DataFrame
        For two classes, by attribute and value: ``sensitivity``, ``specificity``, ``ppv`` and
        ``npv`` at the threshold, with intervals. The first row is for all images.
    gaps_ : DataFrame
        By attribute, value and measure: the group's ``own`` figure, that of the ``rest``, their
        ``gap`` with its interval, and the ``outcome``: ``"worse"``, ``"open"`` or ``"ruled_out"``.
        ``explained_by`` is ``"wrong labels"`` where only they keep it from being ``"worse"``. The
        outcome rests on two one-sided bounds: ``at_least``, which is corrected for the number of
        rows, and ``at_most``.
    new_site_ : DataFrame
        What to expect at a site that was not audited, by attribute and measure (``auc``,
        ``sensitivity`` and ``specificity``): the ``typical`` figure, and the 90% prediction
        interval from ``low`` to ``high``. It has the attributes with eight categories or more. It
        is optimistic if the model was trained on these sites. See :doc:`/guide/slides`.
    calibration_ : DataFrame
        By attribute and value: the positives ``observed`` and ``expected`` from the probabilities,
        and their ``ratio`` with its interval.
    leads_ : DataFrame
        What else the score follows, as :class:`~skshortcut.ShortcutFinder`'s ``cues_``, with the
        attribute that each lead ``matches``.
    encoding_ : DataFrame
        The AUROC of decoding each cue, by layer.
    images_ : DataFrame
        For each image: label, prediction, score, depth, attributes and measured properties.
        ``depth`` is NaN outside the sample on which it was measured.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the model's outputs.

    Notes
    -----
    The result is complete when ``fit`` returns. Each attribute hands out a copy, and parameters
    that are set later take effect at the next ``fit``.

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
    >>> import numpy as np, torch
    >>> rng = np.random.default_rng(0)
    >>> y, site = np.arange(200) % 2, np.arange(200) // 100
    >>> X = np.c_[y + rng.normal(size=200) / 2, site]
    >>> model = torch.nn.Linear(2, 1)
    >>> model.weight.data, model.bias.data = torch.ones(1, 2), -torch.ones(1)
    >>> ShortcutAudit(model).fit(X, y, {"site": site}).findings_["verdict"].to_dict()
    {'site': 'associated'}
    """

    _has_classes = True
    _notebook_template = "notebook.html"

    decision_ = copy_of_result(lambda audit: audit._result.status.value)
    findings_ = copy_of_result(lambda audit: audit._result.description.findings)
    images_ = copy_of_result(lambda audit: audit._result.description.images)
    checks_ = copy_of_result(lambda audit: audit._result.description.checks)
    performance_ = copy_of_result(lambda audit: Bunch(**asdict(audit._result.performance)))
    classes_ = copy_of_result(lambda audit: audit._result.evidence.observations.task.classes.labels)
    regions_ = _table("regions")
    explained_ = _table("explained")
    harm_ = _table("harm")
    group_performance_ = _table("groups")
    operating_points_ = _table("operating_points")
    gaps_ = _table("gaps")
    new_site_ = _table("new_site")
    calibration_ = _table("calibration")
    leads_ = _table("leads")
    encoding_ = _table("encoding")

    @property
    def _result(self) -> AuditResult:
        return self._results[ONLY_TASK]

    def _read_tasks(self, source: Source, y: Any, cases: Cases) -> dict[str, Task]:
        labels = source.labels(y)
        classes = source.read_classes(labels)
        classes = replace(classes, labels=classes.labels.copy())  # they may be the user's array
        ordered = classes.labels[classes.positive_last]
        cases = replace(cases, classes=ordered, codes=class_codes(labels, ordered))
        return {ONLY_TASK: Task(cases, classes, slice(None), self.threshold)}

    def review_list(self, n: int = 20) -> pd.DataFrame:
        """Rank the images that a person should check again.

        First come copies with conflicting labels; then errors among the images whose labels the
        report asks to have read again; then errors in the direction in which an associated
        attribute pushes the score; then right answers that may rest on that push; then other
        errors.

        Returns
        -------
        DataFrame of at most ``n`` rows
            Indexed by ``row`` of the audited images: ``label``, ``predicted``, ``score``,
            ``reason``.
        """
        check_number("n", n, 0, integer=True)
        return review_list(self._result, n)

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
        return estimate_elsewhere(self._result.evidence, mix, prevalence)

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
        return summarise(self._result, self._fit.parameters, title, class_names, attribute_names)

    def to_html(self, path: PathLike, *, thumbnails: bool = False, **names: Any) -> None:
        """Write the report as one offline file. It shows images only with ``thumbnails=True``.

        ``names`` are the ``title``, ``class_names`` and ``attribute_names`` of :meth:`summary`.
        """
        summary = self.summary(**names)
        words = wording_of_summary(self._result, summary)
        write_text(report(summary, exhibits(self._result), words, thumbnails=thumbnails), path)
