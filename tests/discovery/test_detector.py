"""``CueDetector`` on a planted cross, and the finder with an encoder."""

import numpy as np
import pytest
import torch
from looks import pictures, reader, with_looks
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut import CueDetector, ShortcutFinder
from skshortcut.discovery._teaching import _rank_sum_test
from skshortcut.discovery._vocabulary import Vocabulary
from skshortcut.displays import QuestionDisplay

pytestmark = pytest.mark.filterwarnings("ignore:The examples share nothing")


class Counting(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(1, 12, 3, padding=1), nn.ReLU(), nn.Conv2d(12, 16, 3, 2, 1))
        self.n_images = 0

    def forward(self, x):
        self.n_images += len(x)
        return super().forward(x)


def crossed(rng, n=200, opacity=1.0):
    clean, y, _ = pictures(rng, n, channels=1)
    has = rng.random(n) < 0.3
    return clean + opacity * (with_looks(clean, has, rng, "cross") - clean), y, has


def ten_of(has):
    return np.where(has & (has.cumsum() <= 10), 1, -1)


def test_ten_examples_give_a_column_and_a_map_and_the_images_are_encoded_once(rng):
    (X, y, has), encoder = crossed(rng), Counting()
    detector = CueDetector(encoder).fit(X, answers := ten_of(has), labels=y)
    n_encoded, asked = encoder.n_images, QuestionDisplay.from_estimator(detector, X, 20).rows
    assert len(set(asked)) == 20 and (answers[asked] == -1).all() and 0 < has[asked].mean() < 1
    answers[asked] = has[asked]
    assert np.mean(detector.fit(X, answers).predict(X) == has) > 0.95
    assert encoder.n_images == n_encoded
    new, _, in_new = crossed(rng, 60)
    assert np.mean(detector.predict(new) == in_new) > 0.95
    masks, crosses = np.array(detector.masks(new)), new[:, 0] > 0.99
    assert (masks & crosses).sum() > 0.7 * crosses.sum() and masks[in_new].mean() < 0.2


def test_a_diffuse_map_masks_a_third_of_the_image_at_most(rng, monkeypatch):
    heats = 0.5 + rng.random((2, 12, 12)) / 2
    monkeypatch.setattr(CueDetector, "maps", lambda *_: heats)
    monkeypatch.setattr(CueDetector, "predict", lambda *_: [1, 0])
    assert [mask.sum() for mask in CueDetector().masks(heats)] == [48, 0]


def test_its_auc_is_near_the_truth_though_the_questions_were_chosen(rng):
    X, _, has = crossed(rng, 400, opacity=0.15)
    detector, errors = CueDetector(Counting()), []
    for _ in range(5):
        answers = np.full(400, -1)
        answers[rng.permutation(np.flatnonzero(has))[:10]] = 1
        for _ in range(3):
            asked = detector.fit(X, answers).query(X, 20)
            answers[asked] = has[asked]
        scores, rest = detector.fit(X, answers).decision_function(X), answers == -1
        errors.append(detector.auc_ - roc_auc_score(has[rest], scores[rest]))
    assert abs(np.mean(errors)) < 0.06


def test_the_test_of_skill_keeps_its_level_when_the_answers_follow_the_diagnosis(rng):
    # Diagnosis 1 has 11 yeses and 2 noes, and diagnosis 0 has 1 yes and 16 noes.
    diagnoses = np.repeat([1, 1, 0, 0], [11, 2, 1, 16])
    answers = np.repeat([1, 0, 1, 0], [11, 2, 1, 16])
    p_values = [_rank_sum_test(rng.normal(size=30), answers, diagnoses) for _ in range(1000)]
    assert np.mean(np.array(p_values) <= 0.05) == pytest.approx(0.05, abs=0.025)


def test_examples_that_share_nothing_give_no_column(rng):
    X, detector, n_given = crossed(rng)[0], CueDetector(Counting()), 0
    for _ in range(20):
        n_given += detector.fit(X, np.where(rng.permutation(200) < 10, 1, -1)).has_skill_
    assert n_given <= 1 and not detector.has_skill_
    with pytest.raises(ValueError, match="share nothing"):
        detector.predict(X)
    for answers, message in ((np.arange(200), "must hold 1, 0"), (np.zeros(200), "5 or more")):
        with pytest.raises(ValueError, match=message):
            detector.fit(X, answers)


@pytest.mark.slow
def test_new_weights_or_new_images_are_encoded_anew(rng):
    (X, _, has), encoder = crossed(rng, 60), Counting()
    detector = CueDetector(encoder).fit(X, ten_of(has))
    with torch.no_grad():
        encoder[0].weight.mul_(-1)
    for images in (X, X[..., ::-1]):
        fresh = CueDetector(encoder).fit(images, ten_of(has)).decision_function(images)
        np.testing.assert_allclose(
            detector.fit(images, ten_of(has)).decision_function(images), fresh
        )


def test_a_refit_uses_the_current_parameters(rng):
    X, _, has = crossed(rng, 60)
    detector = CueDetector(Counting(), channel_axis=1).fit(X, ten_of(has))
    new, _, _ = crossed(rng, 10)
    expected = detector.decision_function(new)

    detector.set_params(channel_axis=-1).fit(np.moveaxis(X, 1, -1), ten_of(has))
    scores = detector.decision_function(np.moveaxis(new, 1, -1))
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_another_encoder_is_used_after_one_that_failed(rng, monkeypatch):
    def run_out_of_memory(*arguments):
        raise MemoryError

    X, _, has = crossed(rng, 60)
    detector = CueDetector(Counting())
    with monkeypatch.context() as patch:
        patch.setattr(Vocabulary, "learn", run_out_of_memory)
        with pytest.raises(MemoryError):
            detector.fit(X, ten_of(has))

    detector.set_params(encoder=Counting()).fit(X, ten_of(has))
    assert detector.encoder.n_images >= len(X)


def test_an_encoder_gives_leads_for_a_function(rng):
    X, y, has = crossed(rng, 300)
    with pytest.raises(TypeError, match="encoder="):
        ShortcutFinder(reader("cross")).fit(X, y)
    finder = ShortcutFinder(reader("cross"), encoder=Counting(), scale="logit").fit(X, y)
    assert finder.cues_["layer"].iloc[0].startswith("encoder: ")
    assert roc_auc_score(has, finder.transform(X)["cue 1"]) > 0.95
    assert finder.maps(X[:2]).shape == (2, 24, 24) and "cue 1" in finder.gallery(X)
