"""Each finding in plain sentences: what was seen, what was left out, and what to collect."""

from functools import cached_property

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_UNITS, Agreement, Study
from skshortcut._utils.attributes import MISSING
from skshortcut.audit._associations import Association, scored_classes
from skshortcut.audit._observations import Observations
from skshortcut.audit._shifts import FEWEST_EDITED, Shift
from skshortcut.audit._verdicts import Finding
from skshortcut.audit._wording import Wording, counted, joined, rounded_up

_SMALL = "The score does move with it, but by less than the size that counts."
_BORDERLINE = "The score does move with it, by about the size that counts."
# So many patients of each of two values rule the default effect out four times in five.
_ENOUGH_A_SIDE = 165


class Notes:
    """Writes about the findings in some observations."""

    def __init__(self, seen: Observations, words: Wording) -> None:
        self.seen, self.words = seen, words
        self.unit = "image" if seen.cases.groups is None else "patient"

    def of(self, finding: Finding) -> str:
        """Say all that there is to say of one finding."""
        parts = [self.seen_in(finding), self.doubt_about(finding), self.to_collect(finding)]
        if isinstance(finding.basis, Shift):
            if n := finding.basis.n_unusable:
                parts.append(f"Left out, for a mask that is empty or full: {counted(n, 'image')}.")
        elif finding.kind == "attribute":
            parts += self._left_out(finding.basis)
        return " ".join(filter(None, parts))

    def seen_in(self, finding: Finding) -> str:
        """Say what the score does, if it was seen to do anything."""
        basis = finding.basis
        if isinstance(basis, Shift):
            return self._of_shift(finding.cue, basis)
        if basis.alone.effect is None:
            if finding.kind == "property":
                return "It hardly varies among these images."
            return "No label has two values of it to compare, so it cannot be told from the label."
        study = basis.adjusted
        if finding.verdict == "associated" and not study.is_shown:
            study = basis.alone
        if study.effect is not None and (study.is_shown or study.is_significant):
            return self._direction(finding.cue, basis, study)
        return ""

    def doubt_about(self, finding: Finding) -> str:
        """Say what else may explain it, or why the verdict stops short."""
        basis, words = finding.basis, self.words
        if isinstance(basis, Shift) or basis.alone.effect is None:
            return ""
        study = basis.adjusted
        if study.is_shown:
            if finding.kind == "property":
                return "That may be the disease itself."
            return self._of_agreement(study)
        if basis.alone.is_shown:
            rivals = words.cues(basis.explained_by or basis.rivals)
            if finding.kind == "property":
                subject = "But" if study.is_significant else "The score follows it, but"
                return f"{subject} {rivals} may explain that."
            if study.effect is None:
                return f"It cannot be told apart from {rivals} in these images."
            return f"Allowing for {rivals}, that is no longer shown."
        if study.is_significant and study.is_ruled_out:
            return _SMALL
        if study.effect is not None and study.doubtful_labels:
            return f"There is a hint of an effect among {words.images(study.doubtful_labels)}."
        return _BORDERLINE if study.is_significant else ""

    def to_collect(self, finding: Finding) -> str:
        """Say which further images would settle an open verdict, and about how many."""
        basis = finding.basis
        if finding.verdict != "cannot_tell" or finding.kind == "property":
            return ""
        if isinstance(basis, Shift):
            if basis.is_matched:
                return (
                    "To tell the two apart, pass masks of the anatomy or an injector for the cue."
                )
            more = max(
                FEWEST_EDITED - basis.n_units, 3 * basis.n_units * (basis.effect is not None)
            )
            return f"Collect about {counted(rounded_up(more), f'more {self.unit}')}."
        name, values, study = self.words.cue(finding.cue), basis.values.values, basis.adjusted
        if len(values) < 2 or (basis.blanks_matter and study.is_ruled_out):
            if not basis.values.n_missing:
                return f"Collect about {_ENOUGH_A_SIDE} {self.unit}s with another {name}."
            return f"Fill in {name} where it is blank; if a blank means “no”, write that."
        if study.effect is None:
            return (
                f"Collect, within one label, about {_ENOUGH_A_SIDE} {self.unit}s for each value of "
                f"{name}{f', alike in {self.words.cues(basis.rivals)}' * bool(basis.rivals)}."
            )
        needed = study.needed()
        if len(values) == 2 or not len(study.open_values):
            total = rounded_up(4 * needed.max())
            return (
                f"Collect about {counted(total, f'more {self.unit}')}, with the values of {name} "
                "equally common in each label."
            )
        # A value's patients count for little more than the share of all others.
        shares = study.pooled.fit.sizes / study.pooled.fit.sizes.sum()
        more = (needed / (1 - shares).clip(0.25))[study.open_values]
        wanted = [
            f"{rounded_up(more[i]):,} with “{values[study.open_values[i]]}”"
            for i in np.argsort(-more, kind="stable")[:3]
        ]
        others = f", and as many for {len(more) - 3} other values" * (len(more) > 3)
        return f"Collect more {self.unit}s by {name}: about {joined(wanted)}{others}."

    def _direction(self, cue: str, basis: Association, study: Study) -> str:
        effect, words = study.effect, self.words
        if effect is None:
            return ""
        code = scored_classes(self.seen)[effect.score]
        scores = "scores for their own class" if code is None else f"{words.classes[code]} scores"
        labels = study.labels
        if study.is_shown and study.agreement in (Agreement.DIFFERENT, Agreement.UNCONFIRMED):
            labels = study.fits[study.leader].labels
        among = "images of one label" if len(labels) > 1 else words.images(labels)
        values = basis.values.values
        if effect.value_code is None:
            order = np.argsort(study.value_shifts())
            return (
                f"Among {among}, {scores} differ by {words.cue(cue)}: they are highest for "
                f"“{values[order[-1]]}” and lowest for “{values[order[0]]}”."
            )
        return (
            f"Among {among}, those whose {words.cue(cue)} is “{values[effect.value_code]}” get "
            f"{'higher' if effect.value > 0 else 'lower'} {scores} than the others."
        )

    def _of_agreement(self, study: Study) -> str:
        leading = self.words.images(study.fits[study.leader].labels)
        if study.agreement is Agreement.SAME:
            return ""
        if study.agreement is Agreement.UNTESTED:
            if len(study.fits[study.leader].labels) > 1:
                return ""
            return f"Only {leading} can show this, so their case mix is not ruled out."
        others = "do not show it" if study.agreement is Agreement.DIFFERENT else "leave it open"
        return f"Other labels {others}, so the cause may be graver or milder cases among {leading}."

    def _of_shift(self, cue: str, shift: Shift) -> str:
        what = f"{'Covering' if shift.is_masked else 'Adding'} {self.words.cue(cue)}"
        if shift.effect is None:
            return f"It needs {FEWEST_EDITED} patients or images."
        if shift.is_shown:
            return f"{what} moves the score more than a control edit does."
        if shift.is_matched:
            return f"{what} moves the score, but covering as much elsewhere does too."
        if shift.is_masked and shift.effect.value < 0:
            return "Its control region matters more." if shift.is_significant else ""
        return _SMALL if shift.is_significant and shift.is_ruled_out else ""

    @cached_property
    def _present(self) -> np.ndarray:
        return np.unique(self.seen.cases.codes)

    def _left_out(self, basis: Association) -> list[str]:
        values, notes = basis.values, []
        if values.n_missing == len(values.codes):
            return ["Every value is missing."]
        if values.n_missing:
            differ = " They score differently from the rest." if basis.blanks_matter else ""
            notes.append(
                f"Left out for a blank value: {counted(values.n_missing, 'image')}.{differ}"
            )
        if basis.adjusted.effect is not None and (
            n := basis.alone.n_images - basis.adjusted.n_images
        ):
            notes.append(
                f"Left out to allow for {self.words.cues(basis.rivals)}: {counted(n, 'image')}."
            )
        notes += self._thin_cells(basis)
        tested = sorted({label for fit in basis.alone.fits for label in fit.labels})
        if 0 < len(tested) < len(self._present):
            n = len(values.codes) - values.n_missing - basis.alone.n_images
            notes.append(
                f"It could be compared among {self.words.images(tested)} only, which leaves out "
                f"{counted(n, 'image')}."
            )
        if basis.may_be_codes and not basis.adjusted.is_shown:
            notes.append("It was read as a quantity; pass codes, such as sites, as text.")
        return notes

    def _thin_cells(self, basis: Association) -> list[str]:
        codes, names = basis.values.codes, [f"“{value}”" for value in basis.values.values]
        known = np.flatnonzero(codes != MISSING)
        units = known if self.seen.units is None else self.seen.units[known]
        patients = pd.Series(units).groupby(codes[known]).nunique()
        notes = []
        if len(small := patients[patients < MIN_UNITS]):
            sizes = [f"{names[code]} ({n})" for code, n in small.items()]
            notes.append(f"Too small to test well, with so few {self.unit}s: {joined(sizes)}.")
        is_seen = np.zeros((len(names), len(self.seen.cases.classes)), dtype=bool)
        is_seen[codes[known], self.seen.cases.codes[known]] = True
        empty = [
            f"{names[value]} with {self.words.classes[self._present[label]]}"
            for value, label in np.argwhere(~is_seen[:, self._present])
        ]
        return notes + [f"Empty cells: {joined(empty)}."] * bool(empty)
