"""Whether the score follows attributes and measured properties, within labels."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.stats import contingency

from skshortcut._stats import MIN_UNITS, Study, Term, WithinLabels, categories, curve
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._observations import Observations
from skshortcut.audit._pairs import Pair

THIRDS = ["low", "middling", "high"]
_FEWEST_OF_A_VALUE = 3
_UNITS_IN_A_BAND, _MOST_BANDS = 150, 6
_MOST_CODES, _FEWEST_OF_A_CODE = 100, 8
_PLAUSIBLE = 0.2  # the p-value below which another attribute is adjusted for
_MOST_CLASS_SCORES = 100
_MUCH = 0.2  # of a gap; a covariate in a few grades that explains this leaves more unexplained
_TWINS = 0.9  # the share of errors in guessing an attribute that knowing its twin removes


@dataclass(frozen=True)
class Association:
    """What the images show of one attribute or property.

    ``alone`` adjusts for the label only, and ``adjusted`` also for the ``rivals``.
    """

    values: Attribute
    alone: Study
    adjusted: Study
    rivals: list[str] = field(default_factory=list)
    explained_by: list[str] = field(default_factory=list)
    blanks_matter: bool = False
    may_be_codes: bool = False
    coarse_covariates: list[str] = field(default_factory=list)  # that explain much of it
    has_tied_label: bool = False  # one with several values, whose scores cannot show an effect
    has_every_label: bool = True
    unmediated: Study | None = None  # of a property, without the attributes that may act through it

    @property
    def is_ruled_out_in_every_label(self) -> bool:
        study = self.adjusted
        return (
            study.is_ruled_out
            and study.is_ruled_out_in_each
            and self.has_every_label
            and not self.blanks_matter
        )


def scored_classes(seen: Observations) -> list[int | None]:
    """List the class of each score that is tested; ``None`` is each image's own class."""
    if seen.cases.is_binary:
        return [1]
    counts = np.bincount(seen.cases.codes, minlength=len(seen.cases.classes))
    return [None, *np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASS_SCORES]).tolist()]


