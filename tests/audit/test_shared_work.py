"""A second audit reuses what it would only repeat."""

import numpy as np
import pandas as pd
import pytest
from scans import Reader, scans
from torch import nn

from skshortcut import PredictionDepth, ShortcutAudit
from skshortcut._utils import memo


@pytest.fixture
def n_searches(monkeypatch):
    calls, search = [], PredictionDepth.score_samples
    monkeypatch.setattr(memo, "_CACHE", {})
    monkeypatch.setattr(
        PredictionDepth, "score_samples", lambda *given: calls.append(1) or search(*given)
    )
    return calls.__len__


def test_another_head_on_the_same_layers_is_not_searched_again(rng, n_searches):
    X, y, _ = scans(rng, 64)
    model = nn.Sequential(Reader(), nn.Unflatten(0, (-1, 1)), nn.Linear(1, 1))
    nn.init.zeros_(model[2].bias)
    audits = []
    for weight in (1, 2):
        nn.init.constant_(model[2].weight, weight)
        audits.append(ShortcutAudit(model, scale="logit").fit(X, y))
    first, second = audits
    assert n_searches() == 1
    pd.testing.assert_series_equal(first.images_["depth"], second.images_["depth"])


@pytest.mark.parametrize("change", ["layer", "pixel", "label", "patients"])
def test_any_change_to_the_layers_or_the_cases_is_worked_out_anew(rng, n_searches, change):
    (X, y, _), model, groups = scans(rng, 80), Reader(), np.arange(80)
    ShortcutAudit(model).fit(X, y, groups=groups)
    model.second.bias.data += 0.01 * (change == "layer")
    X[7, 0, 0] -= 0.1 * (change == "pixel")
    y[7] ^= change == "label"
    ShortcutAudit(model).fit(X, y, groups=groups // (1 + (change == "patients")))
    assert n_searches() == 2
