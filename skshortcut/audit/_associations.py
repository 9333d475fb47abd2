"""Whether the score differs by a cue among images of one label, and what may account for that.

This needs only the scores. It runs before the checks, because it chooses the attributes to edit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from skshortcut._stats import (
    AssociationTest,
    LabelNoise,
    association_test,
    blind_rank_shifts,
    fit_ranks,
    indicator_columns,
    ranks_within_labels,
    spline_columns,
)
from skshortcut._utils.attributes import Attribute
from skshortcut.audit import _budget
from skshortcut.audit._groupings import Pair, for_tables, names_in_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import WRONG_LABELS, CueKind, SuspectLabels
from skshortcut.audit._settings import Settings
from skshortcut.audit._sites import are_scored_alike
from skshortcut.audit._wrong_labels import allow_for_wrong_labels, aucs_by_class, suspect_labels

# A confounder accounts for an association only if allowing for it removes most of the effect.
MIN_EXPLAINED_SHARE = 0.5
# A measured property needs a larger effect, since any disease changes an image's brightness a bit.
PROPERTY_EFFECT_FACTOR = 2
# Of very many classes, only the commonest have their own score tested, to bound the time.
MAX_SCORED_CLASSES = 100
PROPERTY_THIRDS = ["low", "middling", "high"]


@dataclass(frozen=True)
class Association:
    """What the scores show of one cue.

    Attributes
    ----------
    attribute : Attribute
        The grouping that was tested.
    unadjusted, adjusted : AssociationTest or None
        Within labels; and also allowing for the ``confounders``. Without any, the two are the same.
        ``None`` where no two values can be compared.
    level : float
        The significance level of each test.
    explained_by : str or None
        The attribute or covariate that accounts for the association, or ``WRONG_LABELS``.
    blanks_differ : bool
        Images without a value score differently from those with one.
    sites_score_alike : bool
        The values are many, and their spread is too small to count, in each label.
    """

    kind: CueKind
    attribute: Attribute
    unadjusted: AssociationTest | None
    adjusted: AssociationTest | None
    level: float
    confounders: tuple[str, ...] = ()
    explained_by: str | None = None
    suspect_labels: tuple[SuspectLabels, ...] = ()
    blanks_differ: bool = False
    sites_score_alike: bool = False

    @property
    def showing_test(self) -> AssociationTest | None:
        """The test that shows an association, if either does. A confounder can also hide one."""
        for test in (self.adjusted, self.unadjusted):
            if test is not None and test.is_shown:
                return test
        return None

    @property
    def is_inseparable(self) -> bool:
        """Whether the confounders determine the cue, so that it cannot be tested beside them."""
        return self.adjusted is None and self.unadjusted is not None

    @property
    def is_ruled_out(self) -> bool:
        """Whether an effect of the size that counts is ruled out, with all labels together."""
        if self.showing_test is not None or self.blanks_differ:
            return False
        if self.adjusted is None:
            return False
        return self.adjusted.is_ruled_out or self.sites_score_alike


def scored_classes(observations: Observations) -> list[int | None]:
    """List the class of each score that is tested. ``None`` stands for each image's own label."""
    cases = observations.cases
    if cases.is_binary:
        return [1]
    counts = np.bincount(cases.codes, minlength=len(cases.classes))
    commonest = np.argsort(-counts, kind="stable")[:MAX_SCORED_CLASSES]
    return [None, *np.sort(commonest).tolist()]


def find_associations(
    observations: Observations,
    groupings: Mapping[str, Sequence[Attribute]],
    pairs: Mapping[str, Pair],
    settings: Settings,
) -> dict[str, Association]:
    """Test each attribute, each pair and each measured property.

    ``groupings`` has each attribute's groupings. The covariates are confounders of every cue.
    """
    tester = _Tester(observations, settings)
    covariates = {}
    for name, covariate in observations.cases.covariates.items():
        candidates = covariate.groupings(observations.cases.codes, observations.patients)
        covariates[name] = tester.best_grouping(candidates, settings.alpha, settings.min_effect)[0]

    level = settings.budget.level(_budget.ATTRIBUTE_ASSOCIATIONS, len(groupings))
    attributes = tester.in_order_of_strength(
        CueKind.ATTRIBUTE, groupings, covariates, level, settings.min_effect
    )
    associated = {name: a.attribute for name, a in attributes.items() if a.showing_test}

    level = settings.budget.level(_budget.PAIR_ASSOCIATIONS, len(pairs))
    interactions = {
        name: tester.interaction(pair, covariates, level)
        for name, pair in pairs.items()
        # Two large effects bend the ranks into an interaction, and are reported without it.
        if not all(part in associated for part in pair.names)
    }
    interactions = {name: a for name, a in interactions.items() if a.showing_test}

    measured = _properties_in_thirds(observations)
    level = settings.budget.level(_budget.PROPERTY_ASSOCIATIONS, len(measured))
    min_effect = PROPERTY_EFFECT_FACTOR * settings.min_effect
    properties = tester.in_order_of_strength(
        CueKind.PROPERTY, measured, covariates, level, min_effect
    )
    return attributes | interactions | properties


