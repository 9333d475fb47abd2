"""From observations to a result: the one path that every audit takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.attributes import Attribute
from skshortcut._utils.threads import serial_blas
from skshortcut.audit._associations import Association, Associations, as_tested, n_bands
from skshortcut.audit._checks import check_data
from skshortcut.audit._decision import Decision, decide
from skshortcut.audit._effects import (
    OTHER_QUESTIONS,
    Effects,
    Rules,
    measure_attributes,
    measure_effects,
)
from skshortcut.audit._explained import explained_table
from skshortcut.audit._gaps import gap_table, uneven_predictive_values
from skshortcut.audit._groups import calibration_table, group_table, operating_points
from skshortcut.audit._harm import auc_loss, harm_table
from skshortcut.audit._leads import leads_table
from skshortcut.audit._observations import Observations, Subject
from skshortcut.audit._pairs import Pair, pairs_of
from skshortcut.audit._remarks import Remarks
from skshortcut.audit._verdicts import Finding, findings_table, judge
from skshortcut.reports._internal import Remark, Wording, note, presences_among


@dataclass
class Result:
    """Each part is worked out when it is first asked for."""

    subject: Subject
    observations: Observations
    performance: Bunch
    rules: Rules

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        return pairs_of(self.observations.cases.attributes)

    @cached_property
    def _tests(self) -> Associations:
        return Associations(self.observations, self.rules.alpha)

    @cached_property
    def associations(self) -> dict[str, Association]:
        with serial_blas:
            return measure_attributes(self._tests, self.rules)

    @cached_property
    def effects(self) -> Effects:
        if not self.performance.performs:
            return Effects()
        with serial_blas:
            found = measure_effects(self._tests, self.associations, self.pairs, self.rules)
        if self.observations.layers is not None:
            self.observations.layers.summaries = None  # large, and nothing needs them again
        return found

    @cached_property
    def verdicts(self) -> list[Finding]:
        return judge(self.effects, self.pairs)

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        """The attributes as they were tested, with quantities in bands."""
        bands, given = n_bands(self.observations), self.observations.cases.attributes
        tested = {name: found.values for name, found in self.effects.attributes.items()}
        return {
            name: tested.get(name) or as_tested(values, bands) for name, values in given.items()
        }

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Every value of an attribute, and those of a pair that are clearly served worse."""
        seen, rules = self.observations, self.rules
        single, joint = (
            gap_table(seen, own, rules.alpha, rules.level(OTHER_QUESTIONS, 1), rules.max_gap)
            for own in (self.attributes, self._joints)
        )
        joint = joint[joint["outcome"] == "worse"]
        return pd.concat([single, joint]) if len(joint) else single

    @cached_property
    def decision(self) -> Decision:
        seen, rules = self.observations, self.rules
        if not self.performance.performs:
            return Decision("no_verdict")
        losses = [
            auc_loss(
                seen,
                name,
                values,
                rules.alpha,
                rules.level(OTHER_QUESTIONS, len(own)),
                rules.max_gap / 2,
            )
            for own in (self.attributes, self._joints)
            for name, values in own.items()
        ]
        uneven = uneven_predictive_values(seen, self.gaps, rules.max_gap)
        return decide(
            self.verdicts, losses, self.gaps, uneven, self.checks.problems, len(seen.rows), rules
        )

    @property
    def _joints(self) -> dict[str, Attribute]:
        return {name: pair.joint for name, pair in self.pairs.items()}

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return calibration_table(self.observations, self.attributes, self.rules.alpha)

    @cached_property
    def remarks(self) -> list[list[Remark]]:
        return list(map(Remarks(self.observations).on, self.verdicts))

    @cached_property
    def findings(self) -> pd.DataFrame:
        words = Wording(
            self.observations.cases.classes,
            pairs={name: pair.names for name, pair in self.pairs.items()},
            presences=presences_among(self.attributes),
        )
        notes = [
            note(f.cue, own, words) for f, own in zip(self.verdicts, self.remarks, strict=True)
        ]
        return findings_table(
            self.verdicts, self.effects, notes, len(self.observations.rows), self.rules.alpha
        )

    @cached_property
    def checks(self) -> Bunch:
        return check_data(self.observations)

    @cached_property
    def harm(self) -> pd.DataFrame:
        return harm_table(self.observations, self.attributes, self.rules.alpha, self.rules.seed)

    @cached_property
    def group_performance(self) -> pd.DataFrame:
        return group_table(self.observations, self.attributes, self.rules.alpha)

    @cached_property
    def operating_points(self) -> pd.DataFrame:
        return operating_points(self.observations, self.attributes, self.rules.alpha)

    @cached_property
    def leads(self) -> pd.DataFrame:
        return leads_table(self.observations, self.attributes)

    @cached_property
    def explained(self) -> pd.DataFrame:
        return explained_table(self.effects.explained)

    @property
    def encoding(self) -> pd.DataFrame:
        return self.effects.encoding

    @cached_property
    def images(self) -> pd.DataFrame:
        seen = self.observations
        depth = np.full(len(seen.rows), np.nan)
        if seen.layers is not None:
            depth[seen.layers.rows] = seen.layers.depths
        predicted = None if seen.cut is None else seen.cases.classes[seen.predicted]
        own = {
            "label": seen.cases.labels,
            "predicted": predicted,
            "score": seen.shown_score,
            "depth": depth,
        }
        given = {
            f"{name} (attribute)" if name in own else name: v.text
            for name, v in self.attributes.items()
        }
        return (
            pd.DataFrame(own | given)
            .join(seen.properties)
            .set_axis(pd.Index(seen.rows, name="row"))
        )
