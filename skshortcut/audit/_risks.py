"""What a model could cheat with: the tables of a dataset's audit, for one label."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.ensemble import ExtraTreesClassifier

from skshortcut._stats import (
    MIN_UNITS,
    attribute_auc,
    auc,
    bootstrap_weights,
    bounded_interval,
    deal_units,
    mean_over_classes,
    nearest_of_others,
)
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._harm import with_interval
from skshortcut.audit._observations import Cases
from skshortcut.audit._survey import Views
from skshortcut.features import LayerFeatures
from skshortcut.probes._internal import decode

_FOLDS, _N_NEIGHBOURS, _ENOUGH = 5, 10, 30
_TIED, _VISIBLE, _GIVES_AWAY = 0.6, 0.6, 0.7  # AUCs
_RISK_COLUMNS = [
    *(f"auc_{name}{end}" for name in ("alone", "visible") for end in ("", "_low", "_high")),
    *("score", "risk"),
]


@dataclass(frozen=True)
class Risks:
    """All labelled images' ``cases``, and the ``views`` of those at the positions ``sample``.

    ``level`` is the chance of a false flag that all of these tables share.
    """

    cases: Cases
    ids: np.ndarray
    units: np.ndarray | None
    sample: np.ndarray
    views: Views | None
    alpha: float
    level: float
    seed: int

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        return {name: own.in_bands(4) for name, own in self.cases.attributes.items()}

    @cached_property
    def folds(self) -> np.ndarray:
        return deal_units(self.ids, self.cases.codes, self.units, _FOLDS, self.seed)

    def _units_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.units is None else self.units[rows]

    @cached_property
    def risks(self) -> pd.DataFrame:
        """An attribute is a risk if it predicts the label, and the images may show it."""
        table, level = [], self.level / max(len(self.attributes), 1)
        z, strict_z = -special.ndtri([self.alpha / 2, level])
        for values in self.attributes.values():
            alone, strict = self._alone(values, level)
            visible, error = self._visible(values)
            ends = np.clip([visible, visible - z * error, visible + z * error], 0, 1)
            is_shown = np.isnan(visible) or (
                visible >= _VISIBLE and visible - strict_z * error > 0.5
            )
            risk = "low" if alone.high < _TIED or ends[2] < _VISIBLE else "cannot_tell"
            if alone.value >= _TIED and strict.low > 0.5 and is_shown:
                risk = "high"
            parts = np.clip(2 * np.array([alone.value, np.nan_to_num(visible, nan=1)]) - 1, 0, 1)
            row = with_interval("auc_alone", alone) | with_interval("auc_visible", tuple(ends))
            table.append(row | {"score": parts.prod(), "risk": risk})
        index = pd.Index(list(self.attributes), name="attribute", dtype=object)
        return pd.DataFrame(table, index, _RISK_COLUMNS)

    def _alone(self, values: Attribute, level: float) -> tuple[Any, Any]:
        """Of many classes, the one that is given away most counts. A blank is a value."""
        codes, present = values.codes - MISSING, np.unique(self.cases.codes)
        scored = present[1:] if len(present) == 2 else present
        areas = [
            attribute_auc(codes, self.cases.codes == c, self.units, self.folds) for c in scored
        ]
        strict = [bounded_interval(area, self.units, level / len(scored)) for area in areas]
        best = int(np.argmax([np.nan_to_num(ends.low) for ends in strict]))
        return bounded_interval(areas[best], self.units, self.alpha), strict[best]

    def _visible(self, values: Attribute) -> tuple[float, float]:
        """Decode the values within labels, and also those with much of a class from the rest."""
        if self.views is None:
            return np.nan, np.nan
        rows, codes = self.sample, self.cases.codes
        rates = pd.Series(codes == codes.max()).groupby(values.codes).transform("mean")
        sides = np.where(rates > np.mean(codes == codes.max()), "more", "fewer")
        blank = np.where(values.codes == MISSING, "(blank)", values.text.astype(str))
        feats = LayerFeatures(
            self.views.visible,
            sample_ids=self.ids[rows],
            labels=codes[rows],
            groups=self._units_of(rows),
        )
        found = decode(feats, {"values": blank[rows], "sides": sides[rows]}, self.seed, False)
        if not found:
            return np.nan, np.nan
        table = pd.concat(found)
        return tuple(table.loc[table["auroc"].idxmax(), ["auroc", "error"]])

    @cached_property
    def baselines(self) -> pd.DataFrame:
        """The label from what should say nothing. Colour may be the disease, so it never flags."""
        kinds, table = self.views.baselines if self.views else {}, []
        codes, fold, units = (
            self.cases.codes[self.sample],
            self.folds[self.sample],
            self._units_of(self.sample),
        )
        for name, features in kinds.items():
            chances = np.zeros((len(codes), len(self.cases.classes)))
            for held in (fold == number for number in np.unique(fold)):
                forest = ExtraTreesClassifier(60, min_samples_leaf=3, random_state=self.seed)
                forest.fit(features[~held], codes[~held])
                chances[np.ix_(held, forest.classes_)] = forest.predict_proba(features[held])
            area = mean_over_classes(lambda s, yes: auc(s, yes, units, fold), chances, codes)
            ends = bounded_interval(area, units, self.alpha)
            is_shown = bounded_interval(area, units, self.level).low > _GIVES_AWAY
            table.append(
                with_interval("auc", ends) | {"gives_label": is_shown and name != "colour"}
            )
        index = pd.Index(list(kinds), name="baseline", dtype=object)
        return pd.DataFrame(table, index, ["auc", "auc_low", "auc_high", "gives_label"])

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The patients of each value and label, and how many more a thin cell needs."""
        units = np.arange(len(self.ids)) if self.units is None else self.units
        rows = []
        for name, values in self.attributes.items():
            counts = (
                pd.Series(units).groupby([values.codes, self.cases.codes]).agg(["size", "nunique"])
            )
            for code, value in enumerate(values.values):
                for label in np.unique(self.cases.codes):
                    n_images, n = (
                        counts.loc[code, label] if (code, label) in counts.index else (0, 0)
                    )
                    needed = (_ENOUGH - n) * (n < MIN_UNITS)
                    rows.append(
                        (name, value, self.cases.classes[label].item(), n_images, n, needed)
                    )
        names = ["attribute", "value", "label"]
        return pd.DataFrame(rows, columns=[*names, "images", "patients", "needed"]).set_index(names)

    @cached_property
    def neighbours(self) -> pd.DataFrame:
        """Whether an embedding's neighbours share its class or its value, each against chance."""
        table = {}
        if (
            self.views
            and "embedding" in self.views.visible
            and len(self.sample) > 2 * _N_NEIGHBOURS
        ):
            units = self.sample if self.units is None else self.units[self.sample]
            nearest = nearest_of_others(self.views.visible["embedding"], units, _N_NEIGHBOURS)
            draws = bootstrap_weights(len(units), units, self.seed, 400)
            for name, values in self.attributes.items():
                own = _robustness(
                    nearest, self.cases.codes[self.sample], values.codes[self.sample], draws
                )
                ends = np.quantile(own[1:], [self.alpha / 2, 1 - self.alpha / 2])
                table[name] = with_interval("robustness", (own[0], *ends))
        columns = ["robustness", "robustness_low", "robustness_high"]
        return pd.DataFrame(table.values(), pd.Index(list(table), name="attribute"), columns)


def _robustness(
    nearest: np.ndarray, classes: np.ndarray, codes: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Set neighbours of the same class and another value against those of the reverse."""
    is_known = codes != MISSING
    is_class, is_value = (own[nearest] == own[:, None] for own in (classes, codes))
    n_cell, n_class, n_value = (
        pd.Series(is_known).groupby(keys).transform("sum").to_numpy()
        for keys in ([classes, codes], classes, codes)
    )
    rates = []
    for is_kind, pool in (
        (is_class & ~is_value, n_class - n_cell),
        (is_value & ~is_class, n_value - n_cell),
    ):
        with np.errstate(invalid="ignore", divide="ignore"):
            found = (is_kind & is_known[nearest]).sum(axis=1)
            rates.append(draws @ (found * is_known) / (draws @ (pool * is_known)))
    with np.errstate(invalid="ignore"):
        return rates[0] / (rates[0] + rates[1])
