"""A repaired model finds as many of the ill as the original does, at the threshold in use."""

import numpy as np
import pytest
import torch
from leaning import cases, leaning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

from skshortcut import ShortcutRepair


def with_drains(rng, n=3000):
    """A rare disease that is hard to see, and a drain that most of the ill have."""
    y = (rng.random(n) < 0.2).astype(int)
    drain = rng.random(n) < np.where(y, 0.8, 0.05)
    return np.c_[1.2 * y + rng.normal(size=n), drain + 0.1 * rng.normal(size=n)], y, drain


def sensitivity(predicted, y):
    return np.mean(predicted[y == 1] == 1)


@pytest.mark.parametrize(
    ("method", "validate", "threshold"), [("erase", True, None), ("last_layer", False, 0.1)]
)
def test_the_sensitivity_is_kept_on_new_images(method, validate, threshold, rng):
    model = LogisticRegression().fit(*with_drains(rng)[:2])
    repair = ShortcutRepair(model, method, threshold=threshold, validate=validate, batch_size=3000)
    repair.fit(*with_drains(rng))
    X, y, _ = with_drains(rng, 20_000)
    before, after = (m.predict_proba(X)[:, 1] >= (threshold or 0.5) for m in (model, repair.model_))
    assert sensitivity(after, y) == pytest.approx(sensitivity(before, y), abs=0.05)
    assert np.array_equal(repair.predict(X), after)


def test_the_table_has_the_rates_at_that_threshold(rng):
    X, y, drain = with_drains(rng, 1000)
    model = LogisticRegression().fit(X, y)
    results = ShortcutRepair(model, "erase", threshold=0.1).fit(X, y, drain).results_
    is_detected = model.predict_proba(X)[:, 1] >= 0.1
    assert results["sensitivity"].tolist() == [sensitivity(is_detected, y)] * 2
    assert results.loc["unchanged", "specificity"] == np.mean(~is_detected[y == 0])


class Cautious(LogisticRegression):
    def predict(self, X):
        return (self.decision_function(X) > -2).astype(int)


OWN_RULES = {
    "fixed": FixedThresholdClassifier(LogisticRegression(), threshold=0.1),
    "of the other class": FixedThresholdClassifier(
        LogisticRegression(), threshold=0.9, pos_label=0
    ),
    "of a margin": FixedThresholdClassifier(RidgeClassifier(), threshold=-0.7),
    "tuned": make_pipeline(
        StandardScaler(), TunedThresholdClassifierCV(LogisticRegression(), cv=2)
    ),
    "overridden": Cautious(),
}


@pytest.mark.slow
@pytest.mark.parametrize("rule", OWN_RULES)
def test_a_scikit_learn_model_keeps_the_sensitivity_of_its_own_predict(rule, rng):
    model = OWN_RULES[rule].fit(*with_drains(rng, 600)[:2])
    X, y, drain = with_drains(rng, 1500)
    given = FrozenEstimator(model) if rule == "fixed" else model
    repair = ShortcutRepair(given, "last_layer", validate=False, batch_size=1500).fit(X, y, drain)
    predicted = repair.model_.predict(X)
    assert sensitivity(predicted, y) == pytest.approx(sensitivity(model.predict(X), y), abs=0.04)
    assert np.array_equal(predicted, repair.predict(X))
    if rule in ("fixed", "of the other class"):
        assert np.array_equal(predicted, repair.model_.predict_proba(X)[:, 1] >= 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("has_head", [True, False])
def test_a_trained_network_keeps_it_too(has_head, rng):
    model = leaning() if has_head else nn.Sequential(leaning(), nn.Tanhshrink())
    repair = ShortcutRepair(model, "fine_tune", threshold=0.9, lr=0.05, channel_axis=1)
    repair.fit(*cases(rng, 900, 0.6, noise=0.5))
    X, y, _ = cases(rng, 4000, 0.6, noise=0.5)
    before = model(torch.tensor(X)).softmax(1)[:, 1].detach().numpy() >= 0.9
    assert sensitivity(repair.predict(X), y) == pytest.approx(sensitivity(before, y), abs=0.06)


def test_without_a_positive_class_each_keeps_its_share_of_the_predictions(rng):
    model = leaning(n_classes=3)
    model[3].bias.data = torch.tensor([1.5, 0, 0])
    X, y, site = cases(rng, 900, 0.5, 3, noise=0.6)
    repair = ShortcutRepair(model, "erase", channel_axis=1).fit(X, y, site)
    before = np.bincount(model(torch.tensor(X)).argmax(1)) / 900
    assert before[0] > 0.4
    assert np.bincount(repair.predict(X)) / 900 == pytest.approx(before, abs=0.03)


def test_a_class_that_loses_for_want_of_pos_label_is_named(rng):
    X, y, drain = with_drains(rng, 1000)
    names = np.array(["clear", "lesion"])[y]
    with pytest.warns(UserWarning, match="'lesion' that is found falls.*pos_label"):
        ShortcutRepair(LogisticRegression().fit(X, names), "erase").fit(X, names, drain)


def test_a_last_layer_that_cannot_hold_the_threshold_is_refused(rng):
    X, y, drain = with_drains(rng, 1000)
    model = nn.Linear(2, 1, bias=False)
    model.weight.data = torch.tensor([[0.3, 3.0]])
    with pytest.raises(ValueError, match="has no bias"):
        ShortcutRepair(model, "erase", prevalence=0.01).fit(X - X.mean(axis=0), y, drain)


@pytest.mark.parametrize(
    ("model", "n_classes", "is_linear"),
    [
        (RidgeClassifier(), 2, True),
        (RidgeClassifier(fit_intercept=False), 3, True),
        (SVC(kernel="linear"), 2, True),
        (SVC(kernel="linear"), 3, False),
        (SVC(kernel="linear", decision_function_shape="ovo"), 3, False),
    ],
)
def test_erase_takes_only_weights_that_give_the_scores(model, n_classes, is_linear, rng):
    X, y, site = cases(rng, 150, 0.6, n_classes)
    X = X.mean(axis=(2, 3))
    repair = ShortcutRepair(model.fit(X, y), "erase", validate=False, prevalence=0.5)
    if is_linear:
        assert repair.fit(X, y, site).score(X, y) > 0.9
    else:
        with pytest.raises(ValueError, match="not linear|last step that can be replaced"):
            repair.fit(X, y, site)


def test_a_second_repair_remembers_the_first_and_shares_no_step_with_it(rng):
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(*with_drains(rng, 400)[:2])
    first = ShortcutRepair(model, "erase", threshold=0.1).fit(*with_drains(rng, 400))
    X, y, drain = with_drains(rng, 400)
    second = ShortcutRepair(first, "erase").fit(X, y, drain)
    assert len(second.sample_ids_) == 800 and first.model_[0] is not model[0]
    assert np.array_equal(second.predict(X), second.predict_proba(X)[:, 1] >= 0.1)


def test_an_unchanged_model_predicts_by_its_own_rule(rng):
    X, y, _ = with_drains(rng, 400)
    model = Cautious().fit(X, y)
    with pytest.warns(UserWarning, match="No repair helps"):
        repair = ShortcutRepair(model).fit(X, y, np.arange(400) % 2)
    assert np.array_equal(repair.predict(X), model.predict(X))
