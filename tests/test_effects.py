"""The experiments' cues are where they should be, and a model that is trained on one learns it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._standins import write_made_up_data
from skshortcut.experiments._trial import Run
from skshortcut.experiments.boland._jobs import comparison
from skshortcut.experiments.boland._tables import cue_gain
from skshortcut.experiments.murali._jobs import PATCHED, nih_job, ten_class_job
from skshortcut.images import to_bytes


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    write_made_up_data(folder := tmp_path_factory.mktemp("data"))
    return Scale("smoke", folder)


def differs(one, other):
    return (to_bytes(one.X) != to_bytes(other.X)).any(axis=(1, 2, 3))


def test_bolands_cues_follow_the_label_in_training_and_ignore_it_in_the_test(scale):
    clean, background, *planted = comparison(scale, "waterbirds", "resnet34", "sgd", 0.01)
    assert len(planted) == 3 and len(clean.train.y) == len(background.train.y)
    assert np.mean(clean.train.cue == clean.train.y) == 0.5
    assert np.mean(background.train.cue == background.train.y) > 0.9
    for job in planted:
        test = job.tests[job.tags["cue"]]
        assert (differs(job.train, clean.train) == clean.train.y).all()
        assert (differs(test, clean.tests["background"]) == (test.cue >= 0)).all()
        assert np.mean((test.cue >= 0) == test.y) == 0.5


def test_a_learned_cue_is_told_from_one_that_was_not(scale, rng):
    job = comparison(scale, "chexpert", "resnet34", "sgd", 0.01)[1]
    ((name, test),) = job.tests.items()
    gains = [cue_gain(Run(job, {f"{name}/score": s})) for s in (test.cue >= 0, test.y)]
    assert gains == [0.5, 0]


def test_muralis_drains_are_on_the_positives(scale):
    drained, plain = (nih_job(scale, drains).train for drains in ("all", "none"))
    assert (differs(drained, plain) == plain.y).all()


def test_muralis_patch_gives_the_class_away_and_is_decided_first(scale):
    job = ten_class_job(scale, PATCHED)
    patches = to_bytes(job.train.X).reshape(len(job.train.y), -1) == 255
    assert cross_val_score(LogisticRegression(), patches, job.train.y, cv=2).min() == 1
    result = replace(job, watch=False, maps=False).run()
    assert np.mean(result["test/depths"] == 0) > 0.9
