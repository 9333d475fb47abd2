"""Repairs of a model of slides."""

import numpy as np
import pytest
import torch

from skshortcut import ShortcutRepair
from tests.audit.test_bags import Attention, LikeClam, WithoutAnyBatchAxis, make_slides

pytestmark = pytest.mark.usefixtures("few_penalties")


@pytest.mark.parametrize(
    ("model", "output", "method"),
    [
        (Attention(), None, "erase"),
        (LikeClam(), 0, "last_layer"),
        (WithoutAnyBatchAxis(), None, "auto"),
    ],
)
def test_the_head_stops_reading_the_site(model, output, method):
    """Feature 0 shows the label, and feature 1 the site. One slide has a single tile."""
    bags, y, site = make_slides()
    repair = ShortcutRepair(model, method, bags=True, output=output).fit(bags, y, site)
    of_label, of_site = repair.model_.classify.weight.diff(dim=0)[0, :2].tolist()
    assert abs(of_site) < 0.25 * of_label
    assert torch.equal(repair.model_.attend.weight, model.attend.weight)
    assert np.mean(repair.predict(bags) == y) > 0.75


def test_what_needs_pixels_or_training_is_refused():
    bags, y, site = make_slides(40)
    with pytest.raises(ValueError, match="last layer only"):
        ShortcutRepair(Attention(), "fine_tune", bags=True).fit(bags, y, site)
    with pytest.raises(ValueError, match="cue= needs 2-D images"):
        ShortcutRepair(Attention(), bags=True).fit(bags, y, cue=bags)