class Associations:
    """Tests the attributes of some observations, and then their measured properties."""

    def __init__(self, seen: Observations, alpha: float) -> None:
        self.seen, self.alpha = seen, alpha
        columns = [seen.score if c is None else seen.margins[:, c] for c in scored_classes(seen)]
        self.scores = WithinLabels(np.stack(columns, axis=1), seen.cases.codes, seen.units)
        self.n_bands = n_bands(seen)
        self.legitimate = {
            name: self._as_rival(values, self._best_form(values, alpha, 0)[1])
            for name, values in seen.cases.covariates.items()
        }
        self.followed: dict[str, Term] = {}

    def of_attributes(self, level: float, min_effect: float) -> dict[str, Association]:
        """Test each attribute at ``level``, given the covariates and the other attributes."""
        attributes = self.seen.cases.attributes
        forms = {name: self._best_form(v, level, min_effect) for name, v in attributes.items()}
        # An attribute that never varies within a label says nothing that the label does not.
        self.followed = {
            name: self._as_rival(form if form.numbers is None else attributes[name], alone)
            for name, (form, alone) in forms.items()
            if alone.p_value < _PLAUSIBLE
        }
        found = {}
        for name, (form, alone) in forms.items():
            rivals = self.legitimate | {
                other: term
                for other, term in self.followed.items()
                if other != name and not self._only_restates(forms[other], forms[name])
            }
            found[name] = replace(
                self._adjust(form, alone, rivals),
                blanks_matter=self._blanks_matter(form, min_effect),
                may_be_codes=form.numbers is not None and _may_be_codes(attributes[name]),
            )
            found[name] = self._with_limits(found[name])
        return found

    def of_pairs(
        self, pairs: dict[str, Pair], level: float, min_effect: float
    ) -> dict[str, Association]:
        """Test what each pair adds to its two attributes, given the covariates."""
        found = {}
        for name, pair in pairs.items():
            rivals = [*map(categories, pair.codes), *self.legitimate.values()]
            fits = self.scores.fit(pair.joint.codes, len(pair.joint.values), rivals)
            study = Study(fits, self.alpha, level, min_effect)
            found[name] = Association(pair.joint, study, study)
            if study.is_shown:
                found[name] = self._with_limits(found[name])
        return found

    def _with_limits(self, found: Association) -> Association:
        """Add what keeps the labels, or the covariates, from settling it."""
        codes, covariates = found.values.codes, self.seen.cases.covariates
        coarse = [name for name, values in covariates.items() if values.numbers is None]
        is_explained = False
        if coarse and found.adjusted.is_shown and found.alone is not found.adjusted:
            fits = self.scores.fit(
                codes, len(found.values.values), [self.legitimate[name] for name in coarse]
            )
            is_explained = found.alone.share_left(fits) < 1 - _MUCH
        tested = {label for fit in found.adjusted.fits for label in fit.labels}
        return replace(
            found,
            coarse_covariates=coarse * is_explained,
            has_tied_label=any(
                (np.bincount(codes[rows][codes[rows] != MISSING]) >= MIN_UNITS).sum() > 1
                for rows in self.scores.tied
            ),
            has_every_label=tested == set(np.unique(self.seen.cases.codes).tolist()),
        )

    def of_properties(self, level: float, min_effect: float) -> dict[str, Association]:
        """Test each property given the attributes, and given stronger properties that were shown.

        Brightness, contrast and sharpness move together, and one cause should make one finding.
        """
        table, codes = self.seen.properties, self.seen.cases.codes
        if table.empty:
            return {}
        # Ranked within each label, so that a property which follows the label still varies.
        by_label = table.groupby(codes)
        ranks = (by_label.rank() - 0.5).div(np.bincount(codes)[codes], axis=0)
        thirds = {name: Attribute((3 * r).to_numpy(np.intp), THIRDS) for name, r in ranks.items()}
        alone = {
            name: self._study(values, level, min_effect, by_label=False)
            for name, values in thirds.items()
        }
        causes, found = self.legitimate, {}
        for name in sorted(thirds, key=lambda name: alone[name].p_value):
            found[name] = self._adjust(thirds[name], alone[name], causes | self.followed)
            if self.followed:
                unmediated = self._adjust(thirds[name], alone[name], causes).adjusted
                found[name] = replace(found[name], unmediated=unmediated)
            if found[name].adjusted.is_shown:
                causes = causes | {name: curve(ranks[name].to_numpy(), self.n_bands)}
        return {name: found[name] for name in thirds}

    def _only_restates(self, rival: tuple[Attribute, Study], own: tuple[Attribute, Study]) -> bool:
        """Say whether a rival all but names an attribute, as a scanner its site, and adds nothing.

        Such a pair is one cue. Adjusting each for the other would let both off.
        """
        (finer, study), (values, _) = rival, own
        known = (finer.codes != MISSING) & (values.codes != MISSING)
        if not known.any():
            return False
        counts = contingency.crosstab(finer.codes[known], values.codes[known]).count
        unaided, aided = (
            known.sum() - counts.sum(axis=0).max(),
            known.sum() - counts.max(axis=1).sum(),
        )
        if not unaided or aided > (1 - _TWINS) * unaided:
            return False
        beyond = self.scores.fit(finer.codes, len(finer.values), [categories(values.codes)])
        return study.like(beyond).p_value >= self.alpha

    def _study(
        self, values: Attribute, level: float, min_effect: float, *, by_label: bool = True
    ) -> Study:
        fits = self.scores.fit(values.codes, len(values.values))
        return Study(fits, self.alpha, level, min_effect, by_label=by_label)

    def _best_form(
        self, values: Attribute, level: float, min_effect: float
    ) -> tuple[Attribute, Study]:
        """Test a quantity in bands and, if its numbers may be codes, as categories too."""
        form = as_tested(values, self.n_bands)
        if not _may_be_codes(values):
            return form, self._study(form, level, min_effect)
        as_codes = values.with_rare_merged(_FEWEST_OF_A_VALUE)
        banded, coded = (self._study(v, level / 2, min_effect) for v in (form, as_codes))
        is_coded = coded.is_shown and coded.p_value < banded.p_value
        return (as_codes, coded) if is_coded else (form, banded)

    def _as_rival(self, values: Attribute, alone: Study) -> Term:
        # Where a strong rival is blank it cannot be adjusted for, so those images are left out.
        if values.numbers is not None:
            return curve(values.numbers, self.n_bands + 1, is_required=alone.is_significant)
        merged = values.with_rare_merged(_FEWEST_OF_A_VALUE)
        return categories(merged.codes, is_required=alone.is_significant)

    def _adjust(self, values: Attribute, alone: Study, rivals: dict[str, Term]) -> Association:
        def given(terms: list[Term]) -> Study:
            return alone.like(self.scores.fit(values.codes, len(values.values), terms))

        if not rivals or alone.effect is None:
            return Association(values, alone, alone)
        adjusted, explained_by = given(list(rivals.values())), []
        if alone.is_shown and not adjusted.is_shown:
            explained_by = [name for name, term in rivals.items() if not given([term]).is_shown]
        return Association(values, alone, adjusted, list(rivals), explained_by)

    def _blanks_matter(self, values: Attribute, min_effect: float) -> bool:
        is_blank = Attribute((values.codes == MISSING).astype(np.intp), ["known", "blank"])
        return bool(values.n_missing) and self._study(is_blank, self.alpha, min_effect).is_shown


def n_bands(seen: Observations) -> int:
    """Choose how finely to cut a quantity. Three bands are the fewest that show a U."""
    n_units = len(seen.score) if seen.units is None else len(pd.unique(seen.units))
    return int(np.clip(n_units // _UNITS_IN_A_BAND, 3, _MOST_BANDS))


def as_tested(values: Attribute, n_bands: int) -> Attribute:
    """Cut a quantity into bands, or merge the rarest of many categories."""
    if values.numbers is None:
        return values.with_rare_merged(_FEWEST_OF_A_VALUE)
    return values.in_bands(n_bands)


def _may_be_codes(values: Attribute) -> bool:
    if values.numbers is None or values.is_date:
        return False
    known = values.numbers[values.codes != MISSING]
    is_few = len(values.values) <= min(_MOST_CODES, len(known) / _FEWEST_OF_A_CODE)
    return is_few and bool((known % 1 == 0).all())
