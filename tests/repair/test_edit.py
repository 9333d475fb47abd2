"""Training on images whose cue is drawn at random, and the check of the edit that does that."""

import numpy as np
import pandas as pd
import pytest
import torch
from looks import LESION, pictures, with_looks
from numpy.testing import assert_array_equal
from scenes import DISC, colour_encoder, discs
from torch import nn

from skshortcut import RegionSegmenter, ShortcutRepair
from skshortcut.images import open_images
from skshortcut.injectors import SquareInjector
from skshortcut.repair._cues import Cues
from skshortcut.repair._editors import MarkEditor, RegionEditor
from skshortcut.repair._masks import Masks
from skshortcut.repair._reading import read_problem

pytestmark = pytest.mark.usefixtures("few_penalties")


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
    repair = ShortcutRepair(model, "edit", validate=False, lr=0.1, batch_size=8, prevalence=0.5)
    assert worst_group(repair.fit(*stamped(rng, 300, 0.9)), rng) > 0.7
    assert torch.equal(repair.model_.first.weight, model.first.weight) != is_merged


def test_naming_the_last_layer_trains_no_network(rng, monkeypatch):
    monkeypatch.delattr("skshortcut.repair._methods._edit.Edit._fit_network")
    X, y, site = stamped(rng, 240, 0.7)
    model = Stamped(is_merged=True)
    repair = ShortcutRepair(model, "edit", validate=False, layer="last")
    assert repair.fit(X, y, site, cue=np.float32(0.9) == X).model_.last.weight != model.last.weight


@pytest.mark.parametrize("pointer", ["masks", "injector"])
def test_without_a_counterexample_the_cue_must_be_pointed_at(pointer, rng):
    X, y, site = stamped(rng, 240, 1)
    repair = ShortcutRepair(Stamped(), ["last_layer", "edit"], batch_size=8, prevalence=0.5)
    with pytest.raises(ValueError, match="say where the cue is"):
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
    (editor,) = cues.pointed_editors(images, y, y, seed=0).values()
    assert_array_equal(editor.values, y)


class ReadsBrightestSpot(nn.Module):
    """Scores the lesion, plus so much of the brightest pixel."""

    def __init__(self, spot=10.0):
        super().__init__()
        self.head = nn.Linear(2, 1)
        self.head.weight.data, self.head.bias.data = torch.tensor([[12.0, spot]]), torch.zeros(1)

    def forward(self, x):
        lesion = x[LESION].mean(dim=(1, 2, 3)) - x[..., 6:9, 6:18].mean(dim=(1, 2, 3)) - 0.08
        return self.head(torch.stack([lesion, x.amax(dim=(1, 2, 3)) - 0.9], dim=1))


def editors_of(model, X, y, site, cue=None):
    return read_problem(ShortcutRepair(model), X, y, {"site": site}, None, cue)[0].editors


@pytest.mark.slow
def test_a_speck_that_many_small_sites_share_is_located_by_the_gradients(rng, monkeypatch):
    monkeypatch.setattr("skshortcut.repair._locating.LEARNERS", ())
    X, y, is_marked = pictures(rng, 300, 0.8, channels=1)
    rows, (tops, lefts) = np.flatnonzero(is_marked), rng.integers(24, size=(2, is_marked.sum()))
    X[rows, 0, tops, lefts] = 1.4
    site = (2 * rng.integers(10, size=300) + is_marked).astype(str)
    editor = editors_of(ReadsBrightestSpot(), X, y, site)["site"]
    assert isinstance(editor, MarkEditor)
    assert_array_equal(editor.values, is_marked)
    assert all(
        editor.masks[row][at] for row, at in zip(rows, zip(tops, lefts, strict=True), strict=True)
    )


@pytest.mark.slow
def test_a_lesion_is_not_taken_for_the_cue_of_a_site_with_sicker_patients(rng):
    X, y, site = pictures(rng, 300, 0.8, severity=1.5, channels=1)
    model = ReadsBrightestSpot(spot=0)
    with pytest.raises(ValueError, match="the cue of 'site' could not be located"):
        ShortcutRepair(model, "edit").fit(X, y, {"site": site})


def test_masks_that_miss_the_cue_are_not_trained_on(rng):
    X, y, site = stamped(rng, 160, 0.7)
    masks = np.float32(0.9) == X
    assert list(editors_of(Stamped(), X, y, site, masks)) == ["site"]
    with pytest.raises(ValueError, match="does not reproduce the gap"):
        ShortcutRepair(Stamped(), "edit").fit(X, y, site, cue=masks[..., ::-1].copy())


def test_a_thin_line_survives_in_a_large_mask():
    mask = np.zeros((1500, 1000), dtype=bool)
    mask[:, 500] = True
    assert Masks([mask])[0].any(axis=1).all()


class ReadsDiscAndRim(nn.Module):
    def __init__(self, disc=15.0, rim=15.0):
        super().__init__()
        self.head = nn.Linear(2, 1)
        self.head.weight.data, self.head.bias.data = torch.tensor([[disc, rim]]), torch.zeros(1)

    def forward(self, x):
        red = x[:, 0, 12:20, 12:20].mean(dim=(1, 2)) - 0.75
        return self.head(torch.stack([red, x[:, 2, :3].mean(dim=(1, 2)) - 0.25], dim=1))


@pytest.mark.slow
def test_a_segmenters_background_is_tried_where_no_other_edit_gives_the_gap(rng, monkeypatch):
    monkeypatch.setattr("skshortcut.repair._locating.LEARNERS", ())
    monkeypatch.setattr("skshortcut.interventions._selection.LEARNERS", ())
    X, y, place = discs(rng, 120, tie=0.7)
    regions = RegionSegmenter(colour_encoder()).fit(X, y)
    assert not editors_of(ReadsDiscAndRim(), X, y, place)
    editor = editors_of(ReadsDiscAndRim(), X, y, place, regions)["site"]
    assert isinstance(editor, RegionEditor)
    assert editor.masks[0][0, 0] and not editor.masks[0][16, 16]
    with pytest.raises(ValueError, match="searched for the cue of an attribute"):
        ShortcutRepair(ReadsDiscAndRim()).fit(X, y, cue=regions)


def test_a_background_is_removed_with_no_attribute_and_no_counterexample(rng):
    X, y, _ = discs(rng, 90)
    with pytest.warns(UserWarning, match="Only images with the region swapped"):
        repair = ShortcutRepair(ReadsDiscAndRim()).fit(X, y, cue=np.tile(~DISC, (90, 1, 1)))
    assert (repair.method_, repair.basis_) == ("edit", "region")
    disc, rim = repair.model_.head.weight[0].tolist()
    assert abs(rim) < 0.05 * disc


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rim", "mask", "reason"),
    [(0, ~DISC, "do not show that the model relies"), (0, DISC, "no better than chance")],
)
def test_a_region_that_is_unread_or_that_holds_the_disease_changes_nothing(rim, mask, reason, rng):
    X, y, _ = discs(rng, 90, tie=0.5)
    with pytest.warns(UserWarning) as caught:
        repair = ShortcutRepair(ReadsDiscAndRim(rim=rim)).fit(X, y, cue=np.tile(mask, (90, 1, 1)))
    assert repair.method_ == "unchanged" and any(reason in str(w.message) for w in caught)
