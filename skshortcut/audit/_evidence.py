"""All that was recorded for one task. Every check takes this, and none needs the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from skshortcut._utils.attributes import Attribute
from skshortcut.audit._associations import Association
from skshortcut.audit._group_comparisons import GroupComparison, compare_groups
from skshortcut.audit._groupings import Grouping, Pair
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import Examination
from skshortcut.audit._settings import Settings


@dataclass(frozen=True)
class Evidence:
    """The ``observations``, and what follows from them and from editing the images.

    Attributes
    ----------
    attributes : dict of Attribute
        Each attribute's main grouping, by its name.
    groupings : tuple of Grouping
        Those, and every other grouping in which a harm is looked for.
    associations : dict of Association
        By the name of an attribute, a pair or a property. Empty if the model does not perform.
    examination : Examination
        The scores of edited images, and what the layers hold. Empty for saved scores.
    """

    observations: Observations
    settings: Settings
    attributes: Mapping[str, Attribute]
    pairs: Mapping[str, Pair]
    groupings: tuple[Grouping, ...]
    associations: Mapping[str, Association]
    examination: Examination = field(default_factory=Examination)

    @cached_property
    def group_comparisons(self) -> list[tuple[Grouping, list[GroupComparison]]]:
        """Each grouping, with its groups' AUCs and rates. Several checks read them."""
        return [
            (grouping, compare_groups(self.observations, grouping.attribute))
            for grouping in self.groupings
        ]

    @property
    def may_be_disease(self) -> tuple[str, ...]:
        """The attributes that were made from leads, and the pairs that include one."""
        leads = self.observations.cases.leads
        pairs = [name for name, pair in self.pairs.items() if set(pair.names) & set(leads)]
        return (*leads, *pairs)
