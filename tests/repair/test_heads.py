"""Heads as people build them, and the scale of a repaired model's probabilities."""

import numpy as np
import pandas as pd
import pytest
import torch
from leaning import cases
from numpy.testing import assert_allclose
from scipy import special
from torch import nn
from torch.nn import functional as F

from skshortcut import ShortcutAudit, ShortcutRepair, compare_audits

pytestmark = pytest.mark.usefixtures("few_penalties")

LEANING = torch.tensor([[1.0, 0, 2, 0, 0.1], [0, 1, 0, 2, 0.1]])


class Headed(nn.Module):
    """Its features are the channels' means and a constant, and ``tail`` makes the outputs."""

    def __init__(self, tail):
        super().__init__()
        self.tail, self.body, self.temperature = (
            tail,
            nn.Conv2d(4, 4, 1),
            nn.Parameter(torch.tensor(0.4)),
        )
        self.body.weight.data, self.body.bias.data = torch.eye(4)[..., None, None], torch.zeros(4)
        self.one, self.two, self.findings = nn.Linear(5, 2), nn.Linear(5, 2), nn.Linear(5, 6)
        for layer in (self.one, self.two):
            layer.weight.data, layer.bias.data = LEANING.clone(), torch.zeros(2)
        self.findings.weight.data[4], self.findings.bias.data[4] = LEANING.diff(dim=0)[0], -2

    def forward(self, x):
        return self.tail(self, F.pad(self.body(x).mean(dim=(2, 3)), (0, 1), value=1))


def at_operating_point(model, features, point=0.1):
    chances = model.findings(features).sigmoid()
    return torch.where(chances < point, chances / (2 * point), 1 - (1 - chances) / (2 - 2 * point))[
        :, 4
    ]


TAILS = {
    "temperature": lambda m, x: m.one(x) / m.temperature,
    "softmax": lambda m, x: (2 * m.one(x) + torch.tensor([0.5, 0])).softmax(1),
    "two heads": lambda m, x: (m.one(x) + m.two(x)) / 2,
    "cosine": lambda m, x: 16 * F.linear(F.normalize(x), F.normalize(m.one.weight)),
    "no bias": lambda m, x: x @ m.one.weight.T,
    "one finding of many": lambda m, x: (m.findings(x) + 2).sigmoid()[:, 4],
    "operating point": at_operating_point,
}


def worst_group(repair, rng):
    X, y, site = cases(rng, 900, 0)
    return pd.Series(repair.predict(X) == y).groupby([y, site]).mean().min()


@pytest.mark.parametrize("tail", TAILS)
def test_the_last_layer_is_fitted_again_behind_any_tail(tail, rng):
    model = Headed(TAILS[tail]).eval()
    repair = ShortcutRepair(model, "last_layer", threshold=0.3, channel_axis=1)
    X, y, site = cases(rng, 400, tie=0.7, noise=0.4)
    repair.fit(X, y, site)
    # The copy's own outputs are as the held-out folds promised, whatever follows its last layer.
    is_detected = repair.predict_proba(X)[:, 1] >= 0.3
    promised = repair.results_.loc["last_layer", "sensitivity"]
    assert is_detected[y == 1].mean() == pytest.approx(promised, abs=0.06)
    assert is_detected[(y == 1) & (site == 0)].mean() > 0.6 and is_detected[y == 0].mean() < 0.1
    others = [0, 1, 2, 3, 5]
    assert torch.equal(repair.model_.findings.weight[others], model.findings.weight[others])


@pytest.mark.slow
def test_a_method_that_cannot_run_is_named_with_its_reason(rng):
    model = Headed(lambda m, x: m.one(x) * x[:, :1].exp())
    with pytest.raises(ValueError, match="'erase', since no linear layer.*layer="):
        ShortcutRepair(model, "erase", channel_axis=1).fit(*cases(rng))
    repair = ShortcutRepair(model, ["erase", "fine_tune"], channel_axis=1, lr=0.05).fit(*cases(rng))
    assert list(repair.skipped_) == ["erase"] and repair.method_ == "fine_tune"


def rare(rng, n=2400):
    X, y, site = cases(rng, n, 0.7, noise=0.7)
    kept = (y == 0) | (rng.random(n) < 0.1)
    return X[kept], y[kept], site[kept]


@pytest.mark.slow
def test_prevalence_shifts_the_log_odds_and_nothing_else(rng):
    model, data = Headed(TAILS["temperature"]), rare(rng)
    even, low = (
        ShortcutRepair(model, "last_layer", prevalence=p, channel_axis=1).fit(*data)
        for p in (0.5, 0.02)
    )
    odds = [special.logit(repair.predict_proba(data[0])[:, 1]) for repair in (even, low)]
    assert_allclose(odds[1] - odds[0], special.logit(0.02), atol=1e-3)
    assert np.mean(odds[0][data[1] == 1] > 0) == pytest.approx(
        np.mean(odds[0][data[1] == 0] < 0), abs=0.12
    )
    with pytest.raises(ValueError, match="prevalence must be"):
        ShortcutRepair(model, prevalence=2, channel_axis=1).fit(*data)


def test_removing_one_cue_must_not_strengthen_another(rng):
    y, (site, sex) = np.arange(3000) % 2, rng.random((2, 3000))
    site, sex = (np.where(draw < 0.8, y, 1 - y) for draw in (site, sex))
    # The only feature that shows the label shows the sex too.
    X = np.c_[site + rng.normal(0, 0.1, 3000), y + 0.8 * sex + rng.normal(0, 0.2, 3000)]
    model = nn.Linear(2, 1)
    model.weight.data, model.bias.data = torch.tensor([[4.0, 0]]), torch.tensor([-2.0])
    with pytest.warns(UserWarning, match="strengthens sex"):
        repair = ShortcutRepair(model, ["last_layer"]).fit(X, y, {"site": site, "sex": sex})
    assert repair.method_ == "unchanged" and repair.results_["auc_balanced"].iloc[1] > 0.8


def test_the_comparison_shows_equal_sensitivity_calibration_and_a_handful(rng):
    y = np.arange(400) % 2
    site = np.where(np.arange(400) < 24, 1 - y, y)
    sound = 3 * y - 1.5 + rng.normal(size=400)
    scores = sound + 6 * site - 3, sound - 1
    found = compare_audits(
        *(ShortcutAudit.from_predictions(s, y, {"site": site}, label_noise=0) for s in scores)
    )
    cut = np.sort(scores[1][y == 1])[(scores[0][y == 1] < 0).sum()]
    expected = [np.mean(scores[1][y == 1] >= 0), np.mean(scores[1][y == 0] < 0)]
    expected += [np.mean(scores[1][y == 0] < cut), 200 / special.expit(scores[1]).sum()]
    assert_allclose(found.operating_points_["after"], expected)
    assert "the smallest group has 12 patients" in found.summary()["headline"]