def _properties_in_thirds(observations: Observations) -> dict[str, list[Attribute]]:
    """Cut each property within each label, so that one which follows the label still varies."""
    labels = observations.cases.codes
    thirds = {}
    for name, values in observations.properties.items():
        percentile = (values.groupby(labels).rank() - 0.5) / np.bincount(labels)[labels]
        codes = (len(PROPERTY_THIRDS) * percentile).to_numpy(np.intp)
        thirds[str(name)] = [Attribute(codes, PROPERTY_THIRDS, values.to_numpy())]
    return thirds


class _Tester:
    """Runs rank tests on one task's scores."""

    def __init__(self, observations: Observations, settings: Settings) -> None:
        self.observations = observations
        self.settings = settings
        self.labels = observations.cases.codes
        # For each image and each tested score, the class whose margin that score is.
        self.scored_classes = np.column_stack(
            [
                self.labels if code is None else np.full_like(self.labels, code)
                for code in scored_classes(observations)
            ]
        )
        self.scores = np.take_along_axis(observations.margins, self.scored_classes, axis=1)
        weights = observations.weights_of(np.arange(observations.n_images))
        self.ranks_of_all = ranks_within_labels(self.scores, self.labels, weights)

    def in_order_of_strength(
        self,
        kind: CueKind,
        cues: Mapping[str, Sequence[Attribute]],
        covariates: Mapping[str, Attribute],
        level: float,
        min_effect: float,
    ) -> dict[str, Association]:
        """Test each cue alone, and then allowing for the covariates and for the stronger cues.

        Allowing for weaker cues too would let two names for one thing, such as a site and its only
        scanner, explain each other away.
        """
        if covariates or len(cues) > 1:
            level /= 2  # a cue may be tested twice: with and without its confounders
        alone = {name: self.best_grouping(cues[name], level, min_effect) for name in cues}

        def strength(name: str) -> float:
            test = alone[name][1]
            return -np.inf if test is None else test.strength

        associations = {}
        stronger_cues: dict[str, Attribute] = {}
        for name in sorted(cues, key=strength, reverse=True):
            attribute, unadjusted = alone[name]
            cue_level = level / len(cues[name])
            confounders = {**stronger_cues, **covariates}
            adjusted = unadjusted
            if confounders:
                adjusted = self.test(attribute, cue_level, min_effect, list(confounders.values()))
            association = Association(
                kind,
                attribute,
                unadjusted,
                adjusted,
                cue_level,
                tuple(confounders),
                blanks_differ=self._blanks_differ(attribute, min_effect),
            )
            if not association.showing_test:
                is_alike = are_scored_alike(
                    self.observations, attribute, self.scores, self.settings
                )
                association = replace(association, sites_score_alike=is_alike)
            associations[name] = self._explain(name, association, confounders, min_effect)
            if association.showing_test:
                stronger_cues[name] = attribute
        return {name: associations[name] for name in cues}

    def interaction(
        self, pair: Pair, covariates: Mapping[str, Attribute], level: float
    ) -> Association:
        """Test what the combination of two attributes adds to each of them."""
        parts = [Attribute(part.codes, part.values) for part in pair.parts]  # as categories
        confounders = [*parts, *covariates.values()]
        test = self.test(pair.combined, level, self.settings.min_effect, confounders)
        return Association(CueKind.PAIR, pair.combined, test, test, level)

    def best_grouping(
        self, groupings: Sequence[Attribute], level: float, min_effect: float
    ) -> tuple[Attribute, AssociationTest | None]:
        """Return the grouping that shows the strongest association, or else the main one."""
        tests = [self.test(grouping, level / len(groupings), min_effect) for grouping in groupings]
        strengths = [test.strength if test and test.is_shown else -np.inf for test in tests]
        best = int(np.argmax(strengths))  # the first, if none shows one
        return groupings[best], tests[best]

    def test(
        self,
        attribute: Attribute,
        level: float,
        min_effect: float,
        confounders: Sequence[Attribute] = (),
        noise: LabelNoise | None = None,
    ) -> AssociationTest | None:
        """Test the images that have a value, allowing for confounders or for wrong labels."""
        rows = np.flatnonzero(attribute.is_known)
        if not len(rows):
            return None
        labels = self.labels[rows]
        weights = self.observations.weights_of(rows)
        ranks = self.ranks_of_all
        if attribute.n_missing:
            ranks = ranks_within_labels(self.scores[rows], labels, weights)
        if noise is not None:
            ranks = ranks - self._due_to_wrong_labels(ranks, attribute, noise)
        columns = [self._columns(confounder)[rows] for confounder in confounders]
        codes = attribute.codes[rows]
        fits = fit_ranks(ranks, labels, weights, codes, len(attribute.values), columns)
        return association_test(fits, self.settings.alpha, level, min_effect)

    def _explain(
        self,
        name: str,
        association: Association,
        confounders: Mapping[str, Attribute],
        min_effect: float,
    ) -> Association:
        """Name the first confounder that accounts for an association, or else wrong labels."""
        unadjusted = association.unadjusted
        if unadjusted is None or not unadjusted.is_shown:
            return association
        attribute = association.attribute
        level = association.level

        def accounts_for_it(adjusted: AssociationTest | None) -> bool:
            if adjusted is None:  # the confounder determines the cue
                return True
            contrast = unadjusted.contrast
            share_left = abs(adjusted.effect_of(contrast) / contrast.effect.value)
            return not adjusted.is_shown and share_left <= 1 - MIN_EXPLAINED_SHARE

        for confounder_name, confounder in confounders.items():
            if accounts_for_it(self.test(attribute, level, min_effect, [confounder])):
                return replace(association, explained_by=confounder_name)

        if association.kind is not CueKind.ATTRIBUTE:
            return association
        n_attributes = len(self.observations.cases.attributes)
        noise = allow_for_wrong_labels(self.observations, attribute, self.settings, n_attributes)
        if accounts_for_it(self.test(attribute, level, min_effect, noise=noise)):
            classes = self.observations.cases.classes
            suspects = suspect_labels(name, names_in_tables(attribute), classes, noise)
            return replace(association, explained_by=WRONG_LABELS, suspect_labels=suspects)
        return association

    def _due_to_wrong_labels(
        self, ranks: np.ndarray, attribute: Attribute, noise: LabelNoise
    ) -> np.ndarray:
        """Return the part of the ranks that wrong labels account for, at up to the allowed rate."""
        rows = np.flatnonzero(attribute.is_known)
        codes = attribute.codes[rows]
        labels = self.labels[rows]
        aucs = aucs_by_class(self.observations, rows)
        shifts = pd.DataFrame(
            np.column_stack(
                [
                    blind_rank_shifts(noise, aucs, codes, labels, scored)
                    for scored in self.scored_classes[rows].T
                ]
            )
        )
        shifts = (shifts - shifts.groupby(labels).transform("mean")).to_numpy()
        # Fewer labels may be wrong than are allowed for, so fit how much of the shift there is.
        slope = (shifts * ranks).sum() / max((shifts**2).sum(), 1e-300)
        return np.clip(slope, 0, 1) * shifts

    def _blanks_differ(self, attribute: Attribute, min_effect: float) -> bool:
        """Test the blanks against the rest. This accuses nobody, so ``alpha`` is not shared."""
        if not attribute.n_missing:
            return False
        has_value = Attribute(attribute.is_known.astype(np.intp), ["blank", "known"])
        test = self.test(has_value, self.settings.alpha, min_effect)
        return test is not None and test.is_shown

    def _columns(self, confounder: Attribute) -> sparse.csr_array:
        """Return a confounder's columns of the regression. A blank is a value of its own."""
        if confounder.numbers is None:
            return indicator_columns(for_tables(confounder).codes)
        return spline_columns(confounder.numbers, self.labels)
