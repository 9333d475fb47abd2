"""What a repair is to remove: the attributes, and the means of dealing their cues out anew."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from skshortcut._utils.attributes import Attribute
from skshortcut._utils.columns import read_attribute, read_columns
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._internal import can_be_edited
from skshortcut.repair._cells import FEWEST_TO_JUDGE
from skshortcut.repair._dealing import (
    Dealer,
    injector_dealer,
    learn_dealer,
    marked_by,
    mask_dealer,
)


@dataclass(frozen=True)
class Cues:
    """The ``attributes`` by name. An ``injector`` or ``masks`` point at the cue of the only one."""

    attributes: dict[str, Attribute]
    injector: BaseInjector | None = None
    masks: Images | None = None
    is_marked: np.ndarray | None = None

    @classmethod
    def read(
        cls, images: Images, attribute: Any, cue: Any, labels: np.ndarray, groups: Any
    ) -> "Cues":
        """Read ``fit``'s arguments."""
        columns = read_columns(images.matched(attribute, "attribute"), len(images), "attribute")
        found = {
            name: v.grouped(labels, groups).with_rare_merged(FEWEST_TO_JUDGE)
            for name, v in columns.items()
        }
        if cue is None:
            return cls(found)
        if len(found) > 1:
            raise InputError("cue points at one attribute. Repair the others apart.", "cue")
        if not can_be_edited(images.first().pixels[0]):
            raise InputError("cue needs 2-D images, which can be edited.", "cue")
        if isinstance(cue, BaseInjector):
            # The pixels cannot say which value has the cue, since the classes differ as well.
            presence = [values.presence for values in found.values()]
            if not presence or presence[0] is None:
                raise InputError(
                    "Say with attribute, for every image, whether it has the injector's cue: 1 or "
                    "0, True or False, yes or no.",
                    "attribute",
                )
            return cls(found, injector=cue, is_marked=presence[0])
        masks = open_images(cue.masks(images) if hasattr(cue, "masks") else cue)
        is_marked = marked_by(masks, len(images))
        found = found or {"cue": read_attribute(is_marked, len(images))}
        return cls(found, masks=masks, is_marked=is_marked)

    @property
    def is_pointed_at(self) -> bool:
        return self.injector is not None or self.masks is not None

    @property
    def joint(self) -> Attribute | None:
        """The combinations of the attributes' values."""
        return (
            reduce(Attribute.combined_with, self.attributes.values()) if self.attributes else None
        )

    def dealers(
        self,
        images: Images,
        ids: np.ndarray,
        classes: np.ndarray,
        patients: np.ndarray | None,
        seed: int,
    ) -> list[Dealer] | str:
        """Return a dealer for each attribute, or why there is none."""
        if not can_be_edited(images.first().pixels[0]):
            return "it needs 2-D images"
        if self.masks is not None and self.is_marked is not None:
            return [mask_dealer(self.masks, images, self.is_marked)]
        if self.injector is not None and self.is_marked is not None:
            return [injector_dealer(self.injector, images, self.is_marked, classes, seed)]
        found = {
            name: learn_dealer(images, ids, values.codes, classes, patients, seed)
            for name, values in self.attributes.items()
        }
        if unseen := [name for name, dealer in found.items() if dealer is None]:
            return f"no look was found for {listing(unseen)}; point at the cue with cue="
        return list(filter(None, found.values()))
