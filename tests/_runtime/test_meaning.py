"""How classes, columns and scores are written down changes no result, or else it is refused."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from leaning import cases, leaning
from numpy.testing import assert_allclose
from scans import Reader, scans, verdicts
from scipy import special
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut import (
    MultiLabelAudit,
    ShortcutAudit,
    ShortcutRepair,
    TorchClassifier,
    compare_audits,
)
from skshortcut._utils.names import match_columns
from skshortcut.exceptions import InputError

audit_of = ShortcutAudit.from_predictions
NAMES = [
    (0, 1),
    (-1, 1),
    (False, True),
    ("normal", "abnormal"),
    ("benign", "malignant"),
    ("non-covid", "covid"),
    (2, 1),
]
RESCALINGS = [
    lambda p: p,
    lambda p: 100 * p,
    lambda p: 1 + 4 * p,
    lambda p: p**3,
    np.log,
    lambda p: 1e4 * p / (1 - p),
]
AFFIXES = ["{}", "prob_{}", "P({})", "{} score"]


def study(rng, n=400):
    y = (rng.random(n) < 0.35).astype(int)
    site = np.where(rng.random(n) < 0.7, y, 1 - y)
    chances = special.expit(2 * y - 1.5 + rng.choice([0, 1]) * site + rng.normal(size=n))
    return chances.round(rng.choice([2, 9])).clip(0.01, 0.99), y, np.array(["a", "b"])[site]


def figures(audit):
    tables = (audit.findings_[["effect", "p_value"]], audit.harm_, audit.operating_points_)
    return np.concatenate([table.to_numpy(float).ravel() for table in tables])


def rewritten(rng, chances, y, site, *, seed):
    """Rename the classes, shuffle the rows, and rescale the score or give each class a column."""
    choose, rows = (
        np.random.default_rng(seed).integers,
        np.random.default_rng(seed).permutation(len(y)),
    )
    names, rescale = np.array(NAMES[choose(len(NAMES))]), RESCALINGS[rng.integers(len(RESCALINGS))]
    scores, threshold = rescale(chances), rescale(0.3)
    if rng.random() < 0.5:
        total, affix = rng.choice([1, 100]), rng.choice(AFFIXES)
        columns = {
            affix.format(names[i]).upper(): total * [1 - chances, chances][i]
            for i in rng.permutation(2)
        }
        scores, threshold = pd.DataFrame(columns), 0.3 * total
    scores = scores.iloc[rows] if isinstance(scores, pd.DataFrame) else scores[rows]
    return audit_of(
        scores, names[y[rows]], {"site": site[rows]}, threshold=threshold, pos_label=names[1]
    )


@cache
def plainly_written(seed):
    rng = np.random.default_rng(seed)
    chances, y, site = study(rng)
    sides = chances, special.expit(2 * y - 1 + rng.normal(size=len(y)))
    plain = [audit_of(side, y, {"site": site}, threshold=0.3) for side in sides]
    return sides, y, site, plain, compare_audits(*plain)


@pytest.mark.parametrize("seed", range(30))
def test_an_audit_and_a_comparison_do_not_depend_on_how_they_were_written(seed):
    rng = np.random.default_rng(seed)
    sides, y, site, plain, plain_change = plainly_written(seed % 5)
    found = [rewritten(rng, side, y, site, seed=seed) for side in sides]
    assert verdicts(found[0]) == verdicts(plain[0])
    assert_allclose(figures(found[0]), figures(plain[0]), atol=1e-9)
    assert found[0].operating_points_["sensitivity"].iloc[0] == (sides[0][y == 1] >= 0.3).mean()
    changes = compare_audits(*found), plain_change
    assert changes[0].outcome_ == changes[1].outcome_
    assert_allclose(changes[0].harm_, changes[1].harm_, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_findings_and_classes_are_matched_to_columns_by_name(seed):
    rng, names = (
        np.random.default_rng(seed),
        np.array(["Mass", "Edema", "Pleural_Thickening", "Massive"]),
    )
    y = rng.integers(4, size=300)
    logits, order = np.eye(4)[y] * [1, 2, 3, 4] + rng.normal(size=(300, 4)) - 1, rng.permutation(4)
    columns = [AFFIXES[seed % 4].format(name.lower().replace("_", " ")) for name in names]
    scores = pd.DataFrame(
        [logits, special.expit(logits), 100 * special.expit(logits)][seed % 3], columns=columns
    )
    Y = pd.DataFrame(np.eye(4)[y], columns=names).iloc[:, rng.permutation(4)[:3]]
    found = MultiLabelAudit.from_predictions(scores.iloc[:, order], Y).performance_["auc"]
    assert_allclose(found, [roc_auc_score(Y[name], logits[:, names == name]) for name in Y])
    shares = pd.DataFrame(special.softmax(logits, axis=1), columns=columns).iloc[:, order]
    assert audit_of(shares, names[y]).performance_.auc == pytest.approx(
        roc_auc_score(y, shares[columns], multi_class="ovr")
    )


@pytest.mark.parametrize(
    ("columns", "names", "expected"),
    [
        (["probNormal", "probAbnormal"], ["abnormal", "normal"], [1, 0]),
        (["HER2+", "HER2-"], ["her2-", "her2+"], [1, 0]),
        (["score_b", "score_a"], ["label_a", "label_b"], [1, 0]),
        (["mass prob", "p_edema"], ["Edema", "Mass"], [1, 0]),
        (["first", "second"], ["a", "b"], None),
        (["out_1", "out_2"], [0, 1], None),
        (["p_effusion", "p_oedema"], ["Edema", "Effusion"], InputError),
        (["p_a", "p_b", "logit_a", "logit_b"], ["a", "b"], InputError),
    ],
)
def test_names(columns, names, expected):
    if expected is InputError:
        with pytest.raises(InputError, match="match only some"):
            match_columns(columns, names)
    else:
        assert match_columns(columns, names) == expected


def test_without_a_positive_class_or_a_threshold_no_sensitivity_is_claimed(rng):
    chances, y, _ = study(rng)
    words = np.where(y, "abnormal", "normal")
    rates = audit_of(np.c_[chances, 1 - chances], words).operating_points_.iloc[0]
    assert (
        np.isnan(rates["sensitivity"])
        and rates["recall (abnormal)"] == (chances[y == 1] > 0.5).mean()
    )
    percent = audit_of(100 * chances, y)
    assert (
        percent.operating_points_["sensitivity"].isna().all()
        and percent.images_["predicted"].isna().all()
    )
    assert "no sensitivity is claimed" in percent.summary()["first_page"]["audited"]
    assert_allclose(percent.images_["score"], 100 * chances)


@pytest.mark.parametrize(
    ("change", "options", "parameter"),
    [
        (lambda p: np.r_[p[:-2], 57, 1.2], {}, "scale"),
        (lambda p: np.where(np.arange(len(p)) % 5, p, -1), {}, "scale"),
        (lambda p: np.c_[1 - p, np.r_[p[:-1], 0.0] + np.eye(len(p))[-1]], {}, "scale"),
        (lambda p: 100 * p, {"scale": "probability"}, "scale"),
        (lambda p: 100 * p, {"threshold": 0.3}, "threshold"),
        (lambda p: p, {"threshold": 30}, "threshold"),
        (special.logit, {"threshold": -0.8}, "threshold"),
        (lambda p: p, {"pos_label": "ill"}, "pos_label"),
    ],
)
def test_what_cannot_be_known_is_refused_with_its_parameter(change, options, parameter, rng):
    chances, y, _ = study(rng)
    with pytest.raises(InputError) as refusal:
        audit_of(change(chances), y, **options)
    assert refusal.value.parameters[0] == parameter


def test_rounding_and_a_stated_scale(rng):
    chances, y, _ = study(rng)
    expected, chances[chances.argmax()] = (chances[y == 1] >= 0.3).mean(), 1 + 1e-7
    for scores, options in (
        (chances, {"threshold": 0.3}),
        (chances - 0.5, {"threshold": -0.2001, "scale": "score"}),
    ):
        assert audit_of(scores, y, **options).operating_points_["sensitivity"].iloc[0] == expected


@pytest.mark.slow
def test_edits_give_one_verdict_in_any_units(rng):
    X, y, attributes = scans(rng, 200)
    model = Reader(0.5).requires_grad_(False)
    lesions = np.pad(np.ones((200, 6, 6)), [(0, 0), (5, 5), (5, 5)])
    found = [
        ShortcutAudit(lambda x, f=f: f(special.expit(4 * model(torch.tensor(x)).numpy() - 1))).fit(
            X, y, attributes, masks=lesions
        )
        for f in (RESCALINGS[0], RESCALINGS[1], RESCALINGS[-1])
    ]
    assert verdicts(found[1]) == verdicts(found[2])
    # Scores in their own units are read by rank, so a region's share is not that of the logits.
    for cue in ("site", "outside the anatomy (masked)"):
        assert verdicts(found[0])[cue] == verdicts(found[1])[cue] == "evidence_of_use"
    assert_allclose(found[1].findings_["effect"], found[2].findings_["effect"], atol=0.02)


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.slow
def test_a_repair_keeps_the_order_of_the_outputs_or_refuses(names, rng):
    X, y, site = cases(rng, 300)
    options = {"validate": False, "channel_axis": 1, "prevalence": 0.5}
    labels = np.array(names)[y]
    expected = ShortcutRepair(leaning(), "last_layer", **options).fit(X, y, site).predict_proba(X)
    repair = ShortcutRepair(leaning(), "last_layer", **options)
    if names[0] > names[1]:
        with pytest.raises(InputError, match="worse than chance"):
            repair.fit(X, labels, site)
        repair.set_params(classes=names)
    rows = rng.permutation(300)
    assert_allclose(
        repair.fit(X[rows], labels[rows], site[rows]).predict_proba(X), expected, atol=1e-3
    )


class Ending(nn.Module):
    def __init__(self, last):
        super().__init__()
        self.linear, self.last = nn.Linear(2, 1), last
        nn.init.zeros_(self.linear.weight), nn.init.zeros_(self.linear.bias)

    def forward(self, x):
        return self.last(self.linear(x))


@pytest.mark.parametrize(
    "last",
    [
        lambda z: 1 - torch.sigmoid(-z),
        lambda z: (1 + torch.tanh(z / 2)) / 2,
        lambda z: torch.cat([torch.sigmoid(-z), torch.sigmoid(z)], 1),
        lambda z: torch.cat([0 * z, z], 1).log_softmax(1).exp(),
        lambda z: 100 * torch.cat([0 * z, z], 1).softmax(1),
    ],
)
def test_the_trainer_knows_probabilities_however_they_are_made(last, rng):
    y = np.arange(64) % 2
    X = rng.normal(size=(64, 2)) + y[:, None]
    found, expected = (
        TorchClassifier(Ending(f), lr=0.1, mixed_precision=False).fit(X, y).predict_proba(X)
        for f in (last, lambda z: z)
    )
    assert_allclose(found, expected, atol=1e-3)
    with pytest.raises(InputError, match="neither a probability nor a logit"):
        TorchClassifier(Ending(lambda z: 100 * z.sigmoid())).fit(X, y)


def test_only_the_audited_scores_must_be_there_and_a_threshold_may_be_a_tensor(rng):
    y = np.arange(200) % 2
    scores = pd.DataFrame({"mass": rng.normal(size=200) + 2 * y - 1, "unused": np.nan})
    audit = MultiLabelAudit.from_predictions(scores, {"mass": y}, threshold=torch.tensor(0.25))
    assert audit.summary()["settings"]["threshold"] == 0.25
    with pytest.raises(ValueError, match="rows 3"):
        ShortcutAudit.from_predictions(scores["mass"].mask(scores.index == 3), y)
