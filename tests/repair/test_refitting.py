"""The model that is handed over must be the one that the held-out folds vouch for."""

import warnings

import numpy as np
import pytest
import torch
from leaning import cases, leaning
from torch import nn

from skshortcut import ShortcutRepair
from skshortcut.repair._training import Trainer

from .test_edit import Stamped, stamped
from .test_edit import worst_group as worst_stamped_group
from .test_repair import repair_of, worst_group


def stall(trainer):
    trainer.lr = 0


def go_astray(trainer):
    trainer.lr = 0
    trainer.model = nn.Sequential(*leaning(weight=50))


def spoil(monkeypatch, fault, is_spoilt):
    """Let a fault strike some trainings, which are told by their number."""
    fit, trainers = Trainer.fit, []

    def spoilt(trainer, *arguments, **options):
        trainers.append(trainer)
        if is_spoilt(len(trainers)):
            fault(trainer)
        return fit(trainer, *arguments, **options)

    monkeypatch.setattr(Trainer, "fit", spoilt)


@pytest.mark.slow
@pytest.mark.parametrize(("n_classes", "fault"), [(3, stall), (2, go_astray)])
def test_a_last_training_that_fails_gives_way_to_a_folds(n_classes, fault, monkeypatch, rng):
    X, y, site = cases(rng, 600, 0.7, n_classes)
    spoil(monkeypatch, fault, lambda number: number == 4)
    with pytest.warns(UserWarning, match="Training fine_tune on all images went wrong"):
        repair = repair_of(leaning(n_classes=n_classes), "fine_tune", prevalence=0.5).fit(
            X, y, site
        )
    assert worst_group(repair, rng, n_classes) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("sound", [1, 3])
def test_the_fold_that_stands_in_is_one_that_learned(sound, monkeypatch, rng):
    spoil(monkeypatch, stall, lambda number: number != sound)
    with pytest.warns(UserWarning, match="went wrong"):
        repair = repair_of(leaning(), "fine_tune", prevalence=0.5).fit(*cases(rng, 600, 0.7))
    assert worst_group(repair, rng) > 0.8


@pytest.mark.slow
def test_without_counterexamples_edited_images_show_the_failure(monkeypatch, rng):
    X, y, _ = stamped(rng, 240, 1)
    spoil(monkeypatch, stall, lambda number: number == 4)
    repair = ShortcutRepair(Stamped(is_merged=True), "edit", lr=0.3, batch_size=8, prevalence=0.5)
    with pytest.warns(UserWarning) as caught:
        repair.fit(X, y, cue=np.float32(0.9) == X)
    assert any("went wrong" in str(warning.message) for warning in caught)
    assert worst_stamped_group(repair, rng) > 0.7


@pytest.mark.slow
def test_a_last_training_that_succeeds_is_the_one_handed_over(rng):
    data = cases(rng, 300, 0.7, noise=0.5)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*went wrong")
        checked, unchecked = (
            repair_of(leaning(), "fine_tune", validate=validate).fit(*data).model_
            for validate in (True, False)
        )
    assert torch.equal(checked[0].weight, unchecked[0].weight)


@pytest.mark.slow
@pytest.mark.parametrize("drift", [-3, 3])
def test_a_last_training_that_ends_with_another_bias_keeps_the_sensitivity(drift, monkeypatch, rng):
    fit, trainers = Trainer.fit, []

    def drifting(trainer, *arguments, **options):
        trainers.append(fit(trainer, *arguments, **options))
        trainer.model_[3].bias.data[1] += drift * (len(trainers) == 4)
        return trainer

    monkeypatch.setattr(Trainer, "fit", drifting)
    X, y, site = cases(rng, 600, 0.6, noise=0.6)
    repair = repair_of(leaning(), "fine_tune").fit(X, y, site)
    promised = repair.results_.loc["unchanged", "sensitivity"]
    assert repair.predict(X[y == 1]).mean() == pytest.approx(promised, abs=0.04)


class Gated(nn.Module):
    """Adds a bent term to its logits, behind a gate that starts shut."""

    def __init__(self, bend):
        super().__init__()
        self.body, self.gate, self.bend = leaning(), nn.Parameter(torch.zeros(())), bend

    def forward(self, x):
        logits = self.body(x)
        return logits + self.gate * self.bend(logits, x.mean(dim=(2, 3))[:, :2])


@pytest.mark.parametrize(
    "model",
    [
        Gated(lambda logits, pixels: pixels),
        Gated(lambda logits, pixels: pixels.square()),
        nn.Sequential(*leaning(), nn.PReLU(init=1)),
    ],
)
def test_a_model_that_training_leaves_without_a_head_is_refused(model, rng):
    repair = repair_of(model, "fine_tune", validate=False, prevalence=0.5)
    data = cases(rng, 300, 0.7)
    with pytest.raises(ValueError, match="threshold cannot be set"):
        repair.fit(*data)
    assert worst_group(repair.set_params(layer=0).fit(*data), rng) > 0.7
