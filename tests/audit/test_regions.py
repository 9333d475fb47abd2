import base64
import re

import numpy as np
import pandas as pd
import pytest
from scans import verdicts
from scenes import DISC, colour_encoder, discs, reads
from sklearn.base import clone

from skshortcut import MultiLabelAudit, RegionSegmenter, ShortcutAudit
from skshortcut.images import Preprocess


@pytest.fixture(scope="module")
def segmenter():
    X, y, _ = discs(np.random.default_rng(1), 24)
    return RegionSegmenter(colour_encoder(), 2).fit(X, y)


def headline(audit):
    return audit.summary()["first_page"]["headline"]


@pytest.mark.parametrize("share", [0, 0.3])
def test_a_background_that_coincides_with_the_label_gets_its_weight(share, segmenter, rng):
    X, y, _ = discs(rng, 80)
    audit = ShortcutAudit(reads(share), encoder=segmenter).fit(X, y)
    regions = audit.regions_
    assert regions.index.tolist() == [0, 1, "background"]
    assert regions["share"].tolist() == pytest.approx([share, 1 - share, share], abs=0.03)
    assert regions["area"][1] == pytest.approx(DISC.mean(), abs=0.06)
    if share:
        assert re.fullmatch(
            r"Do not rely on this model yet. The background carries (29|3[01])% of its decision.",
            headline(audit),
        )
        (answer,) = audit.summary()["first_page"]["answer"]  # and no doubt about the regions
        assert answer.startswith("Yes. Edited images show that it uses the background.")
    else:
        assert (audit.decision_, verdicts(audit)["background (masked)"]) == ("open", "not_detected")
    assert clone(audit).encoder is segmenter


def test_no_headline_says_that_nothing_was_found_and_a_read_border_is_not_ruled_out(rng):
    audit = ShortcutAudit(reads(0.3)).fit(*discs(rng, 80)[:2])
    assert verdicts(audit)["border (masked)"] == "cannot_tell"
    assert audit.findings_.loc["border (masked)", "effect"] == pytest.approx(0.3, abs=0.03)
    assert "not known whether the model uses a shortcut, such as the border" in headline(audit)
    assert audit.regions_.empty


@pytest.mark.parametrize(("weight", "verdict"), [(0.35, "cannot_tell"), (0.75, "evidence_of_use")])
def test_a_background_that_is_read_but_says_nothing_here_is_not_ruled_out(weight, verdict, rng):
    X, y, _ = discs(rng)
    place = np.arange(160) // 2 % 2  # exactly half of each class
    X[:, 2, ~DISC] += 0.1 * (place - y)[:, None]
    audit = ShortcutAudit(reads(weight)).fit(X, y, masks=np.tile(DISC, (160, 1, 1)))
    assert verdicts(audit)["outside the anatomy (masked)"] == verdict


def test_nothing_inside_the_users_anatomy_flags_the_model(segmenter, rng):
    X, y, _ = discs(rng, 80)
    anatomy = np.ones((80, 32, 32), dtype=bool)
    anatomy[:, -3:] = False
    assert ShortcutAudit(reads(0.9), encoder=segmenter).fit(X, y).decision_ == "flagged"
    audit = ShortcutAudit(reads(0.9), encoder=segmenter).fit(X, y, masks=anatomy)
    assert audit.decision_ == "open"


def test_a_subject_that_fills_small_images_does_not_flag_their_border(rng):
    y = np.arange(200) % 2
    X = rng.normal(0.4, 0.05, (200, 1, 4, 4)) + 0.1 * y[:, None, None, None]
    audit = ShortcutAudit(lambda x: 30 * (x.mean(axis=(1, 2, 3)) - 0.45)).fit(X, y)
    assert audit.findings_.loc["border (masked)", "effect"] == pytest.approx(12 / 16, abs=0.03)
    assert audit.decision_ == "open"


def test_many_images_of_few_patients_prove_nothing(segmenter, rng):
    X, y, _ = discs(rng, 96)
    audit = ShortcutAudit(reads(0.5), encoder=segmenter).fit(X, y, groups=np.arange(96) % 16)
    assert audit.regions_["share"].isna().all() and audit.decision_ == "open"


@pytest.mark.slow
def test_a_small_mark_that_moves_has_the_largest_share(rng):
    X, y, _ = discs(rng, tie=0.5)
    is_mark = np.zeros((len(y), 32, 32), dtype=bool)
    for row in np.flatnonzero(y):
        top, left = rng.integers(28, size=2)
        is_mark[row, top : top + 4, left : left + 4] = True
    X[:, 1][is_mark] = 1

    def model(x):
        return reads(0)(x) + 10 * (x[:, 1].max(axis=(1, 2)) - 0.6)

    audit = ShortcutAudit(model, encoder=colour_encoder()).fit(X, y)
    shares = audit.regions_["share"].drop("background")
    numbers = RegionSegmenter(colour_encoder()).fit(X, y).transform(X)
    assert np.mean(numbers[is_mark] == shares.idxmax()) > 0.9
    assert shares.max() == pytest.approx(7.7 / 10.7, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [0, 0.4])
