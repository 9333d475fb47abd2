"""The experiments' cues are where they should be, and a model that is trained on one learns it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score

from skshortcut.experiments import boland
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._standins import write_made_up_data
from skshortcut.experiments._trial import Run
from skshortcut.experiments.boland._jobs import clean_and_shortcut_jobs
from skshortcut.experiments.boland._pairs import cue_gain
from skshortcut.experiments.murali._difficulty import notebook_job
from skshortcut.experiments.murali._dominoes import domino_job
from skshortcut.experiments.murali._narrow import narrow_vgg16
from skshortcut.experiments.murali._ten_class_jobs import PATCHED_KMNIST, ten_class_job
from skshortcut.experiments.murali._xray_jobs import nih_subset_job
from skshortcut.images import to_bytes


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_made_up_data(folder)
    return Scale("smoke", folder)


def differs(one, other):
    return (to_bytes(one.X) != to_bytes(other.X)).any(axis=(1, 2, 3))


def test_bolands_cues_follow_the_label_in_training_and_ignore_it_in_the_test(scale):
    clean, background, *planted = clean_and_shortcut_jobs(
        scale, "waterbirds", "resnet34", "sgd", 0.01
    )
    assert len(planted) == 3 and len(clean.train.y) == len(background.train.y)
    assert np.mean(clean.train.cue == clean.train.y) == 0.5
    assert np.mean(background.train.cue == background.train.y) > 0.9
    for job in planted:
        test = job.tests[job.tags["cue"]]
        assert (differs(job.train, clean.train) == clean.train.y).all()
        assert (differs(test, clean.tests["background"]) == (test.cue >= 0)).all()
        assert np.mean((test.cue >= 0) == test.y) == 0.5


def test_a_learned_cue_is_told_from_one_that_was_not(scale, rng):
    job = clean_and_shortcut_jobs(scale, "chexpert", "resnet34", "sgd", 0.01)[1]
    ((name, test),) = job.tests.items()
    gains = [cue_gain(Run(job, {f"{name}/score": s})) for s in (test.cue >= 0, test.y)]
    assert gains == [0.5, 0]


def test_muralis_drains_are_on_the_positives(scale):
    drained = nih_subset_job(scale, with_drains=True).train
    plain = nih_subset_job(scale, with_drains=False).train
    assert (differs(drained, plain) == plain.y).all()


def test_muralis_patch_gives_the_class_away_and_is_decided_first(scale):
    job = ten_class_job(scale, PATCHED_KMNIST)
    patches = to_bytes(job.train.X).reshape(len(job.train.y), -1) == 255
    assert cross_val_score(LogisticRegression(), patches, job.train.y, cv=2).min() == 1
    result = replace(job, watch=False, maps=False).run()
    assert np.mean(result["test/depths"] == 0) > 0.9


def test_the_notebooks_probes_take_every_other_pixel_of_a_map_of_sixteen(scale):
    job = notebook_job(scale, "mnist")
    model = narrow_vgg16(10).eval()
    X = to_bytes(job.train.X, size=16)[:4]
    extractor = job.sampling_extractor(model).fit(X)
    assert len(extractor.layer_names_) == 13
    with torch.no_grad():
        maps = model[0](torch.from_numpy(X).movedim(-1, 1) / 255)
    features = extractor.transform(X)[extractor.layer_names_[0]]
    assert_allclose(features, maps[..., ::2, ::2].flatten(1), atol=1e-5)
    assert isinstance(model[0], torch.nn.Conv2d)


def test_every_cue_of_table_2_is_planted_and_its_curve_is_the_faintest(scale):
    jobs = boland.EXPERIMENTS["boland-table2"].jobs(scale)
    clean, *planted = (job.train for job in jobs)
    assert all((differs(train, clean) == clean.y).all() for train in planted)
    strongest = [np.abs(to_bytes(t.X) - to_bytes(clean.X).astype(int)).max() for t in planted]
    assert len(strongest) == 3 and strongest[2] <= 0.4 * 255 < min(strongest[:2])


def test_muralis_dominoes_have_a_top_that_follows_the_class_unless_it_is_untied(scale):
    def accuracy(split):
        tops = split.X[:, :32].reshape(len(split.X), -1) / 255
        return cross_val_score(RidgeClassifier(), tops, split.y, cv=2).mean()

    tied = domino_job(scale, "mnist", "kmnist", 0, tied=True)
    untied = domino_job(scale, "mnist", "kmnist", 0, tied=False)
    assert accuracy(tied.train) == 1
    assert accuracy(untied.train) < 0.7 and accuracy(tied.tests["random top"]) < 0.7
