"""A lead that is the disease has no priority, though a few marked images make it look distinct."""

import numpy as np
import pytest

from skshortcut.discovery._internal import Predictions, find_leads


def first_lead(feature, y):
    """Search one early layer, whose first feature the score follows."""
    score = feature - 0.5
    noise = np.random.default_rng(1).normal(size=(len(y), 1, 1))
    summaries = {"early": feature[:, None, None].astype("f4"), "late": noise.astype("f4")}
    predictions = Predictions(np.c_[-score, score], y, (score > 0) == y, None, np.arange(2))
    ids = np.arange(len(y), dtype="u8")
    return find_leads(summaries, predictions, ids, seed=0, n_cues=1).table.iloc[0]


@pytest.mark.parametrize(
    ("n_images", "n_marked", "marked_label"), [(600, 8, 0), (6000, 90, 0), (2000, 20, 1)]
)
def test_the_disease_with_a_few_marked_images_has_no_priority(
    rng, n_images, n_marked, marked_label
):
    y = np.arange(n_images) % 2
    feature = y + rng.normal(0, 0.26, n_images)
    feature[np.flatnonzero(y == marked_label)[:n_marked]] = 0.5 + 2.5 * (1 - 2 * marked_label)
    lead = first_lead(feature, y)
    assert lead["confirmed"] and lead["separation"] > 4
    assert not lead["priority"]


def test_a_cue_that_goes_against_the_label_as_seldom_keeps_its_priority(rng):
    y = np.arange(2000) % 2
    has_cue = y ^ (rng.random(2000) < 0.04)
    assert first_lead(has_cue + rng.normal(0, 0.15, 2000), y)["priority"]