def test_an_attribute_is_confirmed_by_swapping_backgrounds_within_a_label(weight, segmenter, rng):
    X, y, place = discs(rng, 240, tie=0.7)
    X[:, 0, DISC] += 0.03 * place[:, None]  # one place has the more severe cases
    audit = ShortcutAudit(reads(weight), encoder=segmenter).fit(X, y, {"place": place})
    expected = weight * 0.1 / (weight * 0.1 + (1 - weight) * 0.03)
    assert audit.explained_.loc[("place", "background"), "share"] == pytest.approx(
        expected, abs=0.1
    )
    is_named = "what surrounds the subject" in audit.findings_.loc["place", "note"]
    assert is_named == (weight > 0)


def test_each_class_and_each_finding_gets_its_own_shares(segmenter, rng):
    X, y, place = discs(rng, 160, tie=0.5)

    def two_outputs(x):
        return np.column_stack([reads(0)(x), reads(1)(x)])

    findings = pd.DataFrame({"disease": y, "place": place}).astype(float)
    findings.iloc[::7, 0] = np.nan
    shares = MultiLabelAudit(two_outputs, encoder=segmenter).fit(X, findings).regions_["share"]
    assert shares.xs("background", level="region").tolist() == pytest.approx([0, 1], abs=0.03)

    def four_classes(x):
        return two_outputs(x) @ np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]])

    audit = ShortcutAudit(four_classes, encoder=segmenter).fit(X, 2 * y + place)
    assert audit.regions_["share"].tolist() == pytest.approx([0.5] * 3, abs=0.15)


@pytest.mark.slow
def test_the_figure_holds_a_patients_pixels_only_on_request(segmenter, rng, tmp_path):
    audit = ShortcutAudit(reads(0.3), encoder=segmenter).fit(*discs(rng, 80)[:2])
    for thumbnails, n_images in ((False, 3), (True, 12)):
        audit.to_html(tmp_path / "r.html", thumbnails=thumbnails)
        page = (tmp_path / "r.html").read_text("utf-8")
        figure = base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode()
        assert figure.count("<image") == n_images and "Background" in figure
        assert "Which regions are the anatomy?" in page and "--anatomy" in page


def test_an_encoder_needs_pictures(rng):
    with pytest.raises(ValueError, match="2-D images"):
        ShortcutAudit(lambda x: x[:, 0], encoder=colour_encoder()).fit(
            rng.normal(size=(40, 3)), np.arange(40) % 2
        )


def test_a_border_that_the_model_compares_the_subject_with_is_not_ruled_out(rng):
    y = np.arange(80) % 2
    X = rng.normal(0.4, 0.02, (80, 1, 16, 16)) + 0.1 * y[:, None, None, None]
    audit = ShortcutAudit(lambda x: 60 * (x[:, 0, 8, 8] - x[:, 0, 0, 8] / 2 - 0.225)).fit(X, y)
    border = audit.findings_.loc["border (masked)"]
    assert (border["verdict"], border["effect"]) == ("cannot_tell", pytest.approx(-1, abs=0.3))


@pytest.mark.slow
def test_thin_anatomy_in_large_images_is_never_swapped(rng):
    y = np.arange(40) % 2
    vessels = np.zeros((500, 500), dtype=bool)
    vessels[:, 3::20] = True
    X = (0.3 + 0.2 * (y + rng.random(40))[:, None, None] * vessels).astype("f4")
    audit = ShortcutAudit(lambda x: 30 * (x[:, 0, vessels].mean(axis=1) - 0.5))
    audit.fit(X, y, masks=np.tile(vessels, (40, 1, 1)))
    assert audit.findings_.loc["outside the anatomy (masked)", "effect"] == 0


def test_the_sample_is_drawn_from_all_patients_and_all_usable_masks(rng):
    X, y, _ = discs(rng, 600)
    few_masks = DISC & (np.arange(600) < 40)[:, None, None]
    two_large_patients = np.where(np.arange(600) < 40, np.arange(600), -1 - y)
    for options in ({"masks": few_masks}, {"groups": two_large_patients}):
        audit = ShortcutAudit(reads(0.3), max_images=100).fit(X, y, **options)
        assert audit.findings_.loc["border (masked)", "effect"] == pytest.approx(0.3, abs=0.05)


def test_volumes_of_unequal_depth_take_masks_of_their_own_shape(rng):
    y = np.arange(40) % 2
    X = [rng.normal(0.3 + 0.2 * label, 0.05, (1, 6 + row % 3, 8, 8)) for row, label in enumerate(y)]
    masks = [np.pad(np.ones((len(volume[0]), 4, 4)), [(0, 0), (2, 2), (2, 2)]) for volume in X]
    audit = ShortcutAudit(
        lambda x: 20 * (x[..., 0, 3].mean(axis=(1, 2)) - 0.4), preprocess=Preprocess(size=8)
    )
    assert (
        verdicts(audit.fit(X, y, masks=masks))["outside the anatomy (masked)"] == "evidence_of_use"
    )
    with pytest.raises(ValueError, match="must be a volume"):
        audit.fit(X, y, masks=np.array([mask[0] for mask in masks]))
