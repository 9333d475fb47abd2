"""``ShortcutAudit``: what one model's score moves with."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.modules import Output, fingerprint, is_classifier
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed, scramble
from skshortcut._utils.splits import join_copies
from skshortcut._utils.validation import (
    check_number,
    class_codes,
    encode_classes,
    require_labels,
)
from skshortcut.audit import _report
from skshortcut.audit._checks import (
    check_data,
    check_performance,
    doubts_about_input,
    doubts_about_order,
    ids_in_any_colour,
)
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._findings import as_table, judge_association, judge_intervention
from skshortcut.audit._layers import look_inside
from skshortcut.audit._scoring import Change, Scorer, outside_change, planting, region_change
from skshortcut.features import LayerFeatureExtractor, LayerSpec
from skshortcut.images import ImageFiles, Images, check_feature_count, open_images
from skshortcut.injectors import BaseInjector
from skshortcut.probes import as_values, decode, median_cut, sample_by_label


class ShortcutAudit(SharingEstimator):
    """Audit one model, with no clean twin, on labelled images that it was not trained on.

    It checks that the model performs. Then it asks whether the score moves, among images of one
    label, with each attribute that you name and with seven properties that it measures itself; and
    whether it moves when the border, the corners or all outside your masks are masked, or when your
    injectors' cues are planted. It can find a shortcut, and can never show that there is none.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one. It gives a logit for each class, or one for two classes. Outputs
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
    alpha : float, default=0.05
        The chance of any false verdict of movement, over all cues (Bonferroni). Intervals have
        level ``1 - alpha`` each.
    min_effect : float, default=0.1
        An association counts only if its AUC is at least this far from 0.5.
    min_shift : float, default=0.5
        An intervention counts only if it moves the score by this many standard deviations more
        than its control does.
    max_images : int, default=2000
        The most images for interventions, decoding and depth. All are scored.
    random_state : int, RandomState or None, default=0
        Seeds that sample, and the intervals.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    findings_ : DataFrame
        By cue: the ``verdict``, the kind of ``evidence``, the ``effect`` with its interval and
        corrected ``p_value``, the ``sensitivity`` (the effect that would be found 80% of the time),
        ``tie_to_label``, the ``best_layer`` for decoding, and a ``note``. Empty, with a warning, if
        the model does not perform.
    performance_ : Bunch
        ``auc`` with ``low`` and ``high``; whether the model ``performs``; a ``message`` if not.
    checks_ : Bunch
        Counts of images, groups, copies and overlap with training, and ``warnings`` about them
        and about signs of wrong preprocessing.
    group_performance_ : DataFrame
        For each attribute, value and label: counts, the share correct, the value's AUC, and whether
        it is that attribute's ``worst`` group.
    encoding_ : DataFrame
        The AUROC of decoding each cue, by layer.
    images_ : DataFrame
        For each image: label, prediction, score, depth, attributes and measured properties.
    classes_ : ndarray
        The labels, in the order of the model's outputs.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, site = np.arange(200) % 2, np.arange(200) // 100
    >>> X = np.c_[y + rng.normal(size=200) / 2, site]
    >>> model = torch.nn.Linear(2, 1)
    >>> model.weight.data = torch.tensor([[1.0, 1.0]])
    >>> ShortcutAudit(model).fit(X, y, {"site": site}).findings_["verdict"].to_dict()
    {'site': 'evidence_of_use'}
    """

    def __init__(
        self,
        model: Any,
        *,
        preprocess: Callable[[torch.Tensor], torch.Tensor] | None = None,
        layers: LayerSpec = "auto",
        output: Output = None,
        classes: Sequence[Any] | None = None,
        injectors: Mapping[str, BaseInjector] | Sequence[BaseInjector] | None = None,
        alpha: float = 0.05,
        min_effect: float = 0.1,
        min_shift: float = 0.5,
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
        self.injectors = injectors
        self.alpha = alpha
        self.min_effect = min_effect
        self.min_shift = min_shift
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
        masks: Any = None,
        X_train: Any = None,
        groups_train: Any = None,
    ) -> Self:
        """Run the audit.

        Parameters
        ----------
        X, y : images and array-like
            Held-out images and their classes.
        attributes : DataFrame, dict or Series, default=None
            Site, scanner, sex, drain and the like, matched by position. Numbers with many values
            are cut at their median, so pass codes as text or as ``category``. Missing values are
            left out.
        groups : array-like, default=None
            Patients. Without them, images count as independent.
        masks : images, default=None
            For each image, non-zero where the anatomy is.
        X_train, groups_train : default=None
            The model's training images and patients, to look for overlap.
        """
        self.__dict__.pop("findings_", None)  # a failed fit must not look fitted
        check_number("alpha", self.alpha, 1e-3, 0.5)
        check_number("min_effect", self.min_effect, 0, 0.5)
        check_number("min_shift", self.min_shift, 0)
        check_number("max_images", self.max_images, 20, integer=True)
        seed = as_seed(self.random_state)
        shared = ("layers", "preprocess", "channel_axis", "batch_size", "device", "verbose")
        extractor = LayerFeatureExtractor(
            self.model, **{name: getattr(self, name) for name in shared}
        )
        images = extractor.open(X)
        check_feature_count(self, images, reset=True)
        labels = require_labels(None, images.labels(y), len(images), self)
        known = getattr(self.model, "classes_", None) if self.classes is None else self.classes
        present = encode_classes(labels)[0]
        self.classes_ = present if known is None else np.asarray(known)
        disorder = doubts_about_order(y, attributes, groups)
        codes, groups = class_codes(labels, self.classes_), images.groups(groups)
        named = _named_values(images.matched(attributes, "attributes"), len(images))
        changes = self._changes(images, labels, masks)
        if groups_train is not None and groups is None:
            raise ValueError("groups_train is compared with groups; pass both.")

        output = getattr(self.model, "output", None) if is_classifier(self.model) else None
        extractor.fit(open_images(images.first().pixels, channel_axis=1))
        scorer = Scorer(
            extractor, len(self.classes_), output if self.output is None else self.output
        )
        self._weights = fingerprint(extractor.model_)
        margins, ids, properties = scorer.survey(images)
        evidence = Evidence(
            margins, codes, self.classes_, join_copies(ids, groups), self.alpha, seed
        )
        properties = properties.rename(columns=lambda n: f"{n} (measured)" if n in named else n)
        training_ids = (
            None if X_train is None else ids_in_any_colour(extractor.open(X_train), self.verbose)
        )
        self.checks_ = check_data(ids, labels, groups, training_ids, groups_train)
        self.performance_ = check_performance(evidence)
        rows = sample_by_label(ids, labels, self.max_images, seed)
        rows = rows[np.argsort(scramble(ids[rows], seed + 2))]
        doubts = doubts_about_input(evidence, scorer.input_spread(images.take(rows)))
        doubts += disorder
        self.checks_.warnings[:0] = doubts
        if self.checks_.n_images_in_training or self.checks_.n_groups_in_training:
            doubts.append("Some of these images or patients were used in training; see checks_.")
        self._tabulate(evidence, named, properties, images, groups)
        self.encoding_, self._inside = pd.DataFrame(), Bunch(layers=extractor.layer_names_, maps=[])
        if not self.performance_.performs:
            warnings.warn(f"The audit gives no verdict. {self.performance_.message}", stacklevel=2)
            self.findings_ = as_table({})
            return self

        if doubts:
            warnings.warn(f"The audit may mislead. {' '.join(doubts)}", stacklevel=2)
        if not properties.empty:
            changes = {f"{n} (masked)": region_change(n) for n in ("border", "corners")} | changes
        n_cues = len(named) + properties.shape[1] + len(changes)
        findings = self._associate(
            evidence, extractor, images, rows, groups, named, properties, n_cues
        )
        for name, changed in scorer.under(changes, images, rows).items():
            kind = "planted" if name.endswith("(planted)") else "masked"
            effect = evidence.shift(changed, rows, n_cues, signed=kind == "planted")
            findings[name] = judge_intervention(
                kind, effect, alpha=self.alpha, least=self.min_shift
            )
        self.findings_ = as_table(findings)
        return self

    def _changes(self, images: Images, labels: np.ndarray, masks: Any) -> dict[str, Change]:
        changes = {}
        if masks is not None:
            is_volume = images.first().pixels[0].ndim == 4 and np.ndim(masks) == 4
            opened = open_images(np.asarray(masks)[:, None] if is_volume else masks)
            if len(opened) != len(images):
                raise ValueError(f"There are {len(opened)} masks for {len(images)} images.")
            changes["outside the anatomy (masked)"] = outside_change(opened)
        given = (
            [self.injectors] if isinstance(self.injectors, BaseInjector) else self.injectors or {}
        )
        for name, injector in (
            given.items() if isinstance(given, Mapping) else zip(given, given, strict=True)
        ):
            fitted = clone(injector).set_params(channel_axis=1).fit(images, labels)
            changes[f"{name} (planted)"] = planting(fitted)
        return changes

    def _tabulate(
        self,
        evidence: Evidence,
        named: dict[str, np.ndarray],
        properties: pd.DataFrame,
        images: Images,
        groups: np.ndarray | None,
    ) -> None:
        own = {
            "label": evidence.labels,
            "predicted": self.classes_[evidence.predicted],
            "score": evidence.score,
            "depth": np.nan,
        }
        given = {f"{name} (attribute)" if name in own else name: v for name, v in named.items()}
        self.images_ = pd.DataFrame(own | given).join(properties).rename_axis("row")
        self._identifiers = {} if groups is None else {"group": groups}
        if isinstance(images, ImageFiles):
            self._identifiers["file"] = np.array([str(path) for path in images.paths])
        self._cells = {name: evidence.by_group(values) for name, values in named.items()}
        self.group_performance_ = _report.join_groups(self._cells)

    def _associate(
        self,
        evidence: Evidence,
        extractor: LayerFeatureExtractor,
        images: Images,
        rows: np.ndarray,
        groups: np.ndarray | None,
        named: dict[str, np.ndarray],
        properties: pd.DataFrame,
        n_cues: int,
    ) -> dict[str, dict[str, Any]]:
        # Cut within each label, so that a property which follows the label still has two sides.
        cues = named | {
            name: np.where(v > v.groupby(evidence.codes).transform(median_cut), "high", "low")
            for name, v in properties.items()
        }
        feats = extractor.transform(images[rows], groups=None if groups is None else groups[rows])
        feats = feats.replace(labels=evidence.labels[rows])
        decoded = decode(
            feats, {name: v[rows] for name, v in cues.items()}, evidence.seed, self.verbose
        )
        self.encoding_ = pd.DataFrame({name: table.iloc[:, 0] for name, table in decoded.items()})
        self._inside = look_inside(extractor, images[rows], feats)
        self.images_.loc[rows, "depth"] = self._inside.depths
        findings = {}
        for name, values in cues.items():
            overall = values if name in named else as_values(properties[name], len(values))
            findings[name] = {"tie_to_label": evidence.tie_to_label(overall)} | judge_association(
                "attribute" if name in named else "property",
                evidence.associations(values, n_cues),
                decoded.get(name),
                self._cells.get(name),
                alpha=self.alpha,
                least=self.min_effect,
                n_cues=n_cues,
            )
        return findings

    def summary(self) -> dict[str, Any]:
        """Return all results as plain data, with no identifier of an image or a patient."""
        check_is_fitted(self)
        return _report.summarise(self, self._inside, self._weights)

    def to_json(self, path: PathLike) -> None:
        """Write :meth:`summary` as JSON; it has a ``format_version``."""
        _report.write_json(self.summary(), path)

    def to_html(self, path: PathLike, *, thumbnails: bool = False) -> None:
        """Write the report as one offline file. It shows images only with ``thumbnails=True``."""
        _report.write_html(self.summary(), self._inside, path, thumbnails=thumbnails)

    def to_csv(self, path: PathLike, *, identifiers: bool = False) -> None:
        """Write ``images_`` for a spreadsheet; with ``identifiers=True``, also groups and files."""
        check_is_fitted(self)
        extra = pd.DataFrame(self._identifiers if identifiers else {}, self.images_.index)
        extra = extra.rename(columns={name: f"{name} (identifier)" for name in self.images_})
        _report.write_csv(self.images_.join(extra), path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "findings_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags


def _named_values(attributes: Any, n_images: int) -> dict[str, np.ndarray]:
    if attributes is None:
        return {}
    if not isinstance(attributes, Mapping | pd.DataFrame):
        if isinstance(attributes, str | list) and np.size(attributes) < n_images:
            raise ValueError(
                f"attributes needs a value for each of the {n_images} images, not column names. "
                "Pass frame[names], or a dict of columns."
            )
        attributes = {getattr(attributes, "name", None) or "attribute": attributes}
    return {
        str(name): as_values(v, n_images, f"Attribute {name!r}") for name, v in attributes.items()
    }
