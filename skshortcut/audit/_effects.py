"""All effects in some observations, with the chance of a false verdict shared out among them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import cramers_v
from skshortcut._utils.attributes import median_cut
from skshortcut._utils.progress import Verbose
from skshortcut.audit._associations import Association, Associations
from skshortcut.audit._explained import Explained, explain
from skshortcut.audit._observations import Observations
from skshortcut.audit._pairs import Pair
from skshortcut.audit._shifts import Shift, measure_shift

# Shares of alpha. They are fixed, so an attribute's verdict is the same with or without images.
_ATTRIBUTES, _EDITS, _PROPERTIES = 0.5, 0.25, 0.25
OTHER_QUESTIONS = 0.05  # each of five; a property flags nothing, so its share is free for them
PROPERTY_FACTOR = 2  # any disease changes an image's brightness a little
_DECODABLE = 0.7


@dataclass(frozen=True)
class Rules:
    """What counts as an effect. ``n_tasks`` findings of one model share ``alpha``."""

    alpha: float
    min_effect: float
    min_shift: float
    max_gap: float
    require: tuple[str, ...]
    fail_on: tuple[str, ...]
    n_tasks: int
    seed: int
    verbose: Verbose

    def level(self, share: float, n_cues: int) -> float:
        """The significance level of one cue among several of its kind."""
        return self.alpha * share / max(n_cues, 1) / self.n_tasks


@dataclass(frozen=True)
class Effects:
    """By cue. ``encoding`` holds the AUROC of decoding, by layer."""

    attributes: dict[str, Association] = field(default_factory=dict)
    pairs: dict[str, Association] = field(default_factory=dict)
    properties: dict[str, Association] = field(default_factory=dict)
    shifts: dict[str, Shift] = field(default_factory=dict)
    shift_level: float = 1.0
    explained: dict[str, Explained] = field(default_factory=dict)
    encoding: pd.DataFrame = field(default_factory=pd.DataFrame)
    encoded: set[str] = field(default_factory=set)
    ties: dict[str, float] = field(default_factory=dict)


def measure_attributes(tests: Associations, rules: Rules) -> dict[str, Association]:
    """Find which attributes the score follows, which is known before any image is edited."""
    level = rules.level(_ATTRIBUTES, len(tests.seen.cases.attributes))
    return tests.of_attributes(level, rules.min_effect)


def measure_effects(
    tests: Associations, attributes: dict[str, Association], pairs: dict[str, Pair], rules: Rules
) -> Effects:
    """Run every other test."""
    seen = tests.seen
    # Two strong cues bend the ranks into an interaction, and are flagged without it.
    asked = {
        name: pair
        for name, pair in pairs.items()
        if not all(attributes[n].alone.is_shown for n in pair.names)
    }
    of_pairs = tests.of_pairs(asked, rules.level(OTHER_QUESTIONS, len(pairs)), rules.min_effect)
    hint = rules.level(_ATTRIBUTES, len(pairs))
    of_pairs = {
        name: found
        for name, found in of_pairs.items()
        if (effect := found.alone.effect)
        and found.alone.p_value < hint
        and abs(effect.value) >= rules.min_effect
    }
    properties = tests.of_properties(
        rules.level(_PROPERTIES, seen.properties.shape[1]), PROPERTY_FACTOR * rules.min_effect
    )
    level = rules.level(_EDITS, len(seen.edited))
    shifts = {
        name: measure_shift(seen, edited, rules.alpha, level, rules.min_shift)
        for name, edited in seen.edited.items()
    }
    # These are only asked where the score already follows the attribute, so they add no flags.
    explained = {
        name: explain(
            seen, edits, rules.alpha, rules.level(_EDITS, len(seen.transferred)), rules.min_shift
        )
        for name, edits in seen.transferred.items()
    }
    decoded = _decode(seen, attributes, rules.seed, rules.verbose)
    encoding = pd.DataFrame({name: table["auroc"] for name, table in decoded.items()})
    z = -special.ndtri(rules.alpha / max(encoding.size, 1))
    encoded = {
        name
        for name, table in decoded.items()
        if ((table["auroc"] >= _DECODABLE) & (table["auroc"] - z * table["error"] > 0.5)).any()
    }
    codes = seen.cases.codes
    ties = {
        name: cramers_v(found.values.codes, codes)
        for name, found in (attributes | of_pairs).items()
    }
    for name, values in seen.properties.items():
        ties[name] = cramers_v((values > median_cut(values)).to_numpy(np.intp), codes)
    return Effects(
        attributes, of_pairs, properties, shifts, level, explained, encoding, encoded, ties
    )


def _decode(
    seen: Observations, attributes: dict[str, Association], seed: int, verbose: Verbose
) -> dict[str, pd.DataFrame]:
    if seen.layers is None or seen.layers.summaries is None:
        return {}
    from skshortcut.probes._internal import decode

    rows = seen.layers.rows
    # Quantities are halved, since a linear decoder cannot tell a middle band from both ends.
    cues = {
        name: found.values.in_bands(2).text[rows].astype(str) for name, found in attributes.items()
    }
    for name, values in seen.properties.iloc[rows].items():
        cuts = values.groupby(seen.cases.codes[rows]).transform(median_cut)
        cues[name] = np.where(values > cuts, "high", "low")
    summaries, asked = seen.layers.summaries, {name: own.tolist() for name, own in cues.items()}
    return summaries._remembered(lambda: decode(summaries, cues, seed, verbose), repr(asked), seed)
