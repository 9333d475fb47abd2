"""Training on images whose cue is dealt out anew."""

import numpy as np
import pandas as pd
import pytest
import torch
from looks import LESION, pictures, with_looks
from numpy.testing import assert_array_equal
from torch import nn

from skshortcut import ShortcutRepair
from skshortcut.images import open_images
from skshortcut.injectors import SquareInjector
from skshortcut.repair._cues import Cues


class Stamped(nn.Module):
    """Reads the lesion and the corner apart or, if ``is_merged``, only their weighted sum."""

    def __init__(self, is_merged=False):
        super().__init__()
        self.first, self.last = (
            nn.Linear(2, 1 if is_merged else 2),
            nn.Linear(1 if is_merged else 2, 1),
        )
        leaning = torch.tensor([[1.0, 6]])
        self.first.weight.data, self.last.weight.data = (
            (leaning, torch.ones(1, 1)) if is_merged else (torch.eye(2), leaning)
        )
        nn.init.zeros_(self.first.bias), nn.init.zeros_(self.last.bias)

    def forward(self, x):
        lesion = (x[LESION].mean(dim=(1, 2, 3)) - x[..., 6:9, 6:18].mean(dim=(1, 2, 3))) / 0.08 - 1
        corner = 4 * (x[..., 2:4, 2:4].mean(dim=(1, 2, 3)) - 0.65)
        return self.last(self.first(torch.stack([lesion, corner], dim=1)))


def stamped(rng, n, tie):
    X, y, site = pictures(rng, n, tie, channels=1)
    return with_looks(X, site, rng, "stamp"), y, site


def worst_group(repair, rng):
    X, y, site = stamped(rng, 600, 0.5)
    return pd.Series(repair.predict(X) == y).groupby([y, site]).mean().min()


@pytest.mark.slow
@pytest.mark.parametrize("is_merged", [False, True])
def test_the_network_is_tuned_only_where_the_head_is_not_enough(is_merged, rng):
    model = Stamped(is_merged)
    repair = ShortcutRepair(model, "edit", validate=False, lr=0.1, batch_size=8)
    assert worst_group(repair.fit(*stamped(rng, 300, 0.9)), rng) > 0.7
    assert torch.equal(repair.model_.first.weight, model.first.weight) != is_merged


@pytest.mark.parametrize("pointer", ["masks", "injector"])
def test_without_a_counterexample_the_cue_must_be_pointed_at(pointer, rng):
    X, y, site = stamped(rng, 240, 1)
    repair = ShortcutRepair(Stamped(), ["last_layer", "edit"], batch_size=8)
    with pytest.raises(ValueError, match="point at the cue"):
        repair.fit(X, y, site)
    given = {"cue": np.float32(0.9) == X}
    if pointer == "injector":
        given = {"cue": SquareInjector(size=4, color=0.9), "attribute": np.where(site, "Yes", "No")}
    with pytest.warns(UserWarning, match="only edited images judged"):
        repair.fit(X, y, **given)
    assert (repair.method_, list(repair.skipped_)) == ("edit", ["last_layer"])
    assert worst_group(repair, rng) > 0.7


@pytest.mark.parametrize("values", [["a", "b"], [1, 2], [0, np.nan], None])
def test_an_injector_needs_an_attribute_that_says_which_images_have_its_cue(values, rng):
    X, y, site = stamped(rng, 60, 1)
    attribute = values and np.array(values)[site.astype(int)]
    with pytest.raises(ValueError, match="whether it has the injector's cue"):
        ShortcutRepair(Stamped(), "edit").fit(X, y, attribute, cue=SquareInjector())


@pytest.mark.parametrize("words", [[0, 1], [0.0, 1.0], [False, True], ["no", "YES"]])
def test_a_cue_is_dealt_evenly_even_if_the_classes_differ_the_other_way(words, rng):
    """The class with the brighter cue is the darker one, so its pixels suggest that it has none."""
    y = np.arange(200) % 2
    X = (rng.uniform(0.4, 0.5, (200, 1, 16, 16)) - 0.2 * y[:, None, None, None]).astype("f4")
    injector = SquareInjector(size=4, color=0.9)
    images = open_images(injector.fit(X, y).inject(X, cue=y == 1).images)
    cues = Cues.read(images, np.array(words)[y], injector, y, groups=None)
    (dealer,) = cues.dealers(images, np.arange(200), y, None, 0)
    assert_array_equal(dealer.has_cue, y == 1)
