"""Training on images whose cue is dealt out anew."""

import numpy as np
import pandas as pd
import pytest
import torch
from looks import LESION, pictures, with_looks
from torch import nn

from skshortcut import ShortcutRepair
from skshortcut.injectors import SquareInjector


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
        given = {"cue": SquareInjector(size=4, color=0.9), "attribute": np.where(site, "a", "b")}
    with pytest.warns(UserWarning, match="only edited images judged"):
        repair.fit(X, y, **given)
    assert (repair.method_, list(repair.skipped_)) == ("edit", ["last_layer"])
    assert worst_group(repair, rng) > 0.7
